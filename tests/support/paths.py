import os
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"
SLURM = FIXTURES / "slurm"
PROGRAM = Path(sys.executable).with_name("cluster-tui")
DEMO_TIME = 1_798_193_400
# Read on import: each test runs without the variables that start like the product's.
_SITE_FILES = os.environ.get("CLUSTER_TUI_SITE_FILES")
SITE_FILES = Path(_SITE_FILES).resolve(strict=True) if _SITE_FILES else None


def public(name):
    """Other people's files are not ours to ship, so they are read in place."""
    if not SITE_FILES:
        pytest.skip("CLUSTER_TUI_SITE_FILES is not set")
    if not (folder := SITE_FILES / name).is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
