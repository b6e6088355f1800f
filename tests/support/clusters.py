"""Snapshots and sources for tests: saved, built from a few values, or scripted."""

import asyncio
import io
from collections import Counter

from cluster_tui.model.about import ALL_CAPABILITIES, About
from cluster_tui.model.cluster_queries import GROUPS, POLL
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.filter import Filter, parse_filter
from cluster_tui.model.job import Causes, Job, JobState, Outlook, Wait
from cluster_tui.model.node import Node, Partition, occupancy
from cluster_tui.model.query import Parsed
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import select
from cluster_tui.model.snapshot import Reading, Snapshot
from cluster_tui.model.units import GIB
from cluster_tui.model.user_queries import JobHistory, WaitCauses
from cluster_tui.render.layout.line import plain
from cluster_tui.schedulers.answering import answers
from cluster_tui.schedulers.base import Scheduler
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.places import open_sources
from cluster_tui.services.settings import Configuration, Place, Settings
from cluster_tui.services.source import Origin, Source
from tests.support.paths import SLURM

NOW = 1_798_198_678
SAVED_SACCT_FIELDS = (
    *("JobID", "JobIDRaw", "State", "ExitCode", "Submit", "Start", "End", "AllocCPUS", "TotalCPU"),
    *("AllocTRES", "TRESUsageInTot", "MaxRSS", "NodeList", "User", "JobName"),
)
"""The columns of fixtures/slurm/22.05/sacct.txt."""


def saved(folder):
    source = open_sources(Configuration(), Place(replay=SLURM / folder), (), None)[0]
    return asyncio.run(Cluster(source).collect((*POLL, GROUPS), ()))


def saved_text(name):
    return (SLURM / name).read_text(errors="replace")


def reply(text):
    return io.StringIO(text)


def node(name="n1", cores=8, allocated=0, **fields):
    defaults = {
        "state": occupancy(allocated, cores),
        "native_state": "",
        "partitions": ("main",),
        "memory_total": 64 * GIB,
        "memory_allocated": 0,
        "load": 0.0,
    }
    return Node(name=name, cores_total=cores, cores_allocated=allocated, **defaults | fields)


def job(id="1", user="maya", on="", **fields):
    """Running on the nodes named, or else pending."""
    defaults = {
        "name": f"job{id}",
        "state": JobState.RUNNING if on else JobState.PENDING,
        "native_state": "",
        "partitions": ("main",),
        "wait": None if on else Wait(Outlook.QUEUED, "busy", "Busy."),
        "node_count": len(on.split()) or 1,
    }
    return Job(id=id, user=user, nodes=tuple(on.split()), **defaults | fields)


def snapshot(nodes=(), jobs=(), **fields):
    defaults = {"readings": dict.fromkeys(POLL, Reading(NOW)), "about": About(hidden=frozenset())}
    return Snapshot("test", "test", nodes=tuple(nodes), jobs=tuple(jobs), **defaults | fields)


def selection(snapshot, text="", **query):
    return select(SearchIndex(snapshot), Filter(parse_filter(text), **query))


def text_of(sheet):
    return "\n".join(plain(line).rstrip() for line in sheet.lines())


class Scripted(Scheduler):
    """A scheduler whose answers a test can change, fail and hold back."""

    name, title, has_shell = "scripted", "Scripted", False
    capabilities = ALL_CAPABILITIES

    def __init__(self, nodes=(), jobs=()):
        self.answers = {"nodes": nodes, "jobs": jobs, "reservations": (), "causes": Causes()}
        self.answers["partitions"] = [Partition("main", default=True)]
        self.gates = {}
        self.calls = Counter()
        self.asked = asyncio.Event()

    def source(self, name="test", **settings):
        chosen = Settings(**{"interval": 0.05, "min_interval": 0, **settings})
        return Source(Origin.LIVE, name, self, None, "maya", chosen, named=True)

    def hold_back(self, name):
        self.gates[name] = asyncio.Event()
        return self.gates[name]

    async def answer(self, name):
        self.calls[name] += 1
        self.asked.set()
        if name in self.gates:
            await self.gates[name].wait()
        if isinstance(self.answers[name], Exception):
            raise self.answers[name]
        return self.answers[name]

    async def tracker(self, asker):
        raise SchedulerError("it follows no jobs")

    async def configuration(self, query, connection):
        return Parsed((About("test", hidden=frozenset()),))

    async def nodes(self, query, connection):
        return Parsed(tuple(await self.answer(query.name)))

    jobs = partitions = reservations = nodes

    @answers(WaitCauses)
    async def causes(self, query, connection):
        return await self.answer("causes")

    @answers(JobHistory)
    async def history(self, query, connection):
        return await self.answer("history")
