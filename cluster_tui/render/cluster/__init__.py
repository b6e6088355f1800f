"""The cluster as a whole: totals, usage, nodes' pages, notices and checks."""
