"""Snapshots as lines of Rich segments, and as JSON, for the dashboard and the printouts."""
