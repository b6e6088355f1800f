"""Submitting a draft. Nothing is ever sent twice; where no answer comes, the job is looked for."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.paths import path_of
from cluster_tui.model.errors import (
    ClusterTuiError,
    LoginError,
    NotInstalledError,
    SchedulerError,
    UndecidedError,
    UnreachedError,
)
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import JobState
from cluster_tui.model.report import Report, by_number
from cluster_tui.schedulers.submitter import Receipt, Sending
from cluster_tui.services.jobs.composing import Draft
from cluster_tui.services.jobs.session import Session
from cluster_tui.services.jobs.store import Record, new_key

_PAUSES = (0, 2, 5)  # between looks for a job that got no answer
_CLOCK_SKEW, _LONGEST_DELAY = 30, 900


class Submission(NamedTuple):
    """docs/python.md explains each field."""

    id: str
    ids: tuple[str, ...]
    tasks: tuple[int, ...]
    remarks: tuple[str, ...]
    output: str


async def send(session: Session, draft: Draft) -> Submission:
    """Cancelling it does not cut a command short, which would leave its outcome unknown."""
    session.check_changeable()
    task = asyncio.ensure_future(_send_all(session, draft))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        if not task.cancelled() and not task.exception():
            session.store.notices[f"job {task.result().id} was submitted"] = None
        raise


async def _send_all(session: Session, draft: Draft) -> Submission:
    first = Record(
        family=draft.family or new_key(),
        batch=new_key(),
        time=session.now,
        name=draft.name,
        request=draft.request.texts(),
        settled=draft.job.texts(),
        script=draft.script,
        command="",
        output=draft.paths.output,
        error=draft.paths.error,
    )
    records: list[Record] = []
    remarks = list(draft.remarks)
    for part, (sending, shown) in enumerate(zip(draft.sendings, draft.commands, strict=True)):
        own = {"part": part, "time": session.now, "tasks": sending.tasks, "command": shown}
        try:
            record, remark = await _send_one(session, first.model_copy(update=own), sending)
        except ClusterTuiError as error:
            done = ", ".join(f"{spell_indexes(record.tasks)} as {record.id}" for record in records)
            words = f"{error}; but some tasks were submitted: {done}" if done else str(error)
            raise type(error)(words) from error
        records.append(record)
        remarks += filter(None, [remark])
    ids = tuple(each for record in records for each in record.task_ids or (record.id,))
    tasks = tuple(task for record in records for task in record.tasks)
    job = Report(records[0].id, JobState.PENDING, name=draft.name)
    output = first.output if tasks else path_of(first.output, job, session.user)
    return Submission(job.id, ids, tasks, tuple(dict.fromkeys(remarks)), output)


async def _send_one(session: Session, record: Record, sending: Sending) -> tuple[Record, str]:
    """The record is written first, so that even a kill leaves a trace."""
    _, submitter = await session.writing()
    session.store.save(record)
    try:
        receipt = await submitter.send(session.run, sending)
    except ClusterTuiError as error:
        never_sent = isinstance(error, NotInstalledError | LoginError | UnreachedError)
        if never_sent or not isinstance(error, SchedulerError):
            session.store.discard(record)
            raise
        return await _look_for(session, record, error), f"{error}, but the job is there."
    return _answered(session, record, receipt), receipt.warning


def _answered(session: Session, record: Record, receipt: Receipt) -> Record:
    tasks = receipt.task_ids if len(receipt.task_ids) == len(record.tasks) else ()
    answered = record.model_copy(update={"id": receipt.id, "task_ids": tasks})
    session.store.save(answered)
    session.store.discard(record)
    return answered


async def _look_for(session: Session, record: Record, error: SchedulerError) -> Record:
    tracker, run, user = session.tracker, session.run, session.user
    with suppress(SchedulerError):
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            reports = await tracker.queued(run, user, ())
            if pause == _PAUSES[-1]:
                reports += await tracker.history(run, user, record.time - _CLOCK_SKEW)
            if found := adopt(session, record, reports):
                return found
    raise UndecidedError(
        f"{error}, so it is not known whether the job was submitted. It was not found in the "
        f"queue, and was not sent again; look for {record.name} before you do"
    )


def adopt(session: Session, record: Record, reports: Sequence[Report]) -> Record | None:
    """Gives a record that got no answer the one job that can be its own."""
    earliest = record.time - (_CLOCK_SKEW if session.collector.source.address else 1)
    around = session.store.since(earliest - _LONGEST_DELAY)
    rivals = [each for each in around if not each.id and each.name == record.name]
    known = {each.number for each in around}
    named = by_number(
        report
        for report in reports
        if report.name == record.name and report.number not in known
        if earliest <= (report.submit or 0) <= record.time + _LONGEST_DELAY
    )
    alike = [tasks for tasks in named.values() if _has_its_shape(record, tasks)]
    if len(alike) != 1 or sum(abs(r.time - record.time) <= _LONGEST_DELAY for r in rivals) > 1:
        return None
    first, ids = alike[0][0], tuple(dict.fromkeys(r.id for r in alike[0] if r.id.isdecimal()))
    return _answered(
        session, record, Receipt(first.number if ids else first.array_id or first.id, ids)
    )


def _has_its_shape(record: Record, tasks: Sequence[Report]) -> bool:
    if not tasks[0].array_id:
        return len(record.tasks) <= 1
    return bool(record.tasks) and {task.task for task in tasks} <= {*record.tasks, None}
