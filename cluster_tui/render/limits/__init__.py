"""Limits with their use, and why a job waits."""
