"""One cluster, with everything that is needed to work on its jobs."""

import asyncio
import tempfile
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from cluster_tui.batch.admission import Admission
from cluster_tui.batch.layouts import Layouts
from cluster_tui.model.about import Capability
from cluster_tui.model.access import Identity
from cluster_tui.model.cluster_queries import CONFIGURATION, NODES, PARTITIONS
from cluster_tui.model.command import Runner
from cluster_tui.model.files import Files
from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.user_queries import Fingerprint, IsSubmittedJob, QueuedJobs
from cluster_tui.schedulers.submitter import Submitter
from cluster_tui.schedulers.tracker import Tracker
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.jobs.folders import Folders, cluster_folders
from cluster_tui.services.jobs.store import Store
from cluster_tui.services.local_time import cluster_zone
from cluster_tui.services.planner import Planner
from cluster_tui.services.source import Origin
from cluster_tui.transport.files import LocalFiles, NoFiles, ShellFiles


class FormRules(NamedTuple):
    """Holds what a form must know about the scheduler and the user."""

    fields: frozenset[str]
    labels: Mapping[str, str]
    constraint_hint: str
    by_features: bool
    whole_nodes: bool
    """`exclusive` gives a job all the cores of its nodes."""
    identity: Identity


class JobSession:
    def __init__(self, cluster: Cluster, planner: Planner | None = None) -> None:
        """Makes a session that can only compose jobs. `open` makes one that can also act."""
        source = cluster.source
        self.cluster = cluster
        self.files: Files = ShellFiles(source.run) if source.ssh else LocalFiles()
        if source.anonymizer:
            self.files = NoFiles()
        self.tracker: Tracker
        self.store: Store
        self._planner = planner
        self._submitter: Submitter | None = None
        self._admission: Admission | None = None
        self._places: tuple[str, str] | None = None
        self._lock = asyncio.Lock()

    @classmethod
    async def open(cls, cluster: Cluster, planner: Planner | None = None) -> "JobSession":
        """Makes a session that can act on jobs. For saved replies, it can only compose them."""
        source, scheduler = cluster.source, await cluster.scheduler()
        session = cls(cluster, planner)
        if source.is_saved and not source.anonymizer:
            await cluster.collect((CONFIGURATION,), needed=())
            return session
        cluster.require(Capability.FOLLOW)
        if not cluster.snapshot.has(CONFIGURATION) and await cluster.fetch(CONFIGURATION):
            # The cluster's name decides where the records are, so try again if the queue answers.
            # A second failure is accepted, since a site may hide its configuration.
            await session.queued()
            await cluster.fetch(CONFIGURATION)
        session.tracker = await cluster.tracker()
        session.files = await scheduler.files(cluster, source.run) or session.files
        session.store = Store(session._folders(), cluster.snapshot.about.name)
        return session

    @classmethod
    async def for_planner(cls, planner: Planner) -> "JobSession":
        """Makes a session that can act on jobs, or only compose them under --anonymize."""
        if planner.cluster.source.anonymizer:
            return cls(planner.cluster, planner)
        return await cls.open(planner.cluster, planner)

    def _folders(self) -> Folders:
        """One home can serve several clusters, and one cluster several login nodes."""
        source, snapshot = self.cluster.source, self.cluster.snapshot
        if source.origin is Origin.DEMO:
            return Folders(Path(self._demo_folder.name), "demo")
        name = snapshot.about.name or self.tracker.cluster_name
        label = "-".join(filter(None, [snapshot.scheduler, snapshot.about.name]))
        return cluster_folders(label, snapshot.scheduler, name, source.address, self.user)

    @cached_property
    def _demo_folder(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory(prefix="cluster-tui-demo-")

    @property
    def run(self) -> Runner:
        """Returns the runner for commands that change something. Queries go through `cluster`."""
        return self.cluster.source.run

    @property
    def user(self) -> str:
        return self.cluster.user

    @property
    def now(self) -> int:
        return int(self.cluster.now())

    async def queued(self, refs: Iterable[Ref] = ()) -> list[Job]:
        """Lists these jobs of the user as far as they are in the queue; by default, all of them."""
        return await self.cluster.ask(QueuedJobs(self.user, tuple(refs)))

    async def recognises(self, job: Job, sent: Fingerprint) -> bool | None:
        """Says whether a job is the one that was sent, or None if that cannot be found out."""
        return await self.cluster.ask(IsSubmittedJob(job, sent))

    def check_changeable(self) -> None:
        self.cluster.source.check_changeable(self.cluster.snapshot.name)

    async def places(self) -> tuple[str, str]:
        """Returns the working folder and the home folder.

        They are cached only over SSH, since a local program may change its folder between jobs.
        """
        if self._places is None or not self.cluster.source.ssh:
            self._places = await self.files.places()
        return self._places

    def share_planner(self, planner: Planner) -> None:
        """Adopts an open planner, which saves the queries of opening another."""
        self._planner = self._planner or planner

    async def submitter(self) -> Submitter:
        """Returns the submitter.

        The first call asks for the nodes and the partitions and runs a few small commands. It never
        asks for the job list.
        """
        async with self._lock:
            if self._submitter is None:
                cluster, scheduler = self.cluster, await self.cluster.scheduler()
                if Capability.SUBMIT not in scheduler.capabilities:
                    cluster.require(Capability.SUBMIT)
                snapshot = await cluster.collect((PARTITIONS, NODES), needed=())
                zone = cluster_zone(cluster.source)
                self._submitter = await scheduler.submitter(cluster, snapshot, zone)
            assert self._submitter, "an adapter that declares SUBMIT has a submitter"
            return self._submitter

    async def form_rules(self) -> FormRules:
        submitter = await self.submitter()
        identity = (await self._opened_planner()).rules.identity
        return FormRules(
            submitter.fields,
            submitter.labels,
            submitter.constraint_hint,
            submitter.by_features,
            submitter.whole_nodes,
            identity,
        )

    async def admission(self) -> Admission:
        submitter, planner = await self.submitter(), await self._opened_planner()
        calendar = await asyncio.to_thread(planner.calendar, planner.now)
        if not (self._admission and self._admission.layouts.calendar is calendar):
            self._admission = Admission(Layouts(calendar, by_features=submitter.by_features))
        return self._admission

    async def _opened_planner(self) -> Planner:
        async with self._lock:
            self._planner = self._planner or await Planner.open(self.cluster)
            return self._planner
