"""Marks the waiting jobs that exceed a limit by themselves.

A scheduler gives these the same reason as the jobs that only have to wait for room.
"""

from dataclasses import replace
from functools import cache

from cluster_tui.model.job import Job, Outlook, Wait
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.limits.amounts import Amounts
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import final_breaches
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.limits.words import breach_sentence


def over_a_limit(explanation: str) -> Wait:
    return Wait(Outlook.NEVER, "over a limit", explanation, at_limit=True)


def with_final_limits(snapshot: Snapshot, now: int) -> Snapshot:
    use = LimitUse(snapshot, now)

    @cache
    def wait_of(holders: tuple[Holder, ...], amounts: Amounts) -> Wait | None:
        found = [next(final_breaches(use, holder, amounts), None) for holder in holders]
        return over_a_limit(breach_sentence(found[0])) if found[0] and all(found) else None

    def marked(job: Job) -> Job:
        if not (job.wait and job.wait.at_limit) or job.stuck:
            return job
        holders = tuple(Holder.of(job, name) for name in job.partitions or [""])
        wait = wait_of(holders, Amounts.of(job))
        return job._replace(wait=wait, start=None, end=None) if wait else job

    return replace(snapshot, jobs=tuple(map(marked, snapshot.jobs)))
