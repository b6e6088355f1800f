"""The draft that repeats a submission, as it was or with changes."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.dependency import NONE
from cluster_tui.batch.request import NO_FILE, JobRequest
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.indexes import spell_array, spell_indexes
from cluster_tui.schedulers.submitter import Submitter
from cluster_tui.services.jobs.adoption import changed_since
from cluster_tui.services.jobs.composing import Earlier, add_commands, checked, compose
from cluster_tui.services.jobs.dependencies import remaining
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.own_script import OwnScript, adapted, digest, read_script
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.requests import overlaid
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader


class Changes(NamedTuple):
    """Holds what the user wants to be different about a job."""

    fields: JobRequest
    throttle: int | None = None
    """This is the most tasks of an array that may run at once; 0 means no limit."""
    force: bool = False
    """The change is made even if the job could then not run."""

    def for_tasks(self, tasks: Sequence[int]) -> JobRequest:
        """Returns the fields, with the throttle written as an array of these tasks."""
        if self.throttle is None:
            return self.fields
        if not tasks:
            raise InputError("a throttle is for an array, and this job is none")
        return self.fields.but(array=spell_array(tasks, self.throttle))


NO_CHANGES = Changes(JobRequest())


def request_of(submitter: Submitter, record: Record, tasks: Sequence[int]) -> JobRequest:
    """Returns the record's request with its later changes, fit to be composed from any folder."""
    paths = {
        key: record.settled.get(key, "") for key in ("script", "directory") if key in record.request
    }
    request = submitter.for_a_rerun(JobRequest.read(record.request | paths | {"start": ""})[0])
    for fields in record.changes_to(tasks):
        request = overlaid(submitter, request, JobRequest.read(fields)[0])
    return request


async def repeated(
    statuses: StatusReader,
    record: Record,
    tasks: Sequence[int],
    changes: Changes,
    *,
    has_started: bool,
) -> Draft:
    """Returns the draft for these tasks. It has no start time, and no dependency that was met."""
    session = statuses.session
    submitter, variables = await session.submitter(), await session.cluster.source.environment()
    job, fields = JobRequest.read(record.settled)[0], changes.for_tasks(tasks)
    dependency = fields.dependency or record.field("dependency", tasks)
    if dependency and not fields.dependency:
        try:
            after = job.but(dependency=dependency).after
            dependency = await remaining(statuses, after, tasks, was_met=has_started)
        except RefusedError as error:
            raise RefusedError(f"{record.id} is not submitted again, as {error}") from None
    if fields.texts() or record.changes_to(tasks) or submitter.for_a_rerun(job) != job:
        request = request_of(submitter, record, tasks).but(dependency=dependency)
        request = overlaid(submitter, request, fields)
        own = None if fields.script else OwnScript(job.script, record.script)
        draft = await compose(session, request, {}, earlier=Earlier(job.directory, own))
        checked(draft, force=changes.force or not fields.texts())
    else:
        in_script = submitter.effective(job.but(dependency=""), record.script, variables).dependency
        if dependency == NONE and not in_script:
            dependency = ""
        job = job.but(start="", dependency=dependency)
        draft = Draft(JobRequest.read(record.request)[0], job, {}, script=record.script)
        draft.effective = submitter.effective(job, record.script, variables)
    if not fields.script:
        draft.script_digest = record.script_digest
    for change in record.changes:
        if 0 < len(set(change.tasks).intersection(tasks)) < len(tasks):
            changed, some = ", ".join(change.fields), spell_indexes(change.tasks)
            draft.remarks.append(f"The {changed} that only tasks {some} were given is not kept.")
    await add_commands(session, draft, tasks)
    if not (fields.script or fields.command) and await _has_changed(session, job.script, record):
        draft.remarks.append(changed_since(job.script))
    return draft


async def _has_changed(session: JobSession, path: str, record: Record) -> bool:
    """Says whether the file no longer holds the script that was read from it."""
    if path in ("", NO_FILE):
        return False
    with suppress(InputError):
        text = (await read_script(session, path)).text
        if record.script_digest:
            return digest(text) != record.script_digest
        job, is_moved = JobRequest.read(record.settled)[0], "directory" in record.request
        return adapted(text, job, await session.submitter(), moved=is_moved) != record.script
    return False
