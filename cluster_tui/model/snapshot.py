"""Everything known about a cluster at one moment."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple, TypeVar

from cluster_tui.model.about import About
from cluster_tui.model.cluster_queries import (
    CONFIGURATION,
    GROUPS,
    JOBS,
    NODES,
    PARTITIONS,
    POLL,
    RESERVATIONS,
)
from cluster_tui.model.job import ON_NODES, Job, JobState, cores_held
from cluster_tui.model.limits import LIMITS, Limit, LimitList
from cluster_tui.model.node import Free, Network, Node, Partition, Reservation
from cluster_tui.model.placement import Placement
from cluster_tui.model.query import ListQuery
from cluster_tui.model.text import natural_key

R = TypeVar("R")
_FIELDS: Mapping[ListQuery[Any], str] = {
    PARTITIONS: "partitions",
    NODES: "nodes",
    RESERVATIONS: "reservations",
    JOBS: "jobs",
}


class Reading(NamedTuple):
    """Says how the polls of one query have gone."""

    taken_at: float | None = None
    """The time of the last good reply."""
    notices: tuple[str, ...] = ()
    error: str = ""
    """The cause of the latest poll's failure, if it failed."""
    missing: bool = False
    """The error is a fact about the site or the saved folder, not a fault."""


# No repr: asyncio.run formats its result on the way out, a second for 50,000 jobs.
@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    source_name: str = ""
    scheduler: str = ""
    named: bool = False
    """The user chose the source's name, so it overrides the one that the scheduler reports."""
    about: About = field(default_factory=About)
    nodes: tuple[Node, ...] = ()
    partitions: tuple[Partition, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    jobs: tuple[Job, ...] = ()
    networks: tuple[Network, ...] = ()
    other_lists: Mapping[ListQuery[Any], tuple[Any, ...]] = field(default_factory=dict)
    """The records of the queries that have no field of their own."""
    readings: Mapping[ListQuery[Any], Reading] = field(default_factory=dict)

    @classmethod
    def of(cls, lists: Mapping[ListQuery[Any], tuple[Any, ...]]) -> "Snapshot":
        """Makes a snapshot from the records of each query."""
        return cls(
            about=next(iter(lists.get(CONFIGURATION, ())), About()),
            nodes=lists.get(NODES, ()),
            partitions=lists.get(PARTITIONS, ()),
            reservations=lists.get(RESERVATIONS, ()),
            jobs=lists.get(JOBS, ()),
            other_lists={query: lists[query] for query in lists if query not in POLL},
        )

    def records(self, query: ListQuery[R]) -> tuple[R, ...]:
        """Returns the records of a query, which are none until it has been answered."""
        records: tuple[Any, ...] = self.other_lists.get(query, ())
        if query in _FIELDS:
            records = getattr(self, _FIELDS[query])
        elif query.name == CONFIGURATION.name:
            records = (self.about,)
        return records

    @property
    def name(self) -> str:
        return self.source_name if self.named else self.about.name or self.source_name

    def reading(self, query: ListQuery[Any]) -> Reading:
        return self.readings.get(query, Reading())

    def has(self, query: ListQuery[Any]) -> bool:
        return self.reading(query).taken_at is not None

    @property
    def taken_at(self) -> float | None:
        """A snapshot is as old as the older of its nodes and its jobs."""
        times = (self.reading(query).taken_at for query in (NODES, JOBS))
        return min((time for time in times if time is not None), default=None)

    @property
    def failing(self) -> bool:
        return any(reading.error and not reading.missing for reading in self.readings.values())

    @property
    def jobs_hidden(self) -> bool:
        if self.about.hidden is not None:
            return JOBS.name in self.about.hidden
        return self.has(JOBS) and self.cores_unlisted > 0

    @property
    def hidden_lists(self) -> list[str]:
        """Names the lists in which the site says that it hides other users' records."""
        hidden = self.about.hidden or ()
        return [query.name for query in (JOBS, RESERVATIONS) if query.name in hidden]

    @cached_property
    def groups(self) -> Mapping[str, tuple[str, ...]]:
        """Maps each user who has been looked up to their Unix groups."""
        return dict(self.records(GROUPS))

    def is_at_a_limit(self, user: str) -> bool:
        """Says whether a limit holds one of the user's jobs."""
        return any(job.wait and job.wait.at_limit for job in self.jobs if job.user == user)

    @cached_property
    def limits(self) -> tuple[Limit, ...]:
        """Joins the limits of all the users that have been asked for, the user's own first."""
        found: dict[Limit, Limit] = {}
        for query in (LIMITS, *self.other_lists):
            if isinstance(query, LimitList):
                for limit in self.records(query):
                    # Only the user's own list is kept current, so its amounts win.
                    found.setdefault(limit._replace(reported=(), amount=0), limit)
        return tuple(found.values())

    @cached_property
    def cores_unlisted(self) -> int:
        """Counts the cores that are allocated, but to no job in the list."""
        ending = JobState.COMPLETING
        listed = sum(job.cores if job.state is ending else cores_held(job) for job in self.jobs)
        return max(0, sum(node.cores_busy for node in self.nodes) - listed)

    @cached_property
    def notices(self) -> tuple[str, ...]:
        """Lists what a reader should know before trusting the snapshot, faults first."""
        readings = sorted(self.readings.items(), key=lambda item: item[1].missing)
        failed = defaultdict(list)  # one cause often fails them all
        for query, reading in readings:
            if reading.error:
                failed[reading.error].append(query)
        found = [
            f"{queries[0]}: {error}" if len(queries) == 1 else error
            for error, queries in failed.items()
        ]
        found += [notice for _, reading in readings for notice in reading.notices]
        if self.jobs_hidden and self.about.hidden is None:
            found.append(f"{self.cores_unlisted:,} allocated cores belong to jobs not listed")
        elif hidden := self.hidden_lists:
            found.append(f"this site hides other users' {' and '.join(hidden)}")
        return tuple(found)

    @cached_property
    def node_by_name(self) -> Mapping[str, Node]:
        return {node.name: node for node in self.nodes}

    @cached_property
    def job_by_id(self) -> Mapping[str, Job]:
        return {job.id: job for job in self.jobs}

    @cached_property
    def partition_by_name(self) -> Mapping[str, Partition]:
        """Includes the partitions that only nodes or jobs name. The default one comes first."""
        known = {partition.name: partition for partition in self.partitions}
        lists = {node.partitions for node in self.nodes} | {job.partitions for job in self.jobs}
        names = set(known).union(*lists)
        partitions = [known.get(name) or Partition(name) for name in names]
        partitions.sort(key=lambda partition: (not partition.default, natural_key(partition.name)))
        return {partition.name: partition for partition in partitions}

    @cached_property
    def jobs_by_node(self) -> Mapping[str, list[Job]]:
        found = defaultdict(list)
        for job in self.jobs:
            if job.state in ON_NODES:
                for name in job.nodes:
                    found[name].append(job)
        return dict(found)

    @cached_property
    def free_on_nodes(self) -> dict[frozenset[str], dict[str, Free]]:
        """Caches what `free_total` has worked out, since each key of a filter needs it again."""
        return {}

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.node_by_name, self.jobs_by_node)
