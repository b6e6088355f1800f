"""Making the jobs that wait for a job wait for its rerun."""

from collections.abc import Mapping

from cluster_tui.batch.dependency import Dependency
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import ClusterTuiError, RefusedError
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.user_queries import Dependents
from cluster_tui.services.jobs import altering
from cluster_tui.services.jobs.dependencies import remaining
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.statuses import StatusReader


async def dependents_of(statuses: StatusReader, record: Record) -> Mapping[str, str]:
    """Returns the dependency of each job that waits for any attempt at the job, by its number."""
    session = statuses.session
    attempts = (record, *session.store.family(record.family))
    numbers = frozenset(attempt.number for attempt in attempts if attempt.id)
    return await session.cluster.ask(Dependents(session.user, numbers))


async def follow_rerun(
    statuses: StatusReader, dependents: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Returns the jobs that now wait for the rerun, and why each of the others does not."""
    moved, failures = [], {}
    for number, dependency in dependents.items():
        try:
            await _follow(statuses, number, Dependency.of(dependency))
            moved.append(number)
        except ClusterTuiError as error:
            failures[number] = str(error)
    return moved, failures


async def _follow(statuses: StatusReader, number: str, dependency: Dependency) -> None:
    session = statuses.session
    jobs = await statuses.look([Ref(number, exact=True)], tolerant=True)
    if not (waiting := [job for job in jobs if job.wait]):
        return
    tasks = [job.task for job in waiting if job.task is not None]
    changes = JobRequest(dependency=await remaining(statuses, dependency, tasks, was_met=False))
    if (job := await altering.waiting(session, waiting)).requests:
        alteration = await altering.prepare(session, job, changes)
        if alteration.commands is not None:
            await altering.carry_out(session, alteration)
            return
    raise RefusedError(f"{session.cluster.title} cannot change a dependency")
