"""The user's jobs on one cluster: the way to them, and word of their starts and ends."""

import asyncio
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from cluster_tui.model.about import Capability
from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.render.jobs.outcomes import ending_words
from cluster_tui.services.jobs.queue_diff import QueueDiff
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window

if TYPE_CHECKING:  # they load pydantic, which a user who only looks never needs
    from cluster_tui.services.jobs.session import JobSession
    from cluster_tui.services.jobs.statuses import StatusReader

_MOST_TOLD = 3
_SECOND_LOOK = 6


class JobMonitor:
    def __init__(self, feed: Feed, window: Window, *, prefix: bool) -> None:
        """`prefix`: messages start with the cluster's name."""
        self.feed = feed
        self.on_change: Callable[[], None] = lambda: None
        """Is called whenever we learn that one of the jobs has changed."""
        self._window = window
        self._prefix = prefix
        self._watch = QueueDiff()
        self._seen_at: float | None = None
        self._ended: list[Ref] = []
        self._cancelled: set[str] = set()
        self._session: JobSession | None = None
        self._statuses: StatusReader | None = None
        self._opening = asyncio.Lock()

    async def session(self) -> "JobSession":
        async with self._opening:
            if self._session is None:
                self._session = await (await asyncio.to_thread(_session_class)).open(
                    self.feed.cluster
                )
        return self._session

    async def statuses(self) -> "StatusReader":
        session = await self.session()
        from cluster_tui.services.jobs.finding import take_up
        from cluster_tui.services.jobs.statuses import StatusReader

        self._statuses = self._statuses or StatusReader(session)
        await take_up(session)
        return self._statuses

    def changed(self, submitted: tuple[str, ...] = ()) -> None:
        """By our own hand."""
        for job_id in submitted:
            self._watch.expect(job_id, self.feed.cluster.now())
        self.on_change()
        delay = self.feed.cluster.refresh()
        if submitted:  # that poll comes before the scheduler has looked at it
            asyncio.get_running_loop().call_later(delay + _SECOND_LOOK, self.feed.cluster.refresh)

    def told_of(self, cancelled: Iterable[str]) -> None:
        """The user has seen that these are over."""
        self._cancelled.update(cancelled)

    def see(self) -> None:
        cluster, snapshot = self.feed.cluster, self.feed.index.snapshot
        taken_at = snapshot.reading(JOBS).taken_at
        followed = Capability.FOLLOW in cluster.capabilities
        if not followed or taken_at is None or taken_at == self._seen_at:
            return
        self._seen_at = taken_at
        started, ended = self._watch.see(snapshot.jobs, cluster.user, taken_at)
        if started:
            self.on_change()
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
        pacer = self.feed.cluster.pacer()
        while refs := list(self._ended):
            try:
                found = await (await self.statuses()).look_each(refs)
            except ClusterTuiError as error:
                self._tell(f"A job of yours has left the queue; how is not known: {error}")
                found = {ref: [] for ref in refs}
            over = {r: own for r, own in found.items() if all(_is_known(each) for each in own)}
            self._ended = [ref for ref in self._ended if ref not in over]
            self._announce([own for own in over.values() if own and not any(r.active for r in own)])
            if over:
                self.on_change()
            self._window.work_done()
            if self._ended:
                await pacer.pause()

    def _announce(self, endings: list[list[Job]]) -> None:
        def failed(reports: list[Job]) -> bool:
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


def _session_class() -> "type[JobSession]":
    """Loading pydantic takes a quarter of a second, so this is called in a thread."""
    from cluster_tui.services.jobs.session import JobSession

    return JobSession


def _is_known(report: Job) -> bool:
    return report.state not in (JobState.ENDED, JobState.COMPLETING)
