"""A filter applied to a snapshot. Every view, printout and total is drawn from the result."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.filter import Filter
from cluster_tui.model.free import GpuCount, free_total, sum_known, whole_and_slices
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.node import Node, Partition
from cluster_tui.model.search import Hits, SearchIndex
from cluster_tui.model.snapshot import Snapshot


class Totals(NamedTuple):
    """A total is None if the list that it comes from is missing. The names are JSON keys."""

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
    """The grid shows these partitions."""
    nodes: Sequence[Node]
    jobs: Sequence[Job]

    @property
    def filtered(self) -> bool:
        return bool(self.filter.terms)

    @cached_property
    def node_names(self) -> frozenset[str]:
        return frozenset(node.name for node in self.nodes)

    @cached_property
    def whole_and_slices(self) -> tuple[GpuCount, GpuCount]:
        """Counts the whole GPUs and the MIG slices. `totals` has them together."""
        return whole_and_slices(self.snapshot, self.nodes, self.filter.partitions)

    @cached_property
    def totals(self) -> Totals:
        totals = Totals()
        if self.snapshot.has(NODES):
            with_gpus = [node for node in self.nodes if node.gpus or not node.gpu_total_known]
            is_counted = all(node.gpu_total_known for node in with_gpus)
            free = free_total(self.snapshot, self.nodes, self.filter.partitions)
            totals = Totals(
                nodes=len(self.nodes),
                cores_total=sum(node.cores_total for node in self.nodes),
                cores_allocated=sum_known(
                    [node.cores_allocated if node.use_known else None for node in self.nodes]
                ),
                cores_free=free.cores,
                gpus_total=sum(node.gpus_total for node in with_gpus) if is_counted else None,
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
    """Applies a filter to the index's snapshot. Raises PatternError if a pattern takes too long."""
    snapshot = index.snapshot
    nodes: Sequence[Node] = snapshot.nodes
    jobs: Sequence[Job] = snapshot.jobs
    if chosen.terms:
        wanted = [index.hits(term) for term in chosen.terms if not term.negated]
        negated = [index.hits(term) for term in chosen.terms if term.negated]
        jobs = [jobs[i] for i in sorted(_matching_jobs(len(jobs), wanted, negated))]
        nodes = [nodes[i] for i in _matching_nodes(index.jobs_on, wanted, negated)]

    partitions = snapshot.partition_by_name
    shown = set(partitions)
    if chosen.partitions:
        shown &= set(chosen.partitions)
        nodes = [node for node in nodes if not shown.isdisjoint(node.partitions)]
        jobs = [job for job in jobs if not shown.isdisjoint(job.partitions)]
    elif chosen.ignored:
        shown -= chosen.ignored.matching(list(partitions))
    shown_partitions = [partition for name, partition in partitions.items() if name in shown]
    return Selection(snapshot, chosen, shown_partitions, nodes, jobs)


def _matching_jobs(count: int, wanted: Sequence[Hits], negated: Sequence[Hits]) -> set[int]:
    if len(wanted) == 1 and not negated:  # the usual filter, whose set need not be copied
        return wanted[0].jobs
    matches = set.intersection(*(hits.jobs for hits in wanted)) if wanted else set(range(count))
    return matches.difference(*(hits.jobs for hits in negated))


def _matching_nodes(
    jobs_on: Sequence[Sequence[int]], wanted: Sequence[Hits], negated: Sequence[Hits]
) -> list[int]:
    """The terms that a node does not meet by itself must all be met by one and the same job.

    Where no job is needed, a negated term rules the node out if any of its jobs meets it.
    """
    if len(wanted) == 1 and not negated:  # the usual filter takes a quarter of the time this way
        _, nodes, on_nodes = wanted[0]
        return [
            node
            for node, jobs in enumerate(jobs_on)
            if node in nodes or not on_nodes.isdisjoint(jobs)
        ]
    excluded_nodes: set[int] = set().union(*(hits.nodes for hits in negated))
    excluded_jobs: set[int] = set().union(*(hits.jobs_for_nodes for hits in negated))
    matches = []
    for node, jobs in enumerate(jobs_on):
        if node in excluded_nodes:
            continue
        needed_jobs = None  # the node's jobs that meet every term which the node itself does not
        for hits in wanted:
            if node not in hits.nodes:
                candidates = jobs if needed_jobs is None else needed_jobs
                needed_jobs = hits.jobs_for_nodes.intersection(candidates)
        if needed_jobs is None:
            if excluded_jobs.isdisjoint(jobs):
                matches.append(node)
        elif needed_jobs - excluded_jobs:
            matches.append(node)
    return matches
