"""What the options of a user's own script ask of PBS, and how a request changes that."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from math import ceil
from typing import NamedTuple

from cluster_tui.batch.effective import Component
from cluster_tui.batch.request import JobRequest
from cluster_tui.batch.size import Size, spell_memory
from cluster_tui.model.errors import FieldError
from cluster_tui.model.units import MIB
from cluster_tui.schedulers import qsub
from cluster_tui.schedulers.pbs import values
from cluster_tui.schedulers.qsub import Option

_SHAPING = ("select", "nodes", "ncpus", "mem", "ngpus")


class Chunks(NamedTuple):
    """Describes the like chunks of `select`, or the nodes of `nodes`. The amounts are for each."""

    number: int = 1
    cores: int = 1
    tasks: int = 0
    memory: int = 0
    gpus: int = 0
    constraint: str = ""
    apart: bool = True
    """No two of them can share a node."""


def component(options: Sequence[Option]) -> Component:
    flags, asked = qsub.last_values(options), qsub.resources(options)
    queue = flags.get("-q", "")
    found = Component(None, (queue,) if queue and "@" not in queue else (), flags.get("-A", ""))
    with suppress(ValueError):  # qsub will say what is wrong
        found = replace(found, walltime=values.duration(asked.get("walltime")) or 0)
        chunks = _chunks(asked)
        size = _size(chunks, exclusive="excl" in asked.get("place", "") or "-n" in flags)
        uncounted = [chunks.constraint, *(flag for flag in ("-a", "-h") if flag in flags)]
        found = replace(found, size=size, uncounted=tuple(filter(None, uncounted)))
    return found


def with_chunks_kept(job: JobRequest, directives: Sequence[Option]) -> JobRequest:
    """Fills in what the script says of its chunks, since a flag can only replace all of it."""
    asked = qsub.resources([*directives, *job.extra_options])
    given = sorted(key for key in qsub.SIZE_FIELDS if getattr(job, key))
    if not given or asked.keys().isdisjoint(_SHAPING):
        return job
    unclear = (
        "it does not say what is to become of the script's {}; write the whole option in --extra"
    )
    written = " ".join(f"{name}={asked[name]}" for name in _SHAPING if name in asked)
    try:
        chunks = _chunks(asked)
    except ValueError:
        raise FieldError(given[0], unclear.format(written)) from None
    tasks = job.tasks or chunks.tasks
    splits_evenly = chunks.cores % (tasks or 1) == 0
    if (job.cores and not job.tasks and chunks.tasks > 1) or not (job.cores or splits_evenly):
        raise FieldError(given[0], unclear.format(written))
    return job.with_options(qsub.without_resources(job.extra_options, _SHAPING)).but(
        nodes=job.nodes or len(job.spec.hosts) or chunks.number,
        tasks=tasks or None,
        cores=job.cores or chunks.cores // (tasks or 1),
        memory=job.memory or spell_memory(ceil(chunks.memory / MIB) * MIB),
        gpus=job.gpus or str(chunks.gpus or ""),
        constraint=job.constraint or chunks.constraint,
    )


def _chunks(asked: Mapping[str, str]) -> Chunks:
    """Raises ValueError for chunks of several kinds, for named nodes, and for `procs`."""
    text = asked.get("select") or asked.get("nodes", "1")
    if (
        not (match := re.fullmatch(r"(?:(\d{1,9})(?::|$)|(?=\w+=))([^+]*)", text))
        or "procs" in asked
    ):
        raise ValueError(text)
    number = int(match[1] or 1) or 1
    amounts = dict(part.partition("=")[::2] for part in match[2].split(":") if part)

    def take(*names: str) -> str:
        return next(filter(None, [amounts.pop(name, "") for name in names]), "")

    take("ompthreads")
    per_chunk = values.size(take("mem"))
    return Chunks(
        number,
        values.amount(take("ncpus", "ppn") or asked.get("ncpus")) or 1,
        values.amount(take("mpiprocs")),
        per_chunk or (values.size(asked.get("mem")) or 0) // number,
        values.amount(take("ngpus", "gpus") or asked.get("ngpus")),
        ":".join(f"{name}={value}" if value else name for name, value in amounts.items()),
        apart=number == 1 or "scatter" in asked.get("place", ""),
    )


def _size(chunks: Chunks, *, exclusive: bool) -> Size:
    if chunks.apart:
        size = Size(chunks.number, memory_per_node=chunks.memory, gpus_per_node=chunks.gpus)
    else:
        size = Size(
            total_tasks=chunks.number,
            memory_per_core=chunks.memory // chunks.cores,
            gpus_per_task=chunks.gpus,
        )
    return replace(size, cores_per_task=chunks.cores, exclusive=exclusive)
