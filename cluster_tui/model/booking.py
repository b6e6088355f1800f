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
ANY_MEMORY = 1
"""A need with this much memory fits wherever any memory is left."""
NEW_ID = "NEW-ID"
"""Stands for the id of a reservation or job that is still to be made."""


@dataclass(frozen=True)
class TimingRules:
    """Describes how a scheduler places jobs and reservations in time."""

    gap: int = 0
    """The scheduler keeps this many seconds free before and after each job."""
    holds_last_second: bool = False
    """No job can start in the second in which another ends, gap included."""
    lead: int = 0
    """A reservation must start this many seconds ahead. With 0, it can start at once."""
    mixes_partitions: bool = False
    """One job can have nodes of several partitions, because queues are not partitions here."""
    queue_features: Mapping[str, str] = field(default_factory=dict)
    """Maps each queue that has nodes of its own to the feature that marks them."""
    queues_of_all_nodes: tuple[str, ...] = ()
    """The jobs of these queues may have any node, whatever `queue_features` says."""
    booking_obstacle: str = ""
    """Says why no slot can be booked here, not even as a job. It is usually empty."""
    clock_zone: tzinfo | None = None
    """The scheduler reads starts as local times in this zone, so none can be in a repeated hour."""


class Need(NamedTuple):
    """The resources that are needed on one node. If all amounts are 0, the whole node is."""

    cores: int = 0
    memory: int = 0
    gpus: int = 0
    gpu_type: str = ""

    @property
    def whole(self) -> bool:
        return not (self.cores or self.memory or self.gpus)

    @property
    def words(self) -> str:
        """Lists the amounts, without the one core that goes with any GPU or memory."""
        implied_cores = 1 if self.gpus or self.memory else 0
        amounts = []
        if self.gpus:
            amounts.append(counted(self.gpus, f"{self.gpu_type} GPU".lstrip()))
        if self.cores > implied_cores:
            amounts.append(counted(self.cores, "core"))
        if self.memory > ANY_MEMORY:
            amounts.append(format_size(self.memory))
        return ", ".join(amounts)


class NodeShare(NamedTuple):
    """The part of one node that a slot takes."""

    node: Node
    partition: Partition
    need: Need
    """The booking asks for this."""
    counted: Need
    """The scheduler sets this aside: the need with its default memory, or the whole node."""

    @property
    def cores(self) -> int:
        return self.need.cores or self.node.cores_total - self.node.cores_out

    @property
    def gpus(self) -> int:
        return self.node.gpus_total if self.need.whole else self.need.gpus


class NetworkCount(NamedTuple):
    """A number of networks of one kind."""

    kind: str
    number: int


class BookingOptions(NamedTuple):
    """Holds what the user says about a booking, besides its place and time."""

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
    """A job needs these fields, over the usual ones, to run in the reservation.

    The value is None if the reservation runs the user's program itself.
    """
    usage: str = ""
    """Explains how to use the reservation, with NEW_ID in place of its id."""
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
    """Says why the booking will never start, if that is so."""
    over: bool = False
    owners: tuple[str, ...] = ()


def bookings_of(snapshot: Snapshot, user: str) -> list[Booking]:
    """Returns the user's bookings that are not over, the earliest first."""
    bookings = [_of_job(job) for job in snapshot.jobs if job.booked and job.user == user]
    bookings += [
        _of_reservation(reservation)
        for reservation in snapshot.reservations
        if user in reservation.owners and not reservation.maintenance
    ]
    current = [booking for booking in bookings if not booking.over]
    return sorted(current, key=lambda booking: (booking.start or 0, booking.id))


def find_booking(snapshot: Snapshot, id: str, *, as_job: bool) -> Booking | None:
    if as_job:
        return _of_job(snapshot.job_by_id[id]) if id in snapshot.job_by_id else None
    return next(
        (
            _of_reservation(reservation)
            for reservation in snapshot.reservations
            if reservation.id == id
        ),
        None,
    )


def _of_job(job: Job) -> Booking:
    return Booking(
        job.id,
        as_job=True,
        name=job.name,
        start=job.start,
        end=job.end or (job.start + job.time_limit if job.start and job.time_limit else None),
        nodes=job.nodes or job.planned_nodes or job.required_nodes,
        guaranteed=job.wait is None or job.has_reserved_start,
        fault=job.wait.explanation if job.wait and job.wait.outlook is Outlook.NEVER else "",
        over=job.state in FINISHED or job.state is JobState.COMPLETING,
    )


def _of_reservation(reservation: Reservation) -> Booking:
    name = (
        reservation.name.partition(" ")[2]
        if reservation.id != reservation.name
        else reservation.name
    )
    return Booking(
        reservation.id,
        False,
        name,
        reservation.start,
        reservation.end,
        reservation.nodes,
        owners=reservation.owners,
    )


def grouped(
    node_shares: Iterable[NodeShare], key: Callable[[NodeShare], K]
) -> dict[K, list[NodeShare]]:
    groups = defaultdict(list)
    for share in node_shares:
        groups[key(share)].append(share)
    return groups


def as_jobs(node_shares: Iterable[NodeShare]) -> list[list[NodeShare]]:
    """Splits the shares into jobs.

    A job asks the same of each node, is in one partition, and keeps to that partition's limit on
    nodes.
    """
    jobs = []
    for (partition, _), alike in grouped(
        node_shares, lambda share: (share.partition, share.need)
    ).items():
        size = partition.max_nodes or len(alike)
        jobs += [alike[first : first + size] for first in range(0, len(alike), size)]
    return jobs


def node_names(node_shares: Iterable[NodeShare]) -> tuple[str, ...]:
    return tuple(share.node.name for share in node_shares)
