"""Snapshots and sources for tests: saved, built from a few values, or scripted."""

import asyncio
import io
from collections import Counter

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.filter import Filter, parse_filter
from cluster_tui.model.job import Causes, Job, JobState, Outlook, Wait
from cluster_tui.model.node import Node, Partition, occupancy
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import select
from cluster_tui.model.snapshot import About, Part, Reading, Snapshot
from cluster_tui.model.units import GIB
from cluster_tui.render.layout.line import plain
from cluster_tui.schedulers.base import Parsed
from cluster_tui.services.collector import Collector
from cluster_tui.services.places import open_sources
from cluster_tui.services.settings import Configuration, Place, Settings
from cluster_tui.services.source import Origin, Source
from tests.support.paths import SLURM

NOW = 1_798_198_678


def saved(folder):
    source = open_sources(Configuration(), Place(replay=SLURM / folder), (), None)[0]
    return asyncio.run(Collector(source).collect(set(Part), ()))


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
    defaults = {"readings": dict.fromkeys(Part, Reading(NOW)), "about": About(hidden=frozenset())}
    return Snapshot("test", "test", nodes=tuple(nodes), jobs=tuple(jobs), **defaults | fields)


def selection(snapshot, text="", **query):
    return select(SearchIndex(snapshot), Filter(parse_filter(text), **query))


def text_of(sheet):
    return "\n".join(plain(line).rstrip() for line in sheet.lines())


class Scripted:
    """A scheduler whose answers a test can change, fail and hold back."""

    name, title, joined, has_shell = "scripted", "Scripted", frozenset(), False

    def __init__(self, nodes=(), jobs=()):
        self.answers = {"nodes": nodes, "jobs": jobs, "reservations": ()}
        self.answers["partitions"] = [Partition("main", default=True)]
        self.gates = {}
        self.calls = Counter()

    def source(self, name="test", **settings):
        chosen = Settings(**{"interval": 0.05, "min_interval": 0, **settings})
        return Source(Origin.LIVE, name, self, None, "maya", chosen, named=True)

    def hold_back(self, part):
        self.gates[part] = asyncio.Event()
        return self.gates[part]

    async def tracker(self, run, snapshot):
        raise SchedulerError("it follows no jobs")

    def files(self, run):
        return None

    async def causes(self, run, job):
        self.calls["causes"] += 1
        if isinstance(answer := self.answers.get("causes", Causes()), Exception):
            raise answer
        return answer

    def reconcile(self, snapshot):
        return snapshot

    async def about(self, run):
        return About("test", hidden=frozenset())

    def __getattr__(self, part):
        async def answer(run):
            self.calls[part] += 1
            if part in self.gates:
                await self.gates[part].wait()
            if isinstance(self.answers[part], Exception):
                raise self.answers[part]
            return Parsed(tuple(self.answers[part]))

        return answer
