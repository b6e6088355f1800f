"""Where a job's logs may be: as our record says, as the scheduler says, or by a guess."""

import posixpath
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.paths import LogPaths, letters_of, literal, path_of
from cluster_tui.model.errors import InputError, RefusedError, SchedulerError
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.job_ids import without_cluster
from cluster_tui.model.text import natural_key
from cluster_tui.model.user_queries import JobLogPaths, JobOrigin
from cluster_tui.services.jobs.adoption import adopt
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.statuses import StatusReader

_UNKNOWN_LETTER = re.compile(r"%\d{0,2}[NrS]")
"""These stand for the first node's host name, the count of restarts, and a second kind of id."""
_POINTER = re.compile(rb"^The log of this job is .*\n", re.MULTILINE)  # our scripts print it
_MOST_BYTES = 2**16


class NoLogError(RefusedError):
    """The log cannot be shown, now or ever. The message says why."""


class ForbiddenLogError(NoLogError):
    """The log will not be readable later either."""


class LogPlace(NamedTuple):
    paths: LogPaths
    is_guess: bool = False


async def log_places(statuses: StatusReader, job: Job) -> AsyncIterator[LogPlace]:
    """Yields the places, the surest first. Each costs queries, so stop at one that has the log."""
    session, record = statuses.session, statuses.record_of(job)
    is_ours = record is not None and not record.adopted
    if record and is_ours:
        yield LogPlace(LogPaths(record.output, record.error))
    told = None
    if job.state is not JobState.UNKNOWN:
        try:
            told = await session.cluster.ask(JobLogPaths(job))
        except SchedulerError:
            if not is_ours:
                raise
    if told:
        yield LogPlace(LogPaths(*told))
    if record and record.first_name:  # Slurm 22.05 shows the new name, and writes to the old
        paths = (record.output, record.error)
        yield LogPlace(
            LogPaths(*(each.replace("%x", literal(record.first_name)) for each in paths))
        )
    if told:
        return
    if record and not is_ours:
        yield LogPlace(LogPaths(record.output, record.error), is_guess=True)
    elif not record and job.state is not JobState.UNKNOWN:
        async for guess in _guesses(session, job):
            yield LogPlace(guess, is_guess=True)


async def _guesses(session: JobSession, job: Job) -> AsyncIterator[LogPaths]:
    """Reads the submit line and the script again. A variable or an edit may have said otherwise."""
    if not (kept := await session.cluster.ask(JobOrigin(job))):
        return
    if kept.is_interactive:
        raise ForbiddenLogError(
            "There is no log: it is an interactive job, which writes to its terminal."
        )
    with suppress(InputError):
        try:
            record = (await adopt(session, [job], kept)).record
        except InputError:  # the script is gone, but the submit line may name the log
            record = (await adopt(session, [job], kept._replace(script="#!/bin/sh\n"))).record
        yield LogPaths(record.output, record.error)
    for paths in session.tracker.usual_logs(job):
        yield paths.under(kept.directory or (await session.places())[0])


async def scheduler_messages(statuses: StatusReader, job: Job, log_path: str) -> bytes | None:
    """Returns what the scheduler wrote about a job whose script opened the log itself.

    None means that there is no such file, though it may still be on its way from the node.
    """
    session = statuses.session
    if not ((name := session.tracker.own_output(job)) and (record := statuses.record_of(job))):
        return b""
    named = job._replace(name=record.first_name or record.name)
    path = posixpath.join(record.working_directory, path_of(name, named, session.user))
    if "script" in record.settled or path == log_path:
        return b""
    with suppress(OSError):
        return _POINTER.sub(b"", (await session.files.read(path, -_MOST_BYTES, _MOST_BYTES)).data)
    return None


async def listed_path(session: JobSession, pattern: str, job: Job) -> str:
    """Looks in the folder for the one file that fits a pattern which we cannot fill in ourselves.

    The pattern must have the job's id, without which the file could be any job's.
    """
    letters = {letter.lstrip("0123456789") for letter in letters_of(pattern)}
    numbers = {without_cluster(each) for each in (job.number, job.raw_id)}
    has_id = letters.intersection("jJA") or numbers.intersection(re.findall(r"\d+", pattern))
    if not (has_id and _UNKNOWN_LETTER.search(pattern)):
        return ""
    folder, name = posixpath.split(path_of(_UNKNOWN_LETTER.sub("\0", pattern), job, session.user))
    if "\0" in folder:
        return ""
    fitting = re.compile(re.escape(name).replace("\0", r"[\w.-]+"))
    names = sorted(filter(fitting.fullmatch, await session.files.names(folder)), key=natural_key)
    return posixpath.join(folder, names[-1]) if names else ""
