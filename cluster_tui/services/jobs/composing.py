"""From a request to the very script and commands that would be sent, and what is wrong with it."""

import asyncio
import posixpath
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cluster_tui.batch.defaults import default_name, with_patterns_settled
from cluster_tui.batch.paths import LogPaths, filled, letters_of
from cluster_tui.batch.request import FOR_A_COMMAND, JobRequest, Problems
from cluster_tui.model.errors import FieldError, InputError, RefusedError
from cluster_tui.model.text import counted
from cluster_tui.schedulers.submitter import Problem, Sending, Submitter, noted_paths
from cluster_tui.services.jobs import templates
from cluster_tui.services.jobs.session import Session
from cluster_tui.transport.files import LocalFiles

_LONGEST_SCRIPT = 2**20
_MOST_ARRAYS = 200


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
    sendings: Sequence[Sending] = ()
    commands: Sequence[str] = ()
    name: str = ""
    paths: LogPaths = LogPaths("")  # noqa: RUF009 (immutable)


async def compose(session: Session, request: JobRequest, problems: Problems) -> Draft:
    """It goes as far as it can, so that a form can show all at once."""
    _, submitter = await session.writing()
    lacking = request.texts().keys() - submitter.fields
    problems |= dict.fromkeys(lacking, f"{session.collector.title} has no such thing")
    usable = JobRequest().but(**request.model_dump(exclude=lacking))
    job = submitter.settle(await _placed(session, usable))
    draft = Draft(request, job, problems)
    own = await _own_script(session, draft) if job.script else ""
    job = draft.job = _filled_in(job, submitter, own, session.user)
    for key, words in (*_conflicts(job, submitter), *submitter.problems(job)):
        problems.setdefault(key, words)

    verdict = await asyncio.to_thread((await session.admission()).judge, job)
    job = draft.job = job.but(partition=job.partition or verdict.partition)
    draft.doubts = dict(submitter.doubts(job)) | verdict.doubts
    draft.remarks += filter(None, [verdict.remark])
    try:
        if job.script:
            draft.script = templates.adapted(own, job, submitter, moved=bool(request.directory))
        else:
            draft.script = templates.render(job, submitter)
        if draft.script:
            address(draft, submitter, job.indexes)
            draft.doubts |= await _missing_folders(session, draft)
    except InputError as error:
        problems.setdefault("script" if job.script else "", str(error))
    return draft


async def checked_draft(session: Session, values: Mapping[str, object], *, force: bool) -> Draft:
    """Raises the first thing that is wrong. With `force`, doubts are only remarked on."""
    request, problems = JobRequest.read(values)
    for key, words in problems.items():
        raise FieldError(key, words)
    draft = await compose(session, request, {})
    for key, words in draft.problems.items():
        raise FieldError(key, words)
    if draft.doubts and not force:
        words = " ".join(draft.doubts.values())
        raise RefusedError(f"not submitted, as it could not run (--force sends it anyway): {words}")
    draft.remarks += draft.doubts.values()
    return draft


def address(draft: Draft, submitter: Submitter, tasks: Sequence[int]) -> None:
    """Gives a draft that has its script the commands for these tasks, and its logs' paths."""
    job = draft.job
    if tasks and (count := len(submitter.batches(tasks))) > 1:
        if count > _MOST_ARRAYS:
            raise InputError(
                f"these tasks would take {count:,} arrays, and {_MOST_ARRAYS} is the most"
            )
        each = ", each with the throttle" * bool(job.throttle)
        draft.remarks.append(f"These tasks take {counted(count, 'array')} here{each}.")
    draft.sendings = submitter.sendings(job, draft.script, tasks)
    draft.commands = [submitter.shown(sending.command) for sending in draft.sendings]
    said = submitter.declared(
        draft.script, [*submitter.options(job), *job.extra_options] * bool(job.script)
    )
    draft.name = said.get("name", "")
    paths = noted_paths(draft.script) or submitter.log_paths(job, said)
    draft.paths = paths.under(posixpath.join(job.directory, said.get("directory", "")))


async def _placed(session: Session, job: JobRequest) -> JobRequest:
    """With the paths as the cluster needs them."""
    here, home = await session.places()

    def from_home(path: str) -> str:
        return home + path[1:] if path == "~" or path.startswith("~/") else path

    paths = {key: from_home(getattr(job, key)) for key in ("output", "error", "input", "result")}
    directory = posixpath.join(here, from_home(job.directory)) if job.directory != "~" else home
    return job.but(**paths, directory=directory.removesuffix("/.").rstrip("/") or "/")


async def _own_script(session: Session, draft: Draft) -> str:
    """From this machine; over SSH, failing that, from the cluster."""
    path, remote = draft.job.script, session.collector.source.ssh
    try:
        try:
            piece = await LocalFiles().read(path, 0, _LONGEST_SCRIPT)
        except FileNotFoundError:
            if not remote:
                raise
            piece = await session.files.read(path, 0, _LONGEST_SCRIPT)
        if piece.size > _LONGEST_SCRIPT or b"\0" in piece.data:
            raise InputError(f"{path} is not a script of up to 1M; run a program as a command")
        if not (text := piece.data.decode("utf-8-sig").replace("\r\n", "\n").strip()):
            raise InputError(f"{path} is empty")
        return f"{text}\n" if re.match(r"#! *\S", text) else f"#!/bin/bash\n{text}\n"
    except OSError as error:
        draft.problems["script"] = f"cannot read {path}: {error.strerror}"
    except UnicodeDecodeError:
        draft.problems["script"] = f"{path} is not UTF-8 text; save it as UTF-8"
    except InputError as error:
        draft.problems["script"] = str(error)
    return ""


def _filled_in(job: JobRequest, submitter: Submitter, own: str, user: str) -> JobRequest:
    said = submitter.declared(own, job.extra_options)
    if not job.array:
        throttle = f"%{said['throttle']}" if "throttle" in said else ""
        array = f"1-{said['count']}" if "count" in said else said.get("array", "")
        job = job.but(array=JobRequest.read({"array": array and array + throttle})[0].array)
    if "directory" in said and not job.script:
        job = job.but(directory=posixpath.join(job.directory, said["directory"]))
    name = job.name or said.get("name") or default_name(job)
    one_id = submitter.variables["j"] == submitter.variables["A"]
    job = with_patterns_settled(job, name, user, tasks_share_id=one_id)
    return job.but(name=job.name or ("" if "name" in said else name))


def _conflicts(job: JobRequest, submitter: Submitter) -> Iterator[Problem]:
    if job.script:
        for key in job.texts().keys() & set(FOR_A_COMMAND):
            yield key, "it does not go with a script of your own"
        return
    if not job.command:
        yield "command", "give a command, or a script"
    if re.search(rf"^\s*{re.escape(submitter.prefix)}", job.command, re.MULTILINE):
        yield "command", f"a line that starts with {submitter.prefix} would be a directive"
    if templates.launcher_is_unclear(job):
        yield "command", "put $MPIRUN before the program that is to run once for each task"
    for key in ("input", "result"):
        word = key.upper()
        used = re.search(rf"\$\{{?{word}\b", job.command) and f"{word}=" not in job.command
        if used and not getattr(job, key):
            yield key, f"the command uses ${word}"
    for key in ("output", "error", "input", "result"):
        if "a" in letters_of(getattr(job, key)) and not job.array:
            yield key, "%a is the index of a task, and this is no array"
    if job.hosts and job.node_count != len(job.host_names):
        yield "hosts", f"it names {len(job.host_names)}, but {job.node_count} are asked for"
    if job.stage and not job.scratch:
        yield "stage", "files are only copied for a job that runs in scratch"
    if job.scratch and job.node_count > 1:
        yield "scratch", "a scratch folder is on one node only"
    paths = [*templates.staged_paths(job), job.result] if job.scratch else []
    if any(".." in path.split("/") for path in paths) or any(p[:1] == "/" for p in job.staged):
        yield "scratch", "what goes through scratch must lie below the job's directory"


async def _missing_folders(session: Session, draft: Draft) -> Problems:
    """Schedulers find out only when the job starts, and then have nowhere to say so."""
    logs = (filled(posixpath.dirname(path), {}) for path in draft.paths)
    folders = zip(("directory", "output", "error"), (draft.job.directory, *logs), strict=True)
    seen = {(await session.places())[0], "", "/dev"}
    for key, folder in folders:
        folder = posixpath.normpath(folder) if folder else ""
        if folder not in seen and "%" not in folder:
            seen.add(folder)
            with suppress(OSError):
                if await session.files.is_folder(folder) is False:
                    return {key: f"There is no folder {folder}."}
    return {}
