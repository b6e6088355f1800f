"""Submitting a job again as it was; of an array, only the tasks that did not complete."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import FAILURES, Ref, Report, named, tally
from cluster_tui.services.jobs.composing import Draft, address
from cluster_tui.services.jobs.sending import Submission, send
from cluster_tui.services.jobs.store import Record
from cluster_tui.services.jobs.tracking import Tracking

UNFINISHED = FAILURES | {JobState.CANCELLED}


class Rerun(NamedTuple):
    record: Record
    draft: Draft
    tasks: tuple[int, ...]


async def prepare(tracking: Tracking, refs: Sequence[Ref], *, everything: bool = False) -> Rerun:
    """`refs` name one job, or tasks of one array. Tasks that are named run again in any case."""
    reports = await tracking.settled(refs)
    if not (record := tracking.record_of(reports[0])):
        known = reports[0].state is not JobState.UNKNOWN
        raise InputError(
            f"{named(reports)} was not submitted through cluster-tui, so its options are not known"
            if known
            else f"there is no job {named(reports)}, and no record of one"
        )
    whole = reports[0].task is None or (len(reports) >= len(record.tasks) and not refs[0].tasks)
    if record.tasks and whole and not everything:
        latest = await _latest(tracking, record, reports)
        chosen = [report for report in latest if report.state in UNFINISHED]
        if not chosen:
            raise RefusedError(f"no task of {record.id} has failed: {tally(latest)}")
        unknown = [report for report in latest if report.state is JobState.UNKNOWN]
        remarks = [f"Left out, as the outcome is unknown: {named(unknown)}."] if unknown else []
    elif active := [report for report in reports if report.active]:
        raise RefusedError(f"{named(active)} is still {active[0].status}; cancel it, or wait")
    else:
        chosen, remarks = reports, []
    rerun = await of_tasks(tracking, record, chosen)
    rerun.draft.remarks += remarks
    return rerun


async def of_tasks(tracking: Tracking, record: Record, reports: Collection[Report]) -> Rerun:
    session = tracking.session
    request, job = (_request(texts) for texts in (record.request, record.settled))
    started = any(report.start for report in reports)  # so what it waited for has happened
    job = job.but(start="", dependency="" if started else job.dependency)
    draft = Draft(request, job, {}, script=record.script)
    tasks = tuple(sorted(report.task for report in reports if report.task is not None))
    address(draft, (await session.writing())[1], tasks)
    with suppress(OSError):
        if job.script and Path(job.script).stat().st_mtime > record.time + 1:  # noqa: ASYNC240
            draft.remarks.append(f"{job.script} has changed; this is the script as it was then.")
    return Rerun(record, draft, tasks)


async def carry_out(tracking: Tracking, rerun: Rerun) -> Submission:
    submission = await send(tracking.session, rerun.draft)
    link(tracking, rerun.record, submission)
    return submission


def link(tracking: Tracking, record: Record, submission: Submission) -> None:
    store = tracking.session.store
    store.change(record, lambda latest: {"reruns": (*latest.reruns, submission.id)})


def _request(texts: dict[str, str]) -> JobRequest:
    """The directory is ours, and may be one that could not have been typed."""
    request, _ = JobRequest.read(texts)
    return request.but(directory=texts.get("directory", ""))


async def _latest(tracking: Tracking, record: Record, reports: Sequence[Report]) -> list[Report]:
    """The last attempt at each task, so that none that has since succeeded runs again."""
    latest = {report.task: report for report in reports}
    for rerun_id in record.reruns:
        later = await tracking.settled([Ref.of(rerun_id)])
        if (own := tracking.record_of(later[0])) and own.time >= record.time and own != record:
            later = await _latest(tracking, own, later)
        latest |= {report.task: report for report in later if report.task in latest}
    return list(latest.values())
