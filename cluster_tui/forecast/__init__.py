"""Likely waits, learnt from how long past jobs have waited in the queues that they met."""
