"""Following jobs through qstat. Finished ones are known only while the server keeps them."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, SchedulerError
from cluster_tui.model.job import Job, JobState, Outcome, Outlook, Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.use import Details, LiveAnswer, StepSample, Use, UseSample
from cluster_tui.model.user_queries import (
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
from cluster_tui.schedulers import common, qsub
from cluster_tui.schedulers.answering import Connection, answers
from cluster_tui.schedulers.common import POSIX_ENV, POSIX_PROGRAMS
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.pbs import endings, listing, unmade_tasks, values
from cluster_tui.schedulers.pbs.jobs import JobReader
from cluster_tui.schedulers.pbs.listing import PbsObject
from cluster_tui.schedulers.pbs.submitter import native_path
from cluster_tui.schedulers.responses import quoted
from cluster_tui.schedulers.tracker import Tracker, chunks, is_same_folder

_NO_HISTORY = "not configured to maintain job history"
_GONE = re.compile(rf"Unknown Job Id|Job has finished|{_NO_HISTORY}", re.IGNORECASE)
_COMPLAINT = re.compile(r"^(?:qstat:|qselect:|Connection refused|PBS is not).*", re.MULTILINE)
_WORKDIR = re.compile(r"PBS_O_WORKDIR=((?:\\.|[^,\n\\])*)")
_ARGUMENTS = re.compile(r"^ +(?:Submit_arguments|submit_args) = (.*)", re.MULTILINE)
_SETTINGS = {"Job_Name": "-N", "queue": "-q", "Account_Name": "-A"}
_TIMES = ("cput", "walltime")
_MOST_BY_ID = 500  # Torque's qstat makes a request for each id, and one for the whole list
_OVER = ("F", "C", "X")
_FINAL_SUBSTATES = ("91", "92", "93")


class PbsTracker(Tracker):
    def __init__(self, *, torque: bool, unwrapped: bool) -> None:
        self._listing = ("qstat", "-f", "-t", "-w") if unwrapped else ("qstat", "-f", "-t")
        self._torque = torque
        self.keeps_arrays = not torque

    @answers(QueuedJobs)
    async def queued(self, query: QueuedJobs, connection: Connection) -> list[Job]:
        if not query.refs:
            own = await _select(connection.run, "-u", query.user)
            if self._torque and len(own) > _MOST_BY_ID:
                jobs = await self._jobs(connection, [], everyones=True)
                return [job for job in jobs if job.user == query.user]
            return await self._jobs(connection, own)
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

    @answers(JobDetails)
    async def details(self, query: JobDetails, connection: Connection) -> Details:
        details = await super().details(query, connection)
        if query.job.state is JobState.CANCELLED:
            for record in await self._records(connection, [query.job.id]):
                return details._replace(cancelled_by=endings.deleted_by(record.attributes))
        return details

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

    def own_output(self, job: Job) -> str:
        suffix = "" if job.task is None else "-%a" if self._torque else ".%a"
        return f"%x.o%A{suffix}"

    def task_id(self, array_id: str, task: int) -> str:
        return array_id.replace("[]", f"[{task}]")

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        return [Command((POSIX_PROGRAMS[verb], *chunk)) for chunk in chunks(ids)]

    def _history_flags(self, connection: Connection) -> tuple[str, ...]:
        """Returns the flag that includes finished jobs. On Torque, -x would mean XML."""
        return () if self._torque or connection.cache.get("no history") else ("-x",)

    async def _jobs(
        self, connection: Connection, ids: Sequence[str], *, everyones: bool = False
    ) -> list[Job]:
        if everyones:
            command = Command(self._listing, env=POSIX_ENV, lenient=True)
            records, _ = await run_and_parse(connection.run, command, _read)
        else:
            records = await self._followed(connection, await self._records(connection, ids))
        jobs = parse_tasks(records)
        if self._torque:
            jobs += await self._unmade(connection, ids, jobs)
        known_ids = connection.cache.setdefault("ids", {})
        known_ids.update({job.number: job.array_id or job.id for job in jobs})
        return jobs

    async def _followed(self, connection: Connection, records: list[PbsObject]) -> list[PbsObject]:
        """Replaces the record of a job that was moved by that of its new server, if it answers."""
        by_id = {record.name: record for record in records}
        for record in records:
            server = record.attributes.get("queue", "").partition("@")[2].strip()
            if record.attributes.get("job_state") == "M" and server:
                with suppress(SchedulerError):
                    there = await self._records(connection, [f"{record.name}@{server}"])
                    by_id |= {each.name: each for each in there}
        return list(by_id.values())

    async def _unmade(
        self, connection: Connection, ids: Sequence[str], listed: Sequence[Job]
    ) -> list[Job]:
        """Returns the tasks that Torque has yet to make. An array's request is asked for once."""
        requests = connection.cache.setdefault("array requests", {})
        last_tasks, numbers = unmade_tasks.last_tasks(listed), {job.number for job in listed}
        without_tasks = [id for id in ids if "[]" in id and Ref.of(id).number not in numbers]
        rest = []
        for chunk in chunks([*without_tasks, *(last_tasks.keys() - requests.keys())]):
            # Given an array's id and no -t, qstat of 6.1 lists all the server's jobs.
            command = Command(("qstat", "-f", *chunk), env=POSIX_ENV, lenient=True)
            records, _ = await run_and_parse(connection.run, command, _read)
            arrays = unmade_tasks.arrays_among(records)
            requests |= {id: unmade_tasks.indexes_of(record) for id, record in arrays.items()}
            maybe_new = {Ref.of(id).number for id in chunk if id in without_tasks}
            for array in _tracked_jobs(list(arrays.values())):
                if array.number in maybe_new and array.wait:
                    rest.append(unmade_tasks.unmade(array, requests))
        rest += (unmade_tasks.unmade(task, requests) for task in last_tasks.values())
        return [task for job in rest if job for task in self.tasks_of(job)]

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
            state, wait, outcome = job.state, job.wait, None
            if job.native_state in _OVER or _has_ended_elsewhere(fields):
                state, outcome = _outcome(job, fields)
                wait = None
            if wait and "u" in fields.get("Hold_Types", ""):
                wait = common.HELD
            ran = not outcome or endings.status_of(fields) is not None
            yield job._replace(
                state=state,
                task=next(iter(Ref.of(job.id).tasks), None),
                start=job.start if ran and not wait else None,
                end=job.end if job.native_state in _OVER else None,
                wait=wait,
                outcome=outcome,
                use=Use(
                    values.duration(fields.get("resources_used.cput")),
                    values.size(fields.get("resources_used.mem")),
                ),
            )


def _has_ended_elsewhere(fields: Mapping[str, str]) -> bool:
    return fields["job_state"] == "M" and fields.get("substate") in _FINAL_SUBSTATES


def _outcome(job: Job, fields: Mapping[str, str]) -> endings.Ending:
    """A deleted task has no substate until its array has ended."""
    if job.native_state == "M" and endings.status_of(fields) is None:
        remark = "It has ended on another server, which does not say how."
        return endings.Ending(JobState.UNKNOWN, Outcome(remark=remark))
    if (ending := endings.ending(fields)).state is not JobState.ENDED:
        return ending
    return endings.Ending(JobState.CANCELLED if job.native_state == "X" else JobState.UNKNOWN)
