"""Replacing a waiting job with a changed one, so that neither is lost and only one can run."""

from dataclasses import replace

from cluster_tui.batch.dependency import NONE
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import ClusterTuiError, RefusedError, UndecidedError
from cluster_tui.model.job import Verb
from cluster_tui.model.tasks import named
from cluster_tui.services.jobs import actions, rerun
from cluster_tui.services.jobs.actual_values import lacking_fields
from cluster_tui.services.jobs.altering import Waiting, described
from cluster_tui.services.jobs.composing import add_commands
from cluster_tui.services.jobs.dependents import dependents_of, follow_rerun
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.repeating import Changes, repeated
from cluster_tui.services.jobs.sending import Submission
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.turns import last_turn


async def prepare(statuses: StatusReader, waiting: Waiting, fields: JobRequest) -> Draft:
    """Returns the draft of the new job, which is a rerun of the waiting one.

    It keeps what the job has now, also its hold, its start time and its dependency.
    """
    session, tasks = statuses.session, waiting.tasks
    submitter = await session.submitter()
    record, remarks = await rerun.certain_record(statuses, tasks, fields)
    if not submitter.alters_dependencies and (others := await dependents_of(statuses, record)):
        raise RefusedError(
            f"{named(tasks)} cannot be replaced: {', '.join(others)} would still wait for it, as "
            f"{session.cluster.title} cannot change a dependency"
        )
    turn = last_turn(session.store, record.family)
    indexes = tuple(task.task for task in tasks if task.task is not None)

    async def draft_with(fields: JobRequest) -> Draft:
        changes = Changes(fields, force=True)
        return await repeated(statuses, record, indexes, changes, has_started=False)

    kept = JobRequest(start=str(record.start) if (record.start or 0) > session.now else "")
    if waiting.requests:
        now = waiting.requests[0]
        if submitter.alters_dependencies:  # the others do not show it
            kept = kept.but(dependency=now.dependency or NONE)
        if (now.spec.start or 0) > session.now:
            kept = kept.but(start=now.start)
        if not fields.script:
            actual = (await described(session, waiting.requests)).texts()
            lacking = await lacking_fields(session, (await draft_with(kept)).effective, actual)
            kept = submitter.overlaid(kept, lacking)
    draft = await draft_with(submitter.overlaid(kept, fields))
    if tasks[0].held:
        await add_commands(session, draft, indexes, [submitter.hold_option])
    draft.remarks = list(dict.fromkeys([*remarks, *draft.remarks]))
    return replace(draft, family=record.family, turn=turn + 1, repeats=record)


async def carry_out(statuses: StatusReader, waiting: Waiting, draft: Draft) -> Submission:
    """Holds the old job, submits the new one, and only then cancels the old.

    The jobs that wait for the old one are moved before that, as its end could start them.
    """
    assert draft.repeats, "a replacement repeats a job"
    ids = {task.id for task in waiting.tasks}
    # The user may have been asked meanwhile, so what is held may have changed.
    tasks = [task for task in await statuses.look(waiting.refs) if task.id in ids and task.wait]
    if len(tasks) < len(ids):
        raise RefusedError(f"{named(waiting.tasks)} was not replaced: it no longer waits")
    old, dependents = named(tasks), await dependents_of(statuses, draft.repeats)
    can_start = [task for task in tasks if not (task.held or task.stuck)]
    to_hold = waiting._replace(tasks=can_start, whole=waiting.whole and can_start == tasks)
    if can_start and (missed := await _act(statuses, Verb.HOLD, to_hold)):
        await _release(statuses, to_hold)
        raise RefusedError(f"{old} was not replaced: {missed}")
    try:
        submission = await rerun.send_in_turn(statuses.session, draft)
    except UndecidedError as error:
        raise UndecidedError(f"{error}. {old} cannot start meanwhile") from error
    except ClusterTuiError as error:
        await _release(statuses, to_hold)
        raise RefusedError(
            f"{old} stays as it was, since its replacement failed: {error}"
        ) from error
    moved, failures = await follow_rerun(statuses, dependents)
    fault = "; ".join(f"{job} waits for it ({why})" for job, why in failures.items())
    if fault := fault or await _act(statuses, Verb.CANCEL, waiting):
        raise UndecidedError(
            f"{submission.id} was submitted, and {old} cannot start but is not cancelled: {fault}"
        )
    remarks = [f"Now waiting for {submission.id}: {', '.join(moved)}."] if moved else []
    return submission._replace(remarks=(*submission.remarks, *remarks))


async def _act(statuses: StatusReader, verb: Verb, waiting: Waiting) -> str:
    """Returns why the action failed for any of the tasks, or nothing."""
    try:
        action = (await actions.prepare(statuses, verb, waiting.refs))._replace(ends_retries=False)
        _, missed = await actions.carry_out(statuses, action)
    except ClusterTuiError as error:
        return str(error)
    if len(action.targets) < len(waiting.tasks):
        return "some of it has started meanwhile"
    return "; ".join(missed)


async def _release(statuses: StatusReader, held: Waiting) -> None:
    if held.tasks:
        await _act(statuses, Verb.RELEASE, held)
