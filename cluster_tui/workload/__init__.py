"""Workload files, and the simulator that runs them and the demo."""
