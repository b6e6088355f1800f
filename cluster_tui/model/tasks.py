"""Grouping, counting and naming the tasks of the user's jobs."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import FAILURES, Job
from cluster_tui.model.text import natural_key
from cluster_tui.model.use import Use

_REQUEST_FIELDS = ("partitions", "account", "qos", "gpus", "gpu_types", "time_limit", "limit_known")


def by_number(jobs: Iterable[Job]) -> dict[str, list[Job]]:
    """Groups the tasks of each array under its number. A plain job is a group of one."""
    groups = defaultdict(list)
    for job in jobs:
        groups[job.number].append(job)
    return dict(groups)


def latest_first(tasks: Iterable[Job]) -> list[Job]:
    """Puts the active jobs first, and then those that ended last. An array stays together."""

    def recency(group: list[Job]) -> tuple[bool, int, str]:
        latest = max(
            (task.submit if task.active else task.end or task.submit) or 0 for task in group
        )
        return any(task.active for task in group), latest, natural_key(group[0].number)

    groups = sorted(by_number(tasks).values(), key=recency, reverse=True)
    return [
        task
        for group in groups
        for task in sorted(group, key=lambda member: natural_key(member.id))
    ]


def with_listed_details(tasks: Iterable[Job], listed: Sequence[Job]) -> list[Job]:
    """Adds what only the cluster's job list reports, such as partitions and estimated starts."""
    by_id = {job.id: job for job in listed}
    waiting_arrays = {job.array_id: job for job in listed if job.array_id and job.wait}
    arrays = {job.array_id: job for job in listed if job.array_id}
    detailed = []
    for task in tasks:
        record = by_id.get(task.id) or (waiting_arrays.get(task.array_id) if task.wait else None)
        if record and task.active and _agree(task, record):
            task = record._replace(
                id=task.id, array_id=task.array_id, task=task.task, tasks=1, use=task.use
            )
        elif alike := record or arrays.get(task.array_id):
            task = with_request_of(task, alike)
        detailed.append(task)
    return detailed


def with_request_of(task: Job, other: Job) -> Job:
    """Fills in the partition, account and so on from another record of the same job or array."""
    if task.partitions or not other.partitions or task.name != other.name:
        return task
    return task._replace(**{name: getattr(other, name) for name in _REQUEST_FIELDS})


def _agree(task: Job, listed: Job) -> bool:
    """The job list can be older than the task, and its reasons and estimates are then outdated."""
    return (task.name, task.state, task.wait) == (listed.name, listed.state, listed.wait)


def tally(jobs: Iterable[Job]) -> str:
    """Counts the tasks in each state. Failures come first, since the end may be cut off."""
    failed: Counter[str] = Counter()
    others: Counter[str] = Counter()
    for job in jobs:
        counts = failed if job.state in FAILURES else others
        counts["out of memory" if job.ran_out_of_memory else job.state_word] += job.tasks
    ranked = [*failed.most_common(), *others.most_common()]
    return ", ".join(f"{count:,} {state}" for state, count in ranked)


def named(jobs: Sequence[Job]) -> str:
    """Names the jobs for a message, as in "812" or "812 (tasks 2,5)"."""
    names = []
    for number, tasks in by_number(jobs).items():
        indexes = [task.task for task in tasks if task.task is not None]
        if len(tasks) > 1 and len(indexes) == len(tasks):
            names.append(f"{number} (tasks {spell_indexes(indexes)})")
        else:
            names += (task.id for task in tasks)
    return ", ".join(names)


def with_uses(jobs: Iterable[Job], uses: Mapping[str, Use | None]) -> list[Job]:
    """Gives each active job its present use, if `uses` has one under its id."""
    return [
        job._replace(use=uses[job.id]) if job.id in uses and job.active else job for job in jobs
    ]
