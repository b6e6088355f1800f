"""Waiting for jobs, all in one poll, and trying those that fail again."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cluster_tui.model.errors import ClusterTuiError, LoginError, SchedulerError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import FAILURES, Ref, Report, named
from cluster_tui.services.jobs import rerun
from cluster_tui.services.jobs.tracking import Tracking
from cluster_tui.services.settings import poll_pause

_POLLS_WHILE_STUCK = 3  # some of those reasons pass within a round of the scheduler


@dataclass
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
        numbers: dict[str, list[Ref]] = {}
        for ref in tracking.whole(refs):
            numbers.setdefault(ref.number, []).append(ref)
        self._attempts = [_Attempt(own, retries) for own in numbers.values()]

    @property
    def reports(self) -> list[Report]:
        """The last attempt at each task."""
        found = {report.id: report for each in self._attempts for report in each.reports}
        return list(found.values())

    async def run(self, progress: Callable[[Sequence[Report]], None]) -> list[Report]:
        settings, began = self._tracking.session.collector.source.settings, time.monotonic()
        await self._poll()
        failing = False
        while True:
            await self._retry()
            progress(self.reports)
            if all(each.over and each.due is None for each in self._attempts):
                return self.reports
            pause = poll_pause(settings, time.monotonic() - began)
            await asyncio.sleep(settings.interval if failing else pause)
            try:
                await self._poll()
                failing = False
            except SchedulerError as error:  # a job has not failed because a poll did
                if isinstance(error, LoginError):
                    raise
                if not failing:
                    self._tell(f"{error}; trying on")
                failing = True

    async def _poll(self) -> None:
        if not (unfinished := [each for each in self._attempts if not each.over]):
            return
        refs = [ref for each in unfinished for ref in each.refs]
        found = await self._tracking.look_each(refs)
        for each in unfinished:
            own = (r for ref in each.refs for r in found[ref])
            each.reports = list({report.id: report for report in own}.values())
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
                    await self._submit_again(each)
                except ClusterTuiError as error:
                    self._tell(f"{named(each.failures)} is not tried again: {error}")

    async def _submit_again(self, attempt: _Attempt) -> None:
        tracking, failures = self._tracking, attempt.failures
        if not (record := tracking.record_of(failures[0])):
            raise ClusterTuiError("it was not submitted through cluster-tui")
        new = await rerun.carry_out(tracking, await rerun.of_tasks(tracking, record, failures))
        self._tell(f"{named(failures)} failed; submitted again as {new.id}")
        attempt.reports = [report for report in attempt.reports if report.state not in FAILURES]
        position = self._attempts.index(attempt)
        later = [_Attempt([ref], attempt.retries - 1) for ref in tracking.whole([Ref.of(new.id)])]
        self._attempts[position : position + 1] = [attempt] * bool(attempt.reports) + later
