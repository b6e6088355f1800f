"""Changing a waiting job: in place or, where the scheduler cannot, by replacing it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from cluster_tui.batch.effective import EffectiveRequest
from cluster_tui.batch.request import JobRequest, Problems
from cluster_tui.model.errors import ClusterTuiError, FieldError
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import by_number, named, tally
from cluster_tui.services.jobs import altering, judging, replacing, rerun, templates
from cluster_tui.services.jobs.altering import Alteration, Difference, Waiting
from cluster_tui.services.jobs.attempts import Attempts
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.records import Record, StoredChange
from cluster_tui.services.jobs.repeating import Changes
from cluster_tui.services.jobs.requests import overlaid, raise_first, unknown_fields
from cluster_tui.services.jobs.sending import obstacle_of
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader


@dataclass
class JobChange:
    """A change to one job that is prepared, but not yet sent."""

    waiting: Waiting
    fields: JobRequest
    alteration: Alteration | None
    in_place: bool = False
    replacement: Draft | None = None
    """The job gives way to this one, since it cannot be changed in place."""
    refusals: Problems = field(default_factory=dict)
    """The changed job could never run, for these reasons."""
    remarks: list[str] = field(default_factory=list)
    commands: Sequence[str] = ()

    @property
    def differences(self) -> list[Difference]:
        return self.alteration.differences if self.alteration else []

    @property
    def effective(self) -> EffectiveRequest:
        """Returns what the job would ask for."""
        if self.replacement:
            return self.replacement.effective
        return self.alteration.after if self.alteration else EffectiveRequest()

    @property
    def totals(self) -> str:
        return self.effective.totals(sum(task.task is not None for task in self.waiting.tasks))


class Changed(NamedTuple):
    ids: Sequence[str]
    """These are the ids of the job or of its tasks, or the id of the job that replaced it."""
    made: Sequence[Difference]
    remarks: Sequence[str]
    missed: Sequence[str] = ()


async def waiting_jobs(
    statuses: StatusReader, refs: Sequence[Ref], *, follows_reruns: bool = False
) -> tuple[list[Waiting], list[str]]:
    """Returns the jobs that can be changed, and says why the others cannot."""
    session, found, skipped = statuses.session, [], []
    attempts = Attempts(statuses, follows_reruns=follows_reruns)
    for lineage in (await attempts.of(refs, tolerant=True)).values():
        waiting = [job for job in lineage.last if job.state is JobState.PENDING]
        if (owner := lineage.first[0].user) not in ("", session.user):
            skipped.append(f"{named(lineage.first)} is {owner}'s")
        elif not waiting:
            skipped.append(_why_not_waiting(lineage.last))
        else:
            found += waiting
    by_job = by_number(dict.fromkeys(found)).values()
    return [await altering.waiting(session, tasks) for tasks in by_job], skipped


def _why_not_waiting(jobs: Sequence[Job]) -> str:
    if jobs[0].state in (JobState.UNKNOWN, JobState.ENDED):
        return f"{named(jobs)} is not in your queue"
    advice = "" if any(job.active for job in jobs) else "; resubmit takes the same fields"
    state = tally(jobs) if len(jobs) > 1 else jobs[0].state_word
    return f"{named(jobs)} is not waiting ({state}){advice}"


async def prepare(statuses: StatusReader, waiting: Waiting, changes: Changes) -> JobChange:
    """Works out the change, and the job that replaces this one if need be. Nothing is sent."""
    change = await check(statuses, waiting, changes)
    if not change.in_place:
        draft = change.replacement = await replacing.prepare(statuses, waiting, change.fields)
        change.commands = draft.commands
        refusals = {key: why for key, why in draft.refusals.items() if why not in change.remarks}
        change.refusals = refusals | change.refusals
        remarks = [words for words in draft.remarks if words not in draft.refusals.values()]
        change.remarks = list(dict.fromkeys([*change.remarks, *remarks]))
    return change


async def check(statuses: StatusReader, waiting: Waiting, changes: Changes) -> JobChange:
    """Says what would change and whether the job could then run. It is quick enough for a form."""
    session, tasks = statuses.session, waiting.tasks
    submitter = await session.submitter()
    if changes.fields.array:
        raise FieldError("array", "the tasks of a job cannot be changed, only its throttle")
    fields = changes.for_tasks([task.task for task in tasks if task.task is not None])
    raise_first(await unknown_fields(session, fields) | dict(submitter.problems(fields)))
    if not waiting.requests:
        return JobChange(waiting, fields, None)
    alteration = await altering.prepare(session, waiting, fields)
    verdict = await judging.judge(session, alteration.after, ())
    change = JobChange(waiting, fields, alteration, refusals=verdict.refusals)
    change.remarks = list(map(judging.doubtful, verdict.doubts))
    # A job that cannot run as it is may be mended one step at a time.
    if verdict.refusals and verdict == await judging.judge(session, alteration.before, ()):
        change.remarks, change.refusals = [*verdict.refusals.values(), *change.remarks], {}
    record = statuses.record_of(tasks[0])
    if alteration.commands is not None and not await _is_in_script(session, record, fields):
        change.in_place = True
        change.commands = list(map(session.tracker.shown, alteration.commands))
    return change


async def _is_in_script(session: JobSession, record: Record | None, fields: JobRequest) -> bool:
    """Says whether the change touches commands of a script that we wrote, such as its threads."""
    if record is None or "script" in record.settled:
        return False
    submitter, job = await session.submitter(), JobRequest.read(record.settled)[0]

    def commands(request: JobRequest) -> list[str]:
        lines = templates.render(request, submitter).split("\n")
        return [line for line in lines if not line.startswith("#")]

    return commands(job) != commands(overlaid(submitter, job, fields))


async def carry_out(statuses: StatusReader, change: JobChange) -> Changed:
    session, tasks = statuses.session, change.waiting.tasks
    session.check_changeable()
    if change.replacement:
        submission = await replacing.carry_out(statuses, change.waiting, change.replacement)
        return Changed([submission.full_id], change.differences, submission.remarks)
    assert change.alteration, "a job that is not replaced is altered"
    ids = [task.id for task in tasks]
    if not change.alteration.commands:
        return Changed(ids, (), ())
    record = None
    with suppress(ClusterTuiError):  # a job that cannot be repeated can still be changed
        record, _ = await rerun.certain_record(statuses, tasks)
    made, missed = await altering.carry_out(session, change.alteration)
    remarks = [*change.refusals.values(), *change.remarks]
    with suppress(ClusterTuiError):  # the change is made, whatever fails now
        if record and not missed:
            _note_for_reruns(session, record, change)
        listed = await session.queued([Ref.of(tasks[0].array_id or tasks[0].id)])
        remarks += (obstacle_of(job) for job in listed if job.id == tasks[0].id)
    return Changed(ids, made, list(filter(None, remarks)), missed)


def _note_for_reruns(session: JobSession, record: Record, change: JobChange) -> None:
    """Stores the change, since a scheduler's submit line does not show it."""
    record, fields, waiting = session.store.current(record) or record, change.fields, change.waiting
    tasks = [task.task for task in waiting.tasks if task.task is not None and waiting.others_wait]
    stored = StoredChange(fields=fields.texts(), tasks=tuple(tasks))
    update: dict[str, object] = {"changes": (*record.changes, stored)}
    if fields.name:
        update |= {"name": fields.name, "first_name": record.first_name or record.name}
    session.store.save(record.model_copy(update=update))
