"""The calendar as a new job finds it, after the waiting jobs that go before it."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from cluster_tui.model.job import Job, Outlook
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.waiting import Held
from cluster_tui.planning.node_calendar import ALL, Cause, Claim
from cluster_tui.planning.placer import BUDGET, Placer, unplanned_tasks
from cluster_tui.planning.priority import Standing, exempt_until, tier_of


def behind_queue(
    calendar: ClusterCalendar,
    partitions: Iterable[str],
    budget: int = BUDGET,
    standing: Standing = Standing(),  # noqa: B008 (immutable)
) -> tuple[ClusterCalendar, bool, Sequence[Held]]:
    """Places the waiting jobs that compete for these partitions, and precede that standing.

    Returns a calendar with their claims, whether all of them were placed within the budget, and
    those that their limits would hold when their turn came.
    """
    snapshot = calendar.snapshot
    ready = [job for job in snapshot.jobs if _eligible(job)]
    rivals = _connected(calendar, partitions, {job.partitions for job in ready})
    ready = [job for job in ready if not (job.partitions and rivals.isdisjoint(job.partitions))]
    planned = [job for job in snapshot.jobs if job.wait and job.planned_nodes and job.start]
    jobs, ahead = (
        [job for job in each if standing.is_behind(job, snapshot)] for each in (ready, planned)
    )
    if not (jobs or planned or standing.victims):
        return calendar, True, ()
    if (key := (rivals, len(jobs), len(ahead), standing.victims)) not in calendar.queued:
        copy = calendar.copy()
        if standing.victims or planned:
            _make_way(copy, standing)
        for job in ahead:
            copy.limit_use.expect(job, Holder.of(job), max(job.start or 0, calendar.now))
        placer = Placer(copy, budget)
        jobs.sort(key=lambda job: -tier_of(job, snapshot))
        rest = placer.place(jobs)
        is_all_placed = placer.place_roughly(rest)
        copy = replace(copy, roughly_placed=sum(tasks for _, tasks in rest))
        calendar.queued[key] = copy, is_all_placed, placer.held
    return calendar.queued[key]


def _make_way(calendar: ClusterCalendar, standing: Standing) -> None:
    """Removes the plans of jobs that come later, and the jobs that would be preempted."""
    for node_calendar in calendar.node_calendars:
        kept = []
        for claim in node_calendar.claims:
            job = claim.holder
            if not isinstance(job, Job) or claim.cause is Cause.RESERVED:
                kept.append(claim)
            elif job.wait:
                kept += (
                    _as_started(claim, job) if standing.is_behind(job, calendar.snapshot) else []
                )
            elif not (victim := standing.preempts(job)):
                kept.append(claim)
            elif "suspend" in victim.mode:
                kept.append(claim._replace(cores=0))  # it keeps its memory and its GPUs
            else:
                end = max(calendar.now, exempt_until(job, calendar.snapshot)) + victim.grace
                kept.append(claim._replace(end=min(claim.end, end)))
        node_calendar.claims = kept


def _as_started(claim: Claim, job: Job) -> list[Claim]:
    """Whole nodes are kept for a planned job. Once it has started, others may join it there."""
    if claim.cores != ALL or job.exclusive is not False:
        return [claim]
    count = len(job.planned_nodes) or 1
    cores, memory, gpus = (-(-total // count) for total in (job.cores, job.memory or 0, job.gpus))
    before = claim._replace(start=claim.start - 1, end=claim.start)
    return [before, claim._replace(cores=cores, memory=memory, gpus=gpus)]


def _eligible(job: Job) -> bool:
    """Returns whether the job is ready to start, and has tasks that still need a place."""
    ready = job.wait is not None and job.wait.outlook is Outlook.QUEUED and not job.wait.at_limit
    return ready and not (job.reservation or job.gives_way) and unplanned_tasks(job) > 0


def _connected(
    calendar: ClusterCalendar, names: Iterable[str], job_partitions: set[tuple[str, ...]]
) -> frozenset[str]:
    """Returns the named partitions and all that can push work onto them.

    Two partitions push work onto each other if they share a node or a job.
    """
    if () in job_partitions:  # that job may run anywhere
        return frozenset(calendar.snapshot.partition_by_name)
    links = job_partitions | {each.node.partitions for each in calendar.node_calendars}
    connected = set(names)
    while True:
        linked = {name for link in links if connected.intersection(link) for name in link}
        if linked <= connected:
            return frozenset(connected)
        connected |= linked
