"""Putting an earlier job into the form, and submitting that as its rerun."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from cluster_tui.batch.dependency import NONE, Dependency
from cluster_tui.batch.request import NO_FILE, JobRequest
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.indexes import spell_array
from cluster_tui.model.job_ids import Ref
from cluster_tui.services.jobs import drafts, rerun
from cluster_tui.services.jobs.adoption import record_for
from cluster_tui.services.jobs.dependencies import remaining
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.own_script import read_script
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.repeating import request_of
from cluster_tui.services.jobs.requests import overlaid
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.turns import last_turn


async def form_values(
    statuses: StatusReader, refs: Sequence[Ref], changes: Mapping[str, str]
) -> tuple[dict[str, str], Record, list[str]]:
    """Returns the fields of the job's last attempt, the job's record, and remarks.

    Of an array it takes the tasks that did not complete or, failing those, all that are named.
    """
    session, jobs = statuses.session, await statuses.look(refs, thorough=True)
    if len({job.number for job in jobs}) > 1:
        raise InputError("only one job can be edited at a time")
    record, _, doubt = await record_for(statuses, jobs)
    last = await rerun.last_attempts(statuses, refs)
    if record.tasks and rerun.names_whole_job(statuses, refs, jobs):
        last = [job for job in last if job.state in rerun.UNFINISHED] or last
    latest = rerun.latest_record(session, record, last)
    tasks = [job.task for job in last if job.task is not None]
    submitter = await session.submitter()
    request = request_of(submitter, latest, tasks)
    values = overlaid(submitter, request, JobRequest.read(changes)[0]).texts()
    if latest.working_directory != (await session.places())[0]:
        values["directory"] = latest.working_directory or latest.settled.get("directory", "")
    remarks = [f"Look it over, as {doubt}"] if doubt else []
    if latest.number != record.number:
        remarks.append(f"These are the fields of its last rerun, {latest.id}.")
    if "script" in values:
        if not (path := await _file_of(session, values["script"])):
            path = str(drafts.keep_edited(latest.script))
            remarks.append("Its script is in no file, so Run names a copy of it.")
        values["script"] = path
    if tasks:
        values["array"] = spell_array(tasks, latest.field("array", tasks).partition("%")[2])
    if dependency := latest.field("dependency", tasks):
        has_started = any(job.start for job in last)
        with suppress(RefusedError):  # the scheduler will say that it cannot be met
            dependency = await remaining(
                statuses, Dependency.of(dependency), tasks, was_met=has_started
            )
        values["dependency"] = "" if dependency == NONE and "script" not in values else dependency
    return values, record, remarks


async def _file_of(session: JobSession, path: str) -> str:
    """Returns the script's file, or nothing if it never had one or that is gone."""
    with suppress(InputError):
        if path != NO_FILE:
            return (await read_script(session, path)).path
    return ""


async def as_rerun(statuses: StatusReader, record: Record, draft: Draft) -> Draft:
    """Makes an edited draft a rerun of that job or its tasks. Raises if any of them is active."""
    session, turn = statuses.session, last_turn(statuses.session.store, record.family)
    tasks = set(draft.job.indexes or [None])
    last = [
        job
        for job in await rerun.last_attempts(statuses, [Ref(record.number)])
        if job.task in tasks
    ]
    await rerun.check_none_active(session, record, last, turn)
    repeats = rerun.latest_record(session, record, last)
    return replace(draft, family=record.family, turn=turn + 1, repeats=repeats)
