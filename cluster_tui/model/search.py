"""Finding the jobs and nodes that a term matches, trying each distinct string once."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import compress
from operator import attrgetter
from typing import Any, NamedTuple

from cluster_tui.model.filter import FilterField, Term
from cluster_tui.model.free import free_on
from cluster_tui.model.hosts import short_name
from cluster_tui.model.job import ON_NODES, Job, JobState
from cluster_tui.model.node import Node
from cluster_tui.model.pattern import Matcher, Pattern
from cluster_tui.model.snapshot import Snapshot


class Hits(NamedTuple):
    """Positions in the snapshot's jobs and nodes."""

    jobs: set[int]
    nodes: set[int]
    tenants: set[int]
    """Jobs that lend the match to their nodes."""


class _Column:
    """One string, or one tuple of strings, for each record."""

    def __init__(self, values: Iterable[Hashable]) -> None:
        self._values = list(values)
        distinct: set[Any] = set(self._values)
        self._tuples = [value for value in distinct if isinstance(value, tuple)]
        strings = set().union(*self._tuples) if self._tuples else distinct
        self._strings = list(strings - {""})
        joined = "\n".join(self._strings)
        self._all = joined.lower() if joined.isascii() else None  # `re` has its own idea of case

    def matching(self, pattern: Matcher) -> set[int]:
        # One look spares a word 100,000 ids and host names, tried one by one.
        if isinstance(pattern, Pattern) and self._all and pattern.word not in self._all:
            return set()
        found: set[Any] = pattern.matching(self._strings)
        if found and self._tuples:
            found = {value for value in self._tuples if not found.isdisjoint(value)}
        if not found:
            return set()
        return set(compress(range(len(self._values)), map(found.__contains__, self._values)))


def _array(job: Job) -> str:
    return job.array_id.partition("[")[0]


def _short_names(hosts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(short_name, hosts)) if hosts and "." in hosts[0] else ()


def _leader(job: Job) -> str:
    """The id of a heterogeneous job as a whole."""
    return job.id.partition("+")[0] if "+" in job.id else ""


def _gpu_types(snapshot: Snapshot, job: Job) -> tuple[str, ...]:
    """Those that it names; on a node where none of them is in use, those that are."""
    if not (job.gpus or job.shards):
        return ()
    types = set(job.gpu_types)
    for node in filter(None, map(snapshot.node_by_name.get, job.nodes)):
        in_use = {gpus.type for gpus in node.gpus if (gpus.allocated if job.gpus else gpus.shared)}
        if in_use.isdisjoint(job.gpu_types):
            types |= in_use
    return tuple(types - {""}) or ("gpu",)


def _free_things(snapshot: Snapshot, node: Node) -> tuple[str, ...]:
    free = free_on(snapshot, node)
    amounts = Counter({"cores": free.cores or 0, "gpus": free.gpus or 0})
    for gpus in node.gpus if free.gpus else ():
        amounts[gpus.type] += gpus.idle or 0
    return tuple(f"{name}={count}" for name, count in amounts.items() if name and count)


_STATE_CODES = {
    JobState.PENDING: "PD",
    JobState.COMPLETING: "CG",
    JobState.COMPLETED: "CD",
    JobState.OUT_OF_MEMORY: "OOM",
    JobState.TIMEOUT: "TO",
}
_Getters = dict[FilterField, Sequence[Callable[[Any], Hashable]]]
_OF_JOBS: _Getters = {
    FilterField.USER: [attrgetter("user")],
    FilterField.ACCOUNT: [attrgetter("account")],
    FilterField.GROUP: [attrgetter("group")],
    FilterField.ID: [attrgetter("short_id"), _array, attrgetter("raw_id"), _leader],
    FilterField.FULL_ID: [
        lambda job: job.id if job.server else "",
        attrgetter("array_id"),
        lambda job: job.array_id.removesuffix(job.server),
    ],
    FilterField.NAME: [attrgetter("name")],
    FilterField.NODE: [attrgetter("nodes"), lambda job: _short_names(job.nodes)],
    FilterField.PARTITION: [attrgetter("partitions")],
    FilterField.STATE: [
        attrgetter("state"),
        attrgetter("status"),
        attrgetter("native_state"),
        lambda job: _STATE_CODES.get(job.state, ""),
    ],
    FilterField.FEATURE: [attrgetter("features")],
}
_OF_NODES: _Getters = {
    FilterField.NODE: [attrgetter("name"), lambda node: _short_names((node.name,))],
    FilterField.PARTITION: [attrgetter("partitions")],
    FilterField.STATE: [
        attrgetter("state"),
        lambda node: "planned" if node.planned else "",
    ],
    FilterField.GPU: [lambda node: tuple(gpus.type or "gpu" for gpus in node.gpus)],
    FilterField.FEATURE: [attrgetter("features")],
}
# Of these a node has its own; its jobs' do not count, or node:cpu01 would match their other nodes.
_NOT_LENT = frozenset(_OF_NODES) - {FilterField.STATE}


class SearchIndex:
    """Builds a field's columns when a term first asks for it."""

    def __init__(self, snapshot: Snapshot, before: "SearchIndex | None" = None) -> None:
        self.snapshot = snapshot
        self._node_columns: dict[FilterField, list[_Column]] = {}
        self._job_columns: dict[FilterField, list[_Column]] = {}
        if before and before.snapshot.jobs is snapshot.jobs:  # only the nodes were polled
            kept = dict(before._job_columns)
            self._job_columns = {field: kept[field] for field in kept if field in _OF_JOBS}
        position = {node.name: index for index, node in enumerate(snapshot.nodes)}
        self.jobs_on: list[list[int]] = [[] for _ in snapshot.nodes]
        """For each node, the positions of its jobs."""
        for index, job in enumerate(snapshot.jobs):
            if job.state in ON_NODES:
                for name in job.nodes:
                    if name in position:
                        self.jobs_on[position[name]].append(index)

    def hits(self, term: Term) -> Hits:
        hits = Hits(set(), set(), set())
        for field, pattern in term.tests:
            of_jobs, of_nodes = self.columns(field)
            jobs: set[int] = set().union(*(column.matching(pattern) for column in of_jobs))
            nodes: set[int] = set().union(*(column.matching(pattern) for column in of_nodes))
            hits.jobs.update(jobs)
            hits.nodes.update(nodes)
            if field not in _NOT_LENT:
                hits.tenants.update(jobs)
            if (
                field is FilterField.STATE
            ):  # state:draining also finds the jobs that are being waited for
                hits.jobs.update(*(self.jobs_on[node] for node in nodes))
        return hits

    def columns(self, field: FilterField) -> tuple[list[_Column], list[_Column]]:
        """Those of the jobs, and those of the nodes."""
        snapshot = self.snapshot
        of_jobs, of_nodes = _OF_JOBS.get(field, ()), _OF_NODES.get(field, ())
        if field is FilterField.MEMBERSHIP:
            of_jobs = [lambda job: snapshot.groups.get(job.user, ())]
        elif field is FilterField.GPU:
            of_jobs = [partial(_gpu_types, snapshot)]
        elif field is FilterField.FREE:
            of_nodes = [partial(_free_things, snapshot)]
        elif field is FilterField.CLUSTER:
            of_jobs = of_nodes = [lambda _: snapshot.name]
        if field not in self._job_columns:
            self._job_columns[field] = [_Column(map(get, snapshot.jobs)) for get in of_jobs]
        if field not in self._node_columns:
            self._node_columns[field] = [_Column(map(get, snapshot.nodes)) for get in of_nodes]
        return self._job_columns[field], self._node_columns[field]
