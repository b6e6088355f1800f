"""What is left of a dependency when its job is submitted again, or one that it waits for is."""

from collections.abc import Sequence

from cluster_tui.batch.dependency import NONE, Dependency, Requirement
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.job_ids import Ref, without_cluster
from cluster_tui.model.tasks import named, tally
from cluster_tui.services.jobs import finding
from cluster_tui.services.jobs.attempts import Attempts
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.targets import dependency_ids

_NEED_SUCCESS = ("afterok", "aftercorr")


async def remaining(
    statuses: StatusReader, dependency: Dependency, tasks: Sequence[int] = (), *, was_met: bool
) -> str:
    """Returns a dependency on just the last attempts that are still active, or NONE.

    A scheduler forgets a job soon after its end, and then either ignores or refuses a dependency on
    it. So we judge those that have ended, and raise RefusedError if the job could never start,
    unless the dependency `was_met` before. `tasks` are those of the job that waits.
    """
    left: list[Requirement] = []
    failures: list[str] = []
    is_met = False
    for requirement in dependency.requirements:
        if not requirement.job_id:
            left.append(requirement)
            continue
        jobs = await _last_attempts(statuses, requirement.ref)
        if requirement.condition == "aftercorr":
            jobs = [job for job in jobs if job.task in tasks] or jobs
        failure = "" if was_met else _failure(requirement, jobs)
        active = [] if failure else _on_active(statuses, requirement, jobs)
        left += active
        failures += filter(None, [failure])
        is_met = is_met or not (failure or active)
    if dependency.any_of and is_met:
        return NONE
    if failures and not (dependency.any_of and left):
        raise RefusedError(failures[0])
    return Dependency(tuple(left), dependency.any_of).spelled() or NONE


async def _last_attempts(statuses: StatusReader, ref: Ref) -> list[Job]:
    jobs = await Attempts(statuses).last([ref], thorough=True)
    is_unlisted = all(job.state in (JobState.ENDED, JobState.UNKNOWN) for job in jobs)
    # Our own lists have only the user's jobs, and this one may be a colleague's.
    if is_unlisted and (
        listed := await finding.look_up(statuses.session, ref.number, finished=False)
    ):
        return listed
    if lagging := {Ref(job.number, exact=True) for job in jobs if job.state is JobState.ENDED}:
        await statuses.settled(list(lagging))
        return await Attempts(statuses).last([ref], thorough=True)
    return jobs


def _failure(requirement: Requirement, jobs: Sequence[Job]) -> str:
    """Says why the requirement can no longer be met, if that is so."""
    ended = [job for job in jobs if not job.active]
    unsuccessful = [job for job in ended if job.state is not JobState.COMPLETED]
    if requirement.condition in _NEED_SUCCESS and unsuccessful:
        return (
            f"it waits for {named(unsuccessful)} to complete ({tally(unsuccessful)}); "
            "resubmit that first, or drop the dependency with -d none"
        )
    has_failed = any(job.state is not JobState.UNKNOWN for job in unsuccessful)
    if requirement.condition == "afternotok" and len(ended) == len(jobs) and not has_failed:
        return (
            f"it waits for {named(jobs)} to fail ({tally(jobs)}); drop the dependency with -d none"
        )
    return ""


def _on_active(
    statuses: StatusReader, requirement: Requirement, jobs: Sequence[Job]
) -> list[Requirement]:
    """Returns the requirement for each attempt that has active tasks."""
    numbers = {without_cluster(job.number) for job in jobs if job.active}
    by_task = requirement.condition not in ("afterany", "aftercorr")
    ids = dependency_ids(statuses.session.store, [requirement.ref], by_task=by_task)
    return [requirement._replace(job_id=each) for each in ids if Ref.of(each).number in numbers]
