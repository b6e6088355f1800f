"""Waiting for jobs, all in one poll, and trying those that fail again."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cluster_tui.model.errors import ClusterTuiError, LoginError, SchedulerError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import FAILURES, Ref, Report, by_number, named
from cluster_tui.services.jobs import rerun
from cluster_tui.services.jobs.sending import send
from cluster_tui.services.jobs.tracking import Tracking
from cluster_tui.services.poller import poll_pause

_POLLS_WHILE_STUCK = 3  # some of those reasons pass within a round of the scheduler


@dataclass(eq=False)
class _Attempt:
    refs: list[Ref]
    retries: int
    reports: list[Report] = field(default_factory=list)
    stuck_for: int = 0
    due: float | None = None
    """When its failures are to be submitted again."""

    @property
    def over(self) -> bool:
        waiting = [r for r in self.reports if r.active or r.state is JobState.ENDED]
        given_up = self.stuck_for >= _POLLS_WHILE_STUCK
        return bool(self.reports) and (not waiting or given_up)

    @property
    def failures(self) -> list[Report]:
        return [report for report in self.reports if report.state in FAILURES]


class Waiting:
    def __init__(
        self,
        tracking: Tracking,
        refs: Sequence[Ref],
        *,
        retries: int = 0,
        delay: float = 0,
        tell: Callable[[str], None],
    ) -> None:
        self._tracking = tracking
        self._delay = delay
        self._tell = tell
        self._attempts = self._attempts_at(refs, retries)
        self.expects_more = False
        """It goes on although all have ended, as `add` will bring more."""

    def add(self, refs: Sequence[Ref]) -> None:
        self._attempts += self._attempts_at(refs, 0)

    @property
    def reports(self) -> list[Report]:
        """The last attempt at each task."""
        found = {report.id: report for each in self._attempts for report in each.reports}
        return list(found.values())

    async def run(self, progress: Callable[[Sequence[Report]], None]) -> list[Report]:
        settings, began = self._tracking.session.collector.source.settings, time.monotonic()
        failing = False
        while True:
            try:
                await self._poll()
                failing = False
            except SchedulerError as error:  # a job has not failed because a poll did
                if isinstance(error, LoginError):
                    raise
                if not failing:
                    self._tell(f"{error}; trying on")
                failing = True
            await self._retry()
            progress(self.reports)
            if not self.expects_more and all(a.over and a.due is None for a in self._attempts):
                return self.reports
            pause = poll_pause(settings, time.monotonic() - began)
            await asyncio.sleep(settings.interval if failing else pause)

    def _attempts_at(self, refs: Sequence[Ref], retries: int) -> list[_Attempt]:
        numbers = defaultdict(list)
        for ref in self._tracking.resolved(refs):
            numbers[ref.number].append(ref)
        return [_Attempt(own, retries) for own in numbers.values()]

    async def _poll(self) -> None:
        if not (unfinished := [each for each in self._attempts if not each.over]):
            return
        found = await self._tracking.look_each([ref for each in unfinished for ref in each.refs])
        for each in unfinished:
            each.reports = list({r.id: r for ref in each.refs for r in found[ref]}.values())
            active = [report for report in each.reports if report.active]
            stuck = active and all(report.stuck for report in active)
            each.stuck_for = each.stuck_for + 1 if stuck else 0
            if each.over and each.retries and each.failures:
                each.due = time.monotonic() + self._delay

    async def _retry(self) -> None:
        for each in list(self._attempts):
            if each.due is not None and each.due <= time.monotonic():
                each.due = None
                try:
                    later = await self._next_attempts(each)
                except ClusterTuiError as error:
                    self._tell(f"{named(each.failures)} is not tried again: {error}")
                    continue
                each.reports = [report for report in each.reports if report.state not in FAILURES]
                position = self._attempts.index(each)
                self._attempts[position : position + 1] = [each] * bool(each.reports) + later

    async def _next_attempts(self, attempt: _Attempt) -> list[_Attempt]:
        """What somebody has resubmitted already is waited for in its place."""
        tracking, failures = self._tracking, attempt.failures
        record = rerun.record_for(tracking, failures)
        last = await rerun.latest(tracking, record, failures)
        others = by_number(report for report in last if report not in failures)
        refs = [Ref.of(report.id, exact=True) for own in others.values() for report in own]
        later = self._attempts_at(refs, attempt.retries)
        if own := [report for report in last if report in failures]:
            new = await send(tracking.session, (await rerun.of_tasks(tracking, record, own)).draft)
            self._tell(f"{named(own)} failed; submitted again as {new.id}")
            later += self._attempts_at([Ref.of(new.id)], attempt.retries - 1)
        return later
