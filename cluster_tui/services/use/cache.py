"""Past jobs on disk. A file is written whole and never changed, so no lock is needed on NFS.

A file that is missing, damaged or from another release is simply fetched again.
"""

import json
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import lru_cache
from itertools import repeat
from operator import attrgetter
from pathlib import Path
from typing import Any

from cluster_tui.model.job import Job, JobState, Outcome
from cluster_tui.model.use import GpuUse, Use
from cluster_tui.services.jobs.folders import write_privately

_LAYOUT = [2, *Job._fields, *Use._fields, *Outcome._fields]
"""Raise the number when accounting is read differently."""
_NO_USE = Use()


@lru_cache(maxsize=2**14)
def _shared(*names: str) -> tuple[str, ...]:
    """Most jobs have the same few partitions and nodes as those of other days."""
    return names


_DECODERS: dict[str, Callable[[Any], Any]] = {
    **dict.fromkeys(("name", "user", "account"), sys.intern),
    **dict.fromkeys(("partitions", "nodes", "gpu_types"), lambda names: _shared(*names)),
    "state": JobState,
    "outcome": lambda fields: fields and Outcome(*fields),
    "use.gpus": lambda gpus: tuple(GpuUse(*fields) for fields in gpus),
}


def store(path: Path, jobs: Sequence[Job]) -> None:
    """Writes a column for each field that is set. A full home only costs the next fetch."""
    uses = [job.use or _NO_USE for job in jobs]
    columns = _columns(jobs, Job._field_defaults, set(Job._fields) - {"use"}, "")
    columns |= _columns(uses, Use._field_defaults, Use._fields, "use.")
    with suppress(OSError):
        document = {"layout": _LAYOUT, "count": len(jobs), "columns": columns}
        write_privately(path, json.dumps(document, separators=(",", ":")))


def _columns(
    records: Sequence[Any], defaults: dict[str, Any], names: Iterable[str], prefix: str
) -> dict[str, Any]:
    """Most columns have few values, so each is its values and an index for each record."""
    columns = {}
    for name in names:
        indexes: dict[Any, int] = {}
        column = [indexes.setdefault(each, len(indexes)) for each in map(attrgetter(name), records)]
        if name not in defaults or list(indexes) != [defaults[name]]:
            needs_indexes = 1 < len(indexes) < len(column)
            columns[prefix + name] = list(indexes), column if needs_indexes else None
    return columns


def load(path: Path) -> list[Job] | None:
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        document = json.loads(path.read_bytes())
        if document["layout"] != _LAYOUT:
            return None
        count, columns = document["count"], document["columns"]

        def column(name: str, default: object) -> Iterable[Any]:
            if name not in columns:
                return repeat(default, count)
            values, indexes = columns[name]
            values = list(map(_DECODERS[name], values)) if name in _DECODERS else values
            if len(values) == 1:
                return repeat(values[0], count)
            return values if indexes is None else map(values.__getitem__, indexes)

        uses = (column(f"use.{name}", Use._field_defaults[name]) for name in Use._fields)
        fields = {name: column(name, Job._field_defaults.get(name)) for name in Job._fields}
        ids = fields["id"] = list(fields["id"])
        pairs = zip(ids, fields["raw_id"], strict=True)
        fields["raw_id"] = [own if own == raw else raw for own, raw in pairs]  # one string for both
        fields["use"] = map(Use._make, zip(*uses, strict=True))
        return list(map(Job._make, zip(*fields.values(), strict=True)))
    return None
