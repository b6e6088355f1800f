"""What the running jobs in sight are using, from one query for all of them."""

from collections.abc import Callable, Sequence

from cluster_tui.efficiency.series import JobSeries
from cluster_tui.model.job import Job
from cluster_tui.model.tasks import with_uses
from cluster_tui.model.user_queries import LiveUse, RunningJob
from cluster_tui.ui.feeds.feed import Feed


class ListUse(LiveUse):
    """A list is looked at for long, so it asks less often than a job's page."""

    every = 2


class LiveJobs:
    def __init__(self, feed: Feed, changed: Callable[[], None]) -> None:
        self._feed, self._changed = feed, changed
        self._series: dict[RunningJob, JobSeries] = {}
        self._query = ListUse(())
        self._unsubscribe: Callable[[], None] | None = None
        self._asked_at = 0.0

    def follow(self, in_sight: Sequence[Job], below: Sequence[Job]) -> None:
        """Also asks about jobs `below` the screen, so that scrolling seldom needs a new query."""
        wanted, cluster = RunningJob.first_of(in_sight), self._feed.cluster
        is_due = cluster.now() - self._asked_at >= cluster.settings.min_interval
        if not wanted:
            self.stop()
        elif not self._unsubscribe or (is_due and not set(wanted) <= set(self._query.jobs)):
            self.stop()
            self._query = ListUse(RunningJob.first_of([*in_sight, *below]))
            self._asked_at = cluster.now()
            self._unsubscribe = self._feed.subscribe(self._query, self._answered)

    def stop(self) -> None:
        if self._unsubscribe:
            self._unsubscribe()
        self._unsubscribe = None

    def _answered(self) -> None:
        cluster = self._feed.cluster
        answer = {} if cluster.reading(self._query).error else cluster.last(self._query) or {}
        series = {}
        for job in self._query.jobs:
            if not isinstance(sample := answer.get(job.id, ""), str):
                series[job] = self._series.get(job) or JobSeries()
                series[job].add(sample)
        self._series = series
        self._changed()

    def with_use(self, jobs: Sequence[Job]) -> Sequence[Job]:
        uses = {job.id: series.use for job, series in self._series.items()}
        return with_uses(jobs, uses) if uses else jobs
