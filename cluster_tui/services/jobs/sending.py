"""Submitting a draft. It is sent once, and counts only when the job is known to be there."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.batch.paths import path_of
from cluster_tui.model.errors import ClusterTuiError, RefusedError, SchedulerError, UndecidedError
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import Job, JobState, Outlook
from cluster_tui.model.job_ids import cluster_of, on_cluster, without_cluster
from cluster_tui.model.text import clean
from cluster_tui.schedulers.common import ASKED_FOR
from cluster_tui.schedulers.responses import Response
from cluster_tui.schedulers.submitter import SubmitCommand
from cluster_tui.services.acting import NEVER_SENT, Change, act
from cluster_tui.services.jobs import arrivals, finding, senders
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.merging import first_submitted
from cluster_tui.services.jobs.records import Record, new_key
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.turns import last_turn, take_turn, was_cancelled

_Sent = tuple[Record, list[str]]


class Submission(NamedTuple):
    """A job that was submitted. docs/python.md explains each field."""

    id: str
    ids: tuple[str, ...]
    tasks: tuple[int, ...]
    remarks: tuple[str, ...]
    output: str
    cluster: str = ""

    @property
    def full_id(self) -> str:
        return on_cluster(self.id, self.cluster)


class OvertakenError(RefusedError):
    """Another process took the turn that a rerun was prepared for. Nothing has been sent."""


async def send(session: JobSession, draft: Draft) -> Submission:
    """Submits a draft.

    Cancelling this does not cut a command short, since its outcome would then be unknown.
    """
    session.check_changeable()
    task = asyncio.ensure_future(_send_all(session, draft))
    try:
        return await asyncio.shield(task)
    except asyncio.CancelledError:
        await asyncio.wait([task])
        if not task.cancelled():
            words = task.exception() or f"job {task.result().full_id} was submitted"
            session.store.add_notice(str(words))
        raise


def new_record(draft: Draft, now: int) -> Record:
    as_listed = draft.name.encode(errors="surrogateescape").decode(errors="replace")
    return Record(
        family=draft.family or new_key(),
        turn=draft.turn,
        batch=new_key(),
        time=now,
        name=as_listed,
        request=draft.request.texts(),
        settled=draft.job.texts(),
        script=draft.script,
        script_digest=draft.script_digest,
        command="",
        working_directory=draft.working_directory,
        clusters=draft.clusters,
        start=draft.job.spec.start,
        output=draft.paths.output,
        error=draft.paths.error,
    )


async def _send_all(session: JobSession, draft: Draft) -> Submission:
    if draft.repeats and draft.turn:
        session.store.keep(draft.repeats)
    first = new_record(draft, session.now)
    records: list[Record] = []
    remarks = list(draft.remarks)
    commands = zip(draft.submit_commands, draft.commands, strict=True)
    for part, (command, shown) in enumerate(commands):
        fields_of_part = {
            "part": part,
            "time": session.now,
            "tasks": command.tasks,
            "command": shown,
            "arguments": command.command.argv[1:],
            "sender": senders.this_sender(session.cluster.source),
        }
        record = first.model_copy(update=fields_of_part)
        try:
            if records and record.turn:
                record, new_remarks = await _send_later_part(
                    session, record, command, records[-1].turn
                )
            else:
                record, new_remarks = await act(_Submitting(session, record, command))
        except ClusterTuiError as error:
            if type(error) is RefusedError and not records and draft.effective.notes:
                raise RefusedError(clean(". ".join([str(error), *draft.effective.notes]))) from None
            if not records:
                raise
            done = ", ".join(f"{spell_indexes(record.tasks)} as {record.id}" for record in records)
            raise UndecidedError(f"{error}; but some tasks were submitted: {done}") from error
        records.append(record)
        remarks += filter(None, new_remarks)
    return _submission(session, records, remarks)


async def _send_later_part(
    session: JobSession, record: Record, command: SubmitCommand, previous_turn: int
) -> _Sent:
    """Each array of a rerun takes a turn, since others can act on the job between two of them."""
    store, family, turn = session.store, record.family, previous_turn
    while True:
        try:
            in_turn = record.model_copy(update={"turn": turn + 1})
            return await act(_Submitting(session, in_turn, command))
        except OvertakenError:
            turn = last_turn(store, family)
            if was_cancelled(store, family, after=previous_turn):
                raise RefusedError("it was cancelled meanwhile") from None
            await arrivals.check_none_since(session, family, record.tasks, previous_turn, turn)


def _submission(session: JobSession, records: Sequence[Record], remarks: list[str]) -> Submission:
    first = records[0]
    ids = tuple(without_cluster(id) for record in records for id in record.task_ids or (record.id,))
    tasks = tuple(task for record in records for task in record.tasks)
    job = Job.sparse(first.id, JobState.PENDING, name=first.name)
    output = first.output if tasks else path_of(first.output, job, session.user)
    if cluster := cluster_of(first.id):
        remarks.append(f"It is on the cluster {cluster}.")
    remarks = list(dict.fromkeys(remarks))
    return Submission(without_cluster(first.id), ids, tasks, tuple(remarks), output, cluster)


def obstacle_of(job: Job) -> str:
    """Says why a job that was just submitted or changed will not start soon, or at all."""
    if job.stuck:
        return f"It cannot start, and never will unless it is changed. {job.explanation}"
    if job.wait and job.wait.outlook is Outlook.UNKNOWN:
        return f"It may not start ({job.wait.summary}). {job.explanation}"
    if job.wait and job.wait.outlook is Outlook.DEFERRED and job.wait not in ASKED_FOR:
        return f"It has to wait ({job.wait.summary}). {job.explanation}"
    return ""


class _Submitting(Change[_Sent]):
    """Sends one submit command. The outcome is the record with the job's id, and remarks."""

    def __init__(self, session: JobSession, record: Record, submit_command: SubmitCommand) -> None:
        self._session, self._record, self._submit_command = session, record, submit_command
        self._lock: tuple[int, ...] = ()
        self._disputed: set[str] = set()
        """Holds the printed ids that the scheduler denies, or whose jobs must be compared."""
        self._doubtful: Sequence[str] = ()
        self._obstacle = ""
        """Says why the new job will never start, if the scheduler reports that."""

    @contextmanager
    def claim(self) -> Iterator[None]:
        """The record is written first, so that even a kill leaves a trace."""
        store, record = self._session.store, self._record
        store.save(record)
        try:
            with senders.locked(store, record) as self._lock:
                if record.turn and not take_turn(store, record):
                    raise OvertakenError("it was resubmitted or cancelled meanwhile")
                yield
        except (*NEVER_SENT, RefusedError):
            store.discard(record)
            raise
        except BaseException:
            senders.stop_waiting(store, record)
            raise

    async def send(self) -> Response:
        submitter, command = await self._session.submitter(), self._submit_command.command
        submit_command = self._submit_command._replace(
            command=replace(command, inherits=self._lock)
        )
        return await submitter.send(self._session.run, submit_command, self._record.key)

    def pauses(self, response: Response) -> Sequence[float]:
        """A wrapper can print a refusal for a job that went in, so even that gets one look."""
        if response.refused and not response.ids:
            return finding.PAUSES[:1]
        lag = self._session.tracker.lag - sum(finding.PAUSES)
        has_id = response.ids and response.succeeded and not self._session.tracker.lists_finished
        return (*finding.PAUSES, lag) if has_id and lag > 0 else finding.PAUSES

    async def look(self, response: Response, *, last: bool) -> _Sent | None:
        finished = last and not response.refused
        try:
            found = await self._find_by_id(response, finished=finished)
            if found is None:
                found = await self._find_by_name(finished=finished)
            if found is None:
                found = self._trust_printed_id(response)
        except SchedulerError:
            if not (found := self._trust_printed_id(response)):
                raise
        if found is None:
            return None
        remark = (
            response.words if response.succeeded else f"{response.words}, but the job is there."
        )
        return found, [remark, self._obstacle]

    async def _find_by_id(self, response: Response, *, finished: bool) -> Record | None:
        session, record = self._session, self._record
        if response.certain:
            return finding.save_job_id(session, record, response.ids[0], response.task_ids, None)
        for job_id in response.ids:
            bare = response.bare and job_id == response.ids[0]
            alone = len(response.ids) == 1
            tasks = await finding.look_up(session, job_id, finished=finished)
            if tasks is None or tasks:
                self._disputed.add(job_id)
            if tasks and await finding.is_the_job(session, record, tasks, bare=bare, alone=alone):
                self._obstacle = obstacle_of(tasks[0])
                return finding.save_job_id(session, record, job_id, (), first_submitted(tasks))
        return None

    async def _find_by_name(self, *, finished: bool) -> Record | None:
        # While a sender awaits an answer, no other process takes a job that could be its own.
        self._record = senders.stop_waiting(self._session.store, self._record)
        found, self._doubtful = await finding.search(self._session, self._record, finished=finished)
        return found

    def _trust_printed_id(self, response: Response) -> Record | None:
        """Accepts an id that the client printed alone, unless the scheduler's lists dispute it."""
        if response.bare and response.ids[0] not in self._disputed:
            return finding.save_job_id(self._session, self._record, response.ids[0], (), None)
        return None

    def unconfirmed(self, response: Response, failure: ClusterTuiError | None) -> _Sent:
        if response.refused and not (response.ids and failure):
            raise response.refusal()
        printed = response.words or "no id came"
        if response.succeeded and response.ids:
            printed = "; ".join(
                filter(None, [response.words, f"the id {response.ids[0]} is not confirmed"])
            )
        search = "It was not found in the queue"
        if failure:
            search = f"It could not be looked for ({failure})"
        elif self._doubtful:
            search = f"It could not be told whether it is job {' or '.join(self._doubtful)}"
        raise UndecidedError(
            f"{printed.rstrip('.')}, so it is not known whether the job was submitted. "
            f"{search}, and it was not sent again. "
            f"Look for a job named {self._record.name!r} before you resend it"
        )
