"""Where the time of a launch or a printout goes."""

import json
import os
import statistics
import subprocess
import sys
import time
from collections import Counter
from unittest.mock import patch

from tests.bench import timing
from tests.bench.dashboard import OWNER

LIBRARIES = "argparse, asyncio, dataclasses, pathlib, tomllib, rich.segment"
OURS = "cluster_tui.cli.main, cluster_tui.cli.dashboard, cluster_tui.schedulers.slurm.adapter"
STAGES = ("Start and imports", "Commands", "Parsing after them", "Placing the queue", "The rest")


def imports():
    timing.heading("Imports before the grid", "Median")
    for what, modules in (("Python and the libraries", LIBRARIES), ("With our modules", OURS)):
        argv = sys.executable, "-c", f"import os, {modules}; os._exit(0)"
        timing.report(what, timing.median_of([timing.time_command(*argv) for _ in range(15)]))


@patch.dict(os.environ, LOGNAME=OWNER)
def printouts(source):
    timing.heading("Printout", *STAGES)
    for words in ("nodes", "jobs --me", "jobs", "plan -N 4"):
        runs = [_stages_of([*words.split(), *source]) for _ in range(timing.ROUNDS)]
        medians = (statistics.median(each) for each in zip(*runs, strict=True))
        timing.report(f"`{words}`", *(f"{seconds:.2f} s" for seconds in medians))


def _stages_of(argv):
    began = time.time()
    child = subprocess.run(
        [sys.executable, "-m", "tests.bench.timed_printout", *argv],
        check=True,
        capture_output=True,
        text=True,
    )
    whole, spent = time.time() - began, Counter(json.loads(child.stderr.splitlines()[-1]))
    parsing = spent["poll"] - spent["commands"]
    known = [spent["first poll at"] - began, spent["commands"], parsing, spent["queue"]]
    return [*known, whole - sum(known)]
