"""Pages that open over a view, and stay as current as it does."""

from cluster_tui.model.job import Causes, Job
from cluster_tui.model.snapshot import Part
from cluster_tui.render.cluster.node_details import node_page
from cluster_tui.render.cluster.notices import notices_page
from cluster_tui.render.jobs.details import job_page
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View
from cluster_tui.ui.views.window import Window


class DetailsView(View):
    scope = Scope.PAGE

    def __init__(self, subject: Subject, feed: Feed, window: Window) -> None:
        super().__init__()
        self.subject, self._feed, self._window = subject, feed, window
        self._causes = Causes()
        self._asked_for: float | None = None
        """The time of the job list that the causes go with."""
        self._waiting_in = ""

    def job_id(self) -> str:
        return self.subject.name if self.subject.kind is SubjectKind.JOB else ""

    def is_own(self) -> bool:
        job = self.scene.selection.snapshot.job_by_id.get(self.job_id())
        return bool(job and job.user == self.user)

    def offers(self, action: str) -> bool:
        return action not in ("hold", "release", "resubmit") and super().offers(action)

    def draw(self) -> Sheet:
        selection, now, width, _ = self.scene
        snapshot, name = selection.snapshot, self.subject.name
        if self.subject.kind is SubjectKind.NODE:
            if node := snapshot.node_by_name.get(name):
                return node_page(node, snapshot, width, now)
            return message(f"Node {name} is no longer listed.", width)
        job = snapshot.job_by_id.get(name)
        if not job and self._waiting_in:  # the rest of an array is renamed as its tasks start
            rest = (job for job in snapshot.jobs if job.wait and job.array_id == self._waiting_in)
            job = next(rest, None)
        if job:
            self._waiting_in = job.array_id if job.tasks > 1 else self._waiting_in
            if job.wait and (listed_at := snapshot.reading(Part.JOBS).taken_at) != self._asked_for:
                self._asked_for = listed_at
                self._window.start(self._learn_causes(job))
            return job_page(job, snapshot, width, now, self._causes)
        return message(f"Job {name} has left the queue; how it ended is not known here.", width)

    async def _learn_causes(self, job: Job) -> None:
        self._causes = await self._feed.collector.causes(job)


class NoticesView(View):
    scope = Scope.PAGE

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self._feed = feed

    def draw(self) -> Sheet:
        selection, now, width, _ = self.scene
        return notices_page(selection.snapshot, self._feed.collector.source, width, now)
