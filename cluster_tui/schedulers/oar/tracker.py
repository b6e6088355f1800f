"""Following jobs through OAR's web interface, which keeps them for ever."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import quote

from cluster_tui.batch.paths import LogPaths, from_native
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import BAD_RECORD, NotFoundError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import Ref, Report, Verb
from cluster_tui.model.text import clean
from cluster_tui.schedulers.answers import Answer
from cluster_tui.schedulers.base import ask
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.oar import web
from cluster_tui.schedulers.oar.jobs import parse_job
from cluster_tui.schedulers.tracker import Fingerprint, Tracker, chunks, exit_code

Item = dict[str, Any]
_IDS_PER_ADDRESS = 200
_MOST, _MOST_IN_HISTORY = 100_000, 2_000
_ACTIONS = {Verb.CANCEL: "deletions", Verb.HOLD: "holds", Verb.RELEASE: "resumptions"}
_PROGRAMS = {"deletions": "oardel", "holds": "oarhold", "resumptions": "oarresume"}
_ENDINGS = {
    "WALLTIME": JobState.TIMEOUT,
    "BESTEFFORT_KILL": JobState.PREEMPTED,
    "FRAG_JOB_REQUEST": JobState.CANCELLED,  # comes with the other two as well
}
_STALE = ("Error", "toError")


class OarTracker(Tracker):
    keeps_arrays = reads_marks = True
    lag = 3  # it leaves a job out of its lists for a moment while it launches it

    def __init__(self, interface: web.Web) -> None:
        self._web = interface
        self._events: dict[int, list[Item]] = {}
        """Of jobs that ended in error; only the costly listing has them."""

    async def queued(self, run: Runner, user: str, refs: Sequence[Ref]) -> list[Report]:
        if not refs:
            return await self._reports(run, await self._items(run, f"user={quote(user)}"))
        singles = [ref.number for ref in refs if not ref.array]
        reports = await self._reports(run, await self._by_id(run, singles))
        for number in {ref.number for ref in refs if ref.array}:
            tasks = await self._reports(run, await self._items(run, f"array={number}"))
            reports += (r._replace(array_id=f"{number}[]", task=n) for n, r in enumerate(tasks, 1))
        return reports

    async def recognises(self, run: Runner, report: Report, sent: Fingerprint) -> bool | None:
        job = await ask(run, Command(("GET", self._web.path(f"jobs/{report.id}"))), read_json)
        return sent.mark in str(job["command"]) if "command" in job else None

    async def accounted(
        self, run: Runner, user: str, numbers: Sequence[str], since: int | None
    ) -> list[Report]:
        """The queue has them all, but `lag` holds."""
        return []

    async def history(self, run: Runner, user: str, since: int) -> list[Report]:
        states = "states=Terminated&states=Error" if self._web.is_3 else "state=Terminated,Error"
        start = "start_time" if self._web.is_3 else "from"
        query = f"user={quote(user)}&{states}&{start}={since}"
        return await self._reports(run, (await self._items(run, query))[-_MOST_IN_HISTORY:])

    async def log_paths(self, run: Runner, report: Report) -> LogPaths | None:
        for item in await self._by_id(run, [report.id]):
            told = (str(item.get(f"{key}_file") or "") for key in ("stdout", "stderr"))
            output, error = (from_native(path, {"%jobid%": "%j"}) for path in told)
            paths = LogPaths(output, "" if error == output else error)
            return paths.under(str(item.get("launching_directory") or "~")) if output else None
        return None

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        def path(job_id: str) -> str:
            number, whole = job_id.removesuffix("[]"), job_id.endswith("[]")
            if self._web.is_3:
                return f"jobs/{number}/{_ACTIONS[verb]}/new" + "?array=true" * whole
            return f"jobs/{'array/' * whole}{number}/{_ACTIONS[verb]}/new.json"

        return [Command(("POST", path(job_id)), stdin="{}") for job_id in ids]

    async def send(self, run: Runner, command: Command) -> Answer:
        return await web.send(run, command)

    def shown(self, command: Command) -> str:
        number, action = re.findall(r"(\d+)/(\w+)/new", command.argv[1])[0]
        return f"{_PROGRAMS[action]} {'--array ' * ('array' in command.argv[1])}{number}"

    async def _by_id(self, run: Runner, ids: Sequence[str], *, details: bool = False) -> list[Item]:
        found = []
        for chunk in chunks(ids, _IDS_PER_ADDRESS):
            query = "ids=" + ("&ids=" if self._web.is_3 else ":").join(chunk)
            found += await self._items(run, query, details=details)
        return found

    async def _items(self, run: Runner, query: str, *, details: bool = False) -> list[Item]:
        kind = "jobs/details.json?" if details else "jobs/table.json?"
        path = f"{'jobs?details=true&' if self._web.is_3 else kind}{query}&limit={_MOST}"
        try:
            items = (await ask(run, Command(("GET", path)), read_json)).get("items")
        except NotFoundError:
            if self._web.is_3:  # that is its empty list
                return []
            raise
        listed = items if isinstance(items, list) else []
        good = (item for item in listed if isinstance(item, dict) and str(item.get("id")).isdigit())
        return sorted(good, key=lambda item: int(item["id"]))

    async def _reports(self, run: Runner, items: Sequence[Item]) -> list[Report]:
        ended = (item for item in items if item.get("state") == "Error")
        new = [str(item["id"]) for item in ended if int(item["id"]) not in self._events]
        for item in await self._by_id(run, new, details=True):
            self._events[int(item["id"])] = item.get("events") or []
        sizes = Counter(item.get("array_id") for item in items)
        reports = []
        for item in items:
            with suppress(*BAD_RECORD):
                report = self._report(item)
                alone = sizes[item.get("array_id")] == 1 and report.number == report.id
                reports.append(report._replace(array_id="") if alone else report)
        return reports

    def _report(self, item: Mapping[str, Any]) -> Report:
        named = {"name": item.get("job_name"), "owner": item.get("job_user") or item.get("user")}
        job = parse_job(named | dict(item), {}).job
        report = next(self.reports_of(job._replace(array_id="")))._replace(array_id=job.array_id)
        if job.state is not JobState.ENDED:
            return report
        if item["state"] == "toError":
            return report._replace(state=JobState.COMPLETING)
        status, end = item.get("exit_code"), int(item.get("stop_time") or 0) or None
        code = None if status is None else exit_code(int(status) >> 8, int(status) & 127)
        state, reason = JobState.FAILED if code else JobState.COMPLETED, ""
        if item["state"] in _STALE:
            events = self._events.get(int(item["id"]), [])
            kinds = {event.get("type") for event in events}
            state = next((_ENDINGS[kind] for kind in _ENDINGS if kind in kinds), JobState.FAILED)
            if state is JobState.FAILED:
                reason = str(events[0].get("description") if events else item.get("message"))
            code = code if state is JobState.FAILED and code else None
        elif code is None:
            state = JobState.UNKNOWN
        ran = item.get("assigned_moldable_job", 1)
        return report._replace(
            state=state,
            exit_code=code,
            start=report.start if ran else None,
            end=end,
            remark=clean(reason),
        )
