"""Finding the job that a record was sent as: under an id that was printed, or else in the lists."""

import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.paths import letters_of, path_of
from cluster_tui.model.errors import ClusterTuiError, SchedulerError
from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import Ref, cluster_of, without_cluster
from cluster_tui.model.tasks import by_number
from cluster_tui.model.units import format_time
from cluster_tui.model.user_queries import AccountedJobs, JobById, JobHistory, QueuedJobs
from cluster_tui.services.jobs import senders
from cluster_tui.services.jobs.merging import SAME_SUBMISSION, first_submitted
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.session import JobSession

PAUSES = (0, 2, 5)
"""The seconds before each look for a job that was sent."""
MOST_COMPARED = 20
"""The most namesakes whose scripts are compared with a record, since each costs a query."""
_LONGEST_DELAY = 900  # seconds after which no job is taken for the one that was sent
_SKEW_HERE, _SKEW_FAR = 1, 30  # seconds by which the scheduler's clock may be behind ours


class SearchResult(NamedTuple):
    found: Record | None
    """The record with its id."""
    doubtful: Sequence[str] = ()
    """The numbers of jobs that could be the one, though that cannot be told."""


def save_job_id(
    session: JobSession, record: Record, job_id: str, task_ids: Sequence[str], submit: int | None
) -> Record:
    """Saves the record under its job's id, and returns it."""
    if cluster_of(job_id) == session.store.cluster:
        job_id = without_cluster(job_id)
    own = tuple(task_ids) if len(task_ids) == len(record.tasks) else ()
    known = {"id": job_id, "task_ids": own, "submitted": submit, "sender": None, "closed": False}
    session.store.save_answer(record := record.model_copy(update=known))
    return record


async def look_up(session: JobSession, job_id: str, *, finished: bool) -> list[Job] | None:
    """None if the scheduler denies the id. With `finished`, accounting is asked too."""
    cluster, user = session.cluster, session.user
    is_here = cluster_of(job_id) == session.store.cluster
    ref = Ref.of(without_cluster(job_id) if is_here else job_id)
    listed = await cluster.ask(JobById(user, ref))
    if finished and not listed:
        with suppress(SchedulerError):
            since = session.now - SAME_SUBMISSION
            reports = await cluster.ask(AccountedJobs(user, (ref.number,), since)) or []
            recent = (each for each in reports if (each.submit or 0) >= since)
            return [each for each in recent if each.number == ref.number] or listed
    return listed


async def is_the_job(
    session: JobSession, record: Record, tasks: Sequence[Job], *, bare: bool, alone: bool
) -> bool:
    """Whether a job whose id the client printed is the one that it has just been given.

    `bare`: it printed nothing else. `alone`: nothing else that it printed reads like an id.
    """
    first, submit = tasks[0], first_submitted(tasks)
    is_old = submit is not None and submit < record.time - SAME_SUBMISSION
    if first.user not in ("", session.user) or is_old or _is_anothers(session, record, tasks):
        return False
    is_new = submit is not None and submit >= record.time
    if is_new and (bare or (alone and first.name == record.name)):
        return True
    verdict = await session.recognises(first, record.fingerprint)
    if verdict is None:  # a site may rename a job, but a bare id is no number of a banner
        return bare or (first.name == record.name and _is_in_time(session, record, tasks))
    return verdict


async def search(session: JobSession, record: Record, *, finished: bool) -> SearchResult:
    """Among the user's jobs of its name. With `finished`, also those that have left the queue."""
    reports: list[Job] = []
    for name in record.clusters or [""]:
        reports += await session.cluster.ask(QueuedJobs(session.user, cluster=name))
        if finished:
            with suppress(SchedulerError):
                since = record.time - _SKEW_FAR
                reports += await session.cluster.ask(JobHistory(session.user, since, name))
    return await adopt_among(session, record, reports)


async def adopt_among(session: JobSession, record: Record, reports: Sequence[Job]) -> SearchResult:
    """Claims the record's job if it is among the reports, and saves its id.

    The store is read again here, after the reports were fetched, so each of our other jobs
    among them already has its record.
    """
    store = session.store
    store.refresh()
    if (current := store.current(record)) and current.id:
        return SearchResult(current)
    namesakes = by_number(each for each in reports if each.name == record.name).values()
    candidates = [
        tasks
        for tasks in namesakes
        if _could_be(record, tasks) and not _is_anothers(session, record, tasks)
    ]
    alike, doubtful = [], []
    for tasks in candidates[:MOST_COMPARED]:
        verdict = await _matches(session, record, tasks[0])
        in_time = _is_in_time(session, record, tasks)
        if verdict and (in_time or session.tracker.reads_marks):
            alike.append(tasks)
        elif verdict or (verdict is None and in_time):
            doubtful.append(tasks[0].number)
    for own in await _beyond_doubt(session, record, alike):
        first, submit = own[0], first_submitted(own)
        if store.claims.take(f"job-{first.number}-{submit}", record.key):
            task_ids = list(dict.fromkeys(each.id for each in own if each.id.isdecimal()))
            return SearchResult(save_job_id(session, record, _id_of(first), task_ids, submit))
    return SearchResult(None, [*doubtful, *(tasks[0].number for tasks in alike)])


async def take_up(session: JobSession) -> None:
    """Looks for the jobs of records without an id, such as those of a command that was killed."""
    store = session.store
    store.bring_home()
    for record in reversed(store.unanswered()):
        if record.closed or senders.runs_here(record):
            continue
        is_overdue = time.time() > max(record.time + _LONGEST_DELAY, senders.last_arrival(record))
        try:
            found = (await search(session, record, finished=True)).found
        except SchedulerError:  # the command in hand will meet it too, and report it
            return
        if found:
            sent = f"{record.name} of {format_time(record.time, session.now)}"
            store.add_notice(f"the submission {sent}, whose id was not known, is job {found.id}")
        elif is_overdue:
            store.save(record.model_copy(update={"closed": True}))


def _id_of(report: Job) -> str:
    """The id that the scheduler's client would have printed for the whole job."""
    if report.id.isdecimal() or "+" in report.id:  # a task on OAR, or a part of a Slurm job
        return report.number
    return report.array_id or report.id


def _is_in_time(session: JobSession, record: Record, tasks: Sequence[Job]) -> bool:
    return _came_with(record, tasks, _SKEW_FAR if session.cluster.source.address else _SKEW_HERE)


def _came_with(record: Record, tasks: Sequence[Job], skew: int) -> bool:
    """Grid Engine lists a running job with its start only."""
    earliest = record.time - skew
    if (submit := first_submitted(tasks)) is None:
        return all((each.start or earliest) >= earliest for each in tasks)
    return earliest <= submit <= record.time + _LONGEST_DELAY


def _could_be(record: Record, tasks: Sequence[Job]) -> bool:
    outcome = tasks[0].outcome
    if (
        (outcome and outcome.rejected)
        or tasks[0].name != record.name
        or not _came_with(record, tasks, _SKEW_FAR)
    ):
        return False
    if not tasks[0].array_id:
        return len(record.tasks) <= 1
    return bool(record.tasks) and {task.task for task in tasks} <= {*record.tasks, None}


def _is_anothers(session: JobSession, record: Record, tasks: Sequence[Job]) -> bool:
    """Whether another record has that job, and not just an earlier one of the same id."""
    other = session.store.find({tasks[0].number}).get(tasks[0].number)
    if other is None or other.key == record.key:
        return False
    if other.submitted and (submit := first_submitted(tasks)):
        return submit <= other.submitted
    return other.time >= record.time - _LONGEST_DELAY and other.name == tasks[0].name


async def _matches(session: JobSession, record: Record, report: Job) -> bool | None:
    """Where the scheduler no longer tells, a log under the name that we chose does."""
    verdict = await session.recognises(report, record.fingerprint)
    has_our_log = "script" not in record.settled and letters_of(record.output) & {"j", "A"}
    if verdict is None and has_our_log:
        with suppress(OSError, ClusterTuiError):
            await session.files.read(path_of(record.output, report, session.user), 0, 1)
            return True
    return verdict


async def _beyond_doubt(
    session: JobSession, record: Record, alike: Sequence[Sequence[Job]]
) -> Sequence[Sequence[Job]]:
    """Those of the matching jobs that the record may take. Without marks, others may match too.

    It does not matter which of several identical submissions gets which job. But one that still
    awaits its answer may be told the job's id, and one with other options is not identical.
    """
    if session.tracker.reads_marks:
        return alike
    store, twins = session.store, 1
    for rival in store.unanswered():
        if rival.key == record.key or rival.closed:
            continue
        contested = [tasks for tasks in alike if _could_be(rival, tasks)]
        if (rival.script, rival.command) != (record.script, record.command):
            for tasks in contested:
                if await _matches(session, rival, tasks[0]) is not False:
                    return []
        elif contested and senders.is_in_flight(store, rival):
            return []
        elif contested:
            twins += 1
    return alike if len(alike) <= twins else []
