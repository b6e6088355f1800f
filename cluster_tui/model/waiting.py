"""What the rest of the snapshot says about a pending job, beyond the scheduler's one reason."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from cluster_tui.model.free import free_on, sum_known
from cluster_tui.model.job import Job, Outlook
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_duration, format_time

_MOST_NAMED = 3


class Obstacle(NamedTuple):
    """One reason why a job cannot start now."""

    words: str
    lasting: bool
    """Waiting does not remove the obstacle, though a site may exempt a job from a limit."""


def jobs_ahead(job: Job, snapshot: Snapshot) -> int:
    """Counts the tasks that are ready to start in the job's partitions, and come before it."""
    ahead = 0
    for other in snapshot.jobs:  # in the order of the queue
        is_its_array = bool(job.array_id and other.wait) and other.array_id == job.array_id
        if other.id == job.id or (is_its_array and job.id not in snapshot.job_by_id):
            return ahead
        ready = other.wait is not None and other.wait.outlook is Outlook.QUEUED
        if ready and any(name in job.partitions for name in other.partitions):
            ahead += other.tasks
    return 0  # the job is not listed yet, so its place is not known


def obstacles(job: Job, snapshot: Snapshot, now: float) -> list[Obstacle]:
    # One partition that can take the job is enough.
    partitions = (snapshot.partition_by_name.get(name, Partition(name)) for name in job.partitions)
    exceeded = [list(_exceeded_limits(job, partition, snapshot)) for partition in partitions]
    found: list[Obstacle] = []
    if all(exceeded):
        found += (Obstacle(words, True) for reasons in exceeded for words in reasons)

    if not found and job.wait and job.wait.outlook is Outlook.QUEUED:
        found += (Obstacle(words, False) for words in _shortages(job, snapshot))

    required = [snapshot.node_by_name.get(name) for name in job.required_nodes]
    for node in [node for node in required if node and not node.usable][:_MOST_NAMED]:
        found.append(Obstacle(f"It asks for {node.name}, which is {node.state}.", False))

    for reservation in snapshot.reservations:
        runs_into = job.time_limit is None or now + job.time_limit > reservation.start
        ahead = reservation.maintenance and now < reservation.start and runs_into
        if (
            ahead
            and (names := _nodes_in_partitions(job, snapshot))
            and names.issubset(reservation.nodes)
        ):
            start, time_left = (
                format_time(reservation.start, now),
                format_duration(reservation.start - now),
            )
            found.append(Obstacle(f"Maintenance begins {start}, in {time_left}.", False))
    return found


def in_the_way(job: Job, snapshot: Snapshot, now: float) -> tuple[list[Job], list[Reservation]]:
    """Returns the jobs and reservations that hold the nodes which a pending job waits for.

    They are known only if the job names its nodes, or the scheduler has planned some for it.
    """
    if job.wait is None or job.held or job.stuck or job.has_reserved_start:
        return [], []
    names = job.planned_nodes or job.required_nodes
    start = job.start if job.planned_nodes and job.start else math.inf
    jobs = {
        other.id: other
        for name in names
        if job.planned_nodes or _is_crowded(name, job, snapshot)
        for other in snapshot.jobs_by_node.get(name, ())
        # A job that outlasts the planned start can run beside it.
        if not other.gives_way and (other.end or math.inf) <= start
    }
    end = now + (job.time_limit or math.inf)
    until = end if start == math.inf else start
    wanted = set(names)
    reservations = [
        reservation
        for reservation in snapshot.reservations
        if reservation.name != job.reservation and not wanted.isdisjoint(reservation.nodes)
        if now < (reservation.end or math.inf) and reservation.start < until
    ]
    return sorted(jobs.values(), key=lambda other: -(other.end or math.inf)), reservations


def _shortages(job: Job, snapshot: Snapshot) -> Iterator[str]:
    """Yields what the job lacks, since some schedulers only report that it is queued."""
    if job.reservation or not snapshot.nodes:
        return
    nodes = [snapshot.node_by_name[name] for name in _nodes_in_partitions(job, snapshot)]
    if job.partitions and not nodes:
        return
    free = [free_on(snapshot, node, job.partitions) for node in nodes or snapshot.nodes]
    gpu_type, gpus = "", [on_node.gpus for on_node in free]
    if len(job.gpu_types) == 1:
        gpu_type = job.gpu_types[0]
        of_type = (_idle_gpus(node, gpu_type) for node in nodes or snapshot.nodes)
        gpus = [count and min(count, idle) for count, idle in zip(gpus, of_type, strict=True)]
    for noun, asked, amounts in (
        ("core", job.cores, [on_node.cores for on_node in free]),
        (f"{gpu_type} GPU".lstrip(), job.gpus, gpus),
    ):
        if (total := sum_known(amounts)) is None:
            continue
        most = max(filter(None, amounts), default=0)
        if asked > total or (asked > most and job.node_count <= 1):
            spread = f", at most {most:,} on one node" if most < total else ""
            yield f"It asks for {counted(asked, noun)}; free for it now: {total:,}{spread}."


def _idle_gpus(node: Node, gpu_type: str) -> int:
    return sum(gpus.idle for gpus in node.gpus if gpus.type == gpu_type)


def _is_crowded(name: str, job: Job, snapshot: Snapshot) -> bool:
    """Says whether a usable node lacks room for an even share of the job."""
    node, count = snapshot.node_by_name.get(name), job.node_count or 1
    if node is None or not node.usable:
        return False
    memory = math.inf if node.memory_free is None else node.memory_free
    room = node.cores_free, node.gpus_idle or 0, memory
    asked = job.cores, job.gpus, job.memory or 0
    return any(amount / count > free for amount, free in zip(asked, room, strict=True))


def _nodes_in_partitions(job: Job, snapshot: Snapshot) -> set[str]:
    wanted = set(job.partitions)
    return {node.name for node in snapshot.nodes if not wanted.isdisjoint(node.partitions)}


def _exceeded_limits(job: Job, partition: Partition, snapshot: Snapshot) -> Iterator[str]:
    """Yields a sentence for each limit of the partition that the job exceeds."""
    name = partition.name
    if partition.time_limit is not None and (job.time_limit or 0) > partition.time_limit:
        asked, most = format_duration(job.time_limit or 0), format_duration(partition.time_limit)
        yield f"It asks for {asked}; {name} allows {most}."
    if partition.max_nodes is not None and job.node_count > partition.max_nodes:
        yield f"It asks for {job.node_count} nodes; {name} allows {partition.max_nodes}."
    nodes = [node for node in snapshot.nodes if name in node.partitions]
    if not nodes or len(nodes) < partition.node_count:
        return
    if job.node_count > len(nodes):
        yield f"It asks for {job.node_count} nodes; {name} has {len(nodes)}."
    # The node count may be only a minimum, so just the partition as a whole is a sure bound.
    if job.cores > (cores := sum(node.cores_total for node in nodes)):
        yield f"It asks for {job.cores:,} cores; all of {name} has {cores:,}."
    if job.gpus > (gpus := sum(node.gpus_total for node in nodes)):
        yield f"It asks for {counted(job.gpus, 'GPU')}; all of {name} has {gpus:,}."
