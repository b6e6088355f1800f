"""Finding the jobs and nodes that a term matches, trying each distinct string once."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from itertools import chain, compress, repeat
from operator import attrgetter, contains
from typing import Any, NamedTuple

from cluster_tui.model.filter import FilterField, Term
from cluster_tui.model.free import free_on
from cluster_tui.model.hosts import short_name
from cluster_tui.model.job import ON_NODES, Job, JobState
from cluster_tui.model.node import Node
from cluster_tui.model.pattern import Matcher, Pattern
from cluster_tui.model.snapshot import Snapshot


class Hits(NamedTuple):
    """Holds the positions, in the snapshot, of the jobs and nodes that a term matches."""

    jobs: set[int]
    nodes: set[int]
    jobs_for_nodes: set[int]
    """The nodes on which these jobs run count as matches too."""


class _Column:
    """Holds one string, or one tuple of strings, for each record."""

    def __init__(self, values: Iterable[Hashable]) -> None:
        self._values = list(values)
        distinct: set[Any] = set(self._values)
        self._tuples = [value for value in distinct if isinstance(value, tuple)]
        strings = set().union(*self._tuples) if self._tuples else distinct
        self._strings = list(strings - {""})
        joined = "\n".join(self._strings)
        # Beyond ASCII, `re` and `lower` disagree about case.
        self._joined = joined.lower() if joined.isascii() else None
        self._lower_case = self._strings
        if self._joined and self._joined != joined:
            self._lower_case = list(map(str.lower, self._strings))

    def _matching_strings(self, pattern: Matcher) -> set[str]:
        """Spares a plain word the regular expression, which takes ten times as long."""
        if isinstance(pattern, Pattern) and self._joined:
            if pattern.word not in self._joined:
                return set()
            if pattern.is_substring:
                has_word = map(contains, self._lower_case, repeat(pattern.word))
                return set(compress(self._strings, has_word))
        return pattern.matching(self._strings)

    def matching(self, pattern: Matcher) -> list[int]:
        matches: set[Any] = self._matching_strings(pattern)
        if matches and self._tuples:
            matches = {value for value in self._tuples if not matches.isdisjoint(value)}
        if not matches:
            return []
        return list(compress(range(len(self._values)), map(matches.__contains__, self._values)))


def _array_number(job: Job) -> str:
    return job.array_id.partition("[")[0]


def _short_names(hosts: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(map(short_name, hosts)) if hosts and "." in hosts[0] else ()


def _heterogeneous_id(job: Job) -> str:
    """Returns the id of the heterogeneous job that this is a component of, if there is one."""
    return job.id.partition("+")[0] if "+" in job.id else ""


def _gpu_types(snapshot: Snapshot, job: Job) -> tuple[str, ...]:
    """Returns the GPU types that the job names.

    On a node where none of those is in use, the job also gets the types that are.
    """
    if not (job.gpus or job.shards):
        return ()
    types = set(job.gpu_types)
    for node in filter(None, map(snapshot.node_by_name.get, job.nodes)):
        in_use = {gpus.type for gpus in node.gpus if (gpus.allocated if job.gpus else gpus.shared)}
        if in_use.isdisjoint(job.gpu_types):
            types |= in_use
    return tuple(types - {""}) or ("gpu",)


def _free_amounts(snapshot: Snapshot, node: Node) -> tuple[str, ...]:
    """Returns NAME=COUNT for each resource that is free on the node."""
    free = free_on(snapshot, node)
    amounts = Counter({"cores": free.cores or 0, "gpus": free.gpus or 0})
    if free.gpus:
        for gpus in node.gpus:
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
_JOB_GETTERS: _Getters = {
    FilterField.USER: [attrgetter("user")],
    FilterField.ACCOUNT: [attrgetter("account")],
    FilterField.GROUP: [attrgetter("group")],
    FilterField.ID: [
        attrgetter("short_id"),
        _array_number,
        attrgetter("raw_id"),
        _heterogeneous_id,
    ],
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
        lambda job: "out_of_memory" if job.outcome and job.ran_out_of_memory else "",
    ],
    FilterField.FEATURE: [attrgetter("features")],
}
_NODE_GETTERS: _Getters = {
    FilterField.NODE: [attrgetter("name"), lambda node: _short_names((node.name,))],
    FilterField.PARTITION: [attrgetter("partitions")],
    FilterField.STATE: [
        attrgetter("state"),
        lambda node: "planned" if node.planned else "",
    ],
    FilterField.GPU: [lambda node: tuple(gpus.type or "gpu" for gpus in node.gpus)],
    FilterField.FEATURE: [attrgetter("features")],
}
# In these fields a node does not match through its jobs, or node:cpu01 would find other nodes too.
_NODES_OWN_FIELDS = frozenset(_NODE_GETTERS) - {FilterField.STATE}


class SearchIndex:
    """Builds a field's columns when a term first asks for it."""

    def __init__(self, snapshot: Snapshot, before: "SearchIndex | None" = None) -> None:
        self.snapshot = snapshot
        self._node_columns: dict[FilterField, list[_Column]] = {}
        self._job_columns: dict[FilterField, list[_Column]] = {}
        if before and before.snapshot.jobs is snapshot.jobs:  # only the nodes were polled
            kept = dict(before._job_columns)
            self._job_columns = {field: kept[field] for field in kept if field in _JOB_GETTERS}
        position = {node.name: index for index, node in enumerate(snapshot.nodes)}
        self.jobs_on: list[list[int]] = [[] for _ in snapshot.nodes]
        """Lists the positions of the jobs on each node."""
        for index, job in enumerate(snapshot.jobs):
            if job.state in ON_NODES:
                for name in job.nodes:
                    if name in position:
                        self.jobs_on[position[name]].append(index)

    def hits(self, term: Term) -> Hits:
        hits = Hits(set(), set(), set())
        for field, pattern in term.tests:
            for_jobs, for_nodes = self.columns(field)
            jobs = [column.matching(pattern) for column in for_jobs]
            nodes = [column.matching(pattern) for column in for_nodes]
            hits.jobs.update(*jobs)
            hits.nodes.update(*nodes)
            if field not in _NODES_OWN_FIELDS:
                hits.jobs_for_nodes.update(*jobs)
            if field is FilterField.STATE:
                # state:draining also finds the jobs that a draining node waits for.
                hits.jobs.update(*(self.jobs_on[node] for node in chain(*nodes)))
        return hits

    def columns(self, field: FilterField) -> tuple[list[_Column], list[_Column]]:
        """Returns the field's columns for the jobs, and its columns for the nodes."""
        snapshot = self.snapshot
        for_jobs, for_nodes = _JOB_GETTERS.get(field, ()), _NODE_GETTERS.get(field, ())
        if field is FilterField.MEMBERSHIP:
            for_jobs = [lambda job: snapshot.groups.get(job.user, ())]
        elif field is FilterField.GPU:
            for_jobs = [partial(_gpu_types, snapshot)]
        elif field is FilterField.FREE:
            for_nodes = [partial(_free_amounts, snapshot)]
        elif field is FilterField.CLUSTER:
            for_jobs = for_nodes = [lambda _: snapshot.name]
        if field not in self._job_columns:
            self._job_columns[field] = [_Column(map(get, snapshot.jobs)) for get in for_jobs]
        if field not in self._node_columns:
            self._node_columns[field] = [_Column(map(get, snapshot.nodes)) for get in for_nodes]
        return self._job_columns[field], self._node_columns[field]
