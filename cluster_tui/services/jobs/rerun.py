"""Submitting a job again as it was; of an array, only the tasks that did not complete."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import FAILURES, Ref, Report, by_number, named, tally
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
    record, chosen, remarks = _record(tracking, reports), reports, []
    if record.tasks and _names_all(refs) and not everything:
        latest = await _latest(tracking, record, reports)
        if not (chosen := [report for report in latest if report.state in UNFINISHED]):
            raise RefusedError(f"no task of {record.id} has failed: {tally(latest)}")
        if unknown := [report for report in latest if report.state is JobState.UNKNOWN]:
            remarks = [f"Left out, as the outcome is unknown: {named(unknown)}."]
    elif active := [report for report in reports if report.active]:
        raise RefusedError(f"{named(active)} is still {active[0].status}; cancel it, or wait")
    rerun = await of_tasks(tracking, record, chosen)
    rerun.draft.remarks += remarks
    return rerun


async def prepare_each(tracking: Tracking, refs: Sequence[Ref]) -> tuple[list[Rerun], list[str]]:
    """Those that can run again, and why the others cannot."""
    jobs = defaultdict(list)
    for ref, reports in (await tracking.look_each(refs)).items():
        jobs[reports[0].number].append(ref)
    reruns, refusals = [], []
    for own in jobs.values():
        try:
            reruns.append(await prepare(tracking, own))
        except (InputError, RefusedError) as error:
            refusals.append(str(error))
    if not reruns:
        raise RefusedError("; ".join(refusals))
    return reruns, refusals


async def to_edit(tracking: Tracking, refs: Sequence[Ref]) -> tuple[Record, list[Report]]:
    """Of an array, the tasks that did not complete; failing those, all that are named."""
    reports = await tracking.look(refs, thorough=True)
    if len(by_number(reports)) > 1:
        raise InputError("only one job can be edited at a time")
    record = _record(tracking, reports)
    latest = await _latest(tracking, record, reports) if _names_all(refs) else []
    return record, [report for report in latest if report.state in UNFINISHED] or reports


def _names_all(refs: Sequence[Ref]) -> bool:
    return any(not ref.tasks and (ref.array or not ref.exact) for ref in refs)


def _record(tracking: Tracking, reports: Sequence[Report]) -> Record:
    if record := tracking.record_of(reports[0]):
        return record
    if reports[0].state is JobState.UNKNOWN:
        raise InputError(f"there is no job {named(reports)}, and no record of one")
    raise InputError(
        f"{named(reports)} was not submitted through cluster-tui, so its options are not known"
    )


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
