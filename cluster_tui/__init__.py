"""A terminal dashboard for HPC clusters."""

__version__ = "0.1.0"
