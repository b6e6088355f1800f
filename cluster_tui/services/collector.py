"""Asking a source for one part at a time, and folding each answer into a new snapshot."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection
from dataclasses import replace
from typing import Any

from cluster_tui.model.command import Runner
from cluster_tui.model.errors import (
    ClusterTuiError,
    InputError,
    MissingError,
    UnreadableError,
)
from cluster_tui.model.job import queue_order
from cluster_tui.model.snapshot import Part, Reading, Snapshot
from cluster_tui.model.text import natural_key
from cluster_tui.schedulers.base import Parsed
from cluster_tui.services.groups import look_up_groups
from cluster_tui.services.source import Origin, Source

_OPTIONAL = (Part.ABOUT, Part.GROUPS)  # a saved folder is whole without them


class Collector:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.snapshot = Snapshot(source.name, source.scheduler_name)
        self._written_at: float | None = None

    def now(self) -> float:
        source = self.source
        for moment in (source.fixed_time, self._written_at, source.saved_at):
            if moment is not None:
                return moment
        return time.time()

    async def fetch(self, part: Part) -> ClusterTuiError | None:
        """On failure the part keeps its last good records, and its reading says why."""
        asked_at = self.now()
        try:
            changes, notices = await self._ask(part)
        except ClusterTuiError as error:
            missing = isinstance(error, MissingError)
            words = "" if missing and part in _OPTIONAL else str(error)
            self._update(part, self.snapshot.reading(part)._replace(error=words, missing=missing))
            return error
        self._update(part, Reading(asked_at, notices), **changes)
        return None

    async def collect(self, parts: Collection[Part], needed: Collection[Part]) -> Snapshot:
        """One pass, for a printout. Raises if a needed part fails; the others leave a notice."""
        for part in Part:
            error = await self.fetch(part) if part in parts else None
            if error is None or isinstance(error, MissingError):
                continue
            if self.source.origin is Origin.SAVED and isinstance(error, UnreadableError):
                if part not in _OPTIONAL:
                    raise InputError(f"the saved {part} of {self.source.name}: {error}") from error
            elif part in needed or isinstance(error, InputError):
                raise error
        return self.snapshot

    async def _ask(self, part: Part) -> tuple[dict[str, Any], tuple[str, ...]]:
        scheduler, run = self.source.scheduler, self.source.run
        if part is Part.ABOUT:
            return {"about": await scheduler.about(run)}, ()
        if part is Part.GROUPS:
            return {"groups": await self._groups()}, ()
        queries: dict[Part, Callable[[Runner], Awaitable[Parsed[Any]]]] = {
            Part.PARTITIONS: scheduler.partitions,
            Part.NODES: scheduler.nodes,
            Part.RESERVATIONS: scheduler.reservations,
            Part.JOBS: scheduler.jobs,
        }
        parsed = await queries[part](run)
        if self.source.origin is Origin.SAVED:
            self._written_at = parsed.written_at or self._written_at
        return {part: await asyncio.to_thread(_in_order, part, parsed.records)}, parsed.notices

    async def _groups(self) -> dict[str, tuple[str, ...]]:
        known = self.snapshot.groups
        if self.source.origin is Origin.DEMO:  # its users are not this machine's
            return {}
        users = sorted({job.user for job in self.snapshot.jobs} - known.keys())
        return {**known, **await look_up_groups(self.source.run, users)}

    def _update(self, part: Part, reading: Reading, **changes: Any) -> None:
        readings = {**self.snapshot.readings, part: reading}
        if self.source.origin is Origin.SAVED:  # one moment, which only the jobs may give away
            readings = {
                key: value if value.taken_at is None else value._replace(taken_at=self.now())
                for key, value in readings.items()
            }
        self.snapshot = replace(self.snapshot, readings=readings, **changes)


def _in_order(part: Part, records: tuple[Any, ...]) -> tuple[Any, ...]:
    """Sorted once, here, so that no view has to; a record that is listed twice counts once."""
    if part is Part.JOBS:
        return tuple(sorted({job.id: job for job in records}.values(), key=queue_order))
    by_name = {record.name: record for record in records}
    return tuple(by_name[name] for name in sorted(by_name, key=natural_key))
