"""Tries the planner on seeded sites with limits, on both releases of Slurm. See docs/limits.md.

python -m tests.accuracy FIRST_SEED LAST_SEED
"""

import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.support.limit_sites import Site
from tests.support.testbeds import SLURM_RELEASES, Slurm

TESTBEDS_A_RELEASE = 3


def try_sites(shelf, release, seeds):
    trials = []
    with Slurm(release, shelf) as slurm:
        for seed in seeds:
            site = Site(slurm, seed)
            trials += site.run()
            if any(not trial.is_right or (trial.error or 0) > 60 for trial in site.trials):
                lines = (*site.settings, *map(str, site.trials))
                print(f"seed {seed} on {release}", *lines, sep="\n  ", flush=True)
    return trials


def main(first, last):
    """Each seed is tried once, on the releases in turn."""
    releases = [*SLURM_RELEASES] * TESTBEDS_A_RELEASE
    with (
        tempfile.TemporaryDirectory(dir="/tmp") as shelf,
        ThreadPoolExecutor(len(releases)) as pool,
    ):
        Path(shelf).chmod(0o755)
        work = [
            pool.submit(
                try_sites, Path(shelf), release, range(first + lane, last + 1, len(releases))
            )
            for lane, release in enumerate(releases)
        ]
        trials = [trial for each in work for trial in each.result()]
    truths = Counter(trial.truth for trial in trials)
    errors = [trial.error for trial in trials if trial.error is not None]
    print(f"{sum(trial.is_right for trial in trials)} of {len(trials)} are right: {dict(truths)}")
    print(f"{sum(error <= 60 for error in errors)} of {len(errors)} starts are right to a minute")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
