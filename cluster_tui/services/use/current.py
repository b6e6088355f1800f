"""What the active jobs of a list hold and use, from one look."""

from collections.abc import Sequence
from contextlib import suppress

from cluster_tui.efficiency.series import JobSeries
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import Job
from cluster_tui.model.tasks import with_listed_details, with_uses
from cluster_tui.model.user_queries import AccountedJobs, LiveUse, RunningJob
from cluster_tui.services.cluster.cluster import Cluster


async def with_current_use(cluster: Cluster, jobs: Sequence[Job]) -> Sequence[Job]:
    """The busy cores are the mean so far. A job keeps its figures unknown if there is no answer."""
    uses, jobs = {}, await _with_requests(cluster, jobs)
    if running := RunningJob.first_of(jobs):
        with suppress(ClusterTuiError):
            for job_id, sample in (await cluster.ask(LiveUse(running))).items():
                if not isinstance(sample, str):
                    series = JobSeries()
                    series.add(sample)
                    uses[job_id] = series.use
    return with_uses(jobs, uses)


async def _with_requests(cluster: Cluster, jobs: Sequence[Job]) -> Sequence[Job]:
    """The list of a user's own jobs may lack their sizes, which accounting has."""
    numbers = {job.number for job in jobs if job.active and not job.limit_known}
    if numbers and (await cluster.tracker()).lists_finished:  # else accounting has no active job
        with suppress(ClusterTuiError):
            accounted = await cluster.ask(AccountedJobs(cluster.user, tuple(sorted(numbers)), 0))
            return with_listed_details(jobs, [job for job in accounted or () if job.active])
    return jobs
