"""The user's jobs on one cluster: the way to them, and word of their starts and ends."""

import asyncio
import time
from collections.abc import Iterable
from importlib import import_module
from typing import TYPE_CHECKING

from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import JobState
from cluster_tui.model.report import FAILURES, Ref, Report
from cluster_tui.model.snapshot import Part
from cluster_tui.render.jobs.outcomes import ending_words
from cluster_tui.services.jobs.watching import Watch
from cluster_tui.services.poller import poll_pause
from cluster_tui.services.source import Origin
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.views.window import Window

if TYPE_CHECKING:  # they load pydantic, which a user who only looks never needs
    from cluster_tui.services.jobs.session import Session
    from cluster_tui.services.jobs.tracking import Tracking

_MOST_TOLD = 3
_SECOND_LOOK = 6


class Follower:
    def __init__(self, feed: Feed, window: Window, *, prefix: bool) -> None:
        """`prefix`: messages start with the cluster's name."""
        self.feed = feed
        self.version = 0
        """Grows whenever we learn that one of the jobs has changed."""
        self._window = window
        self._prefix = prefix
        self._watch = Watch()
        self._seen_at: float | None = None
        self._ended: list[Ref] = []
        self._cancelled: set[str] = set()
        self._session: Session | None = None
        self._tracking: Tracking | None = None
        self._opening = asyncio.Lock()

    async def session(self) -> "Session":
        async with self._opening:
            if self._session is None:
                module = await asyncio.to_thread(import_module, "cluster_tui.services.jobs.session")
                self._session = await module.Session.open(self.feed.collector)
        assert self._session
        return self._session

    async def tracking(self) -> "Tracking":
        session = await self.session()
        from cluster_tui.services.jobs.finding import take_up
        from cluster_tui.services.jobs.tracking import Tracking

        self._tracking = self._tracking or Tracking(session)
        await take_up(session)
        return self._tracking

    def changed(self, submitted: tuple[str, ...] = ()) -> None:
        """By our own hand."""
        for job_id in submitted:
            self._watch.expect(job_id, self.feed.collector.now())
        self.version += 1
        delay = self.feed.poller.refresh()
        if submitted:  # that poll comes before the scheduler has looked at it
            asyncio.get_running_loop().call_later(delay + _SECOND_LOOK, self.feed.poller.refresh)

    def told_of(self, cancelled: Iterable[str]) -> None:
        """The user has seen that these are over."""
        self._cancelled.update(cancelled)

    def see(self) -> None:
        collector, snapshot = self.feed.collector, self.feed.index.snapshot
        taken_at = snapshot.reading(Part.JOBS).taken_at
        followed = collector.source.origin is not Origin.SAVED and not collector.source.anonymizer
        if not followed or taken_at is None or taken_at == self._seen_at:
            return
        self._seen_at, self.version = taken_at, self.version + 1
        started, ended = self._watch.see(snapshot.jobs, collector.user, taken_at)
        if len(started) > _MOST_TOLD:
            self._tell(f"{len(started)} of your jobs have started")
        else:
            for job in started:
                self._tell(f"{job.short_id} {job.name} has started")
        if ended and not self._ended:
            self._window.start(self._tell_endings())
        self._ended += (Ref.of(each, exact=True) for each in ended)

    async def _tell_endings(self) -> None:
        """All in one question, for as long as the accounts may lag."""
        began = time.monotonic()
        while refs := list(self._ended):
            try:
                found = await (await self.tracking()).look_each(refs)
            except ClusterTuiError as error:
                self._tell(f"A job of yours has left the queue; how is not known: {error}")
                found = {ref: [] for ref in refs}
            over = {r: own for r, own in found.items() if all(_is_known(each) for each in own)}
            self._ended = [ref for ref in self._ended if ref not in over]
            self._announce([own for own in over.values() if own and not any(r.active for r in own)])
            self.version += bool(over)
            self._window.work_done()
            if self._ended:
                settings = self.feed.collector.source.settings
                await asyncio.sleep(poll_pause(settings, time.monotonic() - began))

    def _announce(self, endings: list[list[Report]]) -> None:
        def failed(reports: list[Report]) -> bool:
            return any(report.state in FAILURES for report in reports)

        endings = [own for own in endings if any(r.id not in self._cancelled for r in own)]
        if len(endings) > _MOST_TOLD:
            failures = sum(map(failed, endings))
            words = f"{len(endings)} of your jobs have ended, and {failures} failed; see My jobs"
            self._tell(words, bad=bool(failures))
        else:
            for reports in endings:
                self._tell(ending_words(reports), bad=failed(reports))

    def _tell(self, words: str, *, bad: bool = False) -> None:
        name = f"{self.feed.index.snapshot.name}: " * self._prefix
        self._window.tell(name + words, "error" if bad else "information")


def _is_known(report: Report) -> bool:
    return report.state not in (JobState.ENDED, JobState.COMPLETING)
