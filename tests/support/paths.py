import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"
SLURM = FIXTURES / "slurm"
PROGRAM = Path(sys.executable).with_name("cluster-tui")
DEMO_TIME = 1_798_193_400
