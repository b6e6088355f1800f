"""The installed program in a pseudo-terminal, beside its peers where a Slurm is at hand."""

import os
import re
import shutil
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from tests.bench import timing
from tests.bench.timing import BACKSPACE, DOWN, ENTER, ESCAPE, PAGE_DOWN, press, report, time_keys
from tests.support.paths import PROGRAM
from tests.support.terminal import Terminal

IDLE_SECONDS = 200  # three job lists, and less than it takes for polling to slow down
IDLE_TITLES = ("Idle", "Share of a core", "Commands a minute", "Bytes a second", "Peak memory")
GRID, KEYS, JOBS = " free", "q quit", " running"
OWNER = "maya"  # has a third of the testbed's jobs
TURM, NODETOP = PROGRAM.with_name("turm"), PROGRAM.with_name("nodetop")
PEERS = {TURM: "│State", NODETOP: "nodes up"}


@patch.dict(os.environ, LOGNAME=OWNER)
def launches(source, *, peers):
    """In turns, so that a slow minute of the machine is shared."""
    ours = ("grid", "keys", "job list")
    commands = ("nodes", "nodes --json", "status", "jobs", "jobs --me", "plan -N 4")
    printouts = [(PROGRAM, *words.split(), *source) for words in commands]
    printouts += [("squeue", "-a"), ("squeue", "-u", OWNER), (NODETOP, "nodes", "--json")] * peers
    times = {}
    for _ in range(timing.ROUNDS):
        found = timing.launch([PROGRAM, *source], GRID, KEYS, JOBS)
        for what, seconds in zip(ours, found, strict=True):
            times.setdefault(f"Launch to {what}", []).append(seconds)
        for peer, sign in PEERS.items() if peers else ():
            times.setdefault(f"{peer.name}: launch to data", []).extend(timing.launch([peer], sign))
        for program, *words in printouts:
            name = " ".join([Path(program).name, *(word for word in words if word not in source)])
            times.setdefault(f"`{name}`", []).append(timing.time_command(program, *words))
        if peers:
            times.setdefault("Launch to My jobs", []).append(_to_my_jobs())
    for what, each in times.items():
        report(what, timing.median_of(each))
    if shutil.which("strace"):
        report("Files opened before the grid", str(_files_before_the_grid(source)))


def _to_my_jobs():
    with Terminal([PROGRAM]) as terminal:
        terminal.wait_for(GRID, timeout=120)
        terminal.send("6")
        terminal.wait_for(lambda text: re.search(r"ID .*STATE", text), timeout=40)
        return terminal.last_output - terminal.started


def _files_before_the_grid(source):
    """Counts failed attempts too, but not the files of the scheduler's commands."""
    with tempfile.NamedTemporaryFile("r") as trace:
        argv = ["strace", "-f", "--seccomp-bpf", "-e", "trace=openat,write,execve", "-s", "9"]
        timing.launch([*argv, "-o", trace.name, PROGRAM, *source], GRID)
        _, *lines = trace.read().partition("\\33[?1049h")[0].splitlines()
    commands = {line.split()[0] for line in lines if " execve(" in line}
    return sum(" openat(" in line and line.split()[0] not in commands for line in lines)


def keys_while_loading(source):
    times = []
    for _ in range(timing.ROUNDS):
        with Terminal([PROGRAM, *source]) as terminal:
            terminal.wait_for(KEYS, timeout=120)
            while JOBS not in terminal.text:
                sent = time.perf_counter()
                terminal.send(DOWN)
                terminal.read(5)
                times.append(terminal.last_output - sent)
                terminal.read(0.05)
    if times:
        report("Arrow key while the job list is parsed", timing.spread(times))


def keys(source):
    with Terminal([PROGRAM, *source]) as terminal:
        terminal.wait_for(JOBS, timeout=120)
        timing.settle(terminal)
        times = time_keys(terminal, "Nodes: arrow key", [DOWN] * 20)
        times += time_keys(terminal, "Nodes: page down", [PAGE_DOWN] * 10)
        times += time_keys(terminal, "Nodes: details and back", [ENTER, "1"] * 3)
        times += time_keys(terminal, "Nodes: zoom, owners", "zzzoozz")
        times += time_keys(terminal, "Map: arrow key", [DOWN] * 10)
        press(terminal, "z")
        times += time_keys(terminal, "Switching views", "231231")
        press(terminal, "2")
        times += time_keys(terminal, "Jobs: arrow key", [DOWN] * 20)
        times += time_keys(terminal, "Jobs: page down", [PAGE_DOWN] * 10)
        times += time_keys(terminal, "Jobs: sort", "s" * 10)
        times += time_keys(terminal, "Jobs: details and back", [ENTER, "2"] * 3)
        press(terminal, "3")
        times += time_keys(terminal, "Usage: arrow key, grouping", [DOWN, "b"] * 3)
        report("All of these keys", timing.spread(times))
        for number, view in enumerate(("Nodes", "Jobs", "Usage"), 1):
            press(terminal, f"{number}/")
            time_keys(terminal, f"{view}: filter key", [*"train_1", *[BACKSPACE] * 7] * 2)
            press(terminal, ESCAPE)
        report("Peak memory after that", f"{timing.megabytes(terminal.child.pid):.0f} MB")


@contextmanager
def counting_commands():
    """Yields a function that counts the scheduler's commands so far."""
    with tempfile.TemporaryDirectory() as folder:
        (log := Path(folder, "log")).touch()
        for name in (
            "scontrol",
            "squeue",
            "sinfo",
            "sacct",
            "sacctmgr",
            "sstat",
            "sshare",
            "sprio",
        ):
            if real := shutil.which(name):
                Path(folder, name).write_text(f'#!/bin/sh\necho >>{log}\nexec {real} "$@"\n')
                Path(folder, name).chmod(0o755)
        with patch.dict(os.environ, PATH=f"{folder}:{os.environ['PATH']}"):
            yield lambda: log.stat().st_size


def idle(name, argv, sign, seconds=IDLE_SECONDS, keys=""):
    with counting_commands() as count, Terminal(argv) as terminal:
        terminal.wait_for(sign, timeout=120)
        for key in keys:
            terminal.send(key)
            while terminal.read(3):
                pass
        terminal.read(2)
        pid, written, commands = terminal.child.pid, len(terminal.raw), count()
        cpu, start = timing.cpu_seconds(pid), time.monotonic()
        while (elapsed := time.monotonic() - start) < seconds:
            terminal.read(0.5)
        report(
            name,
            f"{100 * (timing.cpu_seconds(pid) - cpu) / elapsed:.1f}%",
            f"{60 * (count() - commands) / elapsed:.1f}",
            f"{(len(terminal.raw) - written) / elapsed:.0f}",
            f"{timing.megabytes(pid):.0f} MB",
        )


def idling(source, *, peers):
    timing.heading(*IDLE_TITLES)
    idle("cluster-tui", [PROGRAM, *source], JOBS)
    for user in ("nobody", OWNER):
        with patch.dict(os.environ, LOGNAME=user):
            name = f"On My jobs of {user}, after every other view"
            idle(name, [PROGRAM, *source], JOBS, keys="*2G34576")
    for peer, sign in PEERS.items() if peers else ():
        idle(peer.name, [peer], sign, seconds=40)
