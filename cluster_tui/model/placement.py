"""Which job holds how much of which node.

A queue listing gives a job's totals only, and jobs spread unevenly: 23 cores on two nodes can be
10 + 13. Asking for the shares doubles the cost of the costliest query, so they are deduced from
what each node has allocated. Where that leaves a choice, the share is marked as an estimate.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from cluster_tui.model.job import Job, JobState, Share, cores_held
from cluster_tui.model.node import Node

_Amounts = dict[str, dict[str, int]]  # job id -> node name -> amount


class Placement:
    def __init__(
        self, nodes: Mapping[str, Node], jobs_by_node: Mapping[str, Sequence[Job]]
    ) -> None:
        self._nodes = nodes
        self._jobs_by_node = jobs_by_node
        self._multi_node = {
            job.id: job for jobs in jobs_by_node.values() for job in jobs if len(job.nodes) > 1
        }
        self._cores, estimated_cores = self._divide(
            cores_held, lambda node: node.cores_allocated, 0
        )
        self._gpus, estimated_gpus = self._divide(_gpus_held, lambda node: node.gpus_allocated, 1)
        self._estimated = estimated_cores | estimated_gpus
        self.estimated_nodes = frozenset(node for _, node in self._estimated)

    def on(self, node: str) -> list[tuple[Job, Share]]:
        return [(job, self.share(job, node)) for job in self._jobs_by_node.get(node, ())]

    def share(self, job: Job, node: str) -> Share:
        if job.id not in self._multi_node:
            return Share(cores_held(job), _gpus_held(job))
        cores, gpus = self._cores[job.id].get(node, 0), self._gpus[job.id].get(node, 0)
        return Share(cores, gpus, exact=(job.id, node) not in self._estimated)

    def _divide(
        self, held: Callable[[Job], int], allocated: Callable[[Node], int | None], column: int
    ) -> tuple[_Amounts, set[tuple[str, str]]]:
        """Divides one resource of each multi-node job among its nodes.

        `column` is the resource's position in a `Share`. Returns the amounts, and the pairs of job
        and node whose amounts are estimates.
        """
        amounts: _Amounts = defaultdict(dict)
        unknown = {}
        for job in self._multi_node.values():
            if held(job) and job.shares:
                reported = (share[column] for share in job.shares)
                amounts[job.id] = dict(zip(job.nodes, reported, strict=False))
            elif held(job):
                unknown[job.id] = job

        room = {}
        for name in {name for job in unknown.values() for name in job.nodes}:
            if name in self._nodes and (total := allocated(self._nodes[name])) is not None:
                room[name] = total - sum(
                    amounts[job.id].get(name, 0) if job.id in self._multi_node else held(job)
                    for job in self._jobs_by_node[name]
                )

        estimated: set[tuple[str, str]] = set()
        for job_id, deduced in _deduce(unknown, held, room).items():
            job = unknown[job_id]
            if not _adds_up(deduced, job, held(job)):
                deduced = {}  # jobs are hidden, or the two lists are of different moments
            rest = [name for name in job.nodes if name not in deduced]
            per_node, extra = divmod(held(job) - sum(deduced.values()), len(rest) or 1)
            evenly = {name: per_node + 1 if i < extra else per_node for i, name in enumerate(rest)}
            amounts[job_id] = deduced | evenly
            estimated.update((job_id, name) for name in rest)
        return amounts, estimated


def _deduce(jobs: Mapping[str, Job], held: Callable[[Job], int], room: dict[str, int]) -> _Amounts:
    """Finds the amounts that leave no choice.

    A node with one unsettled job gives that job the rest of its allocation, and a job with one
    unsettled node has its remainder there.
    """
    deduced: _Amounts = {job_id: {} for job_id in jobs}
    open_jobs = defaultdict(set)
    for job in jobs.values():
        for name in job.nodes:
            open_jobs[name].add(job.id)

    def settle(job_id: str, name: str, amount: int) -> None:
        deduced[job_id][name] = amount
        open_jobs[name].remove(job_id)
        if name in room:
            room[name] -= amount
            waiting.append(name)

    waiting = sorted(room)
    while waiting:
        name = waiting.pop()
        if len(open_jobs[name]) != 1:
            continue
        (job_id,) = open_jobs[name]
        settle(job_id, name, room[name])
        job, known = jobs[job_id], deduced[job_id]
        if len(known) == len(job.nodes) - 1:
            last = next(other for other in job.nodes if other not in known)
            # Taking the remainder makes any total add up, so check it against the node's figure.
            remainder = held(job) - sum(known.values())
            if len(open_jobs[last]) > 1 and remainder <= room.get(last, 0):
                settle(job_id, last, remainder)
    return deduced


def _adds_up(deduced: Mapping[str, int], job: Job, total: int) -> bool:
    settled = sum(deduced.values())
    if any(amount < 0 for amount in deduced.values()):
        return False
    return settled == total if len(deduced) == len(job.nodes) else settled <= total


def _gpus_held(job: Job) -> int:
    """A suspended job gives up its cores, but not its GPUs."""
    return 0 if job.state is JobState.COMPLETING else job.gpus
