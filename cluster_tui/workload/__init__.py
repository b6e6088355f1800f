"""Simulated scheduling."""
