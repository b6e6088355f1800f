"""Likely starts on one cluster: fetching its history, learning from it, and using that."""
