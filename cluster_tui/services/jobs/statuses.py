"""The state of jobs: from the queue, else accounting, else what was seen before, else unknown."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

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
from cluster_tui.services.jobs.targets import is_whole, refs_to_query, resolved, selects

_FORGOTTEN = "Neither the queue nor accounting knows it."
_LONGEST_LAG = 600  # seconds for which accounting that lists a job as active is believed
_Tasks = dict[str, Job]


class StatusReader:
    def __init__(self, session: JobSession) -> None:
        session.cluster.require(Capability.FOLLOW)
        self.session = session
        self._accounting = Accounting(session)
        self._seen: dict[str, _Tasks] = defaultdict(dict)
        """Holds the latest information on each task, by the number of its job."""
        self._gone_since: dict[Ref, float] = {}
        self._outdated: set[str] = set()
        """Holds the keys of the records whose ids have since gone to other jobs."""
        self._shadowed: set[str] = set()
        """Holds the keys of the records on other clusters whose numbers mean a later job here."""
        self._compared: set[str] = set()

    def resolved(self, refs: Sequence[Ref]) -> list[Ref]:
        """Resolves the ids with what earlier looks have found out about their records."""
        return resolved(self.session.store, refs, self._outdated | self._shadowed)

    def record_of(self, job: Job) -> Record | None:
        record = self._records({job.number}).get(job.number)
        return merging.record_if_same_job(
            record, [job._replace(requeued=True)], self.session.tracker
        )

    def _records(self, numbers: Collection[str]) -> dict[str, Record]:
        stored = self.session.store.find(numbers).items()
        return {number: record for number, record in stored if record.key not in self._outdated}

    async def look(
        self, refs: Sequence[Ref], *, thorough: bool = False, tolerant: bool = False
    ) -> list[Job]:
        """Does what `look_each` does, and returns all the tasks in one list."""
        tasks_by_ref = await self.look_each(refs, thorough=thorough, tolerant=tolerant)
        return list({task.id: task for tasks in tasks_by_ref.values() for task in tasks}.values())

    async def settled(self, refs: Sequence[Ref]) -> list[Job]:
        """Looks until accounting catches up or its usual lag is over, unless a task is active."""
        deadline = clock.monotonic() + self.session.tracker.lag
        pacer = self.session.cluster.pacer()
        while True:
            is_last = clock.monotonic() > deadline + 1
            jobs = await self.look(refs, thorough=True)
            lagging = any(job.state is JobState.ENDED for job in jobs)
            if is_last or not lagging or any(job.active for job in jobs):
                return jobs
            await pacer.pause()

    async def look_each(
        self, refs: Sequence[Ref], *, thorough: bool = False, tolerant: bool = False
    ) -> dict[Ref, list[Job]]:
        """Returns the tasks of each resolved id. The outcome of an ENDED task may still come.

        Accounting can be costly, so it is asked only once all of an id's tasks have left the queue,
        or with `thorough`. With `tolerant`, the queue is enough while accounting fails.
        """
        await self._compare_clusters(refs)
        while True:
            asked = self.resolved(refs)
            tasks_by_ref = await self._look(asked, thorough=thorough, tolerant=tolerant)
            if self.resolved(refs) == asked:  # else a record has turned out to be an older job's
                return tasks_by_ref

    async def _compare_clusters(self, refs: Sequence[Ref]) -> None:
        """A bare number means the user's latest job, whether that is here or on another cluster."""
        session = self.session
        for ref in refs:
            record = None if ref.exact else session.store.latest_anywhere(ref.number)
            if not record or not cluster_of(record.id) or record.key in self._compared:
                continue
            here = Ref(ref.number, exact=True)
            jobs = (await self._look([here], thorough=False, tolerant=True))[here]
            users_jobs = [job for job in jobs if job.user == session.user]
            self._compared.add(record.key)
            meant, other = record.number, on_cluster(ref.number, session.store.cluster)
            if (merging.first_submitted(users_jobs) or 0) > (record.submitted or record.time):
                self._shadowed.add(record.key)
                meant, other = other, meant
            if users_jobs:
                words = f"{ref.number} is taken for your later job {meant}, and not for {other}"
                session.store.add_notice(words)

    async def _look(
        self, refs: Sequence[Ref], *, thorough: bool, tolerant: bool
    ) -> dict[Ref, list[Job]]:
        session, tracker = self.session, self.session.tracker
        records = self._records({ref.number for ref in refs})
        asked = dict.fromkeys(
            queried for ref in refs for queried in refs_to_query(ref, records.get(ref.number))
        )
        listed = await session.queued(asked)
        records |= self._records({job.number for job in listed} - records.keys())
        queue = by_number(merging.indexed(listed, records.values(), tracker))
        numbers = _job_numbers(refs, queue)
        to_account = {
            number: None
            for ref, number in numbers.items()
            if thorough
            or not any(job.active and selects(ref, job) for job in queue.get(number, ()))
        }
        try:
            accounting, failure = await self._accounting.ask(to_account, records), None
        except SchedulerError as error:
            accounting, failure = {}, error
        known, submitted, accounted = {}, {}, {}
        for number in set(numbers.values()):
            record, queued = records.get(number), queue.get(number, [])
            rows = (accounting or {}).get(number, [])
            accounted[number] = merging.without_older_jobs(rows, record, queued, tracker)
            known[number], submitted[number] = self.merge(number, record, rows, queued)
        tasks_by_ref = {}
        for ref, number in numbers.items():
            in_accounting = None if accounting is None else accounted[number]
            tasks_by_ref[ref] = self._select(ref, known[number], submitted[number], in_accounting)
        all_tasks = (task for tasks in tasks_by_ref.values() for task in tasks)
        if failure and not all(task.active or task.state in FINAL for task in all_tasks):
            self._gone_since.clear()
            if not tolerant:
                raise failure
        return tasks_by_ref

    def merge(
        self,
        number: str,
        record: Record | None,
        accounted: Sequence[Job],
        queue: Sequence[Job],
    ) -> tuple[_Tasks, _Tasks]:
        """Returns the tasks of one job whose state is known now, and all that are known to exist.

        Outcomes go into the record, as the scheduler will forget them.
        """
        tracker = self.session.tracker
        accounted = merging.without_older_jobs(accounted, record, queue, tracker)
        current = [*accounted, *queue]
        if record and not merging.record_if_same_job(record, current, tracker):
            self._outdated.add(record.key)
            record = None
        earlier = merging.without_older_jobs(self._seen[number].values(), record, current, tracker)
        before = (*(record.finished_tasks if record else ()), *earlier)
        tasks = merging.merged(self.session.user, before, accounted, queue)
        tasks = merging.without_strays(tasks, record)
        seen = self._seen[number] = {job.id: job for job in earlier} | tasks
        if record:
            finished = [job for job in tasks.values() if job.state in FINAL]
            self.session.store.add_outcomes(record, finished)
        return tasks, merging.expected(record, tracker, seen=bool(seen)) | seen

    def remember(self, jobs: Iterable[Job]) -> None:
        """Stores outcomes that the scheduler will not report later."""
        for number, tasks in by_number(jobs).items():
            self.merge(number, self.record_of(tasks[0]), tasks, ())

    def outcomes_seen(self) -> list[Job]:
        return [
            task for tasks in self._seen.values() for task in tasks.values() if task.state in FINAL
        ]

    def _select(
        self, ref: Ref, known: _Tasks, submitted: _Tasks, accounted: Sequence[Job] | None
    ) -> list[Job]:
        """Returns the tasks that the ref means. Those in no list are ENDED, and in time UNKNOWN.

        `accounted` is None if there is no accounting to ask.
        """
        tracker, has_accounting = self.session.tracker, accounted is not None
        chosen = [job for job in known.values() if selects(ref, job)]
        missing = [job for id, job in submitted.items() if id not in known and selects(ref, job)]
        array_id = next((job.array_id for job in submitted.values()), "") or ref.number
        unheard_of = set(ref.tasks) - {job.task for job in (*chosen, *missing)}
        if unheard_of and submitted and self.record_of(next(iter(submitted.values()))):
            raise InputError(f"{ref.number} has no task {spell_indexes(unheard_of)}")
        for index in unheard_of:
            task_id = tracker.task_id(array_id, index)
            missing.append(Job.sparse(task_id, JobState.UNKNOWN, array_id=array_id, task=index))

        is_active = any(job.active for job in chosen)
        if is_active:
            self._gone_since.pop(ref, None)
        now = clock.monotonic()
        waited = 0 if is_active else now - self._gone_since.setdefault(ref, now)
        # These tasks have left the queue, but accounting still lists them as active.
        behind = [
            job
            for job in accounted or ()
            if job.active and job.id not in known and selects(ref, job)
        ]
        missing_ids = {job.id for job in missing}
        missing += (job for job in behind if job.id not in missing_ids)
        lag = _LONGEST_LAG if behind else tracker.lag
        outcome_may_come = is_active or (has_accounting and waited < lag)

        remembers_tasks = has_accounting or tracker.keeps_arrays
        if not missing and (not chosen or (outcome_may_come and self._may_lack_tasks(ref, chosen))):
            missing.append(Job.sparse(ref.number, JobState.UNKNOWN))
        elif not remembers_tasks and self._is_unrecorded_array(ref, chosen):
            words = (
                f"tasks of {ref.number} that ended a while ago may be missing: nothing keeps them"
            )
            self.session.store.add_notice(words)
        state, remark = JobState.ENDED, ""
        if not outcome_may_come:
            state, remark = JobState.UNKNOWN, self._why_unknown(behind)
        outcome = Outcome(remark=remark)
        chosen += (job.after_the_queue(state)._replace(outcome=outcome) for job in missing)
        return sorted(chosen, key=lambda job: natural_key(job.id))

    def _why_unknown(self, behind: Sequence[Job]) -> str:
        if behind:
            return (
                f"It has left the queue, but accounting still lists it as {behind[0].state_word}."
            )
        if cause := self._accounting.give_up_cause:
            return f"It is not in the queue, and accounting cannot be asked: {cause}."
        return _FORGOTTEN

    def _may_lack_tasks(self, ref: Ref, chosen: Sequence[Job]) -> bool:
        """Accounting that gets an array task by task does not show whether more are to come."""
        ended = not any(job.active for job in chosen)
        return (
            ended
            and not self.session.tracker.lists_finished
            and self._is_unrecorded_array(ref, chosen)
        )

    def _is_unrecorded_array(self, ref: Ref, chosen: Sequence[Job]) -> bool:
        first = chosen[0] if chosen else None
        return bool(first and first.array_id and is_whole(ref, first) and not self.record_of(first))


def _job_numbers(refs: Sequence[Ref], queue: Mapping[str, Sequence[Job]]) -> dict[Ref, str]:
    """Maps each ref to its job's number. A task's own number leads to that of its array."""
    aliases = {
        alias: number
        for number, tasks in queue.items()
        for task in tasks
        for alias in (task.raw_id, task.id)
    }
    return {
        ref: ref.number if ref.number in queue else aliases.get(ref.number, ref.number)
        for ref in refs
    }
