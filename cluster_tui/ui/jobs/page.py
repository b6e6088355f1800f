"""The page of one job, opened from the queue, from My jobs or from another page."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from cluster_tui.efficiency.report import Report
from cluster_tui.model.about import Capability
from cluster_tui.model.job import Causes, Job
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.limits import LimitList
from cluster_tui.model.query import Query
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import clean
from cluster_tui.model.user_queries import WaitCauses
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.why import Why, why_it_waits
from cluster_tui.render.jobs.details import job_page
from cluster_tui.render.jobs.report import sweep_page
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.jobs.job_list import applies_to
from cluster_tui.ui.jobs.likely import LikelyStarts
from cluster_tui.ui.jobs.watching import PageWatch
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View

if TYPE_CHECKING:  # it loads pydantic, which a user who only looks never needs
    from cluster_tui.ui.jobs.own_jobs import OwnJobs


class JobPage(View):
    scope = Scope.PAGE

    def __init__(
        self,
        job_id: str,
        monitor: JobMonitor,
        window: Window,
        own_jobs: "OwnJobs | None" = None,
        *,
        change_key: str = "",
        advice_key: str = "",
    ) -> None:
        """Looks the job up in `own_jobs`, if given, so that a job that ended has a page too."""
        super().__init__()
        self._id, self._change_key, self._advice_key = job_id, change_key, advice_key
        self._feed, self._window, self._own_jobs = monitor.feed, window, own_jobs
        self._page_watch = PageWatch(window, monitor)
        self._likely = LikelyStarts(window, monitor.feed, self.outdate)
        self._job: Job | None = None
        self._waiting_array = ""
        self._subscriptions: dict[Query[Any], Callable[[], None]] = {}
        self._why: tuple[Snapshot, Job, Why] | None = None

    def opened(self) -> None:
        if self._own_jobs:
            self._own_jobs.watch()

    def closed(self) -> None:
        self._watch([])
        self._page_watch.stop()
        if self._own_jobs:
            self._own_jobs.unwatch()

    def start_work(self, feed: Feed) -> None:
        if self._own_jobs:
            self._own_jobs.retry()
        job = self._find(self._feed.index.snapshot)
        if Capability.FOLLOW in feed.cluster.capabilities:
            self._page_watch.follow(self._array() or ([job] if job else []))
        queries: list[Query[Any]] = []
        if job and job.wait:
            feed.want_limits()
            why = self._explained(job, feed.index.snapshot, int(feed.cluster.now()))
            if why.can_be_forecast:
                self._likely.follow([job])
            queries.append(WaitCauses(job.id))
            if job.wait.at_limit and job.user != self.user and not feed.cluster.source.anonymizer:
                queries.append(LimitList(job.user))
        self._watch(queries)

    def job_id(self) -> str:
        return self._id

    def job_ref(self) -> Ref | None:
        return (
            Ref.of(self._id, exact=True)._replace(array=True)
            if self._array()
            else super().job_ref()
        )

    def is_own(self) -> bool:
        return self._job is not None and self._job.user in (self.user, "")

    def offers(self, action: str) -> bool:
        if self._job and not applies_to(action, self._job):
            return False
        return super().offers(action)

    def draw(self) -> Sheet:
        selection, now, width, _ = self.scene
        report, how = self._page_watch.report, ""
        if self._advice_key and self._job and not self._job.active and self.is_own():
            how = f"{self._advice_key} puts it in the form"
        if tasks := self._array():
            self._job = next((task for task in tasks if task.active), tasks[0])
            return sweep_page(tasks, report or Report(), width, now, how)
        job = self._job = self._find(selection.snapshot)
        if job is None:
            words = f"Job {self._id} has left the queue; how it ended is not known here."
            return message(words, width)
        if job.tasks > 1:
            self._waiting_array = job.array_id
        change_key = self._change_key if self.is_own() else ""
        why = self._explained(job, selection.snapshot, int(now))
        if why.can_be_forecast:
            why = why._replace(likely=self._likely.by_id.get(job.id, why.likely))
        causes = self._known_causes(job)
        return job_page(job, selection.snapshot, width, now, causes, change_key, why, report, how)

    def _explained(self, job: Job, snapshot: Snapshot, now: int) -> Why:
        """That can take a while, so it is done once for each poll."""
        if not self._why or self._why[:2] != (snapshot, job):
            self._why = snapshot, job, why_it_waits(job, LimitUse(snapshot, now))
        return self._why[2]

    @property
    def is_of_an_array(self) -> bool:
        return bool(self._array())

    def _array(self) -> list[Job]:
        """Returns the tasks, if the page is that of a whole array."""
        jobs = self._own_jobs.jobs() if self._own_jobs else ()
        return [job for job in jobs if job.array_id == self._id != job.id]

    def _find(self, snapshot: Snapshot) -> Job | None:
        if self._own_jobs:
            return next((job for job in self._own_jobs.jobs() if job.id == self._id), None)
        if self._id in snapshot.job_by_id or not self._waiting_array:
            return snapshot.job_by_id.get(self._id)
        # The waiting rest of an array is renamed as its tasks start.
        rest = (job for job in snapshot.jobs if job.wait and job.array_id == self._waiting_array)
        return next(rest, None)

    def _watch(self, queries: Sequence[Query[Any]]) -> None:
        """Moves the page's subscriptions to these queries."""
        for query in self._subscriptions.keys() - set(queries):
            self._subscriptions.pop(query)()
        for query in filter(self._feed.cluster.can_answer, queries):
            if query not in self._subscriptions:
                self._subscriptions[query] = self._feed.subscribe(query, self._window.work_done)

    def _known_causes(self, job: Job) -> Causes:
        cluster, query = self._feed.cluster, WaitCauses(job.id)
        if query not in self._subscriptions:
            return Causes()
        if error := cluster.reading(query).error:
            return Causes((clean(f"not known: {error}"),))
        return cluster.last(query) or Causes()
