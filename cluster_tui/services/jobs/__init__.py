"""The life of a job: composing, sending, recording, following and acting on it."""
