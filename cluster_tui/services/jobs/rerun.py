"""Submitting a job again as it was. No task ever has two attempts that are active at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import named, tally
from cluster_tui.services.jobs import arrivals
from cluster_tui.services.jobs.arrivals import StillActiveError
from cluster_tui.services.jobs.attempts import Attempts, Lineage
from cluster_tui.services.jobs.composing import Draft, add_commands, with_last_attempts
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.sending import OvertakenError, Submission, send
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.targets import is_whole
from cluster_tui.services.jobs.turns import last_turn

UNFINISHED = FAILURES | {JobState.CANCELLED}


class Rerun(NamedTuple):
    record: Record
    draft: Draft
    tasks: tuple[int, ...]


async def prepare(
    statuses: StatusReader, refs: Sequence[Ref], *, everything: bool = False, copy: bool = False
) -> Rerun:
    """Prepares a rerun of one job, or of some tasks of one array.

    Tasks that are named run again whatever their outcome. A `copy` is a job of its own, which may
    run beside the other attempts.
    """
    session = statuses.session
    jobs = await statuses.settled(refs)
    record = record_for(statuses, jobs)
    remarks = []
    turn = last_turn(session.store, record.family)
    chosen = await _last_attempts(statuses, refs)
    if record.tasks and _names_whole_job(statuses, refs, jobs) and not (everything or copy):
        last = chosen
        chosen = [job for job in last if job.state in UNFINISHED]
        if not chosen:
            raise RefusedError(f"no task of {record.id} is left to rerun: {tally(last)}")
        if unsure := [job for job in last if job.state in (JobState.UNKNOWN, JobState.ENDED)]:
            remarks = [f"Left out, as the outcome is not known: {named(unsure)}."]
    if not copy:
        await check_none_active(session, record, chosen, turn)
    rerun = await of_tasks(session, record, chosen, turn)
    rerun.draft.remarks += remarks
    if copy:
        return rerun._replace(draft=replace(rerun.draft, family="", turn=0))
    return rerun


async def prepare_each(
    statuses: StatusReader, refs: Sequence[Ref]
) -> tuple[list[Rerun], list[str]]:
    """Prepares a rerun of each job that can have one, and says why the others cannot."""
    refs_by_number = defaultdict(list)
    for ref, tasks in (await statuses.look_each(refs)).items():
        refs_by_number[tasks[0].number].append(ref)
    reruns, refusals = [], []
    for job_refs in refs_by_number.values():
        try:
            reruns.append(await prepare(statuses, job_refs))
        except StillActiveError as error:
            refusals.append(f"{error}; for a second copy, put it in the form")
        except (InputError, RefusedError) as error:
            refusals.append(str(error))
    if not reruns:
        raise RefusedError("; ".join(refusals))
    return reruns, refusals


async def resubmit(session: JobSession, draft: Draft) -> Submission:
    """Sends a rerun, unless some of its tasks have been resubmitted since it was prepared."""
    tasks = [task for command in draft.submit_commands for task in command.tasks or [None]]
    while True:
        try:
            return await send(session, draft)
        except OvertakenError:
            turn = last_turn(session.store, draft.family)
            await arrivals.check_none_since(session, draft.family, tasks, draft.turn - 1, turn)
            draft = replace(draft, turn=turn + 1)


async def to_edit(statuses: StatusReader, refs: Sequence[Ref]) -> tuple[Record, list[Job]]:
    """Returns the record of a job that is to be edited, and the tasks to run again.

    These are the tasks of an array that did not complete or, failing those, all that are named.
    """
    jobs = await statuses.look(refs, thorough=True)
    if len({job.number for job in jobs}) > 1:
        raise InputError("only one job can be edited at a time")
    record = record_for(statuses, jobs)
    whole = record.tasks and _names_whole_job(statuses, refs, jobs)
    last = await _last_attempts(statuses, refs) if whole else []
    return record, [job for job in last if job.state in UNFINISHED] or jobs


async def as_rerun(statuses: StatusReader, record: Record, draft: Draft) -> Draft:
    """Makes an edited draft a rerun of that array's tasks. Raises if any of them is active."""
    session, turn = statuses.session, last_turn(statuses.session.store, record.family)
    last = await _last_attempts(statuses, [Ref(record.number)])
    tasks = set(draft.job.indexes)
    await check_none_active(session, record, [job for job in last if job.task in tasks], turn)
    return replace(draft, family=record.family, turn=turn + 1)


async def check_none_active(
    session: JobSession, record: Record, last: Sequence[Job], turn: int
) -> None:
    """Raises StillActiveError if any of the tasks is active, or is being resubmitted.

    `last` has the last attempt at each task, as it was after that turn.
    """
    if active := [job for job in last if job.active or job.state is JobState.ENDED]:
        first = active[0]
        state = f"is still {first.state_word}" if first.active else "may still be running"
        if first.number != record.number and first.number not in _part_numbers(session, record):
            state = f"is a rerun of {record.id}, and {state}"
        alike = [
            job
            for job in active
            if job.number == first.number and job.state_word == first.state_word
        ]
        raise StillActiveError(f"{named(alike)} {state}")
    tasks = [job.task for job in last]
    await arrivals.check_none_under_way(session, record.family, tasks, turn)
    await arrivals.check_no_copy(session, record, tasks)


async def of_tasks(session: JobSession, record: Record, last: Collection[Job], turn: int) -> Rerun:
    """Makes the rerun of these attempts. `turn` is the family's last from before they were seen."""
    request, job = (JobRequest.read(texts)[0] for texts in (record.request, record.settled))
    started = any(attempt.start for attempt in last)  # so what it waited for has happened
    job = job.but(start="", dependency="" if started else job.dependency)
    job = with_last_attempts(session, job)
    draft = Draft(request, job, {}, script=record.script, family=record.family, turn=turn + 1)
    tasks = tuple(sorted({attempt.task for attempt in last if attempt.task is not None}))
    await add_commands(session, draft, tasks)
    with suppress(OSError):
        if job.script and Path(job.script).stat().st_mtime > record.time + 1:  # noqa: ASYNC240
            draft.remarks.append(f"{job.script} has changed; this is the script as it was then.")
    return Rerun(record, draft, tasks)


def record_for(statuses: StatusReader, tasks: Sequence[Job]) -> Record:
    """Returns the job's record, or raises an InputError that says why there is none."""
    store, first, job = statuses.session.store, tasks[0], named(tasks)
    if record := statuses.record_of(first):
        return record
    if store.is_damaged(first.number):
        raise InputError(f"the record of {job} cannot be read, so its options are not known")
    if first.state is JobState.UNKNOWN:
        raise InputError(f"there is no job {job}, and no record of one")
    if any(pending.name == first.name and not pending.closed for pending in store.unanswered()):
        raise InputError(
            f"{job} has no record: a submission of that name got no answer, but is not known to "
            "be this job"
        )
    raise InputError(
        f"{job} has no record, so its options are not known: it came neither from the form nor "
        "from submit on this machine, or its record was not kept"
    )


async def _last_attempts(statuses: StatusReader, refs: Sequence[Ref]) -> list[Job]:
    lineages = (await Attempts(statuses).of(refs, thorough=True)).values()
    if lagging := [ref for lineage in lineages for ref in _lagging(lineage)]:
        await statuses.settled(lagging)
        return await Attempts(statuses).last(refs, thorough=True)
    return [job for lineage in lineages for job in lineage.last]


def _lagging(lineage: Lineage) -> list[Ref]:
    """Returns the reruns that have left the queue, but whose outcomes are not known yet."""
    reruns = list(lineage.attempts.items())[1:]
    return [ref for ref, tasks in reruns if any(task.state is JobState.ENDED for task in tasks)]


def _part_numbers(session: JobSession, record: Record) -> set[str]:
    return {part.number for part in session.store.parts(record)}


def _names_whole_job(statuses: StatusReader, refs: Sequence[Ref], jobs: Sequence[Job]) -> bool:
    return any(is_whole(ref, jobs[0]) for ref in statuses.resolved(refs))
