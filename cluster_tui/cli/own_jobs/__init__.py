"""The commands that submit, follow and change the user's jobs."""
