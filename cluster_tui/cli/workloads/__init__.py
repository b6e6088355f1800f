"""The commands that prepare, simulate and run a workload."""
