"""From a request to the very script and commands that would be sent, and what is wrong with it."""

import asyncio
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cluster_tui.batch.admission import Verdict
from cluster_tui.batch.conflicts import conflicts
from cluster_tui.batch.defaults import default_name, with_patterns_filled
from cluster_tui.batch.paths import LogPaths, filled
from cluster_tui.batch.request import JobRequest, Problems
from cluster_tui.model.errors import FieldError, InputError, RefusedError
from cluster_tui.model.files import Folder
from cluster_tui.model.text import clean, counted
from cluster_tui.model.units import MINUTE
from cluster_tui.schedulers.submitter import SubmitCommand, Submitter, noted_paths
from cluster_tui.services.jobs import templates
from cluster_tui.services.jobs.own_script import adapted, read_script
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.targets import dependency_ids

_MOST_ARRAYS = 200
_EXISTING = (Folder.READ_ONLY, Folder.WRITABLE)


@dataclass
class Draft:
    """A request with the script and the commands that would submit it."""

    request: JobRequest
    job: JobRequest
    """This is the request together with what we chose for the user."""
    problems: Problems
    """The draft cannot be sent while it has any of these."""
    doubts: Problems = field(default_factory=dict)
    """With any of these, the job would be accepted, but would never run or would fail at once."""
    remarks: list[str] = field(default_factory=list)
    script: str = ""
    submit_commands: Sequence[SubmitCommand] = ()
    commands: Sequence[str] = ()
    name: str = ""
    paths: LogPaths = LogPaths("")  # noqa: RUF009 (immutable)
    array_in_script: bool = True
    working_directory: str = ""
    clusters: tuple[str, ...] = ()
    """The script asks for these other clusters."""
    family: str = ""
    """A rerun has the family of the submission that it repeats."""
    turn: int = 0
    """A rerun must claim this turn in its family."""


async def compose(
    session: JobSession, request: JobRequest, problems: Problems, *, judged: bool = True
) -> Draft:
    """Makes a draft. It goes on after a problem, so that a form can show all of them at once.

    Unless `judged` is set, neither the planner nor the folders are checked, which is the slow part.
    """
    submitter = await session.submitter()
    lacking = request.texts().keys() - submitter.fields
    problems |= dict.fromkeys(lacking, f"{session.cluster.title} has no such thing")
    usable = request.but(**JobRequest().model_dump(include=lacking))
    job = await _with_cluster_paths(session, usable, problems)
    job = submitter.settle(with_last_attempts(session, job))
    draft = Draft(request, job, problems)
    own_script = ""
    if job.script:
        try:
            path, own_script = await read_script(session, job.script)
            moved = submitter.directory_option(job.directory) if request.directory else ()
            job = job.but(script=path, extra=f"{job.extra} {shlex.join(moved)}".strip())
        except InputError as error:
            problems["script"] = str(error)
    job = draft.job = _filled_in(job, submitter, own_script, session.user)
    for key, words in (*conflicts(job, submitter.prefix), *submitter.problems(job)):
        problems.setdefault(key, words)

    verdict = Verdict("", {})
    # What we know of this cluster says nothing of another.
    is_elsewhere = bool(_other_clusters(session, submitter.declared(own_script, job.extra_options)))
    if judged and not is_elsewhere:
        verdict = await asyncio.to_thread((await session.admission()).judge, job)
    job = draft.job = job.but(partition=job.partition or verdict.partition)
    draft.doubts = dict(await submitter.doubts(session.cluster, job)) | verdict.doubts
    size = session.cluster.snapshot.about.array_size
    if job.indexes and size is not None and job.indexes[-1] >= size and not is_elsewhere:
        allowed = f"indexes up to {size - 1:,}" if size else "no arrays"
        draft.doubts["array"] = f"Over the limit: this site allows {allowed} (MaxArraySize)."
    if verdict.remark:
        draft.remarks.append(verdict.remark)
    if (job.spec.start or session.now) < session.now - MINUTE:
        draft.remarks.append(f"{job.start} is past, so nothing holds the job back.")
    try:
        if job.script:
            draft.script = adapted(own_script, job, submitter, moved=bool(request.directory))
        else:
            draft.script = templates.render(job, submitter)
        if draft.script:
            await add_commands(session, draft, job.indexes)
            if judged:
                draft.doubts |= await _folder_doubts(session, draft)
    except InputError as error:
        problems.setdefault("script" if job.script else "", str(error))
    return draft


async def checked_draft(
    session: JobSession, values: Mapping[str, object], *, force: bool, judged: bool = True
) -> Draft:
    """Makes a draft, or raises its first problem. With `force`, doubts become remarks."""
    request, problems = JobRequest.read(values)
    _raise_first(problems)
    draft = await compose(session, request, {}, judged=judged)
    _raise_first(draft.problems)
    if draft.doubts and not force:
        words = " ".join(draft.doubts.values())
        raise RefusedError(f"not submitted, as it could not run (--force sends it anyway): {words}")
    draft.remarks += draft.doubts.values()
    return draft


def _raise_first(problems: Problems) -> None:
    if problems:
        key, words = next(iter(problems.items()))
        raise FieldError(key, words)


async def add_commands(session: JobSession, draft: Draft, tasks: Sequence[int]) -> None:
    """Gives a draft that has its script the commands for these tasks, and its logs' paths."""
    job, submitter = draft.job, await session.submitter()
    if tasks and (count := len(submitter.batches(tasks))) > 1:
        if count > _MOST_ARRAYS:
            raise InputError(
                f"these tasks would take {count:,} arrays, and {_MOST_ARRAYS} is the most"
            )
        throttled = ", each with the throttle" if job.throttle else ""
        draft.remarks.append(f"These tasks take {counted(count, 'array')} here{throttled}.")
    draft.array_in_script = not tasks or submitter.fits_a_script(tasks)
    draft.submit_commands = submitter.submit_commands(job, draft.script, tasks)
    draft.commands = [submitter.shown(command.command) for command in draft.submit_commands]
    options = [*submitter.options(job), *job.extra_options]
    declared = submitter.declared(draft.script, options if job.script else [])
    draft.name = declared.get("name", "")
    paths = noted_paths(draft.script) or submitter.log_paths(job, declared)
    directory = re.sub(r"^\$HOME\b", "~", declared.get("directory", ""))
    if not directory.startswith("~"):
        directory = posixpath.join(job.directory, directory)
    draft.working_directory, draft.paths = directory, paths.under(directory)
    draft.clusters = _other_clusters(session, declared)


def _other_clusters(session: JobSession, declared: Mapping[str, str]) -> tuple[str, ...]:
    """Returns the clusters that a script names, unless that is just the one that is polled."""
    names = tuple(filter(None, declared.get("clusters", "").split(",")))
    return () if names == (session.cluster.snapshot.about.name,) else names


async def _with_cluster_paths(
    session: JobSession, job: JobRequest, problems: Problems
) -> JobRequest:
    """Expands ~ and makes the folder absolute. A path that cannot be shown adds a problem."""
    here, home = await session.places()

    def from_home(path: str) -> str:
        return home + path[1:] if path == "~" or path.startswith("~/") else path

    paths = {key: from_home(getattr(job, key)) for key in ("output", "error", "input", "result")}
    directory = posixpath.join(here, from_home(job.directory)) if job.directory != "~" else home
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


def with_last_attempts(session: JobSession, job: JobRequest) -> JobRequest:
    """Makes the job's dependency name the last attempts of the jobs that it waits for.

    An id that `submit` gave may stand for several, and may not say that it is an array's.
    """
    if not job.dependency or session.cluster.source.is_saved:
        return job
    condition, refs = job.after
    ids = dependency_ids(session.store, refs, by_task=condition != "afterany")
    return job.but(dependency=":".join([condition, *ids])) if ids else job


def _filled_in(job: JobRequest, submitter: Submitter, own_script: str, user: str) -> JobRequest:
    """Fills in the array, the name and the patterns, heeding the script's own directives."""
    declared = submitter.declared(own_script, job.extra_options)
    if not job.array:
        throttle = f"%{declared['throttle']}" if "throttle" in declared else ""
        array = f"1-{declared['count']}" if "count" in declared else declared.get("array", "")
        if array:
            array += throttle
        job = job.but(array=JobRequest.read({"array": array})[0].array)
    name = job.name or declared.get("name") or default_name(job)
    one_id = submitter.variables["j"] == submitter.variables["A"]
    job = with_patterns_filled(job, name, user, tasks_share_id=one_id)
    return job.but(name=job.name or ("" if "name" in declared else name))


async def _folder_doubts(session: JobSession, draft: Draft) -> Problems:
    """Checks the job's folders. A scheduler finds out only at the start, with no log to say so."""
    output, error = (filled(posixpath.dirname(path), {}) for path in draft.paths)
    folders = {"directory": draft.job.directory, "output": output, "error": error}
    states = dict.fromkeys([(await session.places())[1], "", "/dev"], Folder.WRITABLE)
    for key, path in folders.items():
        folder = posixpath.normpath(path) if path else ""
        if "%" in folder:
            continue
        if folder not in states:
            states[folder] = await session.files.folder(folder)
        if states[folder] is Folder.ABSENT:
            return {key: f"There is no folder {folder}."}
        if states[folder] is Folder.READ_ONLY and key != "directory":
            return {key: f"You cannot write its log in {folder}."}
    return {}
