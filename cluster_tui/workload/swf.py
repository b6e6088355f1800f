"""Traces in the Standard Workload Format of the Parallel Workloads Archive."""

import re
from collections import Counter
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from cluster_tui.model.errors import InputError
from cluster_tui.model.text import clean, word
from cluster_tui.workload.entries import LONGEST, MOST_JOBS, Machine, Workload, WorkloadJob
from cluster_tui.workload.lines import number_in

_FIELDS = 18
_SIZE = re.compile(r";+\s*max(procs|nodes)\s*:\s*(\d{1,9})(?![\d,.]*\d)", re.IGNORECASE | re.ASCII)
_STATUS = 10
_PARTIAL = ("2", "3", "4")  # a stretch between checkpoints; the whole job has a line too


def refuse_too_many(path: Path, lines: Iterable[tuple[int, str]]) -> None:
    """Refuses an overlong trace early.

    Counting the jobs takes a tenth of the time of reading them, and no memory.
    """
    jobs = (line for _, line in lines if line[0] not in ";#")
    if next(islice(jobs, MOST_JOBS, None), None):
        raise _too_many(path)


def _too_many(path: Path) -> InputError:
    return InputError(f"{path}: a workload has up to {MOST_JOBS:,} jobs")


def read_trace(path: Path, lines: Iterable[tuple[int, str]]) -> Workload:
    sizes: dict[str, int] = {}
    entries: list[WorkloadJob] = []
    skipped: Counter[str] = Counter()
    seen: set[str] = set()
    for number, line in lines:
        if line.startswith((";", "#")):
            if size := _SIZE.match(line):
                sizes.setdefault(size[1].lower(), int(size[2]))
            continue
        if not seen and is_heading(line):
            continue
        try:
            entry = _entry(fields := fields_of(line))
        except ValueError as error:
            raise InputError(f"{path}:{number}: {error}") from None
        if is_partial(fields) and fields[0] in seen:
            continue
        seen.add(fields[0])
        if missing := _missing_value(entry):
            skipped[f"with no {missing}"] += 1
        else:
            entries.append(entry)
        if len(seen) > MOST_JOBS or len(entries) > MOST_JOBS:
            raise _too_many(path)
    if not entries:
        raise InputError(f"{path} holds no job with a run time and a size")
    entries.sort(key=lambda entry: entry.submit)
    if first := entries[0].submit:
        entries = [entry._replace(submit=entry.submit - first) for entry in entries]
    return Workload(clean(path.name), entries, _machine(**sizes), skipped)


def is_heading(line: str) -> bool:
    """Says whether the line names the columns, as it does in a trace saved from a table."""
    names = line.split()
    return len(names) >= _FIELDS and all(re.search(r"[^-\d.]", name) for name in names)


def fields_of(line: str) -> list[str]:
    fields = line.partition(";")[0].split(None, _FIELDS)
    if len(fields) < _FIELDS:
        raise ValueError(f"a job has {_FIELDS} fields, and this line has {len(fields)}")
    return fields


def is_partial(fields: list[str]) -> bool:
    return fields[_STATUS] in _PARTIAL


def _entry(fields: list[str]) -> WorkloadJob:
    submit, runtime, allocated, requested, limit = (
        number_in(fields[index], -LONGEST, LONGEST) for index in (1, 3, 4, 7, 8)
    )
    limit = limit if limit > 0 else runtime
    user, queue = fields[11], fields[14]
    return WorkloadJob(
        clean(f"job{fields[0]}"),
        word(f"user{user}" if user.isdecimal() else "unknown"),
        word(queue if queue.isdecimal() else ""),
        submit,
        min(runtime, limit),
        limit,
        int(requested if requested > 0 else allocated),
    )


def _missing_value(entry: WorkloadJob) -> str:
    """Names the value for lack of which the job cannot be run, or returns ""."""
    if entry.runtime <= 0:
        return "run time"
    if entry.cores <= 0:
        return "size"
    return "submit time" if entry.submit < 0 else ""


def _machine(procs: int = 0, nodes: int = 0) -> Machine:
    if procs and nodes and not procs % nodes:
        return Machine(nodes, procs // nodes)
    return Machine(procs or nodes, 1)
