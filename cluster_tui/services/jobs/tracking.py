"""How jobs stand: by the queue, else the accounts, else what was seen before, else unknown."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from cluster_tui.model.errors import InputError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import ACTIVE, FINAL, Ref, Report, by_number, number_of
from cluster_tui.model.text import natural_key
from cluster_tui.services.jobs.session import Session
from cluster_tui.services.jobs.store import Record
from cluster_tui.services.source import Origin

_SAME_SUBMISSION = 600  # seconds between our clock and the scheduler's
_FORGOTTEN = "Neither the queue nor the accounts know it."


class Tracking:
    def __init__(self, session: Session) -> None:
        if session.collector.source.origin is Origin.SAVED:
            raise InputError("a saved picture does not tell how its jobs went on")
        self.session = session
        self._seen: dict[str, dict[str, Report]] = defaultdict(dict)
        """The last word on each task, by the number of its job."""
        self._gone_since: dict[str, float] = {}

    def record_of(self, report: Report) -> Record | None:
        record = self.session.store.find({report.number}).get(report.number)
        return record if record and belongs(report, record) else None

    def whole(self, refs: Sequence[Ref]) -> list[Ref]:
        """With the other arrays that one request took."""
        records = self.session.store.find({ref.number for ref in refs})
        return [
            each
            for ref in refs
            for record in [None if ref.exact else records.get(ref.number)]
            for each in [ref, *(_part(ref, part) for part in (record.parts if record else ()))]
            if not (record and record.parts and ref.tasks) or self._holds(each)
        ] or list(refs)

    def _holds(self, ref: Ref) -> bool:
        record = self.session.store.find({ref.number}).get(ref.number)
        return bool(record and set(ref.tasks) & set(record.tasks))

    async def look(self, refs: Sequence[Ref], *, thorough: bool = False) -> list[Report]:
        found = await self.look_each(self.whole(refs), thorough=thorough)
        return list({report.id: report for own in found.values() for report in own}.values())

    async def settled(self, refs: Sequence[Ref]) -> list[Report]:
        """Waits out the lag of the accounts, unless other tasks are still to run."""
        while True:
            reports = await self.look(refs, thorough=True)
            states = {report.state for report in reports}
            if JobState.ENDED not in states or states & ACTIVE:
                return reports
            await asyncio.sleep(self.session.collector.source.settings.min_interval)

    async def look_each(
        self, refs: Sequence[Ref], *, thorough: bool = False
    ) -> dict[Ref, list[Report]]:
        """One report for each task. ENDED stands for one whose outcome may still come.

        Accounts can be costly, so they are asked once all of an array has left the queue, or
        with `thorough`.
        """
        session = self.session
        records = session.store.find({ref.number for ref in refs})
        asked = [each for ref in refs for each in _as_asked(ref, records.get(ref.number))]
        listed = await session.tracker.queued(session.run, session.user, asked)
        records |= session.store.find({report.number for report in listed} - records.keys())
        queue = by_number(indexed(listed, records))
        numbers = {ref: _number(ref, queue, records) for ref in refs}
        open_numbers = [
            number
            for number in dict.fromkeys(numbers.values())
            if thorough or not any(report.active for report in queue.get(number, ()))
        ]
        accounts = await self._accounted(open_numbers, records)
        found = {}
        for ref, number in numbers.items():
            own = queue.get(number, []), (accounts or {}).get(number, [])
            record = records.get(number)
            if record and not all(belongs(report, record) for report in [*own[0], *own[1]]):
                record = None
            tasks = self._merged(number, *own, record)
            lag = session.tracker.lag if accounts is not None else 0
            found[ref] = self._with_the_missing(ref, number, tasks, record, lag)
        return found

    def last_seen(self) -> Iterator[Report]:
        """Of the tasks that have been looked at, those whose end is known."""
        return (r for own in self._seen.values() for r in own.values() if r.state in FINAL)

    def remember(self, reports: Iterable[Report]) -> None:
        """Outcomes that no scheduler will tell later."""
        for number, own in by_number(reports).items():
            self._seen[number] |= {report.id: report for report in own}
            if record := self.record_of(own[0]):
                self.keep(record, own)

    async def _accounted(
        self, numbers: Sequence[str], records: Mapping[str, Record]
    ) -> dict[str, list[Report]] | None:
        session = self.session
        if not numbers:
            return {}
        known = [records[number].time for number in numbers if number in records]
        since = min(known) if len(known) == len(numbers) else None
        reports = await session.tracker.accounted(session.run, session.user, numbers, since)
        if reports is None:
            return None
        # An id that has come round again still has its old accounts.
        times = {number: record.time - _SAME_SUBMISSION for number, record in records.items()}
        return by_number(r for r in reports if (r.submit or 0) >= times.get(r.number, 0))

    def _merged(
        self,
        number: str,
        queue: Sequence[Report],
        accounts: Sequence[Report],
        record: Record | None,
    ) -> dict[str, Report]:
        """Without the tasks of which nothing is known now."""
        kept = (*(record.outcomes if record else ()), *self._seen[number].values())
        tasks = {report.id: report for report in kept if report.state in FINAL}
        for report in accounts:
            # The queue is asked for the user's own jobs only, and of those it has the last word.
            if report.state in FINAL or report.user != self.session.user:
                tasks[report.id] = report
        for report in queue:
            fuller = tasks.get(report.id)
            if not (fuller and fuller.state is report.state and fuller.cpu_seconds is not None):
                tasks[report.id] = report
        tasks = {report.id: report for report in without_strays(tasks.values(), record)}
        self._seen[number] |= tasks
        if record:
            self.keep(record, tasks.values())
        return tasks

    def keep(self, record: Record, reports: Iterable[Report]) -> None:
        stored = set(record.outcomes)
        if new := {r.id: r for r in reports if r.state in FINAL and r not in stored}:
            self.session.store.change(
                record,
                lambda latest: {
                    "outcomes": tuple(({r.id: r for r in latest.outcomes} | new).values())
                },
            )

    def _with_the_missing(
        self, ref: Ref, number: str, tasks: Mapping[str, Report], record: Record | None, lag: float
    ) -> list[Report]:
        tracker, seen = self.session.tracker, self._seen[number]
        expected = {report.id: report for report in self.expected(record, known=bool(seen))} | seen
        missing = [report for report in expected.values() if report.id not in tasks]
        running = any(report.active for report in tasks.values())
        if running:
            self._gone_since.pop(number, None)
        waited = (
            0
            if running
            else time.monotonic() - self._gone_since.setdefault(number, time.monotonic())
        )
        state = JobState.ENDED if running or waited < lag else JobState.UNKNOWN
        reason = _FORGOTTEN if state is JobState.UNKNOWN else ""
        gone = [r._replace(state=state, wait=None, remark=reason) for r in missing]
        chosen = [report for report in [*tasks.values(), *gone] if _names(ref, report)]
        # Accounts that come task by task do not tell whether more are to come.
        unsure = not (record or ref.tasks or tracker.lists_finished or running or missing)
        if not chosen or (unsure and chosen[0].array_id and state is JobState.ENDED):
            ids = [tracker.task_id(self._array_id(number), task) for task in ref.tasks]
            state = JobState.UNKNOWN if running else state
            chosen += (Report(each, state, remark=reason) for each in ids or [ref.number])
        return sorted(chosen, key=lambda report: natural_key(report.id))

    def _array_id(self, number: str) -> str:
        return next((report.array_id for report in self._seen[number].values()), "") or number

    def expected(self, record: Record | None, *, known: bool) -> list[Report]:
        """`known`: a job that is no array has been seen, perhaps in several components."""
        if record is None or (known and not record.tasks):
            return []
        whole = Report(record.id, JobState.UNKNOWN, name=record.name, submit=record.time)
        array_id = f"{record.id}[]" if record.task_ids else record.id
        ids = record.task_ids or [self.session.tracker.task_id(array_id, n) for n in record.tasks]
        tasks = zip(ids, record.tasks, strict=True)
        return [whole._replace(id=id, array_id=array_id, task=n) for id, n in tasks] or [whole]


def belongs(report: Report, record: Record) -> bool:
    """Ids come round again. A requeued job has a later time, but the same name."""
    late = abs((report.submit or record.time) - record.time)
    return report.name == record.name or late <= _SAME_SUBMISSION


def without_strays(reports: Collection[Report], record: Record | None) -> list[Report]:
    """Slurm's accounts can list a task under the number of its array, as if it were a job."""
    array = any(report.task is not None for report in reports) or bool(record and record.tasks)
    return [r for r in reports if r.array_id or r.id != r.raw_id or not array]


def indexed(reports: Iterable[Report], records: Mapping[str, Record]) -> list[Report]:
    """Where tasks are jobs with numbers of their own, only the record knows their indexes."""
    tasks = {
        task_id: (record, task)
        for record in records.values()
        for task_id, task in zip(record.task_ids, record.tasks, strict=False)
    }
    return [
        report._replace(array_id=f"{found[0].id}[]", task=found[1])
        if (found := tasks.get(report.id)) and belongs(report, found[0])
        else report
        for report in reports
    ]


def _part(ref: Ref, part: str) -> Ref:
    return ref._replace(number=number_of(part))


def _as_asked(ref: Ref, record: Record | None) -> list[Ref]:
    if record and record.task_ids:
        return [Ref(task_id) for task_id in record.task_ids]
    return [ref._replace(array=ref.array or bool(record and record.tasks))]


def _number(ref: Ref, queue: Mapping[str, Sequence[Report]], records: Mapping[str, Record]) -> str:
    """A task can be named by a number of its own."""
    if ref.number in queue or ref.number in records:
        return ref.number
    tasks = (report for reports in queue.values() for report in reports)
    return next((r.number for r in tasks if ref.number in (r.id, r.raw_id)), ref.number)


def _names(ref: Ref, report: Report) -> bool:
    server = report.id.partition(".")[2].partition(".")[0]
    if ref.server and ref.server.partition(".")[0] != server:
        return False
    if ref.tasks:
        return report.task in ref.tasks
    if report.number != ref.number or (ref.exact and report.id.isdecimal() and not ref.array):
        return ref.number in (report.id, report.raw_id)
    return True
