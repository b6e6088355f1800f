"""How jobs stand: by the queue, else the accounts, else what was seen before, else unknown."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from cluster_tui.model.errors import InputError, SchedulerError
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import JobState
from cluster_tui.model.report import FINAL, Ref, Report, by_number
from cluster_tui.model.text import natural_key
from cluster_tui.services.jobs import merging
from cluster_tui.services.jobs.session import Session
from cluster_tui.services.jobs.store import Record
from cluster_tui.services.jobs.targets import is_whole, resolved, selects, to_ask
from cluster_tui.services.source import Origin

_FORGOTTEN = "Neither the queue nor the accounts know it."
_Tasks = dict[str, Report]


class Tracking:
    def __init__(self, session: Session) -> None:
        if session.collector.source.origin is Origin.SAVED:
            raise InputError("a saved picture does not tell how its jobs went on")
        self.session = session
        self._seen: dict[str, _Tasks] = defaultdict(dict)
        """The last word on each task, by the number of its job."""
        self._gone_since: dict[Ref, float] = {}

    def resolved(self, refs: Sequence[Ref]) -> list[Ref]:
        return resolved(self.session.store, refs)

    def record_of(self, report: Report) -> Record | None:
        record = self.session.store.find({report.number}).get(report.number)
        return merging.own_record(record, [report])

    async def look(self, refs: Sequence[Ref], *, thorough: bool = False) -> list[Report]:
        found = await self.look_each(self.resolved(refs), thorough=thorough)
        return list({report.id: report for own in found.values() for report in own}.values())

    async def settled(self, refs: Sequence[Ref]) -> list[Report]:
        """Waits out the lag of the accounts, unless other tasks are still to run."""
        while True:
            reports = await self.look(refs, thorough=True)
            lagging = any(report.state is JobState.ENDED for report in reports)
            if not lagging or any(report.active for report in reports):
                return reports
            await asyncio.sleep(self.session.collector.source.settings.min_interval)

    async def look_each(
        self, refs: Sequence[Ref], *, thorough: bool = False
    ) -> dict[Ref, list[Report]]:
        """For resolved ids, a report for each task. ENDED is one whose outcome may still come.

        Accounts can be costly, so they are asked once all of an id's tasks have left the queue,
        or with `thorough`.
        """
        session = self.session
        records = session.store.find({ref.number for ref in refs})
        asked = dict.fromkeys(each for ref in refs for each in to_ask(ref, records.get(ref.number)))
        listed = await session.tracker.queued(session.run, session.user, list(asked))
        records |= session.store.find({report.number for report in listed} - records.keys())
        queue = by_number(merging.indexed(listed, records.values()))
        aliases = {name: n for n, own in queue.items() for r in own for name in (r.raw_id, r.id)}
        numbers = {
            ref: ref.number if ref.number in queue else aliases.get(ref.number, ref.number)
            for ref in refs
        }
        over = {
            number: None
            for ref, number in numbers.items()
            if thorough or not any(r.active and selects(ref, r) for r in queue.get(number, ()))
        }
        try:
            accounts, failure = await self._accounted(over, records), None
        except SchedulerError as error:
            accounts, failure = {}, error
        known, submitted = {}, {}
        for number in set(numbers.values()):
            told = (accounts or {}).get(number, []), queue.get(number, [])
            known[number], submitted[number] = self.merge(number, records.get(number), *told)
        found = {
            ref: self._select(ref, known[n], submitted[n], accounted=accounts is not None)
            for ref, n in numbers.items()
        }
        if failure and not all(r.active or r.state in FINAL for own in found.values() for r in own):
            self._gone_since.clear()
            raise failure
        return found

    def merge(
        self,
        number: str,
        record: Record | None,
        accounts: Sequence[Report],
        queue: Sequence[Report],
    ) -> tuple[_Tasks, _Tasks]:
        """The tasks that something is known of now, and all that there are known to be.

        Outcomes go into the record, as the scheduler will forget them.
        """
        record, seen = merging.own_record(record, [*accounts, *queue]), self._seen[number]
        before = (*(record.outcomes if record else ()), *seen.values())
        tasks = merging.merged(self.session.user, before, accounts, queue)
        tasks = merging.without_strays(tasks, record)
        seen |= tasks
        if record:
            self.session.store.add_outcomes(record, [r for r in tasks.values() if r.state in FINAL])
        return tasks, merging.expected(record, self.session.tracker, seen=bool(seen)) | seen

    def remember(self, reports: Iterable[Report]) -> None:
        """Outcomes that no scheduler will tell later."""
        for number, own in by_number(reports).items():
            self.merge(number, self.record_of(own[0]), own, ())

    def outcomes_seen(self) -> list[Report]:
        return [r for own in self._seen.values() for r in own.values() if r.state in FINAL]

    async def _accounted(
        self, numbers: Collection[str], records: Mapping[str, Record]
    ) -> dict[str, list[Report]] | None:
        session = self.session
        if not numbers:
            return {}
        times = {n: records[n].time - merging.SAME_SUBMISSION for n in numbers if n in records}
        since = min(times.values()) if len(times) == len(numbers) else None
        reports = await session.tracker.accounted(session.run, session.user, list(numbers), since)
        if reports is None:
            return None
        # An id that has come round again still has its old accounts.
        found = by_number(r for r in reports if (r.submit or 0) >= times.get(r.number, 0))
        tasks = (report for own in found.values() for report in own if report.array_id)
        return {report.raw_id: [report] for report in tasks} | found

    def _select(
        self, ref: Ref, known: _Tasks, submitted: _Tasks, *, accounted: bool
    ) -> list[Report]:
        tracker = self.session.tracker
        chosen = [report for report in known.values() if selects(ref, report)]
        missing = [r for id, r in submitted.items() if id not in known and selects(ref, r)]
        array_id = next((r.array_id for r in submitted.values()), "") or ref.number
        unheard_of = set(ref.tasks) - {report.task for report in (*chosen, *missing)}
        if unheard_of and submitted and self.record_of(next(iter(submitted.values()))):
            raise InputError(f"{ref.number} has no task {spell_indexes(unheard_of)}")
        missing += (
            Report(tracker.task_id(array_id, n), JobState.UNKNOWN, array_id, n) for n in unheard_of
        )
        if running := any(report.active for report in chosen):
            self._gone_since.pop(ref, None)
        now = time.monotonic()
        waited = 0 if running else now - self._gone_since.setdefault(ref, now)
        may_come = running or (accounted and waited < tracker.lag)
        if not (chosen or missing) or (
            may_come and not missing and self._may_lack_tasks(ref, chosen)
        ):
            missing.append(Report(ref.number, JobState.UNKNOWN))
        elif not (accounted or tracker.keeps_arrays) and self._is_foreign_array(ref, chosen):
            words = (
                f"tasks of {ref.number} that ended a while ago may be missing: nothing keeps them"
            )
            self.session.store.notices[words] = None
        state, remark = (JobState.ENDED, "") if may_come else (JobState.UNKNOWN, _FORGOTTEN)
        chosen += (report._replace(state=state, wait=None, remark=remark) for report in missing)
        return sorted(chosen, key=lambda report: natural_key(report.id))

    def _may_lack_tasks(self, ref: Ref, chosen: Sequence[Report]) -> bool:
        """Accounts that come task by task do not tell whether more are to come."""
        ended = not any(report.active for report in chosen)
        return (
            ended
            and not self.session.tracker.lists_finished
            and self._is_foreign_array(ref, chosen)
        )

    def _is_foreign_array(self, ref: Ref, chosen: Sequence[Report]) -> bool:
        first = chosen[0] if chosen else None
        return bool(first and first.array_id and is_whole(ref, first) and not self.record_of(first))
