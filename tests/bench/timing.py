"""Timing programs and their keys, and reporting the figures."""

import os
import re
import statistics
import subprocess
import time
from pathlib import Path

from tests.support.terminal import Terminal

DOWN, PAGE_DOWN, BACKSPACE, ENTER, ESCAPE = "\x1b[B", "\x1b[6~", "\x7f", "\r", "\x1b"
QUIET = 0.35
ROUNDS = 5


def heading(*titles):
    print(f"\n| {' | '.join(titles)} |\n{'|---' * len(titles)}|", flush=True)


def report(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def spread(seconds):
    times = sorted(1000 * each for each in seconds)
    if len(times) == 1:
        return f"{times[0]:.0f} ms"
    p95 = times[-1 - len(times) // 20]
    return f"{statistics.median(times):.0f} / {p95:.0f} / {times[-1]:.0f} ms"


def median_of(seconds):
    return f"{statistics.median(seconds):.2f} s"


def settle(terminal):
    while terminal.read(QUIET):
        pass


def press(terminal, key):
    """Seconds until the last byte of the answer. The age of the data ticks on by itself."""
    sent = time.perf_counter()
    terminal.send(key)
    assert terminal.read(5, gap=QUIET), f"no answer to {key!r}:\n{terminal.text}"
    answer = [at for at, piece in terminal.arrivals if not _is_only_the_age(piece)]
    return max(answer, default=terminal.last_output) - sent


def _is_only_the_age(piece):
    text = re.sub(rb"\x1b\[[0-9;?]*[A-Za-z]", b"", piece).strip()
    return re.fullmatch(rb"updated (just now|\w+ ago)", text)


def time_keys(terminal, what, keys):
    times = [press(terminal, key) for key in keys]
    report(what, spread(times))
    return times


def launch(argv, *signs):
    """Seconds until each of the signs is on the screen."""
    with Terminal(argv) as terminal:
        times = []
        for sign in signs:
            terminal.wait_for(sign, timeout=300)
            times.append(terminal.last_output - terminal.started)
        terminal.send("q")
        terminal.wait_for_exit(60)
    return times


def time_command(*argv):
    start = time.perf_counter()
    subprocess.run(argv, check=True, capture_output=True)
    return time.perf_counter() - start


def cpu_seconds(pid):
    """With that of the children that have ended."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def megabytes(pid, kind="VmHWM"):
    """The peak; with VmRSS, what is held now."""
    return int(re.search(rf"{kind}:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
