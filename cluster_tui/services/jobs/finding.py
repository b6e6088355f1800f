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
"""These seconds pass before each look for a job that was sent."""
MOST_COMPARED = 20
"""At most this many jobs of the same name are compared with a record, as each costs a query."""
_LONGEST_DELAY = 900  # seconds after which no job is taken for the one that was sent
# The scheduler's clock may be this many seconds behind ours.
_LOCAL_SKEW = 1
_REMOTE_SKEW = 30


class SearchResult(NamedTuple):
    found: Record | None
    """This is the record with its job's id, if the job was found."""
    doubtful: Sequence[str] = ()
    """Lists the numbers of the jobs that could be the one, though that is not certain."""


def save_job_id(
    session: JobSession, record: Record, job_id: str, task_ids: Sequence[str], submit: int | None
) -> Record:
    """Saves the record under its job's id, and returns it."""
    if cluster_of(job_id) == session.store.cluster:
        job_id = without_cluster(job_id)
    kept_ids = tuple(task_ids) if len(task_ids) == len(record.tasks) else ()
    fields = {
        "id": job_id,
        "task_ids": kept_ids,
        "submitted": submit,
        "sender": None,
        "closed": False,
    }
    record = record.model_copy(update=fields)
    session.store.save_answer(record)
    return record


async def look_up(session: JobSession, job_id: str, *, finished: bool) -> list[Job] | None:
    """Returns the tasks of the job with that id, or None if the scheduler denies the id.

    With `finished`, accounting is asked too.
    """
    cluster, user = session.cluster, session.user
    is_here = cluster_of(job_id) == session.store.cluster
    ref = Ref.of(without_cluster(job_id) if is_here else job_id)
    listed = await cluster.ask(JobById(user, ref))
    if finished and not listed:
        with suppress(SchedulerError):
            since = session.now - SAME_SUBMISSION
            accounted = await cluster.ask(AccountedJobs(user, (ref.number,), since)) or []
            recent = (job for job in accounted if (job.submit or 0) >= since)
            return [job for job in recent if job.number == ref.number] or listed
    return listed


async def is_the_job(
    session: JobSession, record: Record, tasks: Sequence[Job], *, bare: bool, alone: bool
) -> bool:
    """Says whether the job whose id the client printed is the one that was just sent.

    `bare` means that the client printed nothing else. `alone` means that nothing else that it
    printed reads like an id.
    """
    first, submit = tasks[0], first_submitted(tasks)
    is_old = submit is not None and submit < record.time - SAME_SUBMISSION
    if first.user not in ("", session.user) or is_old or _has_other_record(session, record, tasks):
        return False
    is_new = submit is not None and submit >= record.time
    if is_new and (bare or (alone and first.name == record.name)):
        return True
    verdict = await session.recognises(first, record.fingerprint)
    if verdict is None:  # a site may rename a job, but a bare id cannot come from a banner
        return bare or (first.name == record.name and _is_in_time(session, record, tasks))
    return verdict


async def search(session: JobSession, record: Record, *, finished: bool) -> SearchResult:
    """Looks for the record's job among the user's jobs of the same name.

    With `finished`, jobs that have left the queue are searched too.
    """
    jobs: list[Job] = []
    for name in record.clusters or [""]:
        jobs += await session.cluster.ask(QueuedJobs(session.user, cluster=name))
        if finished:
            with suppress(SchedulerError):
                since = record.time - _REMOTE_SKEW
                jobs += await session.cluster.ask(JobHistory(session.user, since, name))
    return await adopt_among(session, record, jobs)


async def adopt_among(session: JobSession, record: Record, jobs: Sequence[Job]) -> SearchResult:
    """Claims the record's job if it is among these jobs, and saves its id.

    The store is read again here, after the jobs were fetched, so each of our other jobs
    among them already has its record.
    """
    store = session.store
    store.refresh()
    if (current := store.current(record)) and current.id:
        return SearchResult(current)
    namesakes = by_number(job for job in jobs if job.name == record.name).values()
    candidates = [
        tasks
        for tasks in namesakes
        if _could_be(record, tasks) and not _has_other_record(session, record, tasks)
    ]
    matching, doubtful = [], []
    for tasks in candidates[:MOST_COMPARED]:
        verdict = await _matches(session, record, tasks[0])
        in_time = _is_in_time(session, record, tasks)
        if verdict and (in_time or session.tracker.reads_marks):
            matching.append(tasks)
        elif verdict or (verdict is None and in_time):
            doubtful.append(tasks[0].number)
    for adopted in await _adoptable(session, record, matching):
        first, submit = adopted[0], first_submitted(adopted)
        if store.claims.take(f"job-{first.number}-{submit}", record.key):
            task_ids = list(dict.fromkeys(task.id for task in adopted if task.id.isdecimal()))
            return SearchResult(save_job_id(session, record, id_of(first), task_ids, submit))
    return SearchResult(None, [*doubtful, *(tasks[0].number for tasks in matching)])


async def find_unanswered(session: JobSession) -> None:
    """Looks for the jobs of records without an id, such as those of a command that was killed."""
    store = session.store
    store.move_from_spare()
    for record in reversed(store.unanswered()):
        if record.closed or senders.runs_here(record):
            continue
        is_overdue = time.time() > max(record.time + _LONGEST_DELAY, senders.last_arrival(record))
        try:
            found = (await search(session, record, finished=True)).found
        except SchedulerError:  # the user's own command will meet it too, and report it
            return
        if found:
            sent = f"{record.name} of {format_time(record.time, session.now)}"
            store.add_notice(f"the submission {sent}, whose id was not known, is job {found.id}")
        elif is_overdue:
            store.save(record.model_copy(update={"closed": True}))


def id_of(job: Job) -> str:
    """Returns the id that the scheduler's client would have printed for the whole job."""
    if job.id.isdecimal() or "+" in job.id:  # a task on OAR, or a part of a Slurm job
        return job.number
    return job.array_id or job.id


def _is_in_time(session: JobSession, record: Record, tasks: Sequence[Job]) -> bool:
    skew = _REMOTE_SKEW if session.cluster.source.address else _LOCAL_SKEW
    return _was_submitted_with(record, tasks, skew)


def _was_submitted_with(record: Record, tasks: Sequence[Job], skew: int) -> bool:
    """Says whether the job reached the scheduler at about the time of the record."""
    earliest = record.time - skew
    if (submit := first_submitted(tasks)) is None:  # Grid Engine gives only a running job's start
        return all((task.start or earliest) >= earliest for task in tasks)
    return earliest <= submit <= record.time + _LONGEST_DELAY


def _could_be(record: Record, tasks: Sequence[Job]) -> bool:
    outcome = tasks[0].outcome
    if outcome and outcome.rejected:
        return False
    if tasks[0].name != record.name or not _was_submitted_with(record, tasks, _REMOTE_SKEW):
        return False
    if not tasks[0].array_id:
        return len(record.tasks) <= 1
    return bool(record.tasks) and {task.task for task in tasks} <= {*record.tasks, None}


def _has_other_record(session: JobSession, record: Record, tasks: Sequence[Job]) -> bool:
    """Says whether another record has this very job, and not just an earlier one of its id."""
    other = session.store.find({tasks[0].number}).get(tasks[0].number)
    if other is None or other.key == record.key:
        return False
    if other.submitted and (submit := first_submitted(tasks)):
        return submit <= other.submitted
    return other.time >= record.time - _LONGEST_DELAY and other.name == tasks[0].name


async def _matches(session: JobSession, record: Record, job: Job) -> bool | None:
    """Says whether the job is the record's, or None if that is not known.

    If the scheduler no longer knows, a log under the name that we chose proves it.
    """
    verdict = await session.recognises(job, record.fingerprint)
    has_our_log = "script" not in record.settled and letters_of(record.output) & {"j", "A"}
    if verdict is None and has_our_log:
        with suppress(OSError, ClusterTuiError):
            await session.files.read(path_of(record.output, job, session.user), 0, 1)
            return True
    return verdict


async def _adoptable(
    session: JobSession, record: Record, matching: Sequence[Sequence[Job]]
) -> Sequence[Sequence[Job]]:
    """Returns the matching jobs that the record may take.

    Without marks, other records may match them too. It does not matter which of several identical
    submissions gets which job. But a sender that still awaits its answer may be given the job's id,
    and a submission with other options is not identical.
    """
    if session.tracker.reads_marks:
        return matching
    store, identical_records = session.store, 1
    for other in store.unanswered():
        if other.key == record.key or other.closed:
            continue
        contested = [tasks for tasks in matching if _could_be(other, tasks)]
        if (other.script, other.command) != (record.script, record.command):
            for tasks in contested:
                if await _matches(session, other, tasks[0]) is not False:
                    return []
        elif contested and senders.is_in_flight(store, other):
            return []
        elif contested:
            identical_records += 1
    return matching if len(matching) <= identical_records else []
