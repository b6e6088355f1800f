"""Waiting for jobs, all in one poll, and trying those that fail again."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cluster_tui.model import clock
from cluster_tui.model.errors import ClusterTuiError, SchedulerError, UndecidedError
from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import named
from cluster_tui.services.jobs import arrivals, rerun
from cluster_tui.services.jobs.attempts import Attempts
from cluster_tui.services.jobs.outages import is_for_good
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.sending import OvertakenError, send
from cluster_tui.services.jobs.statuses import StatusReader
from cluster_tui.services.jobs.turns import last_turn, was_cancelled

_POLLS_WHILE_STUCK = 3  # some of those reasons pass within a round of the scheduler
_START_UP = 5  # seconds; a cancellation this long before the wait began came with it


@dataclass(eq=False)
class _Job:
    """A job that is waited for, with its reruns."""

    refs: list[Ref]
    retries: int
    record: Record | None = None
    reports: list[Job] = field(default_factory=list)
    """The last attempt at each task."""
    first_turn: int = 0
    """The family's last turn when the wait began. Reruns after it use up the retries."""
    turn: int = 0
    """The family's last turn before the latest poll."""
    expects_a_rerun: bool = False
    stuck_for: int = 0
    due: float | None = None
    """When its failures are to be submitted again."""

    @property
    def over(self) -> bool:
        waiting = [r for r in self.reports if r.active or r.state is JobState.ENDED]
        given_up = self.stuck_for >= _POLLS_WHILE_STUCK
        return bool(self.reports) and (not waiting or given_up) and not self.expects_a_rerun


class Waiter:
    def __init__(
        self,
        statuses: StatusReader,
        refs: Sequence[Ref],
        *,
        retries: int = 0,
        delay: float = 0,
        follows_reruns: bool = True,
        tell: Callable[[str], None],
    ) -> None:
        self._statuses, self._session = statuses, statuses.session
        self._attempts = Attempts(statuses, follows_reruns=follows_reruns)
        self._follows_reruns = follows_reruns
        self._delay = delay
        self._tell = tell
        self._began_at = self._session.now - _START_UP
        self._jobs: list[_Job] = []
        self.expects_more = False
        """It goes on although all have ended, as `add` will bring more."""
        self.add(refs, retries)

    def add(self, refs: Sequence[Ref], retries: int = 0) -> None:
        numbers = defaultdict(list)
        for ref in refs:
            numbers[ref.number].append(ref)
        for own in numbers.values():
            self._jobs.append(job := _Job(own, retries))
            number = self._statuses.resolved(own)[0].number
            self._learn(job, self._session.store.find({number}).get(number))

    @property
    def reports(self) -> list[Job]:
        """The last attempt at each task."""
        return list({report.id: report for job in self._jobs for report in job.reports}.values())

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
                if is_for_good(error):
                    raise
                if not failing:
                    self._tell(f"{error}; trying on")
                failing = True
            for notice in self._session.store.take_notices():
                self._tell(notice)
            progress(self.reports)
            if not self.expects_more and not self._unfinished():
                return self.reports
            await pacer.pause(failed=failing)

    def _unfinished(self) -> list[_Job]:
        return [job for job in self._jobs if not job.over or job.due is not None]

    def _learn(self, job: _Job, record: Record | None) -> None:
        if record and job.retries and not job.record:
            job.first_turn = job.turn = last_turn(self._session.store, record.family)
            job.expects_a_rerun = bool(job.reports)  # they were seen before that turn was
        job.record = record
        job.expects_a_rerun &= record is not None

    async def _poll(self) -> None:
        if not (jobs := self._unfinished()):
            return
        known = {job: self._family_of(job) for job in jobs}
        for job in jobs:
            if job.record and self._follows_reruns:
                job.turn = last_turn(self._session.store, job.record.family) if job.retries else 0
                job.expects_a_rerun = await self._expects_a_rerun(job, job.record)
        lineages = await self._attempts.of([ref for job in jobs for ref in job.refs])
        for job in jobs:
            own = [lineages[ref] for ref in self._statuses.resolved(job.refs)]
            job.reports = list({r.id: r for each in own for r in each.last}.values())
            self._learn(job, own[0].record)
            active = [report for report in job.reports if report.active]
            stuck = active and all(report.stuck for report in active)
            job.stuck_for = job.stuck_for + 1 if stuck else 0
            if not (job.over and self._to_retry(job)):
                job.due = None
            elif job.due is None:
                job.due = clock.monotonic() + self._delay
            if known[job] and self._family_of(job) != known[job]:  # rerun by another meanwhile
                job.expects_a_rerun = True

    def _family_of(self, job: _Job) -> list[tuple[str, str]]:
        """The keys and ids of the job's submissions, as the records have them now."""
        if not (job.record and self._follows_reruns):
            return []
        self._session.store.refresh()
        return [(each.key, each.id) for each in self._session.store.family(job.record.family)]

    async def _expects_a_rerun(self, job: _Job, record: Record) -> bool:
        """Whether a rerun of its tasks may still become a job."""
        session, is_expected = self._session, False
        for rerun_record in arrivals.expected(session, record.family):
            tasks = [report.task for report in job.reports] or list(record.tasks or [None])
            if any(map(rerun_record.covers, tasks)):
                is_expected |= await arrivals.look_and_still_expect(session, rerun_record)
        return is_expected

    def _to_retry(self, job: _Job) -> list[Job]:
        """The failures that have retries left. A rerun that another has made counts as one."""
        failures = [report for report in job.reports if report.state in FAILURES]
        if not (failures and job.retries):
            return []
        if job.record and self._was_cancelled(job, job.record):
            self._give_up(job, failures, "it was cancelled")
            return []
        family = self._session.store.family(job.record.family) if job.record else []
        reruns = [record for record in family if record.turn > job.first_turn]
        return [each for each in failures if sum(r.covers(each.task) for r in reruns) < job.retries]

    def _was_cancelled(self, job: _Job, record: Record) -> bool:
        """By one of our commands, which leaves a note, or by the scheduler's own."""
        cancelled = (report for report in job.reports if report.state is JobState.CANCELLED)
        return was_cancelled(self._session.store, record.family, after=job.first_turn) or any(
            (report.end or 0) >= self._began_at for report in cancelled
        )

    async def _retry(self, job: _Job) -> None:
        if job.due is None or job.due > clock.monotonic():
            return
        session = self._session
        if not (failures := self._to_retry(job)):
            return  # another has rerun them; the next poll will show that
        try:
            record = job.record or rerun.record_for(self._statuses, failures)
            await rerun.check_none_active(session, record, failures, job.turn)
            again = await rerun.of_tasks(session, record, failures, job.turn)
            new = await send(session, again.draft)
            self._tell(f"{named(failures)} failed; submitted again as {new.full_id}")
        except UndecidedError as error:
            self._tell(str(error))
        except SchedulerError:
            raise
        except (OvertakenError, arrivals.StillActiveError):
            pass  # it is decided anew after the next poll
        except ClusterTuiError as error:
            self._give_up(job, failures, str(error))
            return
        job.due, job.expects_a_rerun = None, True

    def _give_up(self, job: _Job, failures: Sequence[Job], cause: str) -> None:
        self._tell(f"{named(failures)} is not tried again: {cause}")
        job.retries, job.due = 0, None
