"""Importing numpy, which only forecasts need."""

import os
from importlib import import_module

_THREADS = "OPENBLAS_NUM_THREADS"


def load_numpy() -> None:
    """It would start a thread for each core of a login node. Jobs must not inherit the variable."""
    before = os.environ.get(_THREADS)
    os.environ[_THREADS] = "1"
    try:
        import_module("numpy")
    finally:
        del os.environ[_THREADS]
        if before is not None:
            os.environ[_THREADS] = before
