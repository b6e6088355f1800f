"""The views of the cluster as a whole: nodes, usage, overview and notices."""
