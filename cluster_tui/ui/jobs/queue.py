"""The Jobs view: everybody's jobs in the queue."""

from collections.abc import Sequence

from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.job import Job
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.jobs.rows import JobRows, Sorting, SortKey
from cluster_tui.render.jobs.table import JobTable
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.jobs.job_list import JobListView
from cluster_tui.ui.jobs.likely import LikelyStarts
from cluster_tui.ui.keyboard.table import Scope


class JobsView(JobListView):
    scope = Scope.JOBS

    def __init__(self, feed: Feed, columns: Sequence[str]) -> None:
        super().__init__()
        self.sorting = Sorting()
        self._feed, self._columns = feed, columns
        self._likely: LikelyStarts | None = None
        self._likely_starts: dict[str, int] = {}

    def attach(self, window: Window) -> None:
        self._likely = LikelyStarts(window, self._feed, self._take_likely_starts)

    def _take_likely_starts(self) -> None:
        found = self._likely.by_id.items() if self._likely else ()
        self._likely_starts = {id: likely.starts.p50 for id, likely in found if likely.starts}
        self.outdate()

    def start_work(self, feed: Feed) -> None:
        table, top = self.viewport.sheet, self.viewport.top
        if self._likely and isinstance(table, JobTable) and table.has_column("START"):
            self._likely.follow(table.rows[top : top + self.viewport.height])

    def all_jobs(self) -> Sequence[Job]:
        return self.scene.selection.snapshot.jobs

    def matching_jobs(self) -> Sequence[Job]:
        return self.scene.selection.jobs

    def table(self, jobs: Sequence[Job]) -> JobTable:
        selection, now, width, _ = self.scene
        rows = JobRows(jobs, self.sorting, self.unfolded, now)
        widths = self._feed.job_widths(selection.snapshot.jobs)
        return JobTable(rows, self._columns, widths, width, now, self._likely_starts)

    def why_empty(self) -> str:
        return why_empty(self.scene.selection, JOBS)

    def click(self, x: int, y: int) -> bool:
        table = self.viewport.sheet
        if y == 0 and isinstance(table, JobTable):
            title = (table.title_at(x) or "").lower()
            if title == self.sorting.key:
                self.do_reverse()
            elif title in list(SortKey):
                self._sort(Sorting(SortKey(title)))
            return False
        return super().click(x, y)

    def do_sort(self) -> None:
        keys = [key for key in SortKey if key in self._columns or key is SortKey.STATE]
        self._sort(Sorting(keys[(keys.index(self.sorting.key) + 1) % len(keys)]))

    def do_reverse(self) -> None:
        self._sort(self.sorting._replace(reverse=not self.sorting.reverse))

    def _sort(self, sorting: Sorting) -> None:
        """Goes to the top, since whoever sorts wants to see what comes first."""
        self.sorting = sorting
        self.viewport.rewind()
        self.redraw()
