"""The rows of the job list: folded by array, and sorted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from enum import StrEnum
from operator import attrgetter
from typing import Any, NamedTuple

from cluster_tui.model.job import Job, JobState
from cluster_tui.model.text import natural_key


class SortKey(StrEnum):
    """In the order in which `s` steps through them. Each is a column's title."""

    STATE = "state"
    ID = "id"
    NAME = "name"
    USER = "user"
    ACCOUNT = "account"
    PARTITION = "partition"
    CORES = "cores"
    GPUS = "gpus"
    MEMORY = "memory"
    TIME = "time"


_LARGEST_FIRST = (SortKey.CORES, SortKey.GPUS, SortKey.MEMORY, SortKey.TIME)


class Sorting(NamedTuple):
    key: SortKey = SortKey.STATE
    reverse: bool = False

    @property
    def descending(self) -> bool:
        return (self.key in _LARGEST_FIRST) != self.reverse


class JobRows:
    """An array of several records gets a row of its own: a Job whose id is the array's."""

    def __init__(
        self, jobs: Sequence[Job], sorting: Sorting, unfolded: Container[str], now: float
    ) -> None:
        """`jobs` are in the order of the queue."""
        found = defaultdict(list)
        for job in filter(attrgetter("array_id"), jobs):
            found[job.array_id].append(job)
        self.arrays = {array_id: tasks for array_id, tasks in found.items() if len(tasks) > 1}
        self.unfolded = unfolded
        self.sorting = sorting

        arrays = self.arrays
        folded = [
            _summary(arrays[job.array_id]) if job.array_id in arrays else job
            for job in jobs
            if job.array_id not in arrays or arrays[job.array_id][0] is job
        ]
        self.rows = in_order(folded, sorting, now)
        if any(array_id in unfolded for array_id in arrays):
            top, self.rows = self.rows, []
            for row in top:
                self.rows.append(row)
                if row.id in arrays and row.id in unfolded:
                    self.rows += in_order(arrays[row.id], sorting, now)

    def counts(self, array_id: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        for job in self.arrays[array_id]:
            counts[job.status] += job.tasks
        return counts


def in_order(jobs: Sequence[Job], sorting: Sorting, now: float) -> list[Job]:
    if sorting.key is SortKey.STATE:
        return list(reversed(jobs) if sorting.reverse else jobs)
    return sorted(jobs, key=_sort_value(sorting.key, now), reverse=sorting.descending)


def _summary(tasks: Sequence[Job]) -> Job:
    """With what the running tasks hold together; if none runs, with what one asks for."""
    counted = [job for job in tasks if job.state is JobState.RUNNING] or tasks[:1]
    return tasks[0]._replace(
        id=tasks[0].array_id,
        tasks=sum(job.tasks for job in tasks),
        node_count=len({name for job in counted for name in job.nodes}) or tasks[0].node_count,
        cores=sum(job.cores for job in counted),
        gpus=sum(job.gpus for job in counted),
        memory=sum(job.memory or 0 for job in counted) or None,
    )


def _sort_value(key: SortKey, now: float) -> Callable[[Job], Any]:
    special: dict[SortKey, Callable[[Job], Any]] = {
        SortKey.ID: lambda job: natural_key(job.id),
        SortKey.NAME: lambda job: job.name.lower(),
        SortKey.PARTITION: attrgetter("partitions"),
        SortKey.MEMORY: lambda job: job.memory or 0,
        SortKey.TIME: lambda job: job.time_used(now) or 0,
    }
    return special.get(key) or attrgetter(key)
