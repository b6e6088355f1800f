"""Waiting for jobs, all in one poll, and trying those that fail again."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from cluster_tui.batch.request import JobRequest
from cluster_tui.efficiency.advice import Advice
from cluster_tui.model import clock
from cluster_tui.model.errors import ClusterTuiError, InputError, SchedulerError, UndecidedError
from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import named
from cluster_tui.services.jobs import arrivals, rerun
from cluster_tui.services.jobs.attempts import Attempts
from cluster_tui.services.jobs.growing import more_for
from cluster_tui.services.jobs.outages import is_permanent
from cluster_tui.services.jobs.outlook import judged_by_limits
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.repeating import Changes
from cluster_tui.services.jobs.sending import OvertakenError, send
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.turns import last_turn, was_cancelled

_POLLS_WHILE_STUCK = 3  # some reasons for being stuck pass within a round of the scheduler
_START_UP_SECONDS = 5  # a cancellation this shortly before the wait counts as one during it


@dataclass(eq=False)
class _WaitedJob:
    """A job that is waited for, with its reruns."""

    refs: list[Ref]
    retries: int
    record: Record | None = None
    tasks: list[Job] = field(default_factory=list)
    """Holds the last attempt at each task."""
    first_turn: int = 0
    """This was the family's last turn when the wait began. Reruns after it use up the retries."""
    turn: int = 0
    """This was the family's last turn before the latest poll."""
    expects_a_rerun: bool = False
    adoption_tried: bool = False
    within_limits: str = ""
    """This task waits for a limit, and was found not to exceed it by itself."""
    stuck_for: int = 0
    """Counts the polls in a row in which none of the active tasks could ever start."""
    due: float | None = None
    """The failed tasks are to be submitted again at this monotonic time."""

    @property
    def over(self) -> bool:
        waiting = [task for task in self.tasks if task.active or task.state is JobState.ENDED]
        given_up = self.stuck_for >= _POLLS_WHILE_STUCK
        return bool(self.tasks) and (not waiting or given_up) and not self.expects_a_rerun


class Waiter:
    """Polls some jobs until all are over, and resubmits those that fail while retries are left."""

    def __init__(
        self,
        statuses: StatusReader,
        refs: Sequence[Ref],
        *,
        retries: int = 0,
        delay: float = 0,
        follows_reruns: bool = True,
        grows: bool = False,
        notify: Callable[[str], None],
    ) -> None:
        self._statuses, self._session = statuses, statuses.session
        self._attempts = Attempts(statuses, follows_reruns=follows_reruns)
        self._follows_reruns = follows_reruns
        self._delay, self._grows = delay, grows
        self._notify = notify
        self._began_at = self._session.now - _START_UP_SECONDS
        self._jobs: list[_WaitedJob] = []
        self.expects_more = False
        """While this is set, `run` goes on after all jobs have ended, as `add` will bring more."""
        self.add(refs, retries)

    def add(self, refs: Sequence[Ref], retries: int = 0) -> None:
        refs_by_number = defaultdict(list)
        for ref in refs:
            refs_by_number[ref.number].append(ref)
        for job_refs in refs_by_number.values():
            job = _WaitedJob(job_refs, retries)
            self._jobs.append(job)
            number = self._statuses.resolved(job_refs)[0].number
            self._set_record(job, self._session.store.find({number}).get(number))

    @property
    def tasks(self) -> list[Job]:
        """Returns the last attempt at each task."""
        return list({task.id: task for job in self._jobs for task in job.tasks}.values())

    async def run(self, progress: Callable[[Sequence[Job]], None]) -> list[Job]:
        pacer = self._session.cluster.pacer()
        failing = False
        while True:
            try:
                await self._poll()
                for job in self._jobs:
                    await self._retry(job)
                failing = False
            except SchedulerError as error:  # a job has not failed because a poll did
                if is_permanent(error):
                    raise
                if not failing:
                    self._notify(f"{error}; trying on")
                failing = True
            for notice in self._session.store.take_notices():
                self._notify(notice)
            progress(self.tasks)
            if not self.expects_more and not self._unfinished():
                return self.tasks
            await pacer.pause(failed=failing)

    def _unfinished(self) -> list[_WaitedJob]:
        return [job for job in self._jobs if not job.over or job.due is not None]

    def _set_record(self, job: _WaitedJob, record: Record | None) -> None:
        if record and job.retries and not job.record:
            job.first_turn = job.turn = last_turn(self._session.store, record.family)
            job.expects_a_rerun = bool(job.tasks)  # the tasks were seen before this turn was read
        job.record = record
        if record is None:
            job.expects_a_rerun = False

    async def _poll(self) -> None:
        if not (jobs := self._unfinished()):
            return
        families_before = {job: self._family_of(job) for job in jobs}
        for job in jobs:
            if job.record and self._follows_reruns:
                job.turn = last_turn(self._session.store, job.record.family) if job.retries else 0
                job.expects_a_rerun = await self._expects_a_rerun(job, job.record)
        lineages = await self._attempts.of([ref for job in jobs for ref in job.refs])
        for job in jobs:
            job_lineages = [lineages[ref] for ref in self._statuses.resolved(job.refs)]
            last = {task.id: task for lineage in job_lineages for task in lineage.last}
            job.tasks = list(last.values())
            self._set_record(job, job_lineages[0].record)
            active = [task for task in job.tasks if task.active]
            if active and job.retries and not (job.record or job.adoption_tried):
                job.adoption_tried = True  # now, since a scheduler forgets much at a job's end
                with suppress(InputError):  # it is tried again, and reported, after a failure
                    await self._adopt(job, active)
            is_limited = active and all(task.wait and task.wait.at_limit for task in active)
            if is_limited and active[0].id != job.within_limits:
                ended = [task for task in job.tasks if not task.active]
                active = await judged_by_limits(self._session, active)
                job.tasks, job.within_limits = (
                    [*ended, *active],
                    "" if active[0].stuck else active[0].id,
                )
            stuck = active and all(task.stuck for task in active)
            job.stuck_for = job.stuck_for + 1 if stuck else 0
            if not (job.over and self._to_retry(job)):
                job.due = None
            elif job.due is None:
                job.due = clock.monotonic() + self._delay
            if families_before[job] and self._family_of(job) != families_before[job]:
                job.expects_a_rerun = True  # another process has rerun it meanwhile

    def _family_of(self, job: _WaitedJob) -> list[tuple[str, str]]:
        """Returns the keys and ids of the job's submissions, as the records have them now."""
        if not (job.record and self._follows_reruns):
            return []
        self._session.store.refresh()
        return [(record.key, record.id) for record in self._session.store.family(job.record.family)]

    async def _expects_a_rerun(self, job: _WaitedJob, record: Record) -> bool:
        """Says whether a rerun of the job's tasks may still become a job."""
        session, is_expected = self._session, False
        for rerun_record in arrivals.expected(session, record.family):
            indexes = [attempt.task for attempt in job.tasks] or list(record.tasks or [None])
            if not any(map(rerun_record.covers, indexes)):
                continue
            if await arrivals.look_and_still_expect(session, rerun_record):
                is_expected = True
        return is_expected

    def _to_retry(self, job: _WaitedJob) -> list[Job]:
        """Returns the failed tasks that have retries left. Another process's rerun uses one up."""
        failures = [task for task in job.tasks if task.state in FAILURES]
        if not (failures and job.retries):
            return []
        if job.record and self._was_cancelled(job, job.record):
            self._give_up(job, failures, "it was cancelled")
            return []
        family = self._session.store.family(job.record.family) if job.record else []
        reruns = [record for record in family if record.turn > job.first_turn]

        def retries_used(failure: Job) -> int:
            return sum(1 for record in reruns if record.covers(failure.task))

        return [failure for failure in failures if retries_used(failure) < job.retries]

    def _was_cancelled(self, job: _WaitedJob, record: Record) -> bool:
        """Says whether the job was cancelled during the wait, by us or the scheduler's client."""
        if was_cancelled(self._session.store, record.family, after=job.first_turn):
            return True
        cancelled = (task for task in job.tasks if task.state is JobState.CANCELLED)
        return any((task.end or 0) >= self._began_at for task in cancelled)

    async def _retry(self, job: _WaitedJob) -> None:
        if job.due is None or job.due > clock.monotonic():
            return
        session = self._session
        if not (failures := self._to_retry(job)):
            return  # another process has rerun them; the next poll will show that
        try:
            record = job.record or await self._adopt(job, failures)
            await rerun.check_none_active(session, record, failures, job.turn)
            more = await more_for(session, failures) if self._grows else Advice()
            changes = Changes(JobRequest.read(more.texts)[0])
            draft = (
                await rerun.of_tasks(self._statuses, record, failures, job.turn, changes)
            ).draft
            submission = await send(session, draft)
            grown = f", with {more.words}" if more.words else ""
            if self._grows and not grown:
                grown = ", unchanged: no limit that could be raised is known to be the cause"
            self._notify(
                f"{named(failures)} failed; submitted again as {submission.full_id}{grown}"
            )
            for remark in await rerun.move_dependents(self._statuses, draft, submission):
                self._notify(remark)
        except UndecidedError as error:
            self._notify(str(error))
        except SchedulerError:
            raise
        except (OvertakenError, arrivals.StillActiveError):
            pass  # it is decided anew after the next poll
        except ClusterTuiError as error:
            self._give_up(job, failures, str(error))
            return
        job.due, job.expects_a_rerun = None, True

    async def _adopt(self, job: _WaitedJob, tasks: Sequence[Job]) -> Record:
        """Gives a job that we did not submit its record, from which its retries are counted."""
        record, remarks = await rerun.certain_record(self._statuses, tasks)
        for remark in remarks:
            self._notify(remark)
        self._session.store.keep(record)
        self._set_record(job, record)
        return record

    def _give_up(self, job: _WaitedJob, failures: Sequence[Job], cause: str) -> None:
        self._notify(f"{named(failures)} is not tried again: {cause}")
        job.retries, job.due = 0, None
