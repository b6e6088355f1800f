"""PBS's answers in their own terms, and the snapshot that they make together."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from cluster_tui.model.about import About
from cluster_tui.model.cluster_queries import CONFIGURATION, NODES, PARTITIONS
from cluster_tui.model.job import Job, JobState, Share
from cluster_tui.model.node import Node, Partition
from cluster_tui.model.query import Parsed
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.schedulers.base import Answers, as_answered
from cluster_tui.schedulers.pbs import ties
from cluster_tui.schedulers.pbs.nodes import Vnode
from cluster_tui.schedulers.pbs.site import Queue, Server


@dataclass(frozen=True)
class ServerAnswer(Parsed[About]):
    server: Server = field(default_factory=Server)


@dataclass(frozen=True)
class QueueAnswer(Parsed[Partition]):
    queues: tuple[Queue, ...] = ()


@dataclass(frozen=True)
class NodeAnswer(Parsed[Node]):
    vnodes: tuple[Vnode, ...] = ()


def assemble(answers: Answers) -> Snapshot:
    snapshot = as_answered(answers)
    about, listed, hosts = answers.get(CONFIGURATION), answers.get(PARTITIONS), answers.get(NODES)
    server = about.server if isinstance(about, ServerAnswer) else Server()
    queues = listed.queues if isinstance(listed, QueueAnswer) else ()
    vnodes = hosts.vnodes if isinstance(hosts, NodeAnswer) else ()

    # Tables and node listings shorten the server's name, each in its own way.
    ids = {job.short_id: job.id for job in snapshot.jobs}
    cores: dict[str, Counter[str]] = defaultdict(Counter)
    nodes = []
    for node in _in_their_queues(snapshot, server, queues, vnodes):
        slots = tuple(ids.get(slot.partition(".")[0], slot) for slot in node.slots)
        for job_id in filter(None, slots):
            cores[job_id][node.name] += 1
        nodes.append(node._replace(slots=slots))

    reservations = {
        reservation.name.partition(" ")[0]: reservation.name
        for reservation in snapshot.reservations
    }
    placed = (_with_nodes(job, cores.get(job.id)) for job in snapshot.jobs)
    return replace(
        snapshot,
        nodes=tuple(nodes),
        jobs=tuple(_with_reservation(job, reservations) for job in placed),
        partitions=_with_routes(snapshot.partitions, queues, server.default_queue),
    )


def _in_their_queues(
    snapshot: Snapshot, server: Server, queues: Sequence[Queue], vnodes: Sequence[Vnode]
) -> Iterator[Node]:
    """A host is in the queues of those of its vnodes that have cores."""
    all_tags = [vnode.tags for vnode in vnodes]
    executing = {queue.partition.name: queue.tags for queue in queues if queue.tags}
    if not queues:  # the nodes and the jobs still name some
        owned = {tags.only_queue for tags in all_tags}
        others = (name for name in snapshot.partition_by_name if name not in owned)
        executing = ties.named_by(all_tags) | dict.fromkeys(others, ties.NO_TAGS)
    tied = ties.Ties(executing, server.tags, all_tags)
    by_host = defaultdict(list)
    for vnode in vnodes:
        by_host[vnode.node.name].append(vnode)
    for node in snapshot.nodes:
        parts = [each for each in by_host[node.name] if each.node.cores_total] or by_host[node.name]
        names = dict.fromkeys(name for part in parts for name in tied.queues_of(part.tags))
        is_pooled = all(tied.is_pooled(part.tags) for part in parts)
        yield node._replace(partitions=tuple(names), pooled=is_pooled)


def _with_routes(
    partitions: Sequence[Partition], queues: Sequence[Queue], default: str
) -> tuple[Partition, ...]:
    """Adds where each routing queue leads, and the way into a queue that cannot be named."""
    by_name = {queue.partition.name: queue for queue in queues}
    routes = {name: _destinations(name, by_name) for name in by_name if not by_name[name].tags}
    nameable = [name for name in routes if not by_name[name].from_route_only]
    nameable.sort(key=lambda name: (name != default, len(routes[name])))
    result = []
    for partition in partitions:
        name, entrance = partition.name, ""
        if name in by_name and by_name[name].from_route_only:
            entrance = next((route for route in nameable if name in routes[route]), "")
        result.append(
            partition._replace(
                default=name == default, routes_to=routes.get(name, ()), entrance=entrance
            )
        )
    return tuple(result)


def _destinations(route: str, queues: Mapping[str, Queue]) -> tuple[str, ...]:
    """Returns the execution queues of this server to which a routing queue can lead."""
    reached = [route]
    for name in reached:
        nearest = (each for each in queues[name].destinations if each in queues)
        reached += [each for each in nearest if each not in reached]
    return tuple(name for name in reached if queues[name].tags)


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
