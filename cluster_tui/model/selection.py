"""A chosen applied to a snapshot: what every view, printout and total is drawn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.filter import Filter
from cluster_tui.model.free import free_total, sum_known
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.node import Node, Partition
from cluster_tui.model.search import Hits, SearchIndex
from cluster_tui.model.snapshot import Snapshot


class Totals(NamedTuple):
    """None where the part that would tell is missing. The names are JSON keys."""

    nodes: int | None = None
    cores_total: int | None = None
    cores_allocated: int | None = None
    cores_free: int | None = None
    gpus_total: int | None = None
    gpus_allocated: int | None = None
    gpus_free: int | None = None
    jobs_running: int | None = None
    jobs_pending: int | None = None


@dataclass(frozen=True, eq=False)
class Selection:
    snapshot: Snapshot
    filter: Filter
    partitions: Sequence[Partition]
    """Those that the grid shows."""
    nodes: Sequence[Node]
    jobs: Sequence[Job]

    @property
    def filtered(self) -> bool:
        return bool(self.filter.terms)

    @cached_property
    def node_names(self) -> frozenset[str]:
        return frozenset(node.name for node in self.nodes)

    @cached_property
    def totals(self) -> Totals:
        totals = Totals()
        if self.snapshot.has(NODES):
            with_gpus = [node for node in self.nodes if node.gpus]
            free = free_total(self.snapshot, self.nodes, self.filter.partitions)
            totals = Totals(
                nodes=len(self.nodes),
                cores_total=sum(node.cores_total for node in self.nodes),
                cores_allocated=sum_known(
                    [n.cores_allocated if n.use_known else None for n in self.nodes]
                ),
                cores_free=free.cores,
                gpus_total=sum(node.gpus_total for node in with_gpus),
                gpus_allocated=sum_known([node.gpus_allocated for node in with_gpus]),
                gpus_free=free.gpus,
            )
        if self.snapshot.has(JOBS):
            running, pending = JobState.RUNNING, JobState.PENDING
            totals = totals._replace(
                jobs_running=sum(job.tasks for job in self.jobs if job.state is running),
                jobs_pending=sum(job.tasks for job in self.jobs if job.state is pending),
            )
        return totals


def select(index: SearchIndex, chosen: Filter) -> Selection:
    """Raises PatternError if a pattern runs away."""
    snapshot = index.snapshot
    nodes: Sequence[Node] = snapshot.nodes
    jobs: Sequence[Job] = snapshot.jobs
    if chosen.terms:
        wanted = [index.hits(term) for term in chosen.terms if not term.negated]
        barred = [index.hits(term) for term in chosen.terms if term.negated]
        jobs = [jobs[i] for i in sorted(_matching_jobs(len(jobs), wanted, barred))]
        nodes = [nodes[i] for i in _matching_nodes(index.jobs_on, wanted, barred)]

    partitions = snapshot.partition_by_name
    shown = set(partitions)
    if chosen.partitions:
        shown &= set(chosen.partitions)
        nodes = [node for node in nodes if not shown.isdisjoint(node.partitions)]
        jobs = [job for job in jobs if not shown.isdisjoint(job.partitions)]
    elif chosen.ignored:
        shown -= chosen.ignored.matching(list(partitions))
    return Selection(
        snapshot, chosen, [partitions[p] for p in partitions if p in shown], nodes, jobs
    )


def _matching_jobs(count: int, wanted: Sequence[Hits], barred: Sequence[Hits]) -> set[int]:
    found = set.intersection(*(hits.jobs for hits in wanted)) if wanted else set(range(count))
    return found.difference(*(hits.jobs for hits in barred))


def _matching_nodes(
    jobs_on: Sequence[Sequence[int]], wanted: Sequence[Hits], barred: Sequence[Hits]
) -> list[int]:
    """The terms that a node does not meet by itself must all be met by one and the same job.

    Where no job is needed, a negated term rules the node out if any of its jobs meets it.
    """
    barred_nodes: set[int] = set().union(*(hits.nodes for hits in barred))
    barred_jobs: set[int] = set().union(*(hits.tenants for hits in barred))
    found = []
    for node, jobs in enumerate(jobs_on):
        if node in barred_nodes:
            continue
        witnesses = None
        for hits in wanted:
            if node not in hits.nodes:
                witnesses = hits.tenants.intersection(jobs if witnesses is None else witnesses)
        if barred_jobs.isdisjoint(jobs) if witnesses is None else witnesses - barred_jobs:
            found.append(node)
    return found
