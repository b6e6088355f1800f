"""When a request can start. Pure functions of snapshots."""
