"""From a request to the very script and commands that would be sent, and what is wrong with it."""

import asyncio
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from cluster_tui.batch.admission import Verdict
from cluster_tui.batch.conflicts import conflicts
from cluster_tui.batch.defaults import default_name, with_patterns_settled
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
from cluster_tui.services.jobs.targets import awaited

_MOST_ARRAYS = 200
_THERE = (Folder.READ_ONLY, Folder.WRITABLE)


@dataclass
class Draft:
    request: JobRequest
    job: JobRequest
    """The request with what we chose for the user."""
    problems: Problems
    """It cannot be sent."""
    doubts: Problems = field(default_factory=dict)
    """It would be accepted, and never run or fail at once."""
    remarks: list[str] = field(default_factory=list)
    script: str = ""
    submit_commands: Sequence[SubmitCommand] = ()
    commands: Sequence[str] = ()
    name: str = ""
    paths: LogPaths = LogPaths("")  # noqa: RUF009 (immutable)
    array_in_script: bool = True
    working_directory: str = ""
    clusters: tuple[str, ...] = ()
    """The other clusters that the script asks for."""
    family: str = ""
    """The family of the job that it is a rerun of."""
    turn: int = 0
    """The turn in that family that it must claim."""


async def compose(
    session: JobSession, request: JobRequest, problems: Problems, *, judged: bool = True
) -> Draft:
    """It goes as far as it can, so that a form can show all at once.

    Unless `judged`, neither the planner nor the folders are asked, which is the slow part.
    """
    submitter = await session.submitter()
    lacking = request.texts().keys() - submitter.fields
    problems |= dict.fromkeys(lacking, f"{session.cluster.title} has no such thing")
    usable = request.but(**JobRequest().model_dump(include=lacking))
    job = submitter.settle(with_last_attempts(session, await _placed(session, usable, problems)))
    draft, own = Draft(request, job, problems), ""
    if job.script:
        try:
            path, own = await read_script(session, job.script)
            moved = submitter.directory_option(job.directory) if request.directory else ()
            job = job.but(script=path, extra=f"{job.extra} {shlex.join(moved)}".strip())
        except InputError as error:
            problems["script"] = str(error)
    job = draft.job = _filled_in(job, submitter, own, session.user)
    for key, words in (*conflicts(job, submitter.prefix), *submitter.problems(job)):
        problems.setdefault(key, words)

    verdict = Verdict("", {})
    # What we know of this cluster says nothing of another.
    is_elsewhere = bool(_other_clusters(session, submitter.declared(own, job.extra_options)))
    if judged and not is_elsewhere:
        verdict = await asyncio.to_thread((await session.admission()).judge, job)
    job = draft.job = job.but(partition=job.partition or verdict.partition)
    draft.doubts = dict(await submitter.doubts(session.cluster, job)) | verdict.doubts
    size = session.cluster.snapshot.about.array_size
    if job.indexes and size is not None and job.indexes[-1] >= size and not is_elsewhere:
        allowed = f"indexes up to {size - 1:,}" if size else "no arrays"
        draft.doubts["array"] = f"Over the limit: this site allows {allowed} (MaxArraySize)."
    draft.remarks += filter(None, [verdict.remark])
    if (job.spec.start or session.now) < session.now - MINUTE:
        draft.remarks.append(f"{job.start} is past, so nothing holds the job back.")
    try:
        if job.script:
            draft.script = adapted(own, job, submitter, moved=bool(request.directory))
        else:
            draft.script = templates.render(job, submitter)
        if draft.script:
            await address(session, draft, job.indexes)
            draft.doubts |= await _unfit_folders(session, draft) if judged else {}
    except InputError as error:
        problems.setdefault("script" if job.script else "", str(error))
    return draft


async def checked_draft(
    session: JobSession, values: Mapping[str, object], *, force: bool, judged: bool = True
) -> Draft:
    """Raises the first thing that is wrong. With `force`, doubts are only remarked on."""
    request, problems = JobRequest.read(values)
    for key, words in problems.items():
        raise FieldError(key, words)
    draft = await compose(session, request, {}, judged=judged)
    for key, words in draft.problems.items():
        raise FieldError(key, words)
    if draft.doubts and not force:
        words = " ".join(draft.doubts.values())
        raise RefusedError(f"not submitted, as it could not run (--force sends it anyway): {words}")
    draft.remarks += draft.doubts.values()
    return draft


async def address(session: JobSession, draft: Draft, tasks: Sequence[int]) -> None:
    """Gives a draft that has its script the commands for these tasks, and its logs' paths."""
    job, submitter = draft.job, await session.submitter()
    if tasks and (count := len(submitter.batches(tasks))) > 1:
        if count > _MOST_ARRAYS:
            raise InputError(
                f"these tasks would take {count:,} arrays, and {_MOST_ARRAYS} is the most"
            )
        each = ", each with the throttle" * bool(job.throttle)
        draft.remarks.append(f"These tasks take {counted(count, 'array')} here{each}.")
    draft.array_in_script = not tasks or submitter.fits_a_script(tasks)
    draft.submit_commands = submitter.submit_commands(job, draft.script, tasks)
    draft.commands = [
        submitter.shown(submit_command.command) for submit_command in draft.submit_commands
    ]
    said = submitter.declared(
        draft.script, [*submitter.options(job), *job.extra_options] * bool(job.script)
    )
    draft.name = said.get("name", "")
    paths = noted_paths(draft.script) or submitter.log_paths(job, said)
    directory = re.sub(r"^\$HOME\b", "~", said.get("directory", ""))
    if not directory.startswith("~"):
        directory = posixpath.join(job.directory, directory)
    draft.working_directory, draft.paths = directory, paths.under(directory)
    draft.clusters = _other_clusters(session, said)


def _other_clusters(session: JobSession, said: Mapping[str, str]) -> tuple[str, ...]:
    """The clusters that a script names, unless that is just the one that is polled."""
    names = tuple(filter(None, said.get("clusters", "").split(",")))
    return () if names == (session.cluster.snapshot.about.name,) else names


async def _placed(session: JobSession, job: JobRequest, problems: Problems) -> JobRequest:
    """With the paths as the cluster needs them."""
    here, home = await session.places()

    def from_home(path: str) -> str:
        return home + path[1:] if path == "~" or path.startswith("~/") else path

    paths = {key: from_home(getattr(job, key)) for key in ("output", "error", "input", "result")}
    directory = posixpath.join(here, from_home(job.directory)) if job.directory != "~" else home
    paths["directory"] = directory.removesuffix("/.").rstrip("/") or "/"
    for key in (key for key in ("output", "error") if paths[key] and "%" not in paths[key]):
        if await session.files.folder(posixpath.join(directory, paths[key])) in _THERE:
            paths[key] = posixpath.join(paths[key], "")
    for key in (key for key, path in paths.items() if not path.isprintable()):
        problems[key] = f"{clean(paths[key])} holds a line break, or a letter that cannot be shown"
    return job.but(**{key: clean(path) for key, path in paths.items()})


def with_last_attempts(session: JobSession, job: JobRequest) -> JobRequest:
    """The job with a dependency on the last attempts of the jobs that it names.

    An id that `submit` gave may stand for several, and may not say that it is an array's.
    """
    if not job.dependency or session.cluster.source.is_saved:
        return job
    condition, refs = job.after
    ids = awaited(session.store, refs, by_task=condition != "afterany")
    return job.but(dependency=":".join([condition, *ids])) if ids else job


def _filled_in(job: JobRequest, submitter: Submitter, own: str, user: str) -> JobRequest:
    said = submitter.declared(own, job.extra_options)
    if not job.array:
        throttle = f"%{said['throttle']}" if "throttle" in said else ""
        array = f"1-{said['count']}" if "count" in said else said.get("array", "")
        job = job.but(array=JobRequest.read({"array": array and array + throttle})[0].array)
    name = job.name or said.get("name") or default_name(job)
    one_id = submitter.variables["j"] == submitter.variables["A"]
    job = with_patterns_settled(job, name, user, tasks_share_id=one_id)
    return job.but(name=job.name or ("" if "name" in said else name))


async def _unfit_folders(session: JobSession, draft: Draft) -> Problems:
    """Schedulers find out only when the job starts, and then have nowhere to say so."""
    output, error = (filled(posixpath.dirname(path), {}) for path in draft.paths)
    folders = {"directory": draft.job.directory, "output": output, "error": error}
    found = dict.fromkeys([(await session.places())[1], "", "/dev"], Folder.WRITABLE)
    for key, path in folders.items():
        if "%" in (folder := path and posixpath.normpath(path)):
            continue
        if folder not in found:
            found[folder] = await session.files.folder(folder)
        if found[folder] is Folder.ABSENT:
            return {key: f"There is no folder {folder}."}
        if found[folder] is Folder.READ_ONLY and key != "directory":
            return {key: f"You cannot write its log in {folder}."}
    return {}
