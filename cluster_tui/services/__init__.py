"""The work that the dashboard, the commands and the Python API have in common."""
