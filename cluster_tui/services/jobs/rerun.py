"""Submitting a job again as it was; of an array, only the tasks that did not complete."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import FAILURES, Ref, Report, named, tally
from cluster_tui.services.jobs.composing import Draft, address
from cluster_tui.services.jobs.merging import expected
from cluster_tui.services.jobs.store import Record
from cluster_tui.services.jobs.targets import is_whole
from cluster_tui.services.jobs.tracking import Tracking

UNFINISHED = FAILURES | {JobState.CANCELLED}


class Rerun(NamedTuple):
    record: Record
    draft: Draft
    tasks: tuple[int, ...]


async def prepare(tracking: Tracking, refs: Sequence[Ref], *, everything: bool = False) -> Rerun:
    """`refs` name one job, or tasks of one array. Tasks that are named run again in any case."""
    reports = await tracking.settled(refs)
    record, chosen, remarks = record_for(tracking, reports), reports, []
    if record.tasks and _names_all(tracking, refs, reports) and not everything:
        last = await latest(tracking, record, reports)
        if not (chosen := [report for report in last if report.state in UNFINISHED]):
            raise RefusedError(f"no task of {record.id} is left to rerun: {tally(last)}")
        if unsure := [r for r in last if r.state in (JobState.UNKNOWN, JobState.ENDED)]:
            remarks = [f"Left out, as the outcome is not known: {named(unsure)}."]
    elif active := [report for report in reports if report.active]:
        raise RefusedError(f"{named(active)} is still {active[0].status}; cancel it, or wait")
    rerun = await of_tasks(tracking, record, chosen)
    rerun.draft.remarks += remarks
    return rerun


async def prepare_each(tracking: Tracking, refs: Sequence[Ref]) -> tuple[list[Rerun], list[str]]:
    """Those that can run again, and why the others cannot."""
    jobs = defaultdict(list)
    for ref, reports in (await tracking.look_each(tracking.resolved(refs))).items():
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
    if len({report.number for report in reports}) > 1:
        raise InputError("only one job can be edited at a time")
    record = record_for(tracking, reports)
    whole = record.tasks and _names_all(tracking, refs, reports)
    last = await latest(tracking, record, reports) if whole else []
    return record, [report for report in last if report.state in UNFINISHED] or reports


async def latest(tracking: Tracking, record: Record, reports: Sequence[Report]) -> list[Report]:
    """The last attempt at each task, so that none runs again that has since run, or still does."""
    last = {report.task: report for report in reports}
    for later in tracking.session.store.reruns(record):
        if last.keys().isdisjoint(later.tasks or [None]):
            continue
        if later.id:
            own = await tracking.settled([Ref(later.number, array=bool(later.tasks), exact=True)])
        else:  # it got no answer, and may have run
            own = list(expected(later, tracking.session.tracker, seen=False).values())
        last |= {report.task: report for report in own if report.task in last}
    return list(last.values())


async def of_tasks(tracking: Tracking, record: Record, reports: Collection[Report]) -> Rerun:
    request, job = (JobRequest.read(texts)[0] for texts in (record.request, record.settled))
    started = any(report.start for report in reports)  # so what it waited for has happened
    job = job.but(start="", dependency="" if started else job.dependency)
    draft = Draft(request, job, {}, script=record.script, family=record.family)
    tasks = tuple(sorted(report.task for report in reports if report.task is not None))
    address(draft, (await tracking.session.writing())[1], tasks)
    with suppress(OSError):
        if job.script and Path(job.script).stat().st_mtime > record.time + 1:  # noqa: ASYNC240
            draft.remarks.append(f"{job.script} has changed; this is the script as it was then.")
    return Rerun(record, draft, tasks)


def record_for(tracking: Tracking, reports: Sequence[Report]) -> Record:
    if record := tracking.record_of(reports[0]):
        return record
    if reports[0].state is JobState.UNKNOWN:
        raise InputError(f"there is no job {named(reports)}, and no record of one")
    raise InputError(
        f"{named(reports)} came neither from the form nor from submit, so its options are not known"
    )


def _names_all(tracking: Tracking, refs: Sequence[Ref], reports: Sequence[Report]) -> bool:
    return any(is_whole(ref, reports[0]) for ref in tracking.resolved(refs))
