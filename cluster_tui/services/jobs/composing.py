"""From a request to the very script and commands that would be sent, and what is wrong with it."""

import posixpath
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.conflicts import conflicts
from cluster_tui.batch.defaults import default_name, with_patterns_filled
from cluster_tui.batch.dependency import NONE
from cluster_tui.batch.paths import LogPaths, literal
from cluster_tui.batch.request import NO_FILE, JobRequest, Problems
from cluster_tui.model.about import Capability
from cluster_tui.model.errors import FieldError, InputError, RefusedError
from cluster_tui.model.files import Folder
from cluster_tui.model.text import clean, counted
from cluster_tui.model.units import MINUTE
from cluster_tui.schedulers.submitter import Option, Submitter, noted_paths
from cluster_tui.services.jobs import judging, templates
from cluster_tui.services.jobs.dependencies import remaining
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.own_script import OwnScript, adapted, digest, read_script
from cluster_tui.services.jobs.requests import raise_first, read_request, unknown_fields
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.targets import with_last_attempts

_MOST_ARRAYS = 200
_EXISTING = (Folder.READ_ONLY, Folder.WRITABLE)


class Earlier(NamedTuple):
    """Holds what a rerun takes from the submission that it repeats, and not from here and now."""

    directory: str = ""
    script: OwnScript | None = None


async def compose(
    session: JobSession,
    request: JobRequest,
    problems: Problems,
    *,
    judged: bool = True,
    earlier: Earlier = Earlier(),  # noqa: B008 (immutable)
) -> Draft:
    """Makes a draft. It goes on after a problem, so that a form can show all of them at once.

    Unless `judged` is set, neither the planner nor the folders are checked, which is the slow part.
    """
    unknown = await unknown_fields(session, request)
    problems |= unknown
    usable = request.but(**JobRequest().model_dump(include=set(unknown)))
    usable = usable.but(directory=usable.directory or earlier.directory)
    draft = Draft(request, await _with_cluster_paths(session, usable, problems), problems)
    try:
        if judged and draft.job.dependency and not problems:
            await _drop_ended_jobs(session, draft)
        await _write_script(session, draft, earlier.script)
        if judged and not _other_clusters(session, draft):  # we know nothing of another cluster
            await _judge(session, draft)
        await add_commands(session, draft, draft.job.indexes)
        if judged:
            await judging.check_folders(session, draft)
    except FieldError as error:
        problems.setdefault(error.field, error.words)
    except InputError as error:
        problems.setdefault("script" if request.script else "", str(error))
    if (draft.job.spec.start or session.now) < session.now - MINUTE:
        draft.remarks.append(f"{draft.job.start} is past, so nothing holds the job back.")
    return draft


async def checked_draft(
    session: JobSession,
    values: Mapping[str, object],
    options: Sequence[str] = (),
    *,
    force: bool,
    judged: bool = True,
) -> Draft:
    """Makes a draft, or raises its first problem. `options` are as `read_request` takes them."""
    request, problems = await read_request(session, values, options)
    raise_first(problems)
    return checked(await compose(session, request, {}, judged=judged), force=force)


def checked(draft: Draft, *, force: bool) -> Draft:
    """Raises the draft's first problem, or its refusals. With `force`, those become remarks."""
    raise_first(draft.problems)
    if draft.refusals and not force:
        words = " ".join(draft.refusals.values())
        raise RefusedError(f"not submitted, as it could not run (--force sends it anyway): {words}")
    draft.remarks += draft.refusals.values()
    return draft


async def _write_script(session: JobSession, draft: Draft, kept: OwnScript | None) -> None:
    """Settles the draft's job, and gives it its script and the scheduler's reading of both."""
    submitter, variables = await session.submitter(), await session.cluster.source.environment()
    job, text, is_moved = submitter.settle(draft.job), "", bool(draft.request.directory)
    if job.script:
        path, text = kept or await read_script(session, job.script)
        draft.script_digest = digest(text)
        moved = submitter.directory_option(job.directory) if is_moved else ()
        job = job.but(script=path, extra=f"{job.extra} {shlex.join(moved)}".strip())
    try:
        job, text, remarks = submitter.overridden(job, text, variables)
        job = _filled_in(job, submitter, text, variables, session.user)
    except FieldError:
        with suppress(InputError):  # a form still shows what the script says
            draft.script = text
            draft.effective = submitter.effective(JobRequest(script=NO_FILE), text, variables)
        raise
    except InputError as error:
        is_of_script = draft.request.script not in ("", NO_FILE)
        raise InputError(
            f"{draft.request.script}: {error}" if is_of_script else str(error)
        ) from None
    source = session.cluster.source
    if job.dependency and not (source.is_saved or source.anonymizer):  # those have no records
        job = job.but(dependency=with_last_attempts(session.store, job.after) or job.dependency)
    draft.job = job
    for key, words in (
        *conflicts(job, submitter.prefix, submitter.conditions),
        *submitter.problems(job),
    ):
        draft.problems.setdefault(key, words)
    if job.script:
        draft.script = adapted(text, job, submitter, moved=is_moved)
    else:
        draft.script = text = templates.render(job, submitter)
    draft.effective = submitter.effective(job, text, variables)
    draft.remarks += map(clean, (*remarks, *draft.effective.notes))


def _filled_in(
    job: JobRequest, submitter: Submitter, script: str, variables: Mapping[str, str], user: str
) -> JobRequest:
    """Fills in the name and the patterns, and takes over the array and the dependency.

    It heeds what the script, the extra options and the environment say.
    """
    said = submitter.effective(
        job.but(script=job.script or NO_FILE, dependency=""), script, variables
    )
    readable, _ = JobRequest.read({"array": said.array, "dependency": said.dependency})
    dependency = job.dependency or (readable.dependency if submitter.takes_sbatch_options else "")
    if dependency.lower() == NONE and not said.dependency:
        dependency = ""
    job = job.but(array=job.array or readable.array, dependency=dependency)
    name = job.name or said.name or _default_name(job, submitter)
    one_id = submitter.variables["j"] == submitter.variables["A"]
    job = with_patterns_filled(job, name, user, tasks_share_id=one_id, has_output=bool(said.output))
    return job.but(name=job.name or ("" if said.name else name))


def _default_name(job: JobRequest, submitter: Submitter) -> str:
    """A script's job is named after its file, as the scheduler's own client would do."""
    named = job.but(name=clean(posixpath.basename(job.script)))
    is_usable = named.name not in ("", NO_FILE) and "name" not in dict(submitter.problems(named))
    return named.name if is_usable else default_name(job)


async def _drop_ended_jobs(session: JobSession, draft: Draft) -> None:
    """Leaves out of the dependency what has been met, where the scheduler would not."""
    can_look = Capability.FOLLOW in session.cluster.capabilities
    if not (can_look and (await session.submitter()).waits_for_ended_jobs):
        return
    try:
        left = await remaining(StatusReader(session), draft.job.after, was_met=False)
    except RefusedError as error:
        raise FieldError("dependency", str(error)) from None
    draft.job = draft.job.but(dependency="" if left == NONE else left)


async def _judge(session: JobSession, draft: Draft) -> None:
    verdict = await judging.judge(session, draft.effective, draft.job.indexes)
    draft.refusals = dict(verdict.refusals)
    draft.remarks += map(judging.doubtful, verdict.doubts)
    if verdict.partition:
        submitter = await session.submitter()
        draft.job = draft.job.but(partition=verdict.partition)
        if not draft.job.script:
            draft.script = templates.render(draft.job, submitter)
        variables = await session.cluster.source.environment()
        draft.effective = submitter.effective(draft.job, draft.script, variables)
        draft.remarks.append(f"It goes to {verdict.partition}: the default cannot run it.")


async def add_commands(
    session: JobSession, draft: Draft, tasks: Sequence[int], once: Sequence[Option] = ()
) -> None:
    """Gives a draft that has its script the commands for these tasks, and its logs' paths.

    The options in `once` are for this submission only, and not for its reruns.
    """
    job, submitter = draft.job, await session.submitter()
    if tasks and (count := len(submitter.batches(tasks))) > 1:
        if count > _MOST_ARRAYS:
            raise InputError(
                f"these tasks would take {count:,} arrays, and {_MOST_ARRAYS} is the most"
            )
        throttled = ", each with the throttle" if job.throttle else ""
        draft.remarks.append(f"These tasks take {counted(count, 'array')} here{throttled}.")
    draft.array_in_script = not tasks or submitter.fits_a_script(tasks)
    draft.submit_commands = submitter.submit_commands(job, draft.script, tasks, once)
    draft.commands = [submitter.shown(command.command) for command in draft.submit_commands]
    _, home = await session.places()
    directory = _from_home(draft.effective.directory, home)
    if not directory.startswith("~"):
        directory = posixpath.join(job.directory, directory)
    paths = (noted_paths(draft.script) or draft.effective.logs).under(directory)
    draft.working_directory = directory
    draft.paths = LogPaths(*(_from_home(path, literal(home)) for path in paths))
    draft.clusters = _other_clusters(session, draft)


def _other_clusters(session: JobSession, draft: Draft) -> tuple[str, ...]:
    """Returns the clusters that a script names, unless that is just the one that is polled."""
    names = draft.effective.clusters
    return () if names == (session.cluster.snapshot.about.name,) else names


def _from_home(path: str, home: str) -> str:
    return home + path[1:] if path == "~" or path.startswith("~/") else path


async def _with_cluster_paths(
    session: JobSession, job: JobRequest, problems: Problems
) -> JobRequest:
    """Expands ~ and makes the folder absolute. A path that cannot be shown adds a problem."""
    here, home = await session.places()
    keys = ("output", "error", "input", "result")
    paths = {key: _from_home(getattr(job, key), home) for key in keys}
    directory = posixpath.join(here, _from_home(job.directory, home))
    if job.directory == "~":
        directory = home
    paths["directory"] = directory.removesuffix("/.").rstrip("/") or "/"
    for key in ("output", "error"):
        if not paths[key] or "%" in paths[key]:
            continue
        if await session.files.folder(posixpath.join(directory, paths[key])) in _EXISTING:
            paths[key] = posixpath.join(paths[key], "")  # a final slash marks a folder
    for key, path in paths.items():
        if not path.isprintable():
            problems[key] = f"{clean(path)} holds a line break, or a letter that cannot be shown"
    return job.but(**{key: clean(path) for key, path in paths.items()})
