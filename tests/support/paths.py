import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"
SLURM = FIXTURES / "slurm"
PUBLIC = ROOT.parent / "shared" / "public"
PROGRAM = Path(sys.executable).with_name("cluster-tui")
DEMO_TIME = 1_798_193_400


def public(name):
    """Other people's files are not ours to ship, so they are read in place."""
    if not (folder := PUBLIC / name).is_dir():
        pytest.skip(f"{folder} is absent")
    return folder
