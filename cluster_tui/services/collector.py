"""Asking a source for one part at a time, and folding each answer into a new snapshot."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from typing import Any

from cluster_tui.model.command import Runner
from cluster_tui.model.errors import (
    ClusterTuiError,
    InputError,
    LoginError,
    MissingError,
    SchedulerError,
    UnreadableError,
)
from cluster_tui.model.job import Causes, Job, queue_order
from cluster_tui.model.snapshot import Part, Reading, Snapshot
from cluster_tui.model.text import clean, natural_key
from cluster_tui.schedulers.base import Parsed, Scheduler
from cluster_tui.schedulers.detection import detect
from cluster_tui.services.groups import look_up_groups
from cluster_tui.services.source import Origin, Source, adapter_options
from cluster_tui.transport.shared import Borrower, Bundle

_OPTIONAL = (Part.ABOUT, Part.GROUPS)  # a saved folder is whole without them


class Collector:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.gave_up = False
        """The latest `collect` ended early."""
        self.borrowed: Bundle | None = None
        """The replies of another window, if they answered the latest `fetch`."""
        self._scheduler = source.scheduler
        self._turn = asyncio.Lock()  # a booking asks between the poller's questions
        self._written_at: float | None = None
        self._causes: dict[str, Causes] = {}
        self._raw = Snapshot(
            source.name, source.scheduler.name if source.scheduler else "", source.named
        )
        self.snapshot = self._finished(self._raw)

    @property
    def title(self) -> str:
        return self._scheduler.title if self._scheduler else ""

    @property
    def user(self) -> str:
        source = self.source
        user = source.ssh.user if source.ssh else source.user
        return source.anonymizer.alias("user", user) if source.anonymizer else user

    async def scheduler(self) -> Scheduler:
        if self._scheduler is None:
            if self.source.ssh:  # or a dead link would pass for a sick scheduler
                await self.source.ssh.connect()
            self._scheduler = await detect(self.source.run, adapter_options(self.source.settings))
            self._raw = replace(self._raw, scheduler=self._scheduler.name)
        return self._scheduler

    def now(self) -> float:
        source = self.source
        for moment in (source.fixed_time, self._written_at, source.saved_at):
            if moment is not None:
                return moment
        return source.clock()

    async def fetch(self, part: Part, max_age: float | None = None) -> ClusterTuiError | None:
        """On failure the part keeps its last good records, and its reading says why.

        With `max_age`, a reply to another window will do, if it is newer than ours.
        """
        async with self._turn:
            return await self._fetch(part, max_age)

    async def _fetch(self, part: Part, max_age: float | None) -> ClusterTuiError | None:
        asked_at, self.borrowed = self.now(), None
        if part is Part.JOBS:
            self._causes.clear()
        try:
            scheduler = await self.scheduler()
            async with self._runner(scheduler, part, max_age) as run:
                if isinstance(run, Borrower):
                    asked_at, self.borrowed = run.bundle.asked_at, run.bundle
                changes, notices = await self._ask(scheduler, run, part)
        except ClusterTuiError as error:
            missing = isinstance(error, MissingError)
            words = "" if missing and part in _OPTIONAL else str(error)
            await self._update(part, self._raw.reading(part)._replace(error=words, missing=missing))
            if not (missing or self.source.scheduler or any(map(self._raw.has, Part))):
                self._scheduler = None  # what was detected is trusted only once it has answered
            return error
        if part is Part.NODES and self.source.notice:
            notices += (self.source.notice,)
        await self._update(part, Reading(asked_at, notices), **changes)
        return None

    async def collect(self, parts: Collection[Part], needed: Collection[Part]) -> Snapshot:
        """One pass, for a printout. Raises if a needed part fails; the others leave a notice."""
        self.gave_up = True
        joined: frozenset[Part] = frozenset()
        with suppress(SchedulerError):  # the first fetch meets it again, and notes it
            joined = (await self.scheduler()).joined
        for part in Part:
            if (part not in parts and part not in joined) or part in self._raw.readings:
                continue
            error = await self.fetch(part)
            if error is None or isinstance(error, MissingError):
                continue
            if self.source.origin is Origin.SAVED and isinstance(error, UnreadableError):
                if part not in _OPTIONAL:
                    raise InputError(f"the saved {part} of {self.source.name}: {error}") from error
            elif part in needed or isinstance(error, InputError | LoginError):
                raise error
        self.gave_up = False
        return self.snapshot

    async def causes(self, job: Job) -> Causes:
        """Asked at most once for each job list. The words would give real names away."""
        if self.source.origin is Origin.SAVED or self.source.anonymizer:
            return Causes()
        async with self._turn:
            if job.id not in self._causes:
                try:
                    found = await (await self.scheduler()).causes(self.source.run, job)
                except ClusterTuiError as error:
                    found = Causes((clean(f"not known: {error}"),))
                self._causes[job.id] = found
            return self._causes[job.id]

    @asynccontextmanager
    async def _runner(
        self, scheduler: Scheduler, part: Part, max_age: float | None
    ) -> AsyncIterator[Runner]:
        source = self.source
        if max_age is None or not source.shared or part is Part.GROUPS:
            yield source.run
            return
        if source.ssh:  # it tells who the user is over there
            await source.ssh.connect()
        since = max(self.now() - max_age, self._raw.reading(part).taken_at or 0)
        async with source.shared.turn(f"{scheduler.name}-{part}", source.run, since) as run:
            yield run
            if isinstance(run, Borrower) and source.journal:
                source.journal.borrowed(run.answered, run.bundle.asked_at, run.bundle.cost)

    async def _ask(
        self, scheduler: Scheduler, run: Runner, part: Part
    ) -> tuple[dict[str, Any], tuple[str, ...]]:
        if part is Part.ABOUT:
            about = await scheduler.about(run)
            if self.source.origin is Origin.SAVED:  # a saved list can lack jobs for other reasons
                about = about._replace(hidden=about.hidden or None)
            return {"about": about}, ()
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
        known = self._raw.groups
        if not (self._scheduler and self._scheduler.has_shell):
            return {}
        users = sorted({job.user for job in self._raw.jobs} - known.keys())
        return {**known, **await look_up_groups(self.source.run, users)}

    async def _update(self, part: Part, reading: Reading, **changes: Any) -> None:
        readings = {**self._raw.readings, part: reading}
        if self.source.origin is Origin.SAVED:  # one moment, which only the jobs may give away
            readings = {
                key: value if value.taken_at is None else value._replace(taken_at=self.now())
                for key, value in readings.items()
            }
        self._raw = replace(self._raw, readings=readings, **changes)
        self.snapshot = await asyncio.to_thread(self._finished, self._raw)

    def _finished(self, raw: Snapshot) -> Snapshot:
        snapshot = self._scheduler.reconcile(raw) if self._scheduler else raw
        anonymize = self.source.anonymizer
        return anonymize(snapshot, self.source.name) if anonymize else snapshot


def _in_order(part: Part, records: tuple[Any, ...]) -> tuple[Any, ...]:
    """Sorted once, here, so that no view has to; a record that is listed twice counts once."""
    if part is Part.JOBS:
        return tuple(sorted({job.id: job for job in records}.values(), key=queue_order))
    by_name = {record.name: record for record in records}
    return tuple(by_name[name] for name in sorted(by_name, key=natural_key))
