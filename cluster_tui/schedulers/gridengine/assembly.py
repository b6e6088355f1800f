"""Grid Engine's answers in their own terms, and the snapshot that they make together."""

from collections import Counter
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace

from cluster_tui.model.about import About
from cluster_tui.model.cluster_queries import CONFIGURATION, JOBS, NODES, RESERVATIONS
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.job import Job, Share
from cluster_tui.model.node import Node, Reservation
from cluster_tui.model.query import Parsed
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import natural_key
from cluster_tui.schedulers.answering import Asker
from cluster_tui.schedulers.base import Answers, as_answered
from cluster_tui.schedulers.gridengine import hosts
from cluster_tui.schedulers.gridengine.values import Consumables


@dataclass(frozen=True)
class ConfigurationAnswer(Parsed[About]):
    counted: Mapping[str, str] = field(default_factory=dict)
    """Maps each consumable that is not taken once for each slot to JOB or HOST."""


@dataclass(frozen=True)
class ReservationAnswer(Parsed[Reservation]):
    gpus_now: Mapping[str, int] = field(default_factory=dict)
    """Running reservations hold this many GPUs of each host."""


@dataclass(frozen=True)
class QstatAnswer(Parsed[Job]):
    hosts_by_name: Mapping[str, hosts.ExecHost] = field(default_factory=dict)
    """The job list reports on the hosts too."""
    gpu_totals: Mapping[str, int] = field(default_factory=dict)
    counted_with: Parsed[hosts.ExecHost] | None = None
    """`gpu_totals` were counted from this list of hosts."""


def count_gpus(
    listed: Iterable[hosts.ExecHost], jobs: Iterable[Job], earlier: Mapping[str, int]
) -> dict[str, int]:
    """Adds what each host has left to what its jobs hold, since no reply has the total.

    If a job has started or ended on a host between the two replies, its earlier total stands.
    """
    held, totals = _held(jobs), {}
    for host in listed:
        share = held.get(host.name, Share(0, 0))
        is_one_moment = sum(queue.used for queue in host.queues.values()) == share.cores
        totals[host.name] = (host.gpus_left or 0) + share.gpus
        if not is_one_moment and host.name in earlier:
            totals[host.name] = earlier[host.name]
    return totals


def _held(jobs: Iterable[Job]) -> dict[str, Share]:
    """Returns the slots and GPUs that the jobs have on each host."""
    slots: Counter[str] = Counter()
    gpus: Counter[str] = Counter()
    for job in jobs:
        for name, share in zip(job.nodes, job.shares, strict=True):
            slots[name] += share.cores
            gpus[name] += share.gpus
    return {name: Share(slots[name], gpus[name]) for name in slots}


def assemble(answers: Answers) -> Snapshot:
    snapshot = as_answered({query: answers[query] for query in answers if query != NODES})
    limits = {queue.name: queue.time_limit for queue in snapshot.partitions}
    names = {reservation.id: reservation.name for reservation in snapshot.reservations}
    jobs = (_with_queue_limit(job, limits) for job in snapshot.jobs)
    named = (
        job._replace(reservation=names[job.reservation]) if job.reservation in names else job
        for job in jobs
    )
    return replace(snapshot, nodes=_nodes(answers), jobs=tuple(named))


def _nodes(answers: Answers) -> tuple[Node, ...]:
    if NODES not in answers or not answers[NODES].records:
        return ()
    jobs, reservations = answers.get(JOBS), answers.get(RESERVATIONS)
    has_jobs = jobs is not None
    if not isinstance(jobs, QstatAnswer):
        jobs = QstatAnswer(())
    reserved = reservations.gpus_now if isinstance(reservations, ReservationAnswer) else {}
    by_all, none = _held(jobs.records), Share(0, 0)
    inside = _held(job for job in jobs.records if job.reservation)

    by_name = {**jobs.hosts_by_name, **{host.name: host for host in answers[NODES].records}}
    nodes = []
    for name in sorted(by_name, key=natural_key):
        held = None
        if has_jobs:
            held = hosts.Held(
                by_all.get(name, none).cores,
                jobs.gpu_totals.get(name, 0),
                max(0, reserved.get(name, 0) - inside.get(name, none).gpus),
                inside.get(name, none).cores,
            )
        nodes.append(hosts.as_node(hosts.merged(by_name[name], jobs.hosts_by_name.get(name)), held))
    return tuple(nodes)


def _with_queue_limit(job: Job, limits: Mapping[str, int | None]) -> Job:
    """Gives a running job that named no time limit that of its queue."""
    if job.time_limit is not None or not job.limit_known:
        return job
    if job.partition not in limits:
        return job._replace(limit_known=False)
    limit = limits[job.partition]
    return job._replace(time_limit=limit, end=job.start + limit if job.start and limit else None)


async def consumables(asker: Asker, chosen: Consumables) -> Consumables:
    """Adds how the site counts each consumable to the names that the settings have chosen."""
    with suppress(SchedulerError):
        if isinstance(answer := await asker.need(CONFIGURATION), ConfigurationAnswer):
            return replace(chosen, counted=answer.counted)
    return chosen
