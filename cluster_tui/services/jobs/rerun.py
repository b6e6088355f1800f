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
from cluster_tui.services.jobs.composing import Draft, address, with_last_attempts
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
    """`refs` name one job, or tasks of one array. Tasks that are named run again in any case.

    A `copy` is a job of its own, which may run beside the other attempts.
    """
    session, reports = statuses.session, await statuses.settled(refs)
    record, remarks = record_for(statuses, reports), []
    turn = last_turn(session.store, record.family)
    chosen = await _last_attempts(statuses, refs)
    if record.tasks and _names_all(statuses, refs, reports) and not (everything or copy):
        last, chosen = chosen, [report for report in chosen if report.state in UNFINISHED]
        if not chosen:
            raise RefusedError(f"no task of {record.id} is left to rerun: {tally(last)}")
        if unsure := [r for r in last if r.state in (JobState.UNKNOWN, JobState.ENDED)]:
            remarks = [f"Left out, as the outcome is not known: {named(unsure)}."]
    if not copy:
        await check_none_active(session, record, chosen, turn)
    rerun = await of_tasks(session, record, chosen, turn)
    rerun.draft.remarks += remarks
    return rerun._replace(draft=replace(rerun.draft, family="", turn=0)) if copy else rerun


async def prepare_each(
    statuses: StatusReader, refs: Sequence[Ref]
) -> tuple[list[Rerun], list[str]]:
    """Those that can run again, and why the others cannot."""
    jobs = defaultdict(list)
    for ref, reports in (await statuses.look_each(refs)).items():
        jobs[reports[0].number].append(ref)
    reruns, refusals = [], []
    for own in jobs.values():
        try:
            reruns.append(await prepare(statuses, own))
        except StillActiveError as error:
            refusals.append(f"{error}; for a second copy, put it in the form")
        except (InputError, RefusedError) as error:
            refusals.append(str(error))
    if not reruns:
        raise RefusedError("; ".join(refusals))
    return reruns, refusals


async def resubmit(session: JobSession, draft: Draft) -> Submission:
    """Sends a rerun, unless some of its tasks have been resubmitted since it was prepared."""
    tasks = [
        task for submit_command in draft.submit_commands for task in submit_command.tasks or [None]
    ]
    while True:
        try:
            return await send(session, draft)
        except OvertakenError:
            turn = last_turn(session.store, draft.family)
            await arrivals.check_none_since(session, draft.family, tasks, draft.turn - 1, turn)
            draft = replace(draft, turn=turn + 1)


async def to_edit(statuses: StatusReader, refs: Sequence[Ref]) -> tuple[Record, list[Job]]:
    """Of an array, the tasks that did not complete; failing those, all that are named."""
    reports = await statuses.look(refs, thorough=True)
    if len({report.number for report in reports}) > 1:
        raise InputError("only one job can be edited at a time")
    record = record_for(statuses, reports)
    whole = record.tasks and _names_all(statuses, refs, reports)
    last = await _last_attempts(statuses, refs) if whole else []
    return record, [report for report in last if report.state in UNFINISHED] or reports


async def as_rerun(statuses: StatusReader, record: Record, draft: Draft) -> Draft:
    """Makes an edited draft a rerun of that array's tasks. Raises if any of them is active."""
    session, turn = statuses.session, last_turn(statuses.session.store, record.family)
    last = await _last_attempts(statuses, [Ref(record.number)])
    tasks = set(draft.job.indexes)
    await check_none_active(session, record, [each for each in last if each.task in tasks], turn)
    return replace(draft, family=record.family, turn=turn + 1)


async def check_none_active(
    session: JobSession, record: Record, last: Sequence[Job], turn: int
) -> None:
    """`last` are the last attempts at the tasks, as they were after that turn."""
    if active := [each for each in last if each.active or each.state is JobState.ENDED]:
        state = f"is still {active[0].state_word}" if active[0].active else "may still be running"
        if active[0].number != record.number and active[0].number not in _parts(session, record):
            state = f"is a rerun of {record.id}, and {state}"
        alike = (
            r
            for r in active
            if (r.number, r.state_word) == (active[0].number, active[0].state_word)
        )
        raise StillActiveError(f"{named(list(alike))} {state}")
    tasks = [report.task for report in last]
    await arrivals.check_none_under_way(session, record.family, tasks, turn)
    await arrivals.check_no_copy(session, record, tasks)


async def of_tasks(session: JobSession, record: Record, last: Collection[Job], turn: int) -> Rerun:
    """`turn` is the family's last one from before these attempts were looked at."""
    request, job = (JobRequest.read(texts)[0] for texts in (record.request, record.settled))
    started = any(report.start for report in last)  # so what it waited for has happened
    job = job.but(start="", dependency="" if started else job.dependency)
    job = with_last_attempts(session, job)
    draft = Draft(request, job, {}, script=record.script, family=record.family, turn=turn + 1)
    tasks = tuple(sorted({report.task for report in last if report.task is not None}))
    await address(session, draft, tasks)
    with suppress(OSError):
        if job.script and Path(job.script).stat().st_mtime > record.time + 1:  # noqa: ASYNC240
            draft.remarks.append(f"{job.script} has changed; this is the script as it was then.")
    return Rerun(record, draft, tasks)


def record_for(statuses: StatusReader, reports: Sequence[Job]) -> Record:
    store, first, job = statuses.session.store, reports[0], named(reports)
    if record := statuses.record_of(first):
        return record
    if store.is_damaged(first.number):
        raise InputError(f"the record of {job} cannot be read, so its options are not known")
    if first.state is JobState.UNKNOWN:
        raise InputError(f"there is no job {job}, and no record of one")
    if any(each.name == first.name and not each.closed for each in store.unanswered()):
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
    if lagging := [ref for each in lineages for ref in _lagging(each)]:
        await statuses.settled(lagging)
        return await Attempts(statuses).last(refs, thorough=True)
    return [report for each in lineages for report in each.last]


def _lagging(lineage: Lineage) -> list[Ref]:
    reruns = list(lineage.attempts.items())[1:]
    return [ref for ref, own in reruns if any(each.state is JobState.ENDED for each in own)]


def _parts(session: JobSession, record: Record) -> set[str]:
    return {part.number for part in session.store.parts(record)}


def _names_all(statuses: StatusReader, refs: Sequence[Ref], reports: Sequence[Job]) -> bool:
    return any(is_whole(ref, reports[0]) for ref in statuses.resolved(refs))
