"""The planner, which works out from snapshots when a request can start. It does no I/O."""
