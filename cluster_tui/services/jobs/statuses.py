"""How jobs stand: by the queue, else the accounts, else what was seen before, else unknown."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from cluster_tui.model import clock
from cluster_tui.model.about import Capability
from cluster_tui.model.errors import InputError, SchedulerError
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import FINAL, Job, JobState, Outcome
from cluster_tui.model.job_ids import Ref, cluster_of, on_cluster
from cluster_tui.model.tasks import by_number
from cluster_tui.model.text import natural_key
from cluster_tui.services.jobs import merging
from cluster_tui.services.jobs.accounting import Accounting
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.jobs.targets import is_whole, resolved, selects, to_ask

_FORGOTTEN = "Neither the queue nor the accounts know it."
_LONGEST_LAG = 600  # seconds for which accounting that lists a job as active is believed
_Tasks = dict[str, Job]


class StatusReader:
    def __init__(self, session: JobSession) -> None:
        session.cluster.require(Capability.FOLLOW)
        self.session = session
        self._accounting = Accounting(session)
        self._seen: dict[str, _Tasks] = defaultdict(dict)
        """The last word on each task, by the number of its job."""
        self._gone_since: dict[Ref, float] = {}
        self._outdated: set[str] = set()
        """The keys of the records whose ids have since gone to other jobs."""
        self._shadowed: set[str] = set()
        """The keys of the records on other clusters whose numbers mean a later job here."""
        self._compared: set[str] = set()

    def resolved(self, refs: Sequence[Ref]) -> list[Ref]:
        """As the last look at these ids resolved them."""
        return resolved(self.session.store, refs, self._outdated | self._shadowed)

    def record_of(self, report: Job) -> Record | None:
        record = self._records({report.number}).get(report.number)
        return merging.own_record(record, [report._replace(requeued=True)], self.session.tracker)

    def _records(self, numbers: Collection[str]) -> dict[str, Record]:
        found = self.session.store.find(numbers).items()
        return {number: record for number, record in found if record.key not in self._outdated}

    async def look(
        self, refs: Sequence[Ref], *, thorough: bool = False, tolerant: bool = False
    ) -> list[Job]:
        found = await self.look_each(refs, thorough=thorough, tolerant=tolerant)
        return list({report.id: report for own in found.values() for report in own}.values())

    async def settled(self, refs: Sequence[Ref]) -> list[Job]:
        """Waits out the usual lag of the accounts, unless other tasks are still to run."""
        deadline = clock.monotonic() + self.session.tracker.lag
        pacer = self.session.cluster.pacer()
        while True:
            is_last = clock.monotonic() > deadline + 1
            reports = await self.look(refs, thorough=True)
            lagging = any(report.state is JobState.ENDED for report in reports)
            if is_last or not lagging or any(report.active for report in reports):
                return reports
            await pacer.pause()

    async def look_each(
        self, refs: Sequence[Ref], *, thorough: bool = False, tolerant: bool = False
    ) -> dict[Ref, list[Job]]:
        """A report for each task, by the resolved ids. ENDED is one whose outcome may still come.

        Accounts can be costly, so they are asked once all of an id's tasks have left the queue,
        or with `thorough`. With `tolerant`, the queue is enough while they fail.
        """
        await self._compare_clusters(refs)
        while True:
            asked = self.resolved(refs)
            found = await self._look(asked, thorough=thorough, tolerant=tolerant)
            if self.resolved(refs) == asked:  # else a record has turned out to be an older job's
                return found

    async def _compare_clusters(self, refs: Sequence[Ref]) -> None:
        """A bare number means the user's latest job, whether that is here or on another cluster."""
        session = self.session
        for ref in refs:
            record = None if ref.exact else session.store.latest_anywhere(ref.number)
            if not record or not cluster_of(record.id) or record.key in self._compared:
                continue
            here = Ref(ref.number, exact=True)
            reports = (await self._look([here], thorough=False, tolerant=True))[here]
            own = [report for report in reports if report.user == session.user]
            self._compared.add(record.key)
            meant, other = record.number, on_cluster(ref.number, session.store.cluster)
            if (merging.first_submitted(own) or 0) > (record.submitted or record.time):
                self._shadowed.add(record.key)
                meant, other = other, meant
            if own:
                words = f"{ref.number} is taken for your later job {meant}, and not for {other}"
                session.store.add_notice(words)

    async def _look(
        self, refs: Sequence[Ref], *, thorough: bool, tolerant: bool
    ) -> dict[Ref, list[Job]]:
        session, tracker = self.session, self.session.tracker
        records = self._records({ref.number for ref in refs})
        asked = dict.fromkeys(each for ref in refs for each in to_ask(ref, records.get(ref.number)))
        listed = await session.queued(asked)
        records |= self._records({report.number for report in listed} - records.keys())
        queue = by_number(merging.indexed(listed, records.values(), tracker))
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
            accounts, failure = await self._accounting.ask(over, records), None
        except SchedulerError as error:
            accounts, failure = {}, error
        known, submitted, booked = {}, {}, {}
        for number in set(numbers.values()):
            record, queued = records.get(number), queue.get(number, [])
            rows = (accounts or {}).get(number, [])
            booked[number] = merging.of_today(rows, record, queued, tracker)
            known[number], submitted[number] = self.merge(number, record, rows, queued)
        found = {
            ref: self._select(ref, known[n], submitted[n], None if accounts is None else booked[n])
            for ref, n in numbers.items()
        }
        if failure and not all(r.active or r.state in FINAL for own in found.values() for r in own):
            self._gone_since.clear()
            if not tolerant:
                raise failure
        return found

    def merge(
        self,
        number: str,
        record: Record | None,
        accounts: Sequence[Job],
        queue: Sequence[Job],
    ) -> tuple[_Tasks, _Tasks]:
        """The tasks that something is known of now, and all that there are known to be.

        Outcomes go into the record, as the scheduler will forget them.
        """
        tracker = self.session.tracker
        accounts = merging.of_today(accounts, record, queue, tracker)
        current = [*accounts, *queue]
        if record and not merging.own_record(record, current, tracker):
            self._outdated.add(record.key)
            record = None
        earlier = merging.of_today(self._seen[number].values(), record, current, tracker)
        before = (*(record.finished_tasks if record else ()), *earlier)
        tasks = merging.merged(self.session.user, before, accounts, queue)
        tasks = merging.without_strays(tasks, record)
        seen = self._seen[number] = {report.id: report for report in earlier} | tasks
        if record:
            self.session.store.add_outcomes(record, [r for r in tasks.values() if r.state in FINAL])
        return tasks, merging.expected(record, tracker, seen=bool(seen)) | seen

    def remember(self, reports: Iterable[Job]) -> None:
        """Outcomes that no scheduler will tell later."""
        for number, own in by_number(reports).items():
            self.merge(number, self.record_of(own[0]), own, ())

    def outcomes_seen(self) -> list[Job]:
        return [r for own in self._seen.values() for r in own.values() if r.state in FINAL]

    def _select(
        self, ref: Ref, known: _Tasks, submitted: _Tasks, accounts: Sequence[Job] | None
    ) -> list[Job]:
        """`accounts` is None where there are none to ask."""
        tracker, accounted = self.session.tracker, accounts is not None
        chosen = [report for report in known.values() if selects(ref, report)]
        missing = [r for id, r in submitted.items() if id not in known and selects(ref, r)]
        array_id = next((r.array_id for r in submitted.values()), "") or ref.number
        unheard_of = set(ref.tasks) - {report.task for report in (*chosen, *missing)}
        if unheard_of and submitted and self.record_of(next(iter(submitted.values()))):
            raise InputError(f"{ref.number} has no task {spell_indexes(unheard_of)}")
        missing += (
            Job.sparse(tracker.task_id(array_id, n), JobState.UNKNOWN, array_id=array_id, task=n)
            for n in unheard_of
        )
        if running := any(report.active for report in chosen):
            self._gone_since.pop(ref, None)
        now = clock.monotonic()
        waited = 0 if running else now - self._gone_since.setdefault(ref, now)
        behind = [r for r in accounts or () if r.active and r.id not in known and selects(ref, r)]
        listed = {report.id for report in missing}
        missing += (report for report in behind if report.id not in listed)
        may_come = running or (accounted and waited < (_LONGEST_LAG if behind else tracker.lag))
        if not (chosen or missing) or (
            may_come and not missing and self._may_lack_tasks(ref, chosen)
        ):
            missing.append(Job.sparse(ref.number, JobState.UNKNOWN))
        elif not (accounted or tracker.keeps_arrays) and self._is_foreign_array(ref, chosen):
            words = (
                f"tasks of {ref.number} that ended a while ago may be missing: nothing keeps them"
            )
            self.session.store.add_notice(words)
        state, remark = JobState.ENDED, ""
        if not may_come:
            state, remark = JobState.UNKNOWN, self._why_unknown(behind)
        outcome = Outcome(remark=remark)
        chosen += (
            job._replace(state=state, wait=None, label="", outcome=outcome) for job in missing
        )
        return sorted(chosen, key=lambda report: natural_key(report.id))

    def _why_unknown(self, behind: Sequence[Job]) -> str:
        if behind:
            return (
                f"It has left the queue, but the accounts still list it as {behind[0].state_word}."
            )
        if cause := self._accounting.closed_by:
            return f"It is not in the queue, and the accounts cannot be asked: {cause}."
        return _FORGOTTEN

    def _may_lack_tasks(self, ref: Ref, chosen: Sequence[Job]) -> bool:
        """Accounts that come task by task do not tell whether more are to come."""
        ended = not any(report.active for report in chosen)
        return (
            ended
            and not self.session.tracker.lists_finished
            and self._is_foreign_array(ref, chosen)
        )

    def _is_foreign_array(self, ref: Ref, chosen: Sequence[Job]) -> bool:
        first = chosen[0] if chosen else None
        return bool(first and first.array_id and is_whole(ref, first) and not self.record_of(first))
