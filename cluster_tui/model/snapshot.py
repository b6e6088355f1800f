"""Everything known about a cluster at one moment."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

from cluster_tui.model.job import ON_NODES, Job, JobState, cores_held
from cluster_tui.model.node import DefaultMemory, Free, Network, Node, Partition, Reservation
from cluster_tui.model.placement import Placement
from cluster_tui.model.text import natural_key


class Part(StrEnum):
    """What is fetched separately, in the order of a poll: the grid comes before the slow jobs."""

    PARTITIONS = "partitions"
    NODES = "nodes"
    ABOUT = "configuration"
    RESERVATIONS = "reservations"
    JOBS = "jobs"
    GROUPS = "groups"


class Reading(NamedTuple):
    """How the queries for one part went."""

    taken_at: float | None = None
    """Of the last good reply."""
    notices: tuple[str, ...] = ()
    error: str = ""
    """Why the latest query failed, if it did."""
    missing: bool = False
    """The error is a fact about the site or the saved folder, not a fault."""


class About(NamedTuple):
    name: str = ""
    version: str = ""
    hidden: frozenset[Part] | None = None
    """Parts of which users see only their own; None if the site's policy is unknown."""
    product: str = ""
    """Which of a family of schedulers it is."""
    default_memory: DefaultMemory | None = None
    array_size: int | None = None
    """The index of a task must be below it."""


# No repr: asyncio.run formats its result on the way out, a second for 50,000 jobs.
@dataclass(frozen=True, eq=False, repr=False)
class Snapshot:
    source_name: str
    scheduler: str
    named: bool = False
    """The user chose the source's name, so it stands over the one that the scheduler tells."""
    about: About = field(default_factory=About)
    nodes: tuple[Node, ...] = ()
    partitions: tuple[Partition, ...] = ()
    reservations: tuple[Reservation, ...] = ()
    jobs: tuple[Job, ...] = ()
    networks: tuple[Network, ...] = ()
    groups: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The Unix groups of each user that has been looked up."""
    readings: Mapping[Part, Reading] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.source_name if self.named else self.about.name or self.source_name

    def reading(self, part: Part) -> Reading:
        return self.readings.get(part, Reading())

    def has(self, part: Part) -> bool:
        return self.reading(part).taken_at is not None

    @property
    def taken_at(self) -> float | None:
        """A picture is as old as the older of its nodes and jobs."""
        times = (self.reading(part).taken_at for part in (Part.NODES, Part.JOBS))
        return min((time for time in times if time is not None), default=None)

    @property
    def failing(self) -> bool:
        return any(reading.error and not reading.missing for reading in self.readings.values())

    @property
    def jobs_hidden(self) -> bool:
        if self.about.hidden is not None:
            return Part.JOBS in self.about.hidden
        return self.has(Part.JOBS) and self.cores_unlisted > 0

    @cached_property
    def cores_unlisted(self) -> int:
        """Cores that are allocated, but to no job in the list."""
        ending = JobState.COMPLETING
        listed = sum(job.cores if job.state is ending else cores_held(job) for job in self.jobs)
        return max(0, sum(node.cores_busy for node in self.nodes) - listed)

    @cached_property
    def notices(self) -> tuple[str, ...]:
        """What a reader should know before trusting the picture, faults first."""
        readings = sorted(self.readings.items(), key=lambda item: item[1].missing)
        failed = defaultdict(list)  # one cause often fails them all
        for part, reading in readings:
            if reading.error:
                failed[reading.error].append(part)
        found = [f"{p[0]}: {error}" if len(p) == 1 else error for error, p in failed.items()]
        found += [notice for _, reading in readings for notice in reading.notices]
        if self.jobs_hidden and self.about.hidden is None:
            found.append(f"{self.cores_unlisted:,} allocated cores belong to jobs not listed")
        elif hidden := sorted((self.about.hidden or frozenset()) & {Part.JOBS, Part.RESERVATIONS}):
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
        """Also those that only nodes or jobs name; the default first, the rest by name."""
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
        """Where `free_total` keeps what it has worked out, by scope: each filter key needs it."""
        return {}

    @cached_property
    def placement(self) -> Placement:
        return Placement(self.node_by_name, self.jobs_by_node)
