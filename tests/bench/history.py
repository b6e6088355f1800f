"""Opening 100,000 past jobs from the cache, in My jobs and in Usage."""

import os
import random
import subprocess
import tempfile
import time
from pathlib import Path

from cluster_tui.model.units import DAY
from cluster_tui.schedulers.slurm.own_jobs import SACCT_FIELDS
from tests.bench import generated, timing
from tests.bench.dashboard import JOBS
from tests.support import stand_ins
from tests.support.paths import PROGRAM
from tests.support.terminal import Terminal

DAYS, JOBS_A_DAY = 50, 2_000


def write_day(folder, midnight, numbers):
    """Every job has a batch step, and figures of its own."""
    lines, chance = [], random.Random(midnight)
    for number in numbers:
        end, seconds = midnight + chance.randrange(DAY), chance.randrange(60, 3_600)
        job = {"JobID": number, "JobIDRaw": number, "Submit": end - seconds - 9, "End": end}
        job |= {"Start": end - seconds, "State": chance.choice(["COMPLETED"] * 9 + ["FAILED"])}
        job |= {"ExitCode": "0:0", "AllocCPUS": 8, "AllocTRES": "cpu=8,mem=16G", "QOS": "normal"}
        job |= {"NodeList": f"n{chance.randrange(1_000)}", "Timelimit": "04:00:00"}
        job |= {"User": f"user{chance.randrange(200)}", "JobName": f"run{chance.randrange(5_000)}"}
        job |= {"Partition": "batch", "Account": "chem", "TotalCPU": f"{seconds // 20}:00.{number}"}
        step = job | {"JobID": f"{number}.batch", "TRESUsageInTot": f"mem={number}K"}
        lines += ("|".join(str(row.get(key, "")) for key in SACCT_FIELDS) for row in (job, step))
    (folder / f"uts{midnight}").write_text("\n".join([*lines, ""]))


def main():
    timing.heading(f"{DAYS * JOBS_A_DAY:,} past jobs", "From enter to the list", "Peak memory")
    with tempfile.TemporaryDirectory() as name:
        generated.slurm(folder := Path(name), 100)
        first = (int(time.time()) // DAY - DAYS - 10) * DAY
        for day in range(DAYS):
            number = 100_000 + day * JOBS_A_DAY
            write_day(folder, first + day * DAY, range(number, number + JOBS_A_DAY))
        shown = {
            "show config": stand_ins.cat(folder / "scontrol-config.txt"),
            "-a -d -o show node": stand_ins.cat(folder / "scontrol-node.txt"),
            "*": "echo No things in the system",
        }
        day = f'[ "$4" = --allusers ] && cat {folder}/${{5#*=}}; true'
        kit = {"scontrol": shown, "squeue": {"*": "true"}, "sacct": {"*": day}}
        env = {"PATH": stand_ins.install(folder / "bin", kit), "TZ": "UTC"}
        env |= {"XDG_CACHE_HOME": name, "XDG_STATE_HOME": name}
        since, until = (time.strftime("%F", time.gmtime(first + n * DAY)) for n in (0, DAYS))
        fill = [PROGRAM, "--scheduler", "slurm", "usage", "--since", since, "--until", until]
        printed = subprocess.check_output(fill, env=os.environ | env, text=True)
        assert f"{DAYS * JOBS_A_DAY:,} jobs" in printed, printed
        for path in folder.glob("uts*"):  # so the jobs can come only from the cache
            path.unlink()
        for view, key in (("My jobs", "6"), ("Usage", "3")):
            rounds = [_open(env, key, f"{since}..{until} all") for _ in range(timing.ROUNDS)]
            seconds, megabytes = zip(*rounds, strict=True)
            timing.report(view, timing.median_of(seconds), f"{max(megabytes):.0f} MB")


def _open(env, key, period):
    with Terminal([PROGRAM, "--scheduler", "slurm"], env=env) as terminal:
        terminal.wait_for(JOBS)
        terminal.send(f"{key}t{period}")
        terminal.wait_for(period)
        timing.settle(terminal)
        sent = time.perf_counter()
        terminal.send(timing.ENTER)
        terminal.wait_for(f"{DAYS * JOBS_A_DAY:,} jobs")
        return terminal.last_output - sent, timing.megabytes(terminal.child.pid)
