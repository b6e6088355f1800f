"""PBS's answers in their own terms, and the snapshot that they make together."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from cluster_tui.model.about import About
from cluster_tui.model.cluster_queries import CONFIGURATION, PARTITIONS
from cluster_tui.model.job import Job, JobState, Share
from cluster_tui.model.limits import Limit
from cluster_tui.model.node import Node, Partition
from cluster_tui.model.query import Parsed
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.schedulers.base import Answers, as_answered


@dataclass(frozen=True)
class ServerAnswer(Parsed[About]):
    default_queue: str = ""
    limits: tuple[Limit, ...] = ()


@dataclass(frozen=True)
class QueueAnswer(Parsed[Partition]):
    pooled: tuple[str, ...] = ()
    """These queues run their jobs on the nodes that are tied to no queue."""
    limits: tuple[Limit, ...] = ()


@dataclass(frozen=True)
class NodeAnswer(Parsed[Node]):
    hosts: Mapping[str, str] = field(default_factory=dict)
    """Maps each vnode to its host."""


def assemble(answers: Answers) -> Snapshot:
    snapshot = as_answered(answers)
    server, queues = answers.get(CONFIGURATION), answers.get(PARTITIONS)
    default_queue = server.default_queue if isinstance(server, ServerAnswer) else ""
    pooled = queues.pooled if isinstance(queues, QueueAnswer) else _untied_queues(snapshot)

    # Tables and node listings shorten the server's name, each in its own way.
    ids = {job.short_id: job.id for job in snapshot.jobs}
    cores: dict[str, Counter[str]] = defaultdict(Counter)
    nodes = []
    for node in snapshot.nodes:
        slots = tuple(ids.get(slot.partition(".")[0], slot) for slot in node.slots)
        for job_id in filter(None, slots):
            cores[job_id][node.name] += 1
        partitions = pooled if node.pooled else node.partitions
        nodes.append(node._replace(slots=slots, partitions=partitions))

    reservations = {
        reservation.name.partition(" ")[0]: reservation.name
        for reservation in snapshot.reservations
    }
    placed = (_with_nodes(job, cores.get(job.id)) for job in snapshot.jobs)
    return replace(
        snapshot,
        nodes=tuple(nodes),
        jobs=tuple(_with_reservation(job, reservations) for job in placed),
        partitions=tuple(
            queue._replace(default=queue.name == default_queue) for queue in snapshot.partitions
        ),
    )


def _untied_queues(snapshot: Snapshot) -> tuple[str, ...]:
    """Returns the queues that jobs name and nodes do not, for when the queues are not listed."""
    tied = {name for node in snapshot.nodes for name in node.partitions}
    return tuple(name for name in snapshot.partition_by_name if name not in tied)


def _with_reservation(job: Job, reservations: Mapping[str, str]) -> Job:
    """Names the job's reservation. Its jobs are in a queue that has the reservation's id."""
    if job.partition not in reservations:
        return job
    return job._replace(reservation=reservations[job.partition])


def _with_nodes(job: Job, cores: Counter[str] | None) -> Job:
    """Adds where the job runs, which the nodes report and the plain table does not."""
    if job.nodes or not cores or job.state is not JobState.RUNNING:
        return job
    shares = tuple(Share(count, 0) for count in cores.values())
    return job._replace(
        nodes=tuple(cores), node_count=len(cores), cores=cores.total(), shares=shares
    )
