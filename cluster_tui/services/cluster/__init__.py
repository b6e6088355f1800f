"""The one object that asks a cluster's scheduler, and when it asks."""
