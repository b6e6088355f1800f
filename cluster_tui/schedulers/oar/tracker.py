"""Following jobs through OAR's web interface, which keeps them for ever."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from cluster_tui.batch.paths import LogPaths, from_native
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import (
    BAD_RECORD,
    DeclinedError,
    MissingError,
    NotFoundError,
    SchedulerError,
)
from cluster_tui.model.job import Job, JobState, Outcome, Verb
from cluster_tui.model.text import clean
from cluster_tui.model.user_queries import (
    AccountedJobs,
    Dependents,
    IsSubmittedJob,
    JobHistory,
    JobLogPaths,
    QueuedJobs,
)
from cluster_tui.schedulers.answering import Connection, answers
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.oar import web
from cluster_tui.schedulers.oar.jobs import parse_job
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.responses import Response
from cluster_tui.schedulers.tracker import Tracker, as_tracked, chunks, exit_code

Item = dict[str, Any]
_IDS_PER_ADDRESS = 200
_MOST_ITEMS = 100_000
_ACTIONS = {Verb.CANCEL: "deletions", Verb.HOLD: "holds", Verb.RELEASE: "resumptions"}
_PROGRAMS = {"deletions": "oardel", "holds": "oarhold", "resumptions": "oarresume"}
_ENDINGS = {
    "WALLTIME": JobState.TIMEOUT,
    "BESTEFFORT_KILL": JobState.PREEMPTED,
    "FRAG_JOB_REQUEST": JobState.CANCELLED,  # comes with the other two as well
}
_ERROR_STATES = ("Error", "toError")


class OarTracker(Tracker):
    keeps_arrays = reads_marks = True
    lag = 3  # OAR leaves a job out of its lists for a moment while launching it

    def __init__(self, interface: web.Web) -> None:
        self._web = interface
        self.acts_on_arrays = not interface.is_3  # it would hold and release only the first task

    @answers(QueuedJobs)
    async def queued(self, query: QueuedJobs, connection: Connection) -> list[Job]:
        run = connection.run
        if not query.refs:
            return await self._jobs(connection, await self._items(run, f"user={quote(query.user)}"))
        singles = [ref.number for ref in query.refs if not ref.array]
        jobs = await self._jobs(connection, await self._by_id(connection, singles))
        for number in {ref.number for ref in query.refs if ref.array}:
            tasks = await self._jobs(connection, await self._items(run, f"array={number}"))
            for index, task in enumerate(tasks, 1):
                jobs.append(task._replace(array_id=f"{number}[]", task=index))
        return jobs

    @answers(IsSubmittedJob)
    async def recognises(self, query: IsSubmittedJob, connection: Connection) -> bool | None:
        command = Command(("GET", self._web.path(f"jobs/{query.job.id}")))
        item = await run_and_parse(connection.run, command, read_json)
        return query.sent.mark in str(item["command"]) if "command" in item else None

    @answers(Dependents)
    async def dependents(self, query: Dependents, connection: Connection) -> Mapping[str, str]:
        if not self._web.is_3:
            return await super().dependents(query, connection)
        first = min(map(int, query.numbers))
        for job in await self.queued(QueuedJobs(query.user), connection):
            if job.wait and int(job.id) > first and job.number not in query.numbers:
                raise MissingError(f"OAR 3 does not report whether job {job.id} waits for it")
        return {}

    @answers(AccountedJobs)
    async def accounted(self, query: AccountedJobs, connection: Connection) -> list[Job]:
        """Finds nothing, since the queue has finished jobs too. None would skip the `lag`."""
        return []

    @answers(JobHistory)
    async def history(self, query: JobHistory, connection: Connection) -> list[Job]:
        states = "states=Terminated&states=Error" if self._web.is_3 else "state=Terminated,Error"
        start = "start_time" if self._web.is_3 else "from"
        user = f"user={quote(query.user)}&" if query.user and "," not in query.user else ""
        items = await self._items(connection.run, f"{user}{states}&{start}={query.since}")
        if len(items) >= _MOST_ITEMS:
            raise SchedulerError(f"more than {_MOST_ITEMS:,} jobs; choose a shorter period")
        return await self._jobs(connection, items)

    @answers(JobLogPaths)
    async def log_paths(self, query: JobLogPaths, connection: Connection) -> LogPaths | None:
        items = await self._by_id(connection, [query.job.id])
        if not items:
            return None
        item = items[0]
        native = (str(item.get(key) or "") for key in ("stdout_file", "stderr_file"))
        output, error = (from_native(path, {"%jobid%": "%j"}) for path in native)
        paths = LogPaths(output, "" if error == output else error)
        return paths.under(str(item.get("launching_directory") or "~")) if output else None

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        def path(job_id: str) -> str:
            number, is_array = job_id.removesuffix("[]"), job_id.endswith("[]")
            action = f"{number}/{_ACTIONS[verb]}/new"
            return self._web.path(f"jobs/array/{action}" if is_array else f"jobs/{action}")

        return [Command(("POST", path(job_id)), stdin="{}") for job_id in ids]

    async def send(self, run: Runner, command: Command) -> Response:
        return await web.send(run, command)

    def shown(self, command: Command) -> str:
        number, action = re.findall(r"(\d+)/(\w+)/new", command.argv[1])[0]
        if "array" in command.argv[1]:
            return f"{_PROGRAMS[action]} --array {number}"
        return f"{_PROGRAMS[action]} {number}"

    async def _by_id(
        self, connection: Connection, ids: Sequence[str], *, details: bool = False
    ) -> list[Item]:
        run = connection.run
        items: list[Item] = []
        for chunk in chunks(ids, _IDS_PER_ADDRESS):
            query = "job_ids=" + "&job_ids=".join(chunk)
            if not self._web.is_3:
                query = "ids=" + ":".join(chunk)
            listed = await self._items(run, query, details=details)
            items += (item for item in listed if str(item["id"]) in chunk)
        if self._web.is_3:  # its lists lack a job that was deleted before it started
            ended: dict[str, Item] = connection.cache.setdefault("unlisted jobs", {})
            for number in sorted(set(ids) - {str(item["id"]) for item in items}):
                command = Command(("GET", f"jobs/{number}?details=true"))
                with suppress(DeclinedError, NotFoundError):  # an unknown id gives status 500
                    items.append(ended.get(number) or await run_and_parse(run, command, read_json))
                    if _has_its_last_events(items[-1]):
                        ended[number] = items[-1]
        return items

    async def _items(self, run: Runner, query: str, *, details: bool = False) -> list[Item]:
        if self._web.is_3:
            listing = "jobs?details=true&"
        else:
            listing = "jobs/details.json?" if details else "jobs/table.json?"
        path = f"{listing}{query}&limit={_MOST_ITEMS}"
        items = (await run_and_parse(run, Command(("GET", path)), read_json)).get("items")
        listed = items if isinstance(items, list) else []
        valid = (
            item for item in listed if isinstance(item, dict) and str(item.get("id")).isdigit()
        )
        return sorted(valid, key=lambda item: int(item["id"]))

    async def _jobs(self, connection: Connection, items: Sequence[Item]) -> list[Job]:
        # Only the costly listing has a job's events, so they are fetched once, and only for errors.
        events: dict[int, list[Item]] = connection.cache.setdefault("events", {})
        events |= {int(it["id"]): it["events"] for it in items if _has_its_last_events(it)}
        in_error = (item for item in items if item.get("state") == "Error")
        new = [str(item["id"]) for item in in_error if int(item["id"]) not in events]
        for item in await self._by_id(connection, new, details=True):
            events[int(item["id"])] = item.get("events") or []
        sizes = Counter(item.get("array_id") for item in items)
        jobs = []
        for item in items:
            with suppress(*BAD_RECORD):
                job = _job(item, events.get(int(item["id"]), []))
                is_alone = sizes[item.get("array_id")] == 1 and job.number == job.id
                jobs.append(job._replace(array_id="") if is_alone else job)
        return jobs


async def task_ids(run: Runner, array: str, count: int) -> tuple[str, ...]:
    """Returns the ids of an array that OAR 3 has just made, in the order of its tasks."""
    command = Command(("GET", f"jobs?array={array}&limit={_MOST_ITEMS}"))
    ids: list[int] = []
    with suppress(*BAD_RECORD):
        ids = sorted(int(item["id"]) for item in read_json(await run(command))["items"])
    if len(ids) != count:
        raise SchedulerError(f"OAR lists {len(ids)} of the {count} tasks of job {array}")
    return tuple(map(str, ids))


def _has_its_last_events(item: Item) -> bool:
    return item.get("state") == "Error" and bool(item.get("events"))


def _job(item: Mapping[str, Any], events: Sequence[Item]) -> Job:
    named = {"name": item.get("job_name"), "owner": item.get("job_user") or item.get("user")}
    job = as_tracked(parse_job(named | dict(item), {}).job)
    if job.state is not JobState.ENDED:
        return job
    if item["state"] == "toError":
        return job._replace(state=JobState.COMPLETING, end=None)
    status = item.get("exit_code")
    code = None if status is None else exit_code(int(status) >> 8, int(status) & 127)
    state = JobState.FAILED if code else JobState.COMPLETED
    remark = ""
    if item["state"] in _ERROR_STATES:
        kinds = {event.get("type") for event in events}
        state = next((_ENDINGS[kind] for kind in _ENDINGS if kind in kinds), JobState.FAILED)
        if state is JobState.FAILED:
            remark = str(events[0].get("description") if events else item.get("message"))
        if state is not JobState.FAILED or not code:
            code = None
    elif code is None:
        state = JobState.UNKNOWN
    ran = item.get("assigned_moldable_job", 1)
    return job._replace(
        state=state,
        start=job.start if ran else None,
        end=int(item.get("stop_time") or 0) or None,
        outcome=Outcome(code, clean(remark)),
    )
