"""A job's log as lines."""
