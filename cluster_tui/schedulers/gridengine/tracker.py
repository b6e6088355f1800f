"""Following jobs through qstat, which drops them at once, and qacct, which lags."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC
from functools import partial

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.command import Command, Reply
from cluster_tui.model.errors import BAD_RECORD, NotInstalledError
from cluster_tui.model.job import Job, JobState, Outcome, Verb
from cluster_tui.model.text import clean
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.model.use import LiveAnswer, Use
from cluster_tui.model.user_queries import (
    AccountedJobs,
    IsSubmittedJob,
    JobHistory,
    JobLogPaths,
    JobOrigin,
    JobSettings,
    KeptRequest,
    LiveUse,
    QueuedJobs,
)
from cluster_tui.schedulers import common, numbers
from cluster_tui.schedulers.answering import Connection, answers
from cluster_tui.schedulers.common import POSIX_ENV, POSIX_PROGRAMS
from cluster_tui.schedulers.documents import read_xml
from cluster_tui.schedulers.gridengine import live_use, origin, values
from cluster_tui.schedulers.gridengine.assembly import consumables
from cluster_tui.schedulers.gridengine.jobs import parse_jobs
from cluster_tui.schedulers.gridengine.live_use import LoadReportTime
from cluster_tui.schedulers.gridengine.submitter import MARK_KEY, log_paths
from cluster_tui.schedulers.gridengine.values import Consumables
from cluster_tui.schedulers.numbers import in_utc
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.tracker import Tracker, chunks

# Two or more spaces follow a key, or only one if the key fills its column.
_FIELD = re.compile(r"^(\w[\w -]*?):? {2,}(.*?) *$|^(\w+) (.*?) *$", re.MULTILINE)
_RECORD_START = re.compile(r"^={10,}$", re.MULTILINE)
_LONGEST_JOB = 92 * DAY
_USUAL_FLUSH_TIME, _SLACK = 15, 10
_OVER_A_LIMIT, _SIGNALLED, _KILLED = 37, 100, 137


class GridEngineTracker(Tracker):
    lists_finished = False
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
        command = Command(("qacct", "-j", query.job.number), env=POSIX_ENV, lenient=True)
        with suppress(NotInstalledError):
            latest = _RECORD_START.split("".join(await connection.run(command)))[-1]
            if "jobnumber" in (fields := _fields(latest)):
                return origin.of_accounted(fields)
        return None

    def usual_logs(self, job: Job) -> list[LogPaths]:
        """A job runs in the home unless it was submitted with -cwd."""
        return [LogPaths(".", "."), LogPaths("~/", "~/")]

    async def _qstat(self, connection: Connection, *options: str) -> list[Job]:
        names = await consumables(connection, self._names)

        def parse(reply: Reply) -> list[Job]:
            jobs = parse_jobs(read_xml(reply, "job_info"), names, UTC).records
            return [task for job in jobs for task in self.tasks_of(job)]

        command = Command(("qstat", "-xml", "-r", *options), env=POSIX_ENV)
        return await run_and_parse(connection.run, command, parse)

    async def _qacct(self, connection: Connection, *options: str) -> list[Job] | None:
        command = Command(("qacct", *options), env=POSIX_ENV, lenient=True)
        try:
            parse = partial(parse_accounting, names=self._names)
            return await run_and_parse(connection.run, command, parse)
        except NotInstalledError:
            return None

    def log_in_folder(self, job: Job, *, error: bool) -> str:
        name = "%x.e%A" if error else "%x.o%A"
        return name if job.task is None else f"{name}.%a"

    def task_id(self, array_id: str, task: int) -> str:
        return f"{array_id}.{task}"

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        return [Command((POSIX_PROGRAMS[verb], ",".join(chunk))) for chunk in chunks(ids)]


async def _shown(connection: Connection, job: Job) -> dict[str, str]:
    """Returns the fields of `qstat -j`, or none if the job has left the queue."""
    command = Command(("qstat", "-j", job.number), env=POSIX_ENV, lenient=True)
    fields = _fields("".join(await connection.run(command)))
    return fields if "job_number" in fields else {}


def _begun_since(since: int | None) -> tuple[str, ...]:
    return () if since is None else ("-b", in_utc(since - HOUR, "%Y%m%d%H%M"))


def _fields(text: str) -> dict[str, str]:
    """Reads the lines of `qstat -j` or `qacct`, each of which is a key and its value."""
    return {
        key or long_key: value or long_value
        for key, value, long_key, long_value in _FIELD.findall(text)
    }


def parse_accounting(reply: Reply, names: Consumables) -> list[Job]:
    """Keeps the latest record of the latest job, since ids wrap around and tasks are rerun."""
    jobs = list(_accounted_jobs("".join(reply), names))
    latest = {job.number: job.submit for job in jobs}
    return list({job.id: job for job in jobs if job.submit == latest[job.number]}.values())


def _accounted_jobs(text: str, names: Consumables) -> Iterator[Job]:
    for fields in map(_fields, _RECORD_START.split(text)):
        if fields.get("pe_taskid", "NONE") == "NONE":  # others are a parallel job's processes
            with suppress(*BAD_RECORD):
                yield _accounted_job(fields, names)


def _accounted_job(fields: Mapping[str, str], names: Consumables) -> Job:
    number, task = str(int(fields["jobnumber"])), fields["taskid"]
    failed, code = (int(fields[key].split()[0]) for key in ("failed", "exit_status"))
    asked = dict(re.findall(r"(\w+)=([^,\s]+)", fields.get("category", "")))
    start, end = values.printed_time(fields["start_time"]), values.printed_time(fields["end_time"])
    limit = values.duration(asked.get("h_rt"))
    state, reason = JobState.FAILED, clean(fields["failed"].partition(":")[2].strip())
    if not (failed or code):
        state = JobState.COMPLETED
    elif start and end and limit and end - start >= limit:
        state, reason = JobState.TIMEOUT, ""
    elif failed == _OVER_A_LIMIT and not limit:  # its queue's limit, most likely that on time
        state = JobState.TIMEOUT
    elif failed == _SIGNALLED:
        reason = ""
        if code == _KILLED:
            state = JobState.CANCELLED
    slots, memory = int(fields["slots"]), names.memory(asked)
    project, queue = fields.get("project", "NONE"), fields.get("qname", "")
    has_code = start and state in (JobState.COMPLETED, JobState.FAILED)
    return Job.sparse(
        f"{number}.{task}" if task.isdigit() else number,
        state,
        array_id=number if task.isdigit() else "",
        task=int(task) if task.isdigit() else None,
        name=clean(fields["jobname"]),
        user=clean(fields["owner"]),
        group=clean(fields.get("group", "")),
        account="" if project == "NONE" else clean(project),
        partitions=(clean(queue),) if queue else (),
        nodes=(clean(fields["hostname"]),),  # accounting names only the first
        cores=slots,
        memory=(values.size(asked[memory]) or 0) * slots if memory else None,
        time_limit=limit,
        limit_known=limit is not None,
        submit=values.printed_time(fields["qsub_time"]),
        start=start,
        end=end,
        outcome=Outcome(code if has_code else None, reason),
        use=Use(
            numbers.quantity(fields["cpu"].removesuffix("s")),
            values.size(fields.get("maxvmem", "").removesuffix("B")) or None,
            is_cpu_partial=state not in (JobState.COMPLETED, JobState.FAILED),
            is_virtual=True,
        ),
    )
