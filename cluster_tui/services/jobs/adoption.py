"""The record of any job of the user's. One from plain sbatch or qsub gets it from the scheduler."""

import hashlib
from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.batch.request import NO_FILE, JobRequest, Problems
from cluster_tui.model import clock
from cluster_tui.model.errors import InputError
from cluster_tui.model.indexes import spell_array
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import named
from cluster_tui.model.text import clean
from cluster_tui.model.user_queries import JobOrigin, KeptRequest
from cluster_tui.services.jobs.actual_values import accounted_values, lacking_fields
from cluster_tui.services.jobs.composing import Earlier, compose
from cluster_tui.services.jobs.finding import id_of
from cluster_tui.services.jobs.merging import first_submitted
from cluster_tui.services.jobs.own_script import OwnScript, read_cluster_script, read_script
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.sending import new_record
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader

_ENVIRONMENT = "It gets today's environment, as that of its first submission is not known."
_ACCOUNTING_LAG, _PAUSE = 8, 2  # seconds


class Adoption(NamedTuple):
    record: Record
    """The record is not stored yet, if it is new."""
    remarks: Sequence[str] = ()
    doubt: str = ""
    """Says why the record may be wrong, so that the job must not be repeated unseen."""


async def record_for(statuses: StatusReader, tasks: Sequence[Job], script: str = "") -> Adoption:
    """Returns the job's record, or raises an InputError that says why there can be none.

    `script` names a file that serves in the place of the job's own.
    """
    session, first = statuses.session, tasks[0]
    if record := statuses.record_of(first):
        return Adoption(record, [clean(words) for words in record.caveats])
    _check_may_adopt(session, tasks)
    kept = await _origin(session, first)
    if kept is None:
        raise InputError(
            f"{named(tasks)} came neither from the form nor from submit on this machine, and "
            f"{session.cluster.title} does not say how it was submitted"
        )
    if first.array_id:
        tasks = await statuses.look([Ref(first.number, array=True, exact=True)], thorough=True)
    return await adopt(session, tasks, kept, script)


async def _origin(session: JobSession, job: Job) -> KeptRequest | None:
    """Waits for the accounting of a job that has only just been submitted."""
    kept = await session.cluster.ask(JobOrigin(job))
    age = max(0, session.now - (job.submit or 0))
    for _ in range(age, _ACCOUNTING_LAG, _PAUSE):
        if not (kept and kept.may_grow):
            break
        await clock.sleep(_PAUSE)
        kept = await session.cluster.ask(JobOrigin(job))
    return kept


def _check_may_adopt(session: JobSession, tasks: Sequence[Job]) -> None:
    first, job, store = tasks[0], named(tasks), session.store
    if store.is_damaged(first.number):
        raise InputError(f"the record of {job} cannot be read, so its options are not known")
    if first.state is JobState.UNKNOWN:
        raise InputError(f"there is no job {job}, and no record of one")
    if first.user not in ("", session.user):
        raise InputError(f"{job} is {first.user}'s")
    if any(pending.name == first.name and not pending.closed for pending in store.unanswered()):
        raise InputError(
            f"{job} has no record: a submission of that name got no answer, but is not known to "
            "be this job"
        )


async def adopt(
    session: JobSession, tasks: Sequence[Job], kept: KeptRequest, script: str = ""
) -> Adoption:
    first = tasks[0]
    if kept.is_interactive:
        raise InputError(f"{first.number} was an interactive job, which has no script")
    remarks: list[str] = []
    if script:
        own = await read_script(session, script)
    else:
        own, remarks = await _script_of(session, first, kept)
    fields = dict(kept.fields) | {"script": own.path}
    throttle = fields.pop("throttle", "")
    request, problems = JobRequest.read(fields)
    _check_repeatable(first, problems)
    indexes = tuple(sorted({task.task for task in tasks if task.task is not None}))
    earlier = Earlier(kept.directory, own)
    draft = await compose(session, request, {}, judged=False, earlier=earlier)
    submitter, as_it_ran = await session.submitter(), JobRequest()
    if submitter.takes_sbatch_options and not draft.problems:  # only sbatch reads variables
        actual = accounted_values(first, draft.effective)
        as_it_ran = await lacking_fields(session, draft.effective, actual)
    shown = {"name": first.name} if draft.name != first.name else {}
    if indexes and not draft.job.array:
        shown["array"] = spell_array(indexes, throttle)
    if (as_it_ran := JobRequest.read(as_it_ran.texts() | shown)[0]).texts():
        request = submitter.overlaid(request, as_it_ran)
        draft = await compose(session, request, {}, judged=False, earlier=earlier)
    _check_repeatable(first, draft.problems)
    submitted = first_submitted(tasks)
    # Two processes that adopt one job must agree on its family, or each could rerun it.
    key = hashlib.sha256(f"{first.number} {submitted}".encode()).hexdigest()[:8]
    known: dict[str, object] = {
        "family": key,
        "batch": key,
        "id": id_of(first),
        "submitted": submitted,
    }
    caveats = (*map(clean, kept.remarks), _ENVIRONMENT)
    known |= {"name": first.name, "tasks": indexes, "adopted": True, "caveats": caveats}
    record = new_record(draft, submitted or first.start or session.now).model_copy(update=known)
    return Adoption(record, [*map(clean, remarks), *caveats], clean(kept.doubt))


def _check_repeatable(job: Job, problems: Problems) -> None:
    if problems:
        field, words = next(iter(problems.items()))
        raise InputError(f"{job.number} cannot be repeated: {field or 'options'}: {words}")


async def _script_of(
    session: JobSession, job: Job, kept: KeptRequest
) -> tuple[OwnScript, list[str]]:
    """Returns the script that the scheduler kept, or else its file as it is now, with remarks."""
    path, title = kept.fields.get("script", ""), session.cluster.title
    in_file, fault = "", "no file of it is known"
    try:
        in_file = await read_cluster_script(session, path) if path else ""
    except OSError as error:
        fault = f"{path} cannot be read ({error.strerror})"
    except InputError as error:
        fault = str(error)
    if kept.script:
        has_changed = in_file and in_file.strip() != kept.script.strip()
        remarks = [changed_since(path)] if has_changed else []
        return OwnScript(path or NO_FILE, kept.script), remarks
    if not in_file:
        raise InputError(
            f"{title} has not kept the script of {job.number}, and {fault}; name it with --script"
        )
    remark = (
        f"{title} has not kept the script. This is {path} as it is now, which may have changed."
    )
    return OwnScript(path, in_file), [remark]


def changed_since(path: str) -> str:
    return f"{path} has changed; this is the script as it was then. --script sends the new one."
