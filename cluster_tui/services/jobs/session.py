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
from cluster_tui.services.jobs.store import Store, cluster_folder
from cluster_tui.services.planner import Planner
from cluster_tui.services.source import Origin
from cluster_tui.transport.files import LocalFiles, ShellFiles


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
    def __init__(self, collector: Collector, files: Files) -> None:
        self.collector = collector
        self.files = files
        self.tracker: Tracker
        self.store: Store
        self._writing: tuple[Planner, Submitter] | None = None
        self._admission: Admission | None = None
        self._places: tuple[str, str] | None = None
        self._turn = asyncio.Lock()

    @classmethod
    async def open(cls, collector: Collector) -> "Session":
        """Of a saved picture, it serves only to compose jobs."""
        source, scheduler = collector.source, await collector.scheduler()
        if source.anonymizer:
            raise InputError("this does not work under --anonymize, whose names are not real")
        own = ShellFiles(source.run) if source.ssh else LocalFiles()
        if source.origin is Origin.SAVED:
            await collector.collect((Part.ABOUT,), needed=())
            return cls(collector, own)
        session = cls(collector, scheduler.files(source.run) or own)
        session.tracker = await scheduler.tracker(source.run)
        if not collector.snapshot.has(Part.ABOUT) and await collector.fetch(Part.ABOUT):
            # Its name places the records. If the queue answers, try again; a site may just hide it.
            await session.tracker.queued(source.run, session.user, ())
            await collector.fetch(Part.ABOUT)
        session.store = Store(await session._folder())
        return session

    async def _folder(self) -> Path:
        """One home can serve several clusters, and one cluster several login nodes."""
        source, snapshot = self.collector.source, self.collector.snapshot
        if source.origin is Origin.DEMO:
            return Path(self._short_lived.name)
        name = snapshot.about.name or await self.tracker.cluster_name(self.run)
        label = "-".join(filter(None, [snapshot.scheduler, snapshot.about.name]))
        return cluster_folder(label, snapshot.scheduler, name, source.address, self.user)

    @cached_property
    def _short_lived(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="cluster-tui-demo-")

    @property
    def run(self) -> Runner:
        return self.collector.source.run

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

    async def writing(self, planner: Planner | None = None) -> tuple[Planner, Submitter]:
        """Costs the nodes, the partitions and a few small commands, once; never the job list."""
        async with self._turn:
            if self._writing is None:
                if planner is None:
                    await self.collector.collect((Part.PARTITIONS, Part.NODES), needed=())
                    planner = await Planner.open(self.collector)
                submitter = planner.desk.submitter(self.collector.snapshot)
                await submitter.open(self.run)
                self._writing = planner, submitter
            return self._writing

    async def dialect(self) -> Dialect:
        planner, own = await self.writing()
        identity = planner.customs.identity
        return Dialect(
            own.fields, own.labels, own.constraint_hint, own.by_features, own.whole_nodes, identity
        )

    async def admission(self) -> Admission:
        planner, submitter = await self.writing()
        site = await asyncio.to_thread(planner.site, planner.now)
        if not (self._admission and self._admission.site is site):
            self._admission = Admission(site, by_features=submitter.by_features)
        return self._admission
