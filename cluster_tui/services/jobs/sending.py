"""Submitting a draft. Nothing is ever sent twice; where no answer comes, the job is looked for."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.model.errors import (
    ClusterTuiError,
    LoginError,
    NotInstalledError,
    SchedulerError,
    UndecidedError,
    UnreachedError,
)
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.report import Report, by_number
from cluster_tui.schedulers.submitter import Receipt, Sending
from cluster_tui.services.jobs.composing import Draft
from cluster_tui.services.jobs.session import Session
from cluster_tui.services.jobs.store import Record

_PAUSES = (0, 2, 5)  # between looks for a job that got no answer
_CLOCK_SKEW, _LONGEST_DELAY = 30, 900


class Submission(NamedTuple):
    """docs/python.md explains each field."""

    id: str
    ids: tuple[str, ...]
    tasks: tuple[int, ...]
    remarks: tuple[str, ...]


async def send(session: Session, draft: Draft) -> Submission:
    session.check_changeable()
    records: list[Record] = []
    remarks = list(draft.remarks)
    try:
        for sending, shown in zip(draft.sendings, draft.commands, strict=True):
            record, remark = await _send_one(session, draft, sending, shown)
            records.append(record)
            remarks += filter(None, [remark])
    except ClusterTuiError as error:
        if not records:
            raise
        done = ", ".join(f"{spell_indexes(record.tasks)} as {record.id}" for record in records)
        raise type(error)(f"{error}; but some tasks were submitted: {done}") from error
    finally:
        if parts := tuple(record.id for record in records[1:]):
            session.store.change(records[0], lambda _: {"parts": parts})
    ids = tuple(each for record in records for each in record.task_ids or (record.id,))
    tasks = tuple(task for record in records for task in record.tasks)
    return Submission(records[0].id, ids, tasks, tuple(dict.fromkeys(remarks)))


async def _send_one(
    session: Session, draft: Draft, sending: Sending, shown: str
) -> tuple[Record, str]:
    """The record is written first, so that even a kill leaves a trace."""
    _, submitter = await session.writing()
    record = Record(
        time=session.now,
        name=draft.name,
        tasks=sending.tasks,
        request=draft.request.texts(),
        settled=draft.job.texts(),
        script=draft.script,
        command=shown,
        output=draft.paths.output,
        error=draft.paths.error,
    )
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
    earliest = record.time - _CLOCK_SKEW
    known = {each.number for each in session.store.since(earliest - _LONGEST_DELAY)}
    alike = by_number(
        report
        for report in reports
        if report.name == record.name and report.number not in known
        if earliest <= (report.submit or 0) <= record.time + _LONGEST_DELAY
    )
    if len(alike) != 1:
        return None
    ((number, tasks),) = alike.items()
    ids = tuple(dict.fromkeys(task.id for task in tasks if task.id.isdecimal()))
    return _answered(
        session, record, Receipt(number if ids else tasks[0].array_id or tasks[0].id, ids)
    )
