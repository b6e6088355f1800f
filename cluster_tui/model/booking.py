"""What is to be booked, the command that books it, and what a user has booked."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import tzinfo
from typing import NamedTuple, TypeVar

from cluster_tui.model.command import Command
from cluster_tui.model.job import FINISHED, Job, JobState, Outlook
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_size

K = TypeVar("K", bound=Hashable)
NEW_ID = "NEW-ID"
"""Stands for the id of a reservation or job that is still to be made."""


@dataclass(frozen=True)
class TimingRules:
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

    @property
    def words(self) -> str:
        """The one core that goes with any GPU or memory is not mentioned."""
        amounts = (
            counted(self.gpus, f"{self.gpu_type} GPU".lstrip()) if self.gpus else "",
            counted(self.cores, "core") if self.cores > bool(self.gpus or self.memory) else "",
            format_size(self.memory) if self.memory else "",
        )
        return ", ".join(filter(None, amounts))


class NodeShare(NamedTuple):
    node: Node
    partition: Partition
    need: Need
    """What is to be asked for."""
    counted: Need
    """What the scheduler will take for it: with its default memory, or the whole node."""

    @property
    def cores(self) -> int:
        return self.need.cores or self.node.cores_total - self.node.cores_out

    @property
    def gpus(self) -> int:
        return self.node.gpus_total if self.need.whole else self.need.gpus


class NetworkCount(NamedTuple):
    """Some networks of one kind."""

    kind: str
    number: int


class BookingOptions(NamedTuple):
    """What the user says about a booking, besides its place and time."""

    name: str = ""
    program: str = ""
    queue: str = ""
    options: tuple[str, ...] = ()


class ReservationRequest(NamedTuple):
    """One cluster's part of a slot."""

    start: int
    walltime: int
    at_once: bool
    node_shares: tuple[NodeShare, ...]
    extras: tuple[NetworkCount, ...] = ()
    details: BookingOptions = BookingOptions()

    @property
    def end(self) -> int:
        return self.start + self.walltime


class ReservationCommand(NamedTuple):
    """The command for one reservation."""

    command: Command
    name: str
    node_shares: Sequence[NodeShare]
    job_fields: Mapping[str, str] | None = None
    """What a job needs to run the user's program in it, where the usual fields would not do.

    None if the reservation runs the program itself.
    """
    usage: str = ""
    """How to make use of it, with NEW_ID."""
    note: str = ""


class Booking(NamedTuple):
    """A reservation, or a job that stands for one."""

    id: str
    as_job: bool
    name: str = ""
    start: int | None = None
    end: int | None = None
    nodes: tuple[str, ...] = ()
    guaranteed: bool = True
    fault: str = ""
    """Why it will never start."""
    over: bool = False
    owners: tuple[str, ...] = ()


def bookings_of(snapshot: Snapshot, user: str) -> list[Booking]:
    jobs = (_of_job(job) for job in snapshot.jobs if job.booked and job.user == user)
    others = (
        each for each in snapshot.reservations if user in each.owners and not each.maintenance
    )
    found = [each for each in (*jobs, *map(_of_reservation, others)) if not each.over]
    return sorted(found, key=lambda booking: (booking.start or 0, booking.id))


def find_booking(snapshot: Snapshot, id: str, *, as_job: bool) -> Booking | None:
    if as_job:
        return _of_job(snapshot.job_by_id[id]) if id in snapshot.job_by_id else None
    return next((_of_reservation(each) for each in snapshot.reservations if each.id == id), None)


def _of_job(job: Job) -> Booking:
    return Booking(
        job.id,
        as_job=True,
        name=job.name,
        start=job.start,
        end=job.end or (job.start + job.time_limit if job.start and job.time_limit else None),
        nodes=job.nodes or job.planned_nodes or job.required_nodes,
        guaranteed=job.wait is None or job.label == "reserved",
        fault=job.wait.explanation if job.wait and job.wait.outlook is Outlook.NEVER else "",
        over=job.state in FINISHED or job.state is JobState.COMPLETING,
    )


def _of_reservation(each: Reservation) -> Booking:
    name = each.name.partition(" ")[2] if each.id != each.name else each.name
    return Booking(each.id, False, name, each.start, each.end, each.nodes, owners=each.owners)


def grouped(
    node_shares: Iterable[NodeShare], key: Callable[[NodeShare], K]
) -> dict[K, list[NodeShare]]:
    groups = defaultdict(list)
    for node_share in node_shares:
        groups[key(node_share)].append(node_share)
    return groups


def as_jobs(node_shares: Iterable[NodeShare]) -> list[list[NodeShare]]:
    """A job asks the same of each node, in one partition, and keeps to its limit on nodes."""
    jobs = []
    for (partition, _), alike in grouped(node_shares, lambda g: (g.partition, g.need)).items():
        size = partition.max_nodes or len(alike)
        jobs += [alike[first : first + size] for first in range(0, len(alike), size)]
    return jobs


def node_names(node_shares: Iterable[NodeShare]) -> tuple[str, ...]:
    return tuple(node_share.node.name for node_share in node_shares)
