"""Who holds how much."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from typing import NamedTuple

from cluster_tui.model.job import Job, JobState
from cluster_tui.model.node import Node
from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Snapshot


class Grouping(StrEnum):
    USER = "user"
    ACCOUNT = "account"
    PARTITION = "partition"


class Holder(Enum):
    GROUP = auto()  # a user, an account or a partition, as grouped
    OVERLAP = auto()  # another partition's jobs on these nodes
    UNLISTED = auto()  # jobs that the site does not show


class Capacity(NamedTuple):
    cores: int
    gpus: int
    memory: int

    @classmethod
    def of(cls, nodes: Sequence[Node]) -> "Capacity":
        return cls(
            sum(node.cores_total for node in nodes),
            sum(node.gpus_total for node in nodes if node.gpus),
            sum(node.memory_total or 0 for node in nodes),
        )


@dataclass(slots=True)
class Usage:
    name: str
    capacity: Capacity
    """What the amounts are a part of."""
    holder: Holder = Holder.GROUP
    cores: int = 0
    gpus: int = 0
    memory: int | None = 0
    jobs_running: int | None = 0
    jobs_pending: int | None = 0
    cores_pending: int | None = 0


def usage(selection: Selection, by: Grouping, partition: str | None = None) -> list[Usage]:
    """What running jobs hold and pending ones ask for, the largest holder first."""
    snapshot = selection.snapshot
    scope = {partition} if partition else set(selection.query.partitions)
    nodes = _nodes_in(snapshot, scope)
    capacity = Capacity.of(nodes)
    jobs = selection.jobs
    if partition:
        jobs = [job for job in jobs if partition in job.partitions]

    groups = _group(jobs, by)
    if by is Grouping.PARTITION:
        rows = [
            _add_up(name, groups.get(name, ()), Capacity.of(_nodes_in(snapshot, {name})))
            for name in snapshot.partition_by_name
            if (not scope or name in scope) and (name in groups or not selection.filtered)
        ]
    else:
        rows = [_add_up(name, members, capacity) for name, members in groups.items()]
    rows.sort(key=lambda row: (-row.cores, -row.gpus, -(row.cores_pending or 0), row.name))
    if not selection.filtered and (scope or snapshot.jobs_hidden):
        rows += _other_holders(snapshot, nodes, scope, capacity)
    return rows


def _nodes_in(snapshot: Snapshot, scope: set[str]) -> Sequence[Node]:
    if not scope:
        return snapshot.nodes
    return [node for node in snapshot.nodes if not scope.isdisjoint(node.partitions)]


def _group(jobs: Iterable[Job], by: Grouping) -> dict[str, list[Job]]:
    groups = defaultdict(list)
    counted = (JobState.RUNNING, JobState.PENDING)
    active = [job for job in jobs if job.state in counted]
    if by is Grouping.PARTITION:
        for job in active:
            for name in job.partitions:
                groups[name].append(job)
    else:
        by_user = by is Grouping.USER
        for job in active:
            groups[job.user if by_user else job.account].append(job)
    return groups


def _add_up(name: str, jobs: Sequence[Job], capacity: Capacity) -> Usage:
    state = JobState.RUNNING
    running = [job for job in jobs if job.state is state]
    pending = [job for job in jobs if job.state is not state]
    memory = [job.memory * job.tasks for job in running if job.memory is not None]
    return Usage(
        name,
        capacity,
        cores=sum(job.cores * job.tasks for job in running),
        gpus=sum(job.gpus * job.tasks for job in running),
        memory=sum(memory) if len(memory) == len(running) else None,
        jobs_running=sum(job.tasks for job in running),
        jobs_pending=sum(job.tasks for job in pending),
        cores_pending=sum(job.cores * job.tasks for job in pending),
    )


def _other_holders(
    snapshot: Snapshot, nodes: Sequence[Node], scope: set[str], capacity: Capacity
) -> list[Usage]:
    """What else fills these nodes; without it, a full partition could look nearly empty."""

    def only_amounts(name: str, holder: Holder) -> Usage:
        return Usage(name, capacity, holder, 0, 0, None, None, None, None)

    overlaps: dict[str, Usage] = {}
    unlisted = only_amounts("", Holder.UNLISTED)
    for node in nodes:
        cores, gpus = node.cores_allocated, node.gpus_allocated or 0
        for job, share in snapshot.placement.on(node.name):
            cores, gpus = cores - share.cores, gpus - share.gpus
            if scope and scope.isdisjoint(job.partitions):
                name = job.partition
                row = overlaps.get(name) or only_amounts(name, Holder.OVERLAP)
                row.cores += share.cores
                row.gpus += share.gpus
                overlaps[name] = row
        unlisted.cores += max(0, cores)
        unlisted.gpus += max(0, gpus)
    rows = sorted(overlaps.values(), key=lambda row: (-row.cores, row.name))
    if snapshot.jobs_hidden:
        rows.append(unlisted)
    return [row for row in rows if row.cores or row.gpus]
