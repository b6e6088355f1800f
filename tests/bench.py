"""Times the installed program in a real pseudo-terminal: python -m tests.bench [ARGUMENTS].

Without arguments it replays the saved cluster of 10,000 nodes and 50,000 jobs.
"""

import os
import re
import statistics
import subprocess
import sys
import time
from pathlib import Path

from tests.support.paths import PROGRAM, SLURM
from tests.support.terminal import Terminal

DOWN, PAGE_DOWN, BACKSPACE, ENTER, ESCAPE = "\x1b[B", "\x1b[6~", "\x7f", "\r", "\x1b"
QUIET = 0.35
IDLE_SECONDS = 66  # two polls
ROUNDS = 3


def report(what, figure):
    print(f"| {what} | {figure} |", flush=True)


def press(terminal, key):
    """Seconds until the last byte of the answer."""
    sent = time.perf_counter()
    terminal.send(key)
    assert terminal.read(5), f"no answer to {key!r}:\n{terminal.text}"
    while terminal.read(QUIET):
        pass
    return terminal.last_output - sent


def time_keys(terminal, what, keys):
    times = [1000 * press(terminal, key) for key in keys]
    report(what, f"median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms")


def cpu_seconds(pid):
    """With that of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def launch(source):
    with Terminal([PROGRAM, *source]) as terminal:
        times = []
        for sign in ("Nodes", " free", " running"):
            terminal.wait_for(sign, timeout=120)
            times.append(terminal.last_output - terminal.started)
        return times


def keys_while_loading(source):
    with Terminal([PROGRAM, *source]) as terminal:
        terminal.wait_for(" free", timeout=120)
        times = []
        while " running" not in terminal.text:
            sent = time.perf_counter()
            terminal.send(DOWN)
            terminal.read(5)
            times.append(1000 * (terminal.last_output - sent))
            terminal.read(0.05)
    if times:
        figure = f"median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms"
        report("Arrow key while the job list loads", figure)


def use(terminal):
    time_keys(terminal, "Nodes: arrow key", [DOWN] * 20)
    time_keys(terminal, "Nodes: page down", [PAGE_DOWN] * 10)
    time_keys(terminal, "Nodes: zoom, owners", "zzzoo")
    for key in "zz":
        press(terminal, key)
    time_keys(terminal, "Map: arrow key", [DOWN] * 10)
    press(terminal, "z")
    for number, view in enumerate(("Nodes", "Jobs", "Usage"), 1):
        if number > 1:
            time_keys(terminal, f"{view}: first opening", str(number))
        press(terminal, "/")
        time_keys(terminal, f"{view}: filter key", [*"train_1", *[BACKSPACE] * 7])
        press(terminal, ENTER)
        if view == "Jobs":
            time_keys(terminal, "Jobs: arrow key", [DOWN] * 20)
            time_keys(terminal, "Jobs: page down", [PAGE_DOWN] * 10)
            time_keys(terminal, "Jobs: sort", "s" * 10)
    press(terminal, "1")


def idle(terminal):
    pid, written = terminal.child.pid, len(terminal.raw)
    cpu, start = cpu_seconds(pid), time.monotonic()
    while time.monotonic() - start < IDLE_SECONDS:
        terminal.read(0.5)
    elapsed = time.monotonic() - start
    report("Idle CPU", f"{100 * (cpu_seconds(pid) - cpu) / elapsed:.1f}% of a core")
    report("Idle output", f"{(len(terminal.raw) - written) / elapsed:.0f} bytes a second")
    peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    report("Peak memory", f"{int(peak[1]) / 1024:.0f} MB")


def time_command(*argv):
    start = time.perf_counter()
    subprocess.run([PROGRAM, *argv], check=True, capture_output=True)
    return time.perf_counter() - start


def main():
    source = sys.argv[1:] or ["--replay", SLURM / "big"]
    print("| At 160x45 | Measured |\n|---|---|")
    launches = [launch(source) for _ in range(ROUNDS)]
    for index, what in enumerate(("first paint", "grid", "job list")):
        report(f"Launch to {what}", f"{statistics.median(t[index] for t in launches):.2f} s")
    keys_while_loading(source)
    with Terminal([PROGRAM, *source]) as terminal:
        terminal.wait_for(" running", timeout=120)
        while terminal.read(QUIET):
            pass
        use(terminal)
        idle(terminal)
    for command in ("nodes", "nodes --json", "status"):
        times = [time_command(*command.split(), *source) for _ in range(ROUNDS)]
        report(f"`cluster-tui {command}`", f"{statistics.median(times):.2f} s")


if __name__ == "__main__":
    main()
