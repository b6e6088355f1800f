"""python -m tests.bench [--only PART,...] [the arguments that reach another cluster]

As root, it measures a real Slurm of 10,000 nodes, which it starts unless that is up.
Anybody else gets the saved copy of that cluster, and no peers.
"""

import os
import subprocess
from argparse import ArgumentParser
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from tests.bench import dashboard, forecast, history, planner, scaling, stages, timing
from tests.support.paths import PROGRAM, ROOT, SLURM

LIVE = ("launch", "keys", "idle")
MEDIUM = {
    "SLURM_BIG_PERCENT": "10",
    "SLURM_BIG_DIR": "/tmp/cluster-tui-slurm-1k",
    "SLURM_BIG_PORT": "16860",
}
PARTS = (*LIVE, "medium", "small", "sizes", "polls", "planner", "history", "forecast")


@contextmanager
def testbed(name):
    """One that was up already stays."""
    script = ROOT / "tests/testbeds" / name
    shown = 'eval "$("$0" env)"; printf %s "$SLURM_CONF"'
    conf = subprocess.check_output(["bash", "-c", shown, script], text=True)
    was_up = Path(conf).exists()
    try:
        subprocess.run([script, "up"], check=True)
        with patch.dict(os.environ, SLURM_CONF=conf):
            yield
    finally:
        if not was_up:
            subprocess.run([script, "down"], check=True)


def main():
    parser = ArgumentParser(usage=__doc__)
    parser.add_argument("--only", default=",".join(PARTS), help=", ".join(PARTS))
    options, source = parser.parse_known_args()
    if unknown := (parts := set(options.only.split(","))) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")
    real = os.getuid() == 0 and not source
    if not (real or source):
        source = ["--replay", str(SLURM / "big")]
    with ExitStack() as stack:
        if real and not parts.isdisjoint(LIVE):
            stack.enter_context(testbed("slurm-big.sh"))
        if "launch" in parts:
            timing.heading("Launch", "Median")
            dashboard.launches(source, peers=real)
            stages.imports()
            stages.printouts(source)
        if "keys" in parts:
            timing.heading("Key", "Median / 95th percentile / worst")
            dashboard.keys_while_loading(source)
            dashboard.keys(source)
        if "idle" in parts:
            dashboard.idling(source, peers=real)
    if real and "medium" in parts:
        with patch.dict(os.environ, MEDIUM), testbed("slurm-big.sh"):
            timing.heading("Launch, 1,000 nodes", "Median")
            dashboard.launches(source, peers=True)
            stages.printouts(source)
    if real and "small" in parts:
        with testbed("slurm.sh"):
            timing.heading(*dashboard.IDLE_TITLES)
            dashboard.idle("cluster-tui, small testbed", [PROGRAM], dashboard.JOBS)
    rest = {"sizes": scaling.sizes, "polls": scaling.many_polls, "planner": planner.main}
    rest |= {"history": history.main, "forecast": forecast.main}
    for part, measure in rest.items():
        if part in parts:
            measure()


main()
