"""A simulated cluster behind the adapter interface."""
