"""The job list."""

from collections.abc import Mapping, Sequence

from cluster_tui.model.job import Job
from cluster_tui.model.snapshot import Part
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.jobs.details import job_line
from cluster_tui.render.jobs.rows import JobRows, Sorting, SortKey
from cluster_tui.render.jobs.table import JobTable
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import JobListView


class JobsView(JobListView):
    scope = Scope.JOBS

    def __init__(self, feed: Feed, columns: Sequence[str]) -> None:
        super().__init__()
        self._feed, self._columns = feed, columns
        self.sorting = Sorting()
        self._unfolded: set[str] = set()
        self._listed: dict[str, Sequence[str]] | None = None

    def draw(self) -> Sheet:
        selection, now, width, _ = self.scene
        self._listed = None
        if not selection.jobs:
            return message(why_empty(selection, Part.JOBS), width)
        rows = JobRows(selection.jobs, self.sorting, self._unfolded, now)
        widths = self._feed.job_widths(selection.snapshot.jobs)
        table = JobTable(rows, self._columns, widths, width, now)
        table.marked = self.marks
        return table

    def listed(self) -> Mapping[str, Sequence[str]]:
        if self._listed is None:  # only when a key or a mark needs it: the list can be long
            self._listed = {job.id: (job.id,) for job in self.scene.selection.jobs}
            if isinstance(table := self.viewport.sheet, JobTable):
                self._listed |= {id: [job.id for job in own] for id, own in table.arrays.items()}
        return self._listed

    def is_listed_whole(self, array_id: str) -> bool:
        tasks = (job for job in self.scene.selection.snapshot.jobs if job.array_id == array_id)
        return all(job.id in self.listed() for job in tasks)

    def filter_changed(self) -> None:
        if self.viewport.lost:
            self.viewport.rewind()

    def below(self) -> list[Line]:
        job = self._job()
        return [span(" ") + job_line(job, self.scene.now) if job else []]

    def offers(self, action: str) -> bool:
        if action == "fold":
            return bool((job := self._job()) and job.array_id)
        if action in ("hold", "release") and (job := self._job()) and not self.marks_in_sight():
            return self.is_own() and bool(job.wait) and job.held == (action == "release")
        return action != "resubmit" and super().offers(action)

    def is_own(self) -> bool:
        return bool((job := self._job()) and job.user == self.user)

    def click(self, x: int, y: int) -> bool:
        table = self.viewport.sheet
        if y == 0 and isinstance(table, JobTable):
            if (title := (table.title_at(x) or "").lower()) in list(SortKey):
                again = title == self.sorting.key
                self._sort(Sorting(SortKey(title), again and not self.sorting.reverse))
            return False
        return super().click(x, y)

    def do_open(self) -> Subject | None:
        subject = super().do_open()
        if subject and subject.kind is SubjectKind.ARRAY:
            self.do_fold()
            return None
        return subject

    def do_fold(self) -> None:
        if job := self._job():
            self._unfold(job.array_id not in self._unfolded)

    def do_left(self) -> None:
        self._unfold(False)

    def do_right(self) -> None:
        self._unfold(True)

    def do_sort(self) -> None:
        keys = [key for key in SortKey if key in self._columns or key is SortKey.STATE]
        self._sort(Sorting(keys[(keys.index(self.sorting.key) + 1) % len(keys)]))

    def do_reverse(self) -> None:
        self._sort(self.sorting._replace(reverse=not self.sorting.reverse))

    def _job(self) -> Job | None:
        table, cursor = self.viewport.sheet, self.viewport.cursor
        return table.rows[cursor.row] if cursor and isinstance(table, JobTable) else None

    def _unfold(self, unfolded: bool) -> None:
        if (job := self._job()) and job.array_id:
            (self._unfolded.add if unfolded else self._unfolded.discard)(job.array_id)
            self.viewport.hold()
            self.redraw()

    def _sort(self, sorting: Sorting) -> None:
        """Whoever sorts wants to see what comes first."""
        self.sorting = sorting
        self.viewport.rewind()
        self.redraw()
