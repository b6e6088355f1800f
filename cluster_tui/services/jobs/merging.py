"""One report for each task of a job, from all that tells of it."""

from collections.abc import Iterable, Mapping, Sequence

from cluster_tui.model.job import FINAL, Job, JobState
from cluster_tui.schedulers.tracker import Tracker
from cluster_tui.services.jobs.records import Record

SAME_SUBMISSION = 600  # seconds between our clock and the scheduler's
_LATEST_ACCEPTANCE = 1_800


def merged(
    user: str, known: Iterable[Job], accounts: Sequence[Job], queue: Sequence[Job]
) -> dict[str, Job]:
    """By id. A task that was last seen waiting or running, and is now nowhere, is left out."""
    tasks = {report.id: report for report in known if report.state in FINAL}
    for report in accounts:
        # The queue is asked for the user's own jobs only, and of those it has the last word.
        if report.state in FINAL or report.user != user:
            tasks[report.id] = report
    for report in queue:
        fuller = tasks.get(report.id)
        has_use = fuller and fuller.use and fuller.use.cpu_seconds is not None
        if not (fuller and has_use and fuller.state is report.state):
            tasks[report.id] = report
        else:  # for some seconds, Slurm's accounting calls a short job "allocation"
            tasks[report.id] = fuller._replace(name=report.name)
    return tasks


def without_strays(tasks: Mapping[str, Job], record: Record | None) -> dict[str, Job]:
    """Slurm's accounts can briefly list a task under the number of its array, like a job."""
    array = any(report.task is not None for report in tasks.values()) or (record and record.tasks)
    return {id: r for id, r in tasks.items() if r.array_id or r.id != r.raw_id or not array}


def first_submitted(reports: Iterable[Job]) -> int | None:
    return min((each.submit for each in reports if each.submit and not each.requeued), default=None)


def of_today(
    earlier: Iterable[Job], record: Record | None, current: Sequence[Job], tracker: Tracker
) -> list[Job]:
    """Leaves out what is of an older job that had the id of the record or the current reports."""
    since = (record.submitted or record.time - SAME_SUBMISSION) if record else 0
    if tracker.dates_submissions:
        since = max(since, first_submitted(current) or 0)
    return [report for report in earlier if not report.predates(since)]


def own_record(record: Record | None, reports: Sequence[Job], tracker: Tracker) -> Record | None:
    """The record, unless its id has come round and the reports are of a later job."""
    if record is None:
        return None
    if tracker.dates_submissions and (submit := first_submitted(reports)):
        if record.submitted:
            return record if submit <= record.submitted + 1 else None
        if submit > record.time + _LATEST_ACCEPTANCE:
            return None
    for report in reports:
        is_late = abs((report.submit or record.time) - record.time) > SAME_SUBMISSION
        if is_late and report.name != record.name:
            return None
    return record


def indexed(reports: Iterable[Job], records: Iterable[Record], tracker: Tracker) -> list[Job]:
    """Where tasks are jobs with numbers of their own, only the record knows their indexes."""
    tasks = {
        task_id: (record, task)
        for record in records
        for task_id, task in zip(record.task_ids, record.tasks, strict=False)
    }
    return [
        report._replace(array_id=f"{found[0].id}[]", task=found[1])
        if (found := tasks.get(report.id)) and own_record(found[0], [report], tracker)
        else report
        for report in reports
    ]


def expected(record: Record | None, tracker: Tracker, *, seen: bool) -> dict[str, Job]:
    """What was submitted. A plain job that has been `seen` may have turned out to have parts."""
    if record is None or (seen and not record.tasks):
        return {}
    whole = Job.sparse(record.id, JobState.UNKNOWN, name=record.name, submit=record.time)
    array_id = f"{record.id}[]" if record.task_ids else record.id
    ids = record.task_ids or [tracker.task_id(array_id, task) for task in record.tasks]
    tasks = zip(ids, record.tasks, strict=False)
    return {id: whole._replace(id=id, array_id=array_id, task=n) for id, n in tasks} or {
        record.id: whole
    }
