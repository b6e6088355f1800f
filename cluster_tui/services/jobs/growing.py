"""More memory or time, for the rerun of a job that was killed for lack of it."""

from collections.abc import Sequence

from cluster_tui.efficiency.advice import Advice, grown
from cluster_tui.model.cluster_queries import PARTITIONS
from cluster_tui.model.job import Job
from cluster_tui.services.jobs.session import JobSession


async def more_for(session: JobSession, failures: Sequence[Job]) -> Advice:
    return grown(failures, await longest_time(session, failures))


async def longest_time(session: JobSession, tasks: Sequence[Job]) -> int | None:
    """Returns the time limit of the partition in which the tasks ran."""
    snapshot = await session.cluster.collect([PARTITIONS], needed=())
    partition = snapshot.partition_by_name.get(tasks[0].partition) if tasks else None
    return partition.time_limit if partition else None
