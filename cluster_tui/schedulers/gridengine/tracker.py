"""Following jobs through qstat, which drops them at once, and qacct, which lags."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import UTC

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.cluster_queries import PARTITIONS
from cluster_tui.model.command import Command, Reply
from cluster_tui.model.errors import NotInstalledError, SchedulerError
from cluster_tui.model.job import Job, JobState, Verb
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.model.use import Details, LiveAnswer
from cluster_tui.model.user_queries import (
    AccountedJobs,
    IsSubmittedJob,
    JobDetails,
    JobHistory,
    JobLogPaths,
    JobOrigin,
    JobSettings,
    KeptRequest,
    LiveUse,
    QueuedJobs,
)
from cluster_tui.schedulers import common
from cluster_tui.schedulers.answering import Connection, answers
from cluster_tui.schedulers.common import POSIX_ENV, POSIX_PROGRAMS
from cluster_tui.schedulers.gridengine import accounting, live_use, origin, values
from cluster_tui.schedulers.gridengine.assembly import consumables
from cluster_tui.schedulers.gridengine.jobs import parse_jobs, qstat_records
from cluster_tui.schedulers.gridengine.live_use import LoadReportTime
from cluster_tui.schedulers.gridengine.submitter import MARK_KEY, log_paths
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.numbers import in_utc
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.tracker import Tracker, chunks

_LONGEST_JOB = 92 * DAY
_USUAL_FLUSH_TIME, _SLACK = 15, 10


class GridEngineTracker(Tracker):
    lists_finished = names_deletions = False
    has_one_submit_time = reads_marks = True

    def __init__(self, names: Consumables, cell_name: str, flush_time: int | None) -> None:
        self._names = names
        self.cluster_name = cell_name
        self.lag = (_USUAL_FLUSH_TIME if flush_time is None else flush_time) + _SLACK

    @answers(QueuedJobs)
    async def queued(self, query: QueuedJobs, connection: Connection) -> list[Job]:
        jobs = await self._qstat(connection, "-u", query.user)
        if any(job.wait is common.DEPENDENT for job in jobs):  # it may be held by its user too
            held = {job.id for job in await self._qstat(connection, "-u", query.user, "-s", "hu")}
            jobs = [job._replace(wait=common.HELD) if job.id in held else job for job in jobs]
        return jobs

    @answers(IsSubmittedJob)
    async def recognises(self, query: IsSubmittedJob, connection: Connection) -> bool | None:
        """Looks for the mark in the queue. Accounting does not keep it."""
        if not (fields := await _shown(connection, query.job)):
            return None
        return f"{MARK_KEY}={query.sent.mark}" in fields.get("context", "")

    @answers(AccountedJobs)
    async def accounted(self, query: AccountedJobs, connection: Connection) -> list[Job] | None:
        """Calls qacct once for all jobs, since each call reads the whole file."""
        if len(query.numbers) == 1:
            return await self._qacct(connection, "-j", query.numbers[0])
        return await self._qacct(connection, "-o", query.user, *_begun_since(query.since), "-j")

    @answers(JobHistory)
    async def history(self, query: JobHistory, connection: Connection) -> list[Job]:
        """qacct selects by the start alone, and for one user only."""
        owner = ("-o", query.user) if query.user and "," not in query.user else ()
        begun = _begun_since(max(0, query.since - _LONGEST_JOB) + HOUR)
        jobs = await self._qacct(connection, *owner, *begun, "-j") or []
        return [job for job in jobs if (job.end or job.submit or 0) >= query.since]

    @answers(LiveUse)
    async def live_use(self, query: LiveUse, connection: Connection) -> LiveAnswer:
        lag = await connection.need(LoadReportTime())
        return await live_use.ask(connection, query.jobs, lag)

    @answers(LoadReportTime)
    async def load_report_time(self, query: LoadReportTime, connection: Connection) -> int:
        return await live_use.ask_report_time(connection)

    @answers(JobLogPaths)
    async def log_paths(self, query: JobLogPaths, connection: Connection) -> LogPaths | None:
        """Reads the paths from the queue. Accounting does not keep them."""
        if not (query.job.active and (fields := await _shown(connection, query.job))):
            return None
        keys = ("stdout_path_list", "stderr_path_list", "merge")
        paths = log_paths(*(fields.get(key, "") for key in keys))
        return paths.under(fields.get("cwd") or fields.get("sge_o_home", "~"))

    @answers(JobSettings)
    async def settings(
        self, query: JobSettings, connection: Connection
    ) -> Mapping[str, str] | None:
        fields = await _shown(connection, query.job)
        return origin.settings_of(fields) if fields else None

    @answers(JobOrigin)
    async def origin(self, query: JobOrigin, connection: Connection) -> KeptRequest | None:
        if fields := await _shown(connection, query.job):
            return origin.of_queued(fields)
        listed = await _accounted(connection, "-j", query.job.number)
        return origin.of_accounted(listed[-1]) if listed else None

    @answers(JobDetails)
    async def details(self, query: JobDetails, connection: Connection) -> Details:
        details = await super().details(query, connection)
        if query.job.state is not JobState.CANCELLED:
            return details
        listed = await _accounted(connection, "-j", query.job.number) or []
        names = list(filter(None, map(accounting.deleted_by, listed)))
        return details._replace(cancelled_by=names[-1] if names else "")

    def usual_logs(self, job: Job) -> list[LogPaths]:
        """A job runs in the home unless it was submitted with -cwd."""
        return [LogPaths(".", "."), LogPaths("~/", "~/")]

    async def _qstat(self, connection: Connection, *options: str) -> list[Job]:
        names = await consumables(connection, self._names)

        def parse(reply: Reply) -> list[Job]:
            jobs = parse_jobs(qstat_records(reply), names, UTC).records
            return [task for job in jobs for task in self.tasks_of(job)]

        command = Command(("qstat", "-xml", "-r", *options), env=POSIX_ENV)
        return await run_and_parse(connection.run, command, parse)

    async def _qacct(self, connection: Connection, *options: str) -> list[Job] | None:
        if not (listed := await _accounted(connection, *options)):
            return None if listed is None else []
        listed = await accounting.with_requests(connection.run, listed)
        queue_limits = {}
        if any(map(accounting.was_stopped, listed)):
            with suppress(SchedulerError):
                queues = (await connection.need(PARTITIONS)).records
                queue_limits = {queue.name: queue.time_limit for queue in queues}
        return await asyncio.to_thread(accounting.latest_jobs, listed, self._names, queue_limits)

    def log_in_folder(self, job: Job, *, error: bool) -> str:
        name = "%x.e%A" if error else "%x.o%A"
        return name if job.task is None else f"{name}.%a"

    def task_id(self, array_id: str, task: int) -> str:
        return f"{array_id}.{task}"

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        return [Command((POSIX_PROGRAMS[verb], ",".join(chunk))) for chunk in chunks(ids)]


async def _accounted(connection: Connection, *options: str) -> list[accounting.Fields] | None:
    """Returns qacct's records, or None if it is not installed."""
    command = Command(("qacct", *options), env=POSIX_ENV, lenient=True)
    try:
        return await run_and_parse(connection.run, command, accounting.records)
    except NotInstalledError:
        return None


async def _shown(connection: Connection, job: Job) -> dict[str, str]:
    """Returns the fields of `qstat -j`, or none if the job has left the queue."""
    command = Command(("qstat", "-j", job.number), env=POSIX_ENV, lenient=True)
    fields = values.fields("".join(await connection.run(command)))
    return fields if "job_number" in fields else {}


def _begun_since(since: int | None) -> tuple[str, ...]:
    return () if since is None else ("-b", in_utc(since - HOUR, "%Y%m%d%H%M"))
