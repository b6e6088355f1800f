"""How time and memory grow: with the cluster, and with the number of polls."""

import json
import subprocess
import tempfile
from pathlib import Path

from tests.bench import generated, timing
from tests.bench.dashboard import GRID, JOBS
from tests.support import stand_ins
from tests.support.paths import PROGRAM
from tests.support.terminal import Terminal

CLUSTERS = (
    *((generated.slurm, nodes) for nodes in (1_000, 10_000, 100_000)),
    *((write, 10_000) for write in (generated.pbs, generated.gridengine, generated.oar)),
)
POLLS = (20, 100, 200, 300, 400, 500)


def sizes():
    titles = ("Replies", "Launch to grid", "To job list", "Arrow key", "Peak memory")
    timing.heading("Generated cluster", *titles)
    for write, nodes in CLUSTERS:
        with tempfile.TemporaryDirectory() as folder:
            write(Path(folder), nodes)
            _check(folder, nodes)
            size = sum(path.stat().st_size for path in Path(folder).iterdir())
            with Terminal([PROGRAM, "--replay", folder]) as terminal:
                times = []
                for sign in (GRID, JOBS):
                    terminal.wait_for(sign, timeout=600)
                    times.append(f"{terminal.last_output - terminal.started:.1f} s")
                timing.settle(terminal)
                keys = timing.spread([timing.press(terminal, timing.DOWN) for _ in range(10)])
                peak = f"{timing.megabytes(terminal.child.pid):.0f} MB"
            what = f"{write.__name__}, {nodes:,} nodes"
            timing.report(what, f"{size / 2**20:.0f} MB", *times, keys, peak)


def _check(folder, nodes):
    """A reply that was skipped would be read very fast."""
    argv = [PROGRAM, "status", "--json", "--replay", folder]
    printed = subprocess.check_output(argv, stderr=subprocess.DEVNULL)
    totals = json.loads(printed)["clusters"][0]["totals"]
    found = [totals[key] for key in ("nodes", "cores_allocated", "jobs_running", "jobs_pending")]
    assert found == [nodes, 8 * nodes, 2 * nodes, 3 * nodes], totals


def many_polls():
    """One a second, of 200 nodes whose 1,000 jobs all have new names each time."""
    timing.heading("Polls", "Memory held")
    with tempfile.TemporaryDirectory() as name:
        generated.slurm(folder := Path(name), 200)
        (log := folder / "log").touch()
        shown = {
            "show config": stand_ins.cat(folder / "scontrol-config.txt"),
            "-a -d -o show node": stand_ins.cat(folder / "scontrol-node.txt"),
            "*": "echo No things in the system",
        }
        queue = f'echo >>{log}; sed "s/train_/t$$_/" {folder}/squeue-records.txt'
        path = stand_ins.install(folder / "bin", {"scontrol": shown, "squeue": {"*": queue}})
        env = {"PATH": path, "CLUSTER_TUI_IDLE_AFTER": "86400"}
        with Terminal([PROGRAM, "--scheduler", "slurm", "--interval", "1"], env=env) as terminal:
            terminal.wait_for(JOBS)
            terminal.send("2")
            for polls in POLLS:
                terminal.wait_for(lambda _, polls=polls: log.stat().st_size >= polls, timeout=600)
                timing.report(str(polls), f"{timing.megabytes(terminal.child.pid, 'VmRSS'):.1f} MB")
