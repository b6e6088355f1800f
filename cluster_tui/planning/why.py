"""Why a job waits: its limits, the jobs that it waits for, and whether it ever starts."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.forecast import Likely
from cluster_tui.model.job import Job, Outlook
from cluster_tui.model.limits import Measure
from cluster_tui.model.waiting import Obstacle, in_the_way, jobs_ahead, obstacles
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import Breach, LimitCheck, check
from cluster_tui.planning.limits.never import NO_ACCESS
from cluster_tui.planning.limits.unknowns import unknowns_of
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.limits.waiting import Turns, held_by_limits, sharing_limits
from cluster_tui.planning.spans import FOREVER


class Why(NamedTuple):
    job: Job
    breaches: Sequence[Breach] = ()
    """These limits have no room for it. The scheduler names only the first that it meets."""
    obstacles: Sequence[Obstacle] = ()
    never_starts: bool = False
    waits_for: Sequence[str] = ()
    start: int | None = None
    """Its limits have room from then on, if jobs use all of their time."""
    rank: int | None = None
    """This is its place among the jobs that are ready to start in its partitions, from 1."""
    likely: Likely = Likely()

    @property
    def can_be_forecast(self) -> bool:
        wait = self.job.wait
        is_hopeless = self.never_starts or any(each.lasting for each in self.obstacles)
        return bool(wait and (wait.outlook is Outlook.QUEUED or wait.at_limit)) and not is_hopeless


def why_it_waits(job: Job, use: LimitUse) -> Why:
    """The job must be one of the snapshot's, since the user's own lists lack its size."""
    snapshot = use.snapshot
    if not job.wait:
        return Why(job)
    if not job.stuck and use.book.bars_everywhere(job):
        return Why(job._replace(wait=NO_ACCESS, start=None, end=None), never_starts=True)
    holders = Holder.choices(job)
    found = min((_check(job, holder, use) for holder in holders), key=_first_start)
    binding = tuple(use.book.as_it_binds(each, holders[0].qos) for each in snapshot.partitions)
    if binding != snapshot.partitions:
        snapshot = replace(snapshot, partitions=binding)
    hindrances = obstacles(job, snapshot, use.now)
    if job.wait.at_limit:
        hindrances += (Obstacle(words, False) for words in unknowns_of(use, holders))
    if job.stuck or found.final:
        return Why(job, found.breaches, hindrances, never_starts=True)
    start = _first_start(found) if found.breaches and found.starts else None
    is_ranked = job.wait.outlook is Outlook.QUEUED and not snapshot.jobs_hidden
    rank = jobs_ahead(job, snapshot) + 1 if is_ranked else None
    return Why(job, found.breaches, hindrances, False, _waits_for(job, found, use), start, rank)


def _check(job: Job, holder: Holder, use: LimitUse) -> LimitCheck:
    """Counts the jobs that wait for the same limits, as far as they start before this one."""
    amounts, use = use.amounts(job, holder), use.copy()
    waiting = [each for each in held_by_limits(use) if each.job.id != job.id]
    ids = [each.job.id for each in held_by_limits(use)]
    earlier = set(ids[: ids.index(job.id)] if job.id in ids else ids)
    rivals = sharing_limits(use, waiting, [holder])
    Turns(use, rivals, job.user, lambda other: other.id in earlier).play()
    found = check(use, holder, amounts, is_new=False)
    if not found.final or job.stuck:
        return found
    # If the scheduler waits only for nodes, it has accepted the job: an operator has raised it.
    is_accepted = job.wait and job.wait.outlook is Outlook.QUEUED and not job.wait.at_limit
    may_get_more = found.final.limit.measure is Measure.MINIMUM  # the list has the least
    return LimitCheck() if (is_accepted and job.reason) or may_get_more else found


def _first_start(found: LimitCheck) -> int:
    if found.final:
        return FOREVER + 1
    return found.starts[0][0] if found.starts else FOREVER


def _waits_for(job: Job, found: LimitCheck, use: LimitUse) -> list[str]:
    numbers = set(re.findall(r"(?:^|[:, ])(\d+)", job.dependency))
    listed = use.snapshot.jobs if numbers else ()
    jobs = [each for each in listed if each.number in numbers and each.active]
    jobs += (other for breach in found.breaches for other in breach.jobs)
    if not found.breaches:
        jobs += in_the_way(job, use.snapshot, use.now)[0]
    return list(dict.fromkeys(other.id for other in jobs))
