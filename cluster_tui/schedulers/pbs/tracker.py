"""Following jobs through qstat. Finished ones are known only while the server keeps them."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, SchedulerError
from cluster_tui.model.job import FINISHED, Job, JobState, Outcome, Outlook, Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.text import clean
from cluster_tui.model.use import LiveAnswer, StepSample, Use, UseSample
from cluster_tui.model.user_queries import (
    IsSubmittedJob,
    JobHistory,
    JobLogPaths,
    JobOrigin,
    JobSettings,
    KeptRequest,
    LiveUse,
    QueuedJobs,
)
from cluster_tui.schedulers import common, qsub
from cluster_tui.schedulers.answering import Connection, answers
from cluster_tui.schedulers.common import POSIX_ENV, POSIX_PROGRAMS
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.pbs import listing, values
from cluster_tui.schedulers.pbs.jobs import JobReader
from cluster_tui.schedulers.pbs.listing import PbsObject
from cluster_tui.schedulers.pbs.submitter import native_path
from cluster_tui.schedulers.responses import quoted
from cluster_tui.schedulers.tracker import Tracker, chunks, exit_code, is_same_folder

_NO_HISTORY = "not configured to maintain job history"
_GONE = re.compile(rf"Unknown Job Id|Job has finished|{_NO_HISTORY}", re.IGNORECASE)
_COMPLAINT = re.compile(r"^(?:qstat:|qselect:|Connection refused|PBS is not).*", re.MULTILINE)
_WORKDIR = re.compile(r"PBS_O_WORKDIR=((?:\\.|[^,\n\\])*)")
_ARGUMENTS = re.compile(r"^ +(?:Submit_arguments|submit_args) = (.*)", re.MULTILINE)
_SETTINGS = {"Job_Name": "-N", "queue": "-q", "Account_Name": "-A"}
_TIMES = ("cput", "walltime")
_DELETED = "91"  # a substate


class PbsTracker(Tracker):
    def __init__(self, *, torque: bool, unwrapped: bool) -> None:
        self._listing = ("qstat", "-f", "-t", "-w") if unwrapped else ("qstat", "-f", "-t")
        self._torque = torque
        self.keeps_arrays = not torque

    @answers(QueuedJobs)
    async def queued(self, query: QueuedJobs, connection: Connection) -> list[Job]:
        if not query.refs:
            return await self._jobs(connection, await _select(connection.run, "-u", query.user))
        # An array must be asked for as N[], so a number is tried both ways until it has been seen.
        known_ids = connection.cache.get("ids", {})
        ids = []
        for ref in query.refs:
            if ref.number in known_ids:
                ids.append(known_ids[ref.number])
            elif ref.array:
                ids.append(f"{ref.number}[]")
            else:
                ids += [f"{ref.number}[]", ref.number]
        return await self._jobs(connection, ids)

    @answers(IsSubmittedJob)
    async def recognises(self, query: IsSubmittedJob, connection: Connection) -> bool | None:
        """Compares qsub's arguments and folder. Ours name no script, which comes on stdin."""
        sent, run = query.sent, connection.run
        if not (text := await self._in_full(connection, query.job)):
            return None
        directory, arguments = _WORKDIR.search(text), _ARGUMENTS.search(text)
        if directory and not await is_same_folder(run, _unescaped(directory[1]), sent.directory):
            return False
        # A site's wrapper may put arguments before ours. Quotes and spaces are not kept faithfully.
        theirs, ours = (
            _without_quoting(arguments[1] if arguments else ""),
            _without_quoting("".join(sent.arguments)),
        )
        return not theirs or bool(ours and theirs.endswith(ours))

    async def _in_full(self, connection: Connection, job: Job) -> str:
        """Returns the job's record with its environment, or nothing if the server has none."""
        argv = ("qstat", "-f", *self._history_flags(connection), job.array_id or job.id)
        reply = await connection.run(Command(argv, env=POSIX_ENV, lenient=True))
        text = "".join(reply).replace("\n\t", "")
        if _NO_HISTORY in _check(text) and self._history_flags(connection):
            connection.cache["no history"] = True
            return await self._in_full(connection, job)
        return text if "Job Id:" in text else ""

    @answers(JobSettings)
    async def settings(
        self, query: JobSettings, connection: Connection
    ) -> Mapping[str, str] | None:
        if not (records := await self._records(connection, [query.job.array_id or query.job.id])):
            return None
        fields = records[0].attributes
        words = [
            word for key, flag in _SETTINGS.items() if key in fields for word in (flag, fields[key])
        ]
        # With `select`, the server adds totals of its own, which no request may repeat.
        names = ("select", "place") if "Resource_List.select" in fields else ("nodes", "mem")
        for name in (*names, "walltime"):
            if value := fields.get(f"Resource_List.{name}"):
                words += ["-l", f"{name}={value}"]
        start = values.moment(fields.get("Execution_Time"), UTC)
        return {"extra": shlex.join(words), "start": str(start or "")}

    @answers(JobOrigin)
    async def origin(self, query: JobOrigin, connection: Connection) -> KeptRequest | None:
        text = await self._in_full(connection, query.job)
        directory, arguments = _WORKDIR.search(text), _ARGUMENTS.search(text)
        if not (directory and arguments):
            return None
        try:
            words = shlex.split(arguments[1])
        except ValueError:  # a lone quote in a value
            words = arguments[1].split()
        return qsub.kept_request(words, _unescaped(directory[1]), _arity)

    @answers(JobHistory)
    async def history(self, query: JobHistory, connection: Connection) -> list[Job]:
        if not self._history_flags(connection):  # what Torque keeps is in its queue
            return []
        selection = ["-H", *(["-u", query.user] if query.user else [])]
        jobs = await self._jobs(connection, await _select(connection.run, *selection))
        return [job for job in jobs if (job.end or query.since) >= query.since]

    @answers(LiveUse)
    async def live_use(self, query: LiveUse, connection: Connection) -> LiveAnswer:
        """The node reports the times together, so the job's own walltime is the sample's clock."""
        answer: dict[str, UseSample | str] = {job.id: "PBS has no figure yet" for job in query.jobs}
        starts = {job.id: job.start for job in query.jobs}
        for record in await self._records(connection, list(starts)):
            with suppress(*BAD_RECORD):
                job_id, fields = JobReader({}, UTC).job(record).id, record.attributes
                cpu, elapsed = (values.duration(fields[f"resources_used.{key}"]) for key in _TIMES)
                peak = values.size(fields.get("resources_used.mem"))
                step = StepSample("", starts[job_id], cpu, peak, peak)
                answer[job_id] = UseSample(step.start + (elapsed or 0), (step,))
        return answer

    @answers(JobLogPaths)
    async def log_paths(self, query: JobLogPaths, connection: Connection) -> LogPaths | None:
        records = await self._records(connection, [query.job.id])
        if not records:
            return None
        fields = records[0].attributes
        output = native_path(fields.get("Output_Path", ""))
        error = native_path(fields.get("Error_Path", ""))
        joined = {"oe": output, "eo": error}.get(fields.get("Join_Path", ""))
        return LogPaths(joined) if joined else LogPaths(output, error)

    def log_in_folder(self, job: Job, *, error: bool) -> str:
        if not self._torque:
            return f"%I.{'ER' if error else 'OU'}"
        name = "%x.e%A" if error else "%x.o%A"
        return name if job.task is None else f"{name}-%a"

    def task_id(self, array_id: str, task: int) -> str:
        return array_id.replace("[]", f"[{task}]")

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        return [Command((POSIX_PROGRAMS[verb], *chunk)) for chunk in chunks(ids)]

    def _history_flags(self, connection: Connection) -> tuple[str, ...]:
        """Returns the flag that includes finished jobs. On Torque, -x would mean XML."""
        return () if self._torque or connection.cache.get("no history") else ("-x",)

    async def _jobs(self, connection: Connection, ids: Sequence[str]) -> list[Job]:
        jobs = parse_tasks(await self._records(connection, ids))
        known_ids = connection.cache.setdefault("ids", {})
        known_ids.update({job.number: job.array_id or job.id for job in jobs})
        return jobs

    async def _records(self, connection: Connection, ids: Sequence[str]) -> list[PbsObject]:
        """Lists the jobs, ignoring qstat's exit code: one unknown id sets it, but stops nothing."""
        records, history = [], self._history_flags(connection)
        for chunk in chunks(ids):
            command = Command((*self._listing, *history, *chunk), env=POSIX_ENV, lenient=True)
            listed, complaints = await run_and_parse(connection.run, command, _read)
            if history and _NO_HISTORY in complaints:
                connection.cache["no history"] = True
                return await self._records(connection, ids)
            records += listed
        return records


def _arity(flag: str) -> int:
    is_attached = len(flag) > 2
    return 0 if is_attached or flag[1] in "fGhInVXxz" else 1


async def _select(run: Runner, *options: str) -> list[str]:
    text = "".join(await run(Command(("qselect", *options), lenient=True)))
    _check(text)
    return re.findall(r"^\d+\S*$", text, re.MULTILINE)


def _unescaped(value: str) -> str:
    return re.sub(r"\\(.)", r"\1", value)


def _without_quoting(arguments: str) -> str:
    return re.sub(r"""[\s"'\\]""", "", arguments)


def _check(text: str) -> str:
    """Returns the complaints that are about single jobs; raises for any other."""
    complaints = _COMPLAINT.findall(text)
    if faults := [line for line in complaints if not _GONE.search(line)]:
        raise SchedulerError(quoted("\n".join(faults)))
    return "\n".join(complaints)


def _read(reply: Reply) -> tuple[list[PbsObject], str]:
    """Returns qstat's records, and its complaints about single jobs."""
    lines = list(listing.without_environments(reply))
    complaints = _check("".join(lines))
    kept = (line for line in lines if not _COMPLAINT.match(line))
    return list(listing.records(kept, listing.JOBS)), complaints


def parse_tasks(records: Sequence[PbsObject]) -> list[Job]:
    """Returns one job for each task.

    An array's own record only sums up its tasks, so it is dropped where they are listed. A hold
    shows on that record alone, and is passed on to them.
    """
    jobs = list(_tracked_jobs(records))
    arrays = {job.id: job for job in jobs if job.id == job.array_id}
    tasks = [job for job in jobs if job.id not in arrays]
    for position, job in enumerate(tasks):
        array = arrays.get(job.array_id)
        if array and array.wait and job.wait and job.wait.outlook is Outlook.QUEUED:
            tasks[position] = job._replace(wait=array.wait)
    listed = {job.array_id for job in tasks}
    return tasks + [job for job in arrays.values() if job.id not in listed]


def _tracked_jobs(records: Sequence[PbsObject]) -> Iterator[Job]:
    reader = JobReader({}, UTC)
    for record in records:
        with suppress(*BAD_RECORD):
            job, fields = reader.job(record), record.attributes
            status = fields.get("Exit_status", fields.get("exit_status"))
            state, wait = job.state, job.wait
            if state is JobState.ENDED:  # it never ran; a deleted task has no substate until later
                deleted = fields.get("substate") == _DELETED or job.native_state == "X"
                state = JobState.CANCELLED if deleted else JobState.UNKNOWN
            elif state is JobState.FAILED and fields.get("substate") == _DELETED:
                state = JobState.CANCELLED  # a shell in between turns the signal into a plain code
            if wait and "u" in fields.get("Hold_Types", ""):
                wait = common.HELD
            ran = job.state not in FINISHED or status is not None
            code = (
                _reported_code(status) if state in (JobState.COMPLETED, JobState.FAILED) else None
            )
            outcome = Outcome(code, _failure(status, fields))
            yield job._replace(
                state=state,
                task=next(iter(Ref.of(job.id).tasks), None),
                start=job.start if ran and not wait else None,
                end=job.end if job.state in FINISHED else None,
                wait=wait,
                outcome=outcome if job.state in FINISHED else None,
                use=Use(
                    values.duration(fields.get("resources_used.cput")),
                    values.size(fields.get("resources_used.mem")),
                ),
            )


def _reported_code(status: str | None) -> int | None:
    """Returns the exit code. A status above 256 is a signal, and one below 0 the server's own."""
    if status is None or (number := int(status)) < 0:
        return None
    return exit_code(number, max(0, number - 256))


def _failure(status: str | None, fields: Mapping[str, str]) -> str:
    """Returns the server's comment if the server itself ended the job."""
    return clean(fields.get("comment", "")) if status and int(status) < 0 else ""
