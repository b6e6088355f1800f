"""The rows of the job list: folded by array, and sorted."""

from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from enum import StrEnum
from operator import attrgetter
from typing import Any, NamedTuple

from cluster_tui.model.job import ACTIVE, FAILURES, Job, JobState
from cluster_tui.model.text import natural_key
from cluster_tui.model.use import Use


class SortKey(StrEnum):
    """Each key is a column's title, and `s` steps through them in this order."""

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
_URGENCY = {
    state: rank
    for rank, state in enumerate(
        sorted(JobState, key=lambda state: (state not in ACTIVE, state not in FAILURES))
    )
}


class Sorting(NamedTuple):
    key: SortKey = SortKey.STATE
    reverse: bool = False

    @property
    def descending(self) -> bool:
        return (self.key in _LARGEST_FIRST) != self.reverse


class JobRows:
    """An array of several records gets a row of its own: a Job whose id is the array's."""

    def __init__(
        self,
        jobs: Sequence[Job],
        sorting: Sorting | None,
        unfolded: Container[str] | None,
        now: float,
    ) -> None:
        """Without `sorting` the order is kept. Without `unfolded`, no array is folded."""
        by_array = defaultdict(list)
        if unfolded is not None:
            for job in filter(attrgetter("array_id"), jobs):
                by_array[job.array_id].append(job)
        arrays = {array_id: tasks for array_id, tasks in by_array.items() if len(tasks) > 1}
        self.arrays = arrays
        self.unfolded = unfolded or ()
        self.sorting = sorting

        folded = [
            _summary(arrays[job.array_id]) if job.array_id in arrays else job
            for job in jobs
            if job.array_id not in arrays or arrays[job.array_id][0] is job
        ]
        self.rows = in_order(folded, sorting or Sorting(), now)
        if any(array_id in self.unfolded for array_id in arrays):
            top, self.rows = self.rows, []
            for row in top:
                self.rows.append(row)
                if row.id in arrays and row.id in self.unfolded:
                    self.rows += in_order(arrays[row.id], sorting or Sorting(), now)

    def counts(self, array_id: str) -> Counter[str]:
        counts: Counter[str] = Counter()
        for job in self.arrays[array_id]:
            counts[job.status] += job.tasks
        return counts


def in_order(jobs: Sequence[Job], sorting: Sorting, now: float) -> list[Job]:
    """Sorts the jobs. They come in the order of the queue, which is the order by state."""
    if sorting.key is SortKey.STATE:
        return list(reversed(jobs) if sorting.reverse else jobs)
    return sorted(jobs, key=_sort_value(sorting.key, now), reverse=sorting.descending)


def _summary(tasks: Sequence[Job]) -> Job:
    """Returns an array's row, in the state that most needs to be seen.

    The row has what the running tasks hold together or, if none runs, what one task asks for.
    Once all have ended, its time is that of the longest.
    """
    first = min(tasks, key=lambda task: _URGENCY[task.state])
    counted = [job for job in tasks if job.state is JobState.RUNNING] or [first]
    row = first._replace(
        id=first.array_id,
        tasks=sum(job.tasks for job in tasks),
        node_count=len({name for job in counted for name in job.nodes}) or first.node_count,
        cores=sum(job.cores for job in counted),
        gpus=sum(job.gpus for job in counted),
        memory=sum(job.memory or 0 for job in counted) or None,
        task=None,
        outcome=None,
        use=_use_of(tasks if counted == [first] and not first.active else counted),
    )
    if row.active:
        return row
    end = max((task.end for task in tasks if task.end), default=None)
    times = [task.end - task.start for task in tasks if task.end and task.start]
    return row._replace(start=end - max(times) if end and times else None, end=end)


def _use_of(tasks: Sequence[Job]) -> Use | None:
    """Running tasks are added up. Of finished ones, it takes the mean cores and the peak memory."""
    busy = [cores for task in tasks if (cores := task.cores_busy) is not None]
    uses = [task.use or Use() for task in tasks]
    if not tasks[0].active:
        peak = max(use.peak_memory or 0 for use in uses)
        mean, is_partial = (
            sum(busy) / len(busy) if busy else None,
            any(use.is_memory_partial for use in uses),
        )
        return Use(peak_memory=peak or None, is_memory_partial=is_partial, cores_busy=mean)
    if not all(use.memory for use in uses):
        return None
    memory = sum(use.memory or 0 for use in uses)
    return Use(cores_busy=sum(busy) if len(busy) == len(tasks) else None, memory=memory)


def _sort_value(key: SortKey, now: float) -> Callable[[Job], Any]:
    special: dict[SortKey, Callable[[Job], Any]] = {
        SortKey.ID: lambda job: natural_key(job.id),
        SortKey.NAME: lambda job: job.name.lower(),
        SortKey.PARTITION: attrgetter("partitions"),
        SortKey.MEMORY: lambda job: job.memory or 0,
        SortKey.TIME: lambda job: job.time_used(now) or 0,
    }
    return special.get(key) or attrgetter(key)
