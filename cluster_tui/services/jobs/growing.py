"""More memory or time, for the rerun of a job that was killed for lack of it."""

from collections.abc import Sequence

from cluster_tui.efficiency.advice import Advice, Ceiling, grown
from cluster_tui.model.cluster_queries import NODES, PARTITIONS
from cluster_tui.model.job import Job
from cluster_tui.planning.spans import FOREVER
from cluster_tui.services.jobs.session import JobSession


async def more_for(session: JobSession, failures: Sequence[Job]) -> Advice:
    return grown(failures, await ceiling_of(session, failures))


async def ceiling_of(session: JobSession, tasks: Sequence[Job]) -> Ceiling:
    """Returns what the partition in which the tasks ran can give."""
    needs_nodes = any(task.ran_out_of_memory for task in tasks)
    queries = (PARTITIONS, NODES) if needs_nodes else (PARTITIONS,)
    snapshot = await session.cluster.collect(queries, needed=())
    if not (tasks and (partition := snapshot.partition_by_name.get(tasks[0].partition))):
        return Ceiling()
    sizes = (node.memory_total or 0 for node in snapshot.nodes if partition.name in node.partitions)
    memory = min(filter(None, [max(sizes, default=0), partition.max_memory_per_node, FOREVER]))
    return Ceiling(partition.time_limit or FOREVER, memory)
