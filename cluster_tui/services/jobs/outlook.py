"""Telling a job that waits for a limit from one that exceeds it by itself."""

from collections.abc import Sequence
from contextlib import suppress

from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import Job
from cluster_tui.planning.limits.never import over_a_limit
from cluster_tui.planning.offers import Objection
from cluster_tui.services.jobs import altering, judging
from cluster_tui.services.jobs.session import JobSession


async def judged_by_limits(session: JobSession, tasks: Sequence[Job]) -> list[Job]:
    """Marks the tasks as never starting if they do. A scheduler has one reason for both cases."""
    with suppress(ClusterTuiError):
        if requests := (await altering.waiting(session, tasks)).requests:
            verdict = await judging.judge(session, await altering.described(session, requests), ())
            if verdict.objection is Objection.LIMIT and verdict.refusals:
                wait = over_a_limit(" ".join(verdict.refusals.values()))
                return [task._replace(wait=wait) for task in tasks]
    return list(tasks)
