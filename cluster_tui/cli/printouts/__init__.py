"""The commands that print one poll: status, nodes, jobs and usage."""
