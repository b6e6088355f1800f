"""Marks the waiting jobs that exceed a limit by themselves.

A scheduler gives these the same reason as the jobs that only have to wait for room.
"""

from dataclasses import replace
from functools import cache

from cluster_tui.model.job import Job, Outlook, Wait
from cluster_tui.model.limits import Measure
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.limits.amounts import Amounts
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import Breach, final_breaches
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.limits.words import breach_sentence

NO_ACCESS = Wait(Outlook.NEVER, "no access", "Its account or QOS may not use its partition.")


def over_a_limit(explanation: str) -> Wait:
    return Wait(Outlook.NEVER, "over a limit", explanation, at_limit=True)


def with_final_limits(snapshot: Snapshot, now: int) -> Snapshot:
    use = LimitUse(snapshot, now)

    @cache
    def first_breach(holder: Holder, amounts: Amounts) -> Breach | None:
        found = final_breaches(use, holder, amounts)
        # The list has the least that a job asks for, so it may yet meet a minimum.
        return next((each for each in found if each.limit.measure is not Measure.MINIMUM), None)

    def marked(job: Job) -> Job:
        if not (job.wait and job.wait.at_limit) or job.stuck:
            return job
        if use.book.bars_everywhere(job):
            return job._replace(wait=NO_ACCESS, start=None, end=None)
        found = [first_breach(holder, use.amounts(job, holder)) for holder in Holder.choices(job)]
        if not (found[0] and all(found)):
            return job
        return job._replace(wait=over_a_limit(breach_sentence(found[0])), start=None, end=None)

    return replace(snapshot, jobs=tuple(map(marked, snapshot.jobs)))
