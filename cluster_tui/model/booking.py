"""What is to be booked, the command that books it, and what a user has booked."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple, TypeVar

from cluster_tui.model.command import Command
from cluster_tui.model.job import FINISHED, Job, JobState, Outlook
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.snapshot import Snapshot

K = TypeVar("K", bound=Hashable)
NEW_ID = "NEW-ID"
"""Stands in a follow-up command for the id of the reservation that was just made."""


@dataclass(frozen=True)
class Terms:
    """How a scheduler places things in time."""

    gap: int = 0
    """Seconds that it keeps free before and after each job."""
    holds_last_second: bool = False
    """A job's end, gap included, is a second at which no other can start."""
    lead: int = 0
    """How far ahead a reservation must start; 0 if it can be told to start at once."""
    mixes_partitions: bool = False
    """One job can have nodes of several partitions; its queue is something else."""
    queue_features: Mapping[str, str] = field(default_factory=dict)
    """Queues that have nodes of their own, and the feature that marks those."""
    clock_zone: tzinfo | None = None
    """It takes starts as times of day in this zone, so none in the hour that comes twice."""


class Need(NamedTuple):
    """Of one node. With all three at 0, the whole node."""

    cores: int = 0
    memory: int = 0
    gpus: int = 0
    gpu_type: str = ""

    @property
    def whole(self) -> bool:
        return not (self.cores or self.memory or self.gpus)


class Grant(NamedTuple):
    node: Node
    partition: Partition
    need: Need
    """What is to be asked for."""
    counted: Need
    """What the scheduler will take for it, with its default memory."""


class Extra(NamedTuple):
    """Some networks of one kind."""

    kind: str
    number: int


class Details(NamedTuple):
    """What the user says about a booking, besides its place and time."""

    name: str = ""
    program: str = ""
    queue: str = ""
    options: tuple[str, ...] = ()


class Want(NamedTuple):
    """One cluster's part of a slot."""

    start: int
    walltime: int
    at_once: bool
    grants: tuple[Grant, ...]
    extras: tuple[Extra, ...] = ()
    details: Details = Details()

    @property
    def end(self) -> int:
        return self.start + self.walltime


class Order(NamedTuple):
    command: Command
    nodes: tuple[str, ...]
    as_job: bool
    """The result appears among the jobs, not the reservations."""
    caveat: str = ""
    """Why the scheduler does not promise the start; empty if it does."""
    follow_up: Command | None = None
    """Submits the user's program into the reservation."""
    usage: str = ""
    """How to make use of it, with NEW_ID."""


class Holding(NamedTuple):
    id: str
    name: str
    start: int | None
    end: int | None
    nodes: tuple[str, ...]
    as_job: bool
    guaranteed: bool
    fault: str = ""
    """Why it will never start."""


def holdings(snapshot: Snapshot, user: str) -> list[Holding]:
    found = [
        *(held_by_job(j) for j in snapshot.jobs if j.booked and j.user == user and _live(j)),
        *(
            held_by_reservation(each)
            for each in snapshot.reservations
            if user in each.owners and not each.maintenance
        ),
    ]
    return sorted(found, key=lambda holding: (holding.start or 0, holding.id))


def _live(job: Job) -> bool:
    return job.state not in FINISHED and job.state is not JobState.COMPLETING


def held_by_job(job: Job) -> Holding:
    nodes = job.nodes or job.planned_nodes or job.required_nodes
    sure = job.wait is None or job.label == "reserved"
    fault = job.wait.explanation if job.wait and job.wait.outlook is Outlook.NEVER else ""
    end = job.end or (job.start + job.time_limit if job.start and job.time_limit else None)
    return Holding(job.id, job.name, job.start, end, nodes, True, sure, fault)


def held_by_reservation(each: Reservation) -> Holding:
    name = each.name.partition(" ")[2] if each.id != each.name else each.name
    return Holding(each.id, name, each.start, each.end, each.nodes, False, True)


def grouped(grants: Iterable[Grant], key: Callable[[Grant], K]) -> dict[K, list[Grant]]:
    groups = defaultdict(list)
    for grant in grants:
        groups[key(grant)].append(grant)
    return groups


def as_jobs(grants: Iterable[Grant]) -> list[list[Grant]]:
    """A job asks the same of each node, in one partition, and keeps to its limit on nodes."""
    jobs = []
    for (partition, _), alike in grouped(grants, lambda g: (g.partition, g.need)).items():
        size = partition.max_nodes or len(alike)
        jobs += [alike[first : first + size] for first in range(0, len(alike), size)]
    return jobs


def node_names(grants: Iterable[Grant]) -> tuple[str, ...]:
    return tuple(grant.node.name for grant in grants)
