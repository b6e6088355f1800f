"""Merging the queue, accounting and our records into one `Job` for each task."""

from collections.abc import Iterable, Mapping, Sequence

from cluster_tui.model.job import FINAL, Job, JobState
from cluster_tui.model.tasks import with_request_of
from cluster_tui.schedulers.tracker import Tracker
from cluster_tui.services.jobs.records import Record

SAME_SUBMISSION = 600  # seconds by which our submit time and the scheduler's may differ
_LATEST_ACCEPTANCE = 1_800  # seconds; a job submitted later than this is not the record's


def merged(
    user: str, known: Iterable[Job], accounted: Sequence[Job], queue: Sequence[Job]
) -> dict[str, Job]:
    """Returns the best information on each task, by its id.

    A task that was last seen pending or running, and is now in neither list, is left out.
    """
    tasks = {job.id: job for job in known if job.state in FINAL}
    for job in accounted:
        # The queue is asked for the user's own jobs only, and for those it wins.
        if job.state is JobState.UNKNOWN and job.id in tasks:  # we have seen how it ended
            tasks[job.id] = job._replace(state=tasks[job.id].state, outcome=tasks[job.id].outcome)
        elif job.has_ended or job.user != user:
            tasks[job.id] = job
    for job in queue:
        known_job = tasks.get(job.id)
        has_use = known_job and known_job.use and known_job.use.cpu_seconds is not None
        is_fuller = (has_use or (known_job and known_job.memory)) and not job.use
        if not (known_job and is_fuller and known_job.state is job.state):
            tasks[job.id] = with_request_of(job, known_job) if known_job else job
        else:  # for some seconds, Slurm's accounting calls a short job "allocation"
            tasks[job.id] = known_job._replace(name=job.name)
    return tasks


def without_strays(tasks: Mapping[str, Job], record: Record | None) -> dict[str, Job]:
    """Drops a task that Slurm's accounting briefly lists as a job with its array's number."""
    is_array = any(job.task is not None for job in tasks.values()) or (record and record.tasks)
    if not is_array:
        return dict(tasks)
    return {id: job for id, job in tasks.items() if job.array_id or job.id != job.raw_id}


def first_submitted(jobs: Iterable[Job]) -> int | None:
    return min((job.submit for job in jobs if job.submit and not job.requeued), default=None)


def without_older_jobs(
    earlier: Iterable[Job], record: Record | None, current: Sequence[Job], tracker: Tracker
) -> list[Job]:
    """Leaves out the tasks of an older job that had the same id as the record or `current`."""
    since = (record.submitted or record.time - SAME_SUBMISSION) if record else 0
    if tracker.has_one_submit_time:
        since = max(since, first_submitted(current) or 0)
    return [job for job in earlier if not job.predates(since)]


def record_if_same_job(
    record: Record | None, jobs: Sequence[Job], tracker: Tracker
) -> Record | None:
    """Returns the record, unless its id has been reused and these are a later job's tasks."""
    if record is None:
        return None
    if tracker.has_one_submit_time and (submit := first_submitted(jobs)):
        if record.submitted:
            return record if submit <= record.submitted + 1 else None
        if submit > record.time + _LATEST_ACCEPTANCE:
            return None
    for job in jobs:
        is_late = abs((job.submit or record.time) - record.time) > SAME_SUBMISSION
        if is_late and job.name != record.name:
            return None
    return record


def indexed(jobs: Iterable[Job], records: Iterable[Record], tracker: Tracker) -> list[Job]:
    """Adds the array and the index where tasks are jobs of their own. Only the record has those."""
    tasks = {
        task_id: (record, task)
        for record in records
        for task_id, task in zip(record.task_ids, record.tasks, strict=False)
    }
    result = []
    for job in jobs:
        if job.id in tasks:
            record, index = tasks[job.id]
            if record_if_same_job(record, [job], tracker):
                job = job._replace(array_id=f"{record.id}[]", task=index)
        result.append(job)
    return result


def expected(record: Record | None, tracker: Tracker, *, seen: bool) -> dict[str, Job]:
    """Returns a placeholder for each task that the record says was submitted.

    A plain job that has been `seen` gets none, since it may have turned out to have components.
    """
    if record is None or (seen and not record.tasks):
        return {}
    whole = Job.sparse(record.id, JobState.UNKNOWN, name=record.name, submit=record.time)
    array_id = f"{record.id}[]" if record.task_ids else record.id
    ids = record.task_ids or [tracker.task_id(array_id, task) for task in record.tasks]
    tasks = {
        id: whole._replace(id=id, array_id=array_id, task=index)
        for id, index in zip(ids, record.tasks, strict=False)
    }
    return tasks or {record.id: whole}
