"""The user's jobs of the last days, kept current for as long as a view shows them."""

from collections.abc import Callable
from contextlib import suppress
from operator import is_

from cluster_tui.efficiency.period import Period
from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import Job
from cluster_tui.model.snapshot import Reading
from cluster_tui.model.tasks import latest_first, with_listed_details
from cluster_tui.model.text import clean
from cluster_tui.model.user_queries import JobHistory, QueuedJobs
from cluster_tui.services.jobs.history import History, HistoryReader, history_queries
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.jobs.past import PastJobs
from cluster_tui.ui.views.latest import Latest


class OwnJobs:
    """Subscribes to the queue and to accounting while it is watched, and merges their answers."""

    def __init__(self, window: Window, monitor: JobMonitor) -> None:
        self.history: History | None = None
        self.past: PastJobs | None = None
        """These jobs are of the period that the user has chosen in place of the usual one."""
        self.failure = ""
        """This says why `history` is missing or stale."""
        self.is_newly_opened = True
        """The user has come to My jobs, and not just back from a page, so accounting is asked."""
        self._accounted: list[Job] | None = None
        """The last answer of accounting, which serves until the one for a later period comes."""
        self._window = window
        self._monitor = monitor
        self._feed = monitor.feed
        self._reader: HistoryReader | None = None
        self._merging: Latest[object] = Latest(window, self._merge)
        self._watchers = 0
        self._queries: tuple[QueuedJobs, JobHistory] | None = None
        self._unsubscribers: list[Callable[[], None]] = []
        self._is_outdated = False
        self._failed_with: Reading | None = None
        """The reading of the job list at the time when the jobs could not be reached."""
        self._detailed: tuple[tuple[object, ...], list[Job]] = (None, None, None), []
        """This caches the result of `jobs`, after the three lists that it came from."""
        monitor.on_change = self._outdate

    def jobs(self) -> list[Job]:
        """Returns a job for each task, with the details from the cluster's job list."""
        listed, user = self._feed.index.snapshot.jobs, self._feed.cluster.user
        sources = self.history, listed, self.past.jobs if self.past else None
        if self.history and not all(map(is_, sources, self._detailed[0])):
            listed_of_user = [job for job in listed if job.user == user]
            jobs = latest_first(with_listed_details(self.history.tasks, listed_of_user))
            if self.past:
                jobs = list(filter(self.past.period.has, jobs))
                recent = {job.id for job in jobs}
                jobs += (job for job in self.past.jobs if job.id not in recent)
            self._detailed = sources, jobs
        return self._detailed[1]

    def choose(self, period: Period | None) -> None:
        if self.past:
            self.past.pause()
        self.past = PastJobs(self._window, self._monitor, period, lambda: None) if period else None
        if self.past:
            self.past.resume()

    def watch(self) -> None:
        self._watchers += 1
        if self.past:
            self.past.resume()
        if self._watchers == 1:
            self._window.start(self._subscribe())

    def unwatch(self) -> None:
        self._watchers -= 1
        if not self._watchers:
            if self.past:
                self.past.pause()
            while self._unsubscribers:
                self._unsubscribers.pop()()

    def retry(self) -> None:
        """Tries again to reach the user's jobs, once for each poll of the job list."""
        if self._failed_with not in (None, self._feed.index.snapshot.reading(JOBS)):
            self._failed_with = None
            self._window.start(self._subscribe())

    async def _subscribe(self) -> None:
        try:
            self._reader = self._reader or HistoryReader(await self._monitor.statuses())
        except ClusterTuiError as error:
            self.failure = clean(str(error))
            self._failed_with = self._feed.index.snapshot.reading(JOBS)
            return
        if not self._watchers or self._unsubscribers:
            return
        cluster = self._feed.cluster
        if self.is_newly_opened or not self._queries:
            self._queries = history_queries(cluster)
            cluster.renew(self._queries[1])
        self.is_newly_opened = False
        queue, finished = self._queries
        self._unsubscribers = [
            self._feed.subscribe(queue, self._queue_answered),
            self._feed.subscribe(finished, self._accounting_answered),
        ]
        was_polled = cluster.reading(queue).taken_at is not None
        if was_polled and (self._is_outdated or self.history is None):
            await self._ask_queue()

    def _outdate(self) -> None:
        """Asks the queue at once, so that a known change need not wait for the next poll."""
        self._is_outdated = True
        if self._unsubscribers:
            self._window.start(self._ask_queue())

    async def _ask_queue(self) -> None:
        """After a failure only the poller asks, since it backs off."""
        cluster = self._feed.cluster
        if self._queries and self._unsubscribers and not cluster.reading(self._queries[0]).error:
            with suppress(ClusterTuiError):  # the listener is called on a failure too
                await cluster.ask(self._queries[0])

    def _queue_answered(self) -> None:
        self._is_outdated = False
        self._merging.ask(object())

    def _accounting_answered(self) -> None:
        """Merges, but first renews an old list of the queue, which would override the outcomes."""
        assert self._queries
        cluster = self._feed.cluster
        taken_at = cluster.reading(self._queries[0]).taken_at
        if taken_at is not None and cluster.now() - taken_at > cluster.settings.min_interval:
            self._window.start(self._ask_queue())
        else:
            self._merging.ask(object())

    async def _merge(self, _: object) -> None:
        assert self._queries
        assert self._reader
        cluster, (queue, finished) = self._feed.cluster, self._queries
        queued, accounted = cluster.last(queue), cluster.last(finished)
        if accounted is None:
            accounted = self._accounted
        self._accounted = accounted
        accounting_error = cluster.reading(finished).error
        self.failure = clean(cluster.reading(queue).error)
        if self.failure or queued is None or (accounted is None and not accounting_error):
            return
        try:
            history = await self._reader.read(queued, accounted or [], finished.since)
        except ClusterTuiError as error:
            self.failure = clean(str(error))
            return
        if accounting_error:
            history.notices.insert(0, f"{finished}: {accounting_error}")
        self.history = history
