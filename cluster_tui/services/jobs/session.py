"""One cluster, with all that work on its jobs needs."""

import asyncio
import tempfile
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cluster_tui.batch.admission import Admission
from cluster_tui.model.access import Identity
from cluster_tui.model.command import Runner
from cluster_tui.model.errors import InputError
from cluster_tui.model.files import Files
from cluster_tui.model.snapshot import Part
from cluster_tui.schedulers.submitter import Submitter
from cluster_tui.schedulers.tracker import Tracker
from cluster_tui.services.collector import Collector
from cluster_tui.services.jobs.folders import Folders, cluster_folders
from cluster_tui.services.jobs.store import Store
from cluster_tui.services.local_time import cluster_zone
from cluster_tui.services.planner import Planner
from cluster_tui.services.source import Origin
from cluster_tui.transport.files import LocalFiles, NoFiles, ShellFiles


class Dialect(NamedTuple):
    """What a form must know of the scheduler and the user."""

    fields: frozenset[str]
    labels: Mapping[str, str]
    constraint_hint: str
    by_features: bool
    whole_nodes: bool
    """`exclusive` gives a job all the cores of its nodes."""
    identity: Identity


class Session:
    def __init__(self, collector: Collector, planner: Planner | None = None) -> None:
        """As it is made, it serves only to compose jobs; `open` makes one that can act."""
        source = collector.source
        self.collector = collector
        self.files: Files = ShellFiles(source.run) if source.ssh else LocalFiles()
        if source.anonymizer:
            self.files = NoFiles()
        self.tracker: Tracker
        self.store: Store
        self._planner = planner
        self._submitter: Submitter | None = None
        self._admission: Admission | None = None
        self._places: tuple[str, str] | None = None
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, collector: Collector, planner: Planner | None = None) -> "Session":
        """Of a saved picture, it still serves only to compose jobs."""
        source, scheduler = collector.source, await collector.scheduler()
        if source.anonymizer:
            raise InputError("this does not work under --anonymize, whose names are not real")
        session = cls(collector, planner)
        if source.origin is Origin.SAVED:
            await collector.collect((Part.ABOUT,), needed=())
            return session
        session.files = scheduler.files(source.run) or session.files
        if not collector.snapshot.has(Part.ABOUT) and await collector.fetch(Part.ABOUT):
            # Its name places the records. If the queue answers, try again; a site may just hide it.
            await (await session._new_tracker()).queued(source.run, session.user, ())
            await collector.fetch(Part.ABOUT)
        session.tracker = await session._new_tracker()
        session.store = Store(await session._folders(), collector.snapshot.about.name)
        return session

    async def _new_tracker(self) -> Tracker:
        scheduler = await self.collector.scheduler()
        if tracker := await scheduler.tracker(self.run, self.collector.snapshot):
            return tracker
        raise InputError(f"jobs cannot be submitted, followed or changed on {scheduler.title}")

    async def _folders(self) -> Folders:
        """One home can serve several clusters, and one cluster several login nodes."""
        source, snapshot = self.collector.source, self.collector.snapshot
        if source.origin is Origin.DEMO:
            return Folders(Path(self._short_lived.name), "demo")
        name = snapshot.about.name or await self.tracker.cluster_name(self.run)
        label = "-".join(filter(None, [snapshot.scheduler, snapshot.about.name]))
        return cluster_folders(label, snapshot.scheduler, name, source.address, self.user)

    @cached_property
    def _short_lived(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="cluster-tui-demo-")

    @property
    def run(self) -> Runner:
        return self.collector.source.side_run

    @property
    def user(self) -> str:
        return self.collector.user

    @property
    def now(self) -> int:
        return int(self.collector.now())

    def check_changeable(self) -> None:
        self.collector.source.check_changeable(self.collector.snapshot.name)

    async def places(self) -> tuple[str, str]:
        """The working folder and the home. On this machine, a program may move between jobs."""
        if self._places is None or not self.collector.source.ssh:
            self._places = await self.files.places()
        return self._places

    def share_planner(self, planner: Planner) -> None:
        """Spares it the questions of opening a planner of its own."""
        self._planner = self._planner or planner

    async def submitter(self) -> Submitter:
        """Costs the nodes, the partitions and a few small commands, once; never the job list."""
        async with self._turn:
            if self._submitter is None:
                collector, scheduler = self.collector, await self.collector.scheduler()
                snapshot = await collector.collect((Part.PARTITIONS, Part.NODES), needed=())
                zone = cluster_zone(collector.source)
                self._submitter = await scheduler.submitter(self.run, snapshot, zone)
            if self._submitter is None:
                raise InputError(f"jobs cannot be submitted to {self.collector.title}")
            return self._submitter

    async def dialect(self) -> Dialect:
        own, identity = await self.submitter(), (await self._opened_planner()).rules.identity
        return Dialect(
            own.fields, own.labels, own.constraint_hint, own.by_features, own.whole_nodes, identity
        )

    async def admission(self) -> Admission:
        submitter, planner = await self.submitter(), await self._opened_planner()
        calendar = await asyncio.to_thread(planner.calendar, planner.now)
        if not (self._admission and self._admission.calendar is calendar):
            self._admission = Admission(calendar, by_features=submitter.by_features)
        return self._admission

    async def _opened_planner(self) -> Planner:
        async with self._turn:
            self._planner = self._planner or await Planner.open(self.collector)
            return self._planner
