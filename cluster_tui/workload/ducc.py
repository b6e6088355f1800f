"""DUCC's job descriptions, and the job.ctl that submits them."""

import heapq
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from cluster_tui.model.errors import InputError
from cluster_tui.model.text import clean, word
from cluster_tui.model.units import GIB, HOUR, MINUTE
from cluster_tui.workload.entries import (
    LONGEST,
    MOST_JOBS,
    MOST_NODES,
    Machine,
    Workload,
    WorkloadJob,
)
from cluster_tui.workload.lines import beside, number_in
from cluster_tui.workload.properties import Properties

COMPRESSIONS = (0.001, 1_000_000)
GIGABYTES = (0, 1_000_000)
_MOST_THREADS = 10_000
_SUBMIT = re.compile(r"s\s+(?:-c\s*(\S+)\s+)?(\S.*)", re.IGNORECASE)
_SLEEP = re.compile(r"\[\s*sleep\s+(\S+?)\s*([smh]?)\s*\](\s*#.*)?", re.IGNORECASE)
_SECONDS = {"": 1, "s": 1, "m": MINUTE, "h": HOUR}
_QUERIES = ("qm", "qj", "qc")  # they only made DUCC's driver print its state


def entry_of(job: Properties) -> WorkloadJob:
    """Returns the job that a description gives, before compression and with a submit time of 0."""
    threads = job.count("threads", _MOST_THREADS)
    machines = job.count("machines", MOST_NODES) if job.get("machines") else 1
    items = [job.checked("elapsed", item, 0, 1_000 * LONGEST) for item in job.words("elapsed")]
    seconds = _makespan(items, threads * machines) / 1_000
    return WorkloadJob(
        clean(job.path.stem),
        word(job.text("user")),
        word(job.text("class")),
        0,
        seconds,
        seconds,
        threads * machines,
        machines,
        round(job.number("memory", *GIGABYTES) * GIB),
    )


def _makespan(items: list[float], workers: int) -> float:
    """Returns when the last item ends, if each in turn goes to the worker that is free first."""
    ends = sorted(items[:workers])
    for item in items[workers:]:
        heapq.heapreplace(ends, ends[0] + item)
    return max(ends)


def read_control(path: Path, lines: Iterable[tuple[int, str]]) -> Workload:
    """Reads a job.ctl. The workload's machine is the smallest on which each of its jobs can run."""
    described = cache(lambda name: entry_of(Properties(beside(path, name))))
    entries: list[WorkloadJob] = []
    now = 0.0
    for number, line in lines:
        try:
            if submit := _SUBMIT.fullmatch(line):
                entry = described(submit[2])
                seconds = entry.runtime / number_in(submit[1] or "1", *COMPRESSIONS)
                entries.append(entry._replace(submit=now, runtime=seconds, limit=seconds))
            elif sleep := _SLEEP.fullmatch(line):
                now += number_in(sleep[1], 0, LONGEST) * _SECONDS[sleep[2].lower()]
            elif (verb := line.split()[0].lower()) == "x":
                break
            elif not (verb in _QUERIES or line.startswith("#")):
                raise ValueError(_not_understood(line))
            if len(entries) > MOST_JOBS or now > LONGEST:
                raise ValueError(f"a workload has up to {MOST_JOBS:,} jobs, in 100 years")
        except (ValueError, InputError) as error:
            raise InputError(f"{path}:{number}: {error}") from None
    if not entries:
        raise InputError(f"{path} holds no job")
    machine = Machine(
        max(entry.nodes for entry in entries),
        max(entry.cores // entry.nodes for entry in entries),
        max(entry.memory for entry in entries),
    )
    return Workload(clean(path.name), entries, machine, {})


def _not_understood(line: str) -> str:
    if "=" in line:
        return "this is not a job.ctl or a trace; 'workload prepare' makes a job.ctl of properties"
    return f"{line[:40]!r} is neither 's -c COMPRESSION FILE' nor '[sleep 12S]'"
