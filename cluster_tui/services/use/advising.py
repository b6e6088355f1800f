"""Advice for a job, with its past runs from accounting and the planner's gain."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cluster_tui.efficiency.advice import Advice, advise
from cluster_tui.efficiency.period import Period
from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import Job
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.planning.answer import answer_for
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.request import PlanRequest
from cluster_tui.planning.spec import JobSpec
from cluster_tui.services.jobs.growing import ceiling_of
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.use.archive import past_jobs

_DAYS = 28


async def runs_to_learn_from(session: JobSession) -> list[Job]:
    with suppress(ClusterTuiError):  # the job's own run is evidence too
        return await past_jobs(session, Period(session.now - _DAYS * DAY, None, (session.user,)))
    return []


async def advice_for(session: JobSession, tasks: Sequence[Job], runs: Sequence[Job]) -> Advice:
    return advise(tasks, runs, await ceiling_of(session, tasks))


async def seconds_sooner(session: JobSession, job: Job, advice: Advice) -> int:
    """Plans the job as it was, and with the advice, as if each were submitted now."""
    is_smaller = advice.cores or (advice.walltime or 2**62) < (job.time_limit or 0)
    is_smaller = is_smaller or (advice.memory or 2**62) < (job.memory or 0)
    if not (is_smaller and job.cores):
        return 0
    with suppress(ClusterTuiError):
        await session.cluster.collect(POLL, needed=POLL[-1:])
        calendar = (await session.admission()).layouts.calendar
        return await asyncio.to_thread(_gain, calendar, job, advice)
    return 0


def _gain(calendar: ClusterCalendar, job: Job, advice: Advice) -> int:
    nodes = job.node_count or 1
    before = JobSpec(
        nodes=nodes,
        cores=-(-job.cores // nodes),
        memory=(job.memory or 0) // nodes,
        gpus=job.gpus // nodes,
        gpu_type=job.gpu_types[0] if len(job.gpu_types) == 1 else "",
        partitions=job.partitions,
        account=job.account,
        qos=job.qos,
        walltime=job.time_limit or HOUR,
    )
    after = replace(
        before,
        walltime=advice.walltime or before.walltime,
        cores=advice.cores or before.cores,
        memory=advice.memory or before.memory,
    )
    old, new = (
        answer_for([calendar], PlanRequest.for_job(spec, calendar.now)) for spec in (before, after)
    )
    return max(0, old.start - new.start) if old.slot and new.slot else 0
