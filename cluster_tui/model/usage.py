"""The cores, GPUs and memory that each user, account or partition holds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from operator import attrgetter
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.node import Node, Partition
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
    """One row of the usage table. An amount is None if it is not known."""

    name: str
    capacity: Capacity
    """The amounts are shown as shares of this total."""
    holder: Holder = Holder.GROUP
    cores: int | None = 0
    gpus: int | None = 0
    memory: int | None = 0
    jobs_running: int | None = 0
    jobs_pending: int | None = 0
    cores_pending: int | None = 0
    partition: Partition | None = None


class _Load(NamedTuple):
    """Stands for all jobs of one size and state. A queue has far fewer of these than jobs."""

    state: JobState
    cores: int
    gpus: int
    memory: int | None
    tasks: int


def usage(selection: Selection, by: Grouping, partition: str | None = None) -> list[Usage]:
    """Adds up what running jobs hold and pending jobs ask for, with the largest holder first."""
    snapshot = selection.snapshot
    scope = {partition} if partition else set(selection.filter.partitions)
    nodes = _nodes_in(snapshot, scope)
    capacity = Capacity.of(nodes)
    jobs = selection.jobs
    if partition or by is Grouping.PARTITION:
        jobs = _split_by_partition(jobs)
    if partition:
        jobs = [job for job in jobs if partition in job.partitions]

    if by is not Grouping.PARTITION and not snapshot.has(JOBS):
        return []
    groups = _group(jobs, by)
    if by is Grouping.PARTITION:
        rows = [
            _partition_row(selection, listed, groups.get(name, ()))
            for name, listed in snapshot.partition_by_name.items()
            if (not scope or name in scope) and (name in groups or not selection.filtered)
        ]
    else:
        rows = [_add_up(name, members, capacity) for name, members in groups.items()]
    rows.sort(
        key=lambda row: (-(row.cores or 0), -(row.gpus or 0), -(row.cores_pending or 0), row.name)
    )
    if snapshot.has(JOBS) and not selection.filtered and (scope or snapshot.jobs_hidden):
        rows += _other_holders(snapshot, nodes, scope, capacity)
    return rows


def _split_by_partition(jobs: Sequence[Job]) -> Sequence[Job]:
    """Replaces a job that runs in several partitions at once by its part in each."""
    spanning = list(filter(attrgetter("partition_shares"), jobs))
    if not spanning:
        return jobs
    parts = [job for job in jobs if not job.partition_shares]
    for job in spanning:
        for name, share in zip(job.partitions, job.partition_shares, strict=False):
            memory = job.memory * share.cores // job.cores if job.memory and job.cores else None
            parts.append(
                job._replace(partitions=(name,), cores=share.cores, gpus=share.gpus, memory=memory)
            )
    return parts


def _nodes_in(snapshot: Snapshot, scope: set[str]) -> Sequence[Node]:
    if not scope:
        return snapshot.nodes
    return [node for node in snapshot.nodes if not scope.isdisjoint(node.partitions)]


def _group(jobs: Iterable[Job], by: Grouping) -> dict[str, list[_Load]]:
    by_partition = by is Grouping.PARTITION
    holder_field = "partitions" if by_partition else by.value
    alike = Counter(map(attrgetter(holder_field, *_Load._fields), jobs))
    counted = (JobState.RUNNING, JobState.PENDING)
    groups = defaultdict(list)
    for (holder, state, cores, gpus, memory, tasks), count in alike.items():
        if state in counted:
            for name in holder if by_partition else (holder,):
                groups[name].append(_Load(state, cores, gpus, memory, tasks * count))
    return groups


def _partition_row(selection: Selection, partition: Partition, loads: Sequence[_Load]) -> Usage:
    snapshot = selection.snapshot
    capacity = Capacity.of(_nodes_in(snapshot, {partition.name}))
    row = _add_up(partition.name, loads, capacity)
    if not snapshot.has(JOBS):
        row = Usage(partition.name, capacity, Holder.GROUP, None, None, None, None, None, None)
    jobs_hidden = snapshot.about.hidden and snapshot.jobs_hidden
    is_incomplete = jobs_hidden or row.jobs_running is None
    if is_incomplete and partition.jobs_running is not None and not selection.filtered:
        row.jobs_running, row.jobs_pending = partition.jobs_running, partition.jobs_pending
    row.partition = partition
    return row


def _cores(loads: Sequence[_Load]) -> int | None:
    """Returns None if the scheduler does not report the cores of some job."""
    counts = [load.cores * load.tasks for load in loads]
    return sum(counts) if all(counts) else None


def _add_up(name: str, loads: Sequence[_Load], capacity: Capacity) -> Usage:
    running = [load for load in loads if load.state is JobState.RUNNING]
    pending = [load for load in loads if load.state is not JobState.RUNNING]
    memory = [load.memory * load.tasks for load in running if load.memory is not None]
    return Usage(
        name,
        capacity,
        cores=_cores(running),
        gpus=sum(load.gpus * load.tasks for load in running),
        memory=sum(memory) if len(memory) == len(running) else None,
        jobs_running=sum(load.tasks for load in running),
        jobs_pending=sum(load.tasks for load in pending),
        cores_pending=_cores(pending),
    )


def _other_holders(
    snapshot: Snapshot, nodes: Sequence[Node], scope: set[str], capacity: Capacity
) -> list[Usage]:
    """Returns rows for whatever else fills these nodes, or a full partition could look empty."""

    cores: Counter[str | None] = Counter()  # by partition; None for jobs that are not listed
    gpus: Counter[str | None] = Counter()
    for node in nodes:
        held = snapshot.placement.on(node.name)
        for job, share in held:
            if scope and scope.isdisjoint(job.partitions):
                cores[job.partition] += share.cores
                gpus[job.partition] += share.gpus
        if snapshot.jobs_hidden:
            cores[None] += max(0, node.cores_busy - sum(share.cores for _, share in held))
            gpus[None] += max(0, (node.gpus_allocated or 0) - sum(share.gpus for _, share in held))
    return [
        Usage(
            name or "",
            capacity,
            Holder.UNLISTED if name is None else Holder.OVERLAP,
            cores[name],
            gpus[name],
            memory=None,
            jobs_running=None,
            jobs_pending=None,
            cores_pending=None,
        )
        for name in sorted(cores, key=lambda name: (name is None, -cores[name]))
        if cores[name] or gpus[name]
    ]
