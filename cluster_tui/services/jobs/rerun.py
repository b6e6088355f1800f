"""Submitting a job again. No task ever has two attempts that are active at once."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.batch.request import JobRequest
from cluster_tui.efficiency.advice import Advice
from cluster_tui.model.errors import FieldError, InputError, RefusedError, SchedulerError
from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import named, tally
from cluster_tui.services.jobs import arrivals
from cluster_tui.services.jobs.adoption import record_for
from cluster_tui.services.jobs.arrivals import StillActiveError
from cluster_tui.services.jobs.attempts import Attempts, Lineage
from cluster_tui.services.jobs.dependents import dependents_of, follow_rerun
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.growing import more_for
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.repeating import NO_CHANGES, Changes, repeated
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
    offer: Advice = Advice()
    """The last attempts ran out of this, and the rerun does not get more of it."""


async def prepare(
    statuses: StatusReader,
    refs: Sequence[Ref],
    changes: Changes = NO_CHANGES,
    *,
    everything: bool = False,
    copy: bool = False,
    grows: bool = False,
) -> Rerun:
    """Prepares a rerun of one job, or of some tasks of one array.

    Tasks that are named run again whatever their outcome. A `copy` is a job of its own, which may
    run beside the other attempts.
    """
    session = statuses.session
    if changes.fields.array:
        raise FieldError("array", "name the tasks to run again in the id, as in 812_3-5")
    jobs = await statuses.settled(refs)
    record, remarks = await certain_record(statuses, jobs, changes.fields)
    turn = last_turn(session.store, record.family)
    chosen = await last_attempts(statuses, refs)
    if record.tasks and names_whole_job(statuses, refs, jobs) and not (everything or copy):
        last = chosen
        chosen = [job for job in last if job.state in UNFINISHED]
        if not chosen:
            raise RefusedError(f"no task of {record.id} is left to rerun: {tally(last)}")
        if unsure := [job for job in last if job.state in (JobState.UNKNOWN, JobState.ENDED)]:
            remarks.append(f"Left out, as the outcome is not known: {named(unsure)}.")
    if not copy:
        await check_none_active(session, record, chosen, turn)
    more, given = await more_for(session, chosen), changes.fields.texts()
    if given.get("walltime"):
        more = more._replace(walltime=None)
    if given.get("memory"):
        more = more._replace(memory=None)
    if grows:
        changes = changes._replace(fields=changes.fields.but(**more.texts))
        if more.words:
            remarks.append(f"It gets {more.words}, after {more.evidence}.")
        elif not changes.fields.texts():
            remarks.append("Nothing grows: no limit that could be raised is known to be the cause.")
    rerun = await of_tasks(statuses, record, chosen, turn, changes)
    rerun = rerun._replace(offer=Advice() if grows else more)
    rerun.draft.remarks = list(dict.fromkeys([*remarks, *rerun.draft.remarks]))
    if copy:
        return rerun._replace(draft=replace(rerun.draft, family="", turn=0))
    return rerun


async def certain_record(
    statuses: StatusReader, jobs: Sequence[Job], changes: JobRequest = NO_CHANGES.fields
) -> tuple[Record, list[str]]:
    """Returns the job's record with remarks, unless it is in doubt how the job was submitted."""
    record, remarks, doubt = await record_for(statuses, jobs, changes.script)
    if doubt and not (changes.script or changes.command):
        raise InputError(
            f"{record.id} is not submitted again, as {doubt}. The form (E) can take it"
        )
    return record, list(remarks)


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


async def resubmit(statuses: StatusReader, draft: Draft) -> Submission:
    """Sends a draft. The user's jobs that wait for the one that it repeats then wait for it."""
    submission = await send_in_turn(statuses.session, draft)
    remarks = await move_dependents(statuses, draft, submission)
    return submission._replace(remarks=(*submission.remarks, *remarks))


async def send_in_turn(session: JobSession, draft: Draft) -> Submission:
    """Sends a rerun, unless some of its tasks have been resubmitted since it was prepared."""
    tasks = [task for command in draft.submit_commands for task in command.tasks or [None]]
    while True:
        try:
            return await send(session, draft)
        except OvertakenError:
            turn = last_turn(session.store, draft.family)
            await arrivals.check_none_since(session, draft.family, tasks, draft.turn - 1, turn)
            draft = replace(draft, turn=turn + 1)


async def move_dependents(statuses: StatusReader, draft: Draft, rerun: Submission) -> list[str]:
    """Lets the jobs that wait for the repeated one follow its rerun, and returns remarks."""
    if not (draft.repeats and draft.turn):
        return []
    try:
        moved, failures = await follow_rerun(statuses, await dependents_of(statuses, draft.repeats))
    except SchedulerError as error:
        return [f"Any job that waits for {draft.repeats.id} still does: {error}."]
    remarks = [f"{job} does not wait for the rerun: {why}." for job, why in failures.items()]
    return [f"Now waiting for {rerun.id}: {', '.join(moved)}.", *remarks] if moved else remarks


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


async def of_tasks(
    statuses: StatusReader,
    record: Record,
    last: Collection[Job],
    turn: int,
    changes: Changes = NO_CHANGES,
) -> Rerun:
    """Makes the rerun of these attempts. `turn` is the family's last from before they were seen."""
    tasks = tuple(sorted({attempt.task for attempt in last if attempt.task is not None}))
    repeats = latest_record(statuses.session, record, last)
    has_started = any(attempt.start for attempt in last)
    draft = await repeated(statuses, repeats, tasks, changes, has_started=has_started)
    return Rerun(
        record, replace(draft, family=record.family, turn=turn + 1, repeats=repeats), tasks
    )


def latest_record(session: JobSession, record: Record, last: Collection[Job]) -> Record:
    """Returns the record of the latest of these attempts, whose fields a rerun keeps."""
    numbers = {attempt.number for attempt in last}
    family = reversed(session.store.family(record.family))
    return next((each for each in family if each.number in numbers), record)


async def last_attempts(statuses: StatusReader, refs: Sequence[Ref]) -> list[Job]:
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


def names_whole_job(statuses: StatusReader, refs: Sequence[Ref], jobs: Sequence[Job]) -> bool:
    return any(is_whole(ref, jobs[0]) for ref in statuses.resolved(refs))
