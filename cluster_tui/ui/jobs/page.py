"""The page of one job, opened from the queue, from My jobs or from another page."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from cluster_tui.model.job import Causes, Job
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import clean
from cluster_tui.model.user_queries import WaitCauses
from cluster_tui.render.jobs.details import job_page
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.jobs.job_list import applies_to
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View

if TYPE_CHECKING:  # it loads pydantic, which a user who only looks never needs
    from cluster_tui.ui.jobs.own_jobs import OwnJobs


class JobPage(View):
    scope = Scope.PAGE

    def __init__(
        self,
        job_id: str,
        feed: Feed,
        window: Window,
        own_jobs: "OwnJobs | None" = None,
        *,
        change_key: str = "",
    ) -> None:
        """Looks the job up in `own_jobs`, if given, so that a job that ended has a page too."""
        super().__init__()
        self._id, self._change_key = job_id, change_key
        self._feed, self._window, self._own_jobs = feed, window, own_jobs
        self._job: Job | None = None
        self._waiting_array = ""
        self._causes_query: WaitCauses | None = None
        self._unsubscribe: Callable[[], None] = lambda: None

    def opened(self) -> None:
        if self._own_jobs:
            self._own_jobs.watch()

    def closed(self) -> None:
        self._watch_causes(None)
        if self._own_jobs:
            self._own_jobs.unwatch()

    def start_work(self, feed: Feed) -> None:
        if self._own_jobs:
            self._own_jobs.retry()
        job = self._find(self._feed.index.snapshot)
        self._watch_causes(WaitCauses(job.id) if job and job.wait else None)

    def job_id(self) -> str:
        return self._id

    def is_own(self) -> bool:
        return self._job is not None and bool(self._own_jobs or self._job.user == self.user)

    def offers(self, action: str) -> bool:
        if self._job and not applies_to(action, self._job):
            return False
        return super().offers(action)

    def draw(self) -> Sheet:
        selection, now, width, _ = self.scene
        job = self._job = self._find(selection.snapshot)
        if job is None:
            words = f"Job {self._id} has left the queue; how it ended is not known here."
            return message(words, width)
        if job.tasks > 1:
            self._waiting_array = job.array_id
        change_key = self._change_key if self.is_own() else ""
        return job_page(job, selection.snapshot, width, now, self._known_causes(), change_key)

    def _find(self, snapshot: Snapshot) -> Job | None:
        if self._own_jobs:
            return next((job for job in self._own_jobs.jobs() if job.id == self._id), None)
        if self._id in snapshot.job_by_id or not self._waiting_array:
            return snapshot.job_by_id.get(self._id)
        # The waiting rest of an array is renamed as its tasks start.
        rest = (job for job in snapshot.jobs if job.wait and job.array_id == self._waiting_array)
        return next(rest, None)

    def _watch_causes(self, query: WaitCauses | None) -> None:
        """Moves the subscription to this query. None ends it."""
        if query and not self._feed.cluster.can_answer(query):
            query = None
        if query != self._causes_query:
            self._unsubscribe()
            self._causes_query, self._unsubscribe = query, lambda: None
            if query:
                self._unsubscribe = self._feed.subscribe(query, self._window.work_done)

    def _known_causes(self) -> Causes:
        cluster = self._feed.cluster
        if self._causes_query is None:
            return Causes()
        if error := cluster.reading(self._causes_query).error:
            return Causes((clean(f"not known: {error}"),))
        return cluster.last(self._causes_query) or Causes()
