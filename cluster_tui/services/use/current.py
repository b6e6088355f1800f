"""What the running jobs of a list are using, from one look."""

from collections.abc import Sequence
from contextlib import suppress

from cluster_tui.efficiency.series import JobSeries
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import Job
from cluster_tui.model.user_queries import LiveUse, RunningJob
from cluster_tui.services.cluster.cluster import Cluster


async def with_current_use(cluster: Cluster, jobs: Sequence[Job]) -> Sequence[Job]:
    """The busy cores are the mean so far. A job keeps its figures unknown if there is no answer."""
    uses = {}
    if running := RunningJob.first_of(jobs):
        with suppress(ClusterTuiError):
            for job_id, sample in (await cluster.ask(LiveUse(running))).items():
                if not isinstance(sample, str):
                    series = JobSeries()
                    series.add(sample)
                    uses[job_id] = series.use
    return [
        job._replace(use=uses[job.id]) if job.id in uses and job.active else job for job in jobs
    ]
