"""The My jobs view: the user's jobs of the last days, and how each went."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import number_of
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import clean
from cluster_tui.model.units import format_time
from cluster_tui.render.jobs.table import JobTable, outcome_table
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.sheet import Spot
from cluster_tui.services.jobs.history import DAYS
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.filters.state import FilterState
from cluster_tui.ui.jobs.job_list import JobListView
from cluster_tui.ui.jobs.own_jobs import OwnJobs
from cluster_tui.ui.keyboard.table import Scope

_MOST_NOTICES = 3


class _Indexed(NamedTuple):
    """Caches the search index of the user's jobs, along with what it was built from."""

    jobs: Sequence[Job]
    snapshot: Snapshot
    search_index: SearchIndex


class MineView(JobListView):
    scope = Scope.MINE

    def __init__(self, own_jobs: OwnJobs, filter_state: FilterState) -> None:
        super().__init__()
        self.own_jobs = own_jobs
        self.wanted = ""
        """The cursor goes to the job with this id as soon as that job is listed."""
        self._filter_state = filter_state
        self._indexed: _Indexed | None = None

    def opened(self) -> None:
        self.own_jobs.watch()

    def closed(self) -> None:
        self.own_jobs.unwatch()

    def start_work(self, feed: Feed) -> None:
        self.own_jobs.retry()

    def all_jobs(self) -> Sequence[Job]:
        return self.own_jobs.jobs()

    def matching_jobs(self) -> Sequence[Job]:
        if not self._filter_state.text:
            return self.all_jobs()
        return self._selection().jobs

    def table(self, jobs: Sequence[Job]) -> JobTable:
        table = outcome_table(jobs, self.unfolded, self.scene.width, self.scene.now)
        if history := self.own_jobs.history:
            table.reruns = history.reruns
        return table

    def why_empty(self) -> str:
        if self.own_jobs.history is None:
            return self.own_jobs.failure or "Asking for your jobs…"
        if not self.all_jobs():
            return f"You have had no job in the last {DAYS} days."
        return f"None of your jobs of the last {DAYS} days matches; esc shows all."

    def redraw(self) -> None:
        super().redraw()
        if self.wanted and isinstance(table := self.viewport.sheet, JobTable):
            numbers = [row.number for row in table.rows]
            if (number := number_of(self.wanted)) in numbers:
                self.wanted = ""
                self.viewport.put(Spot(numbers.index(number)))

    def above(self) -> list[Line]:
        if not (history := self.own_jobs.history):
            return []
        notices = [f"Stale: {self.own_jobs.failure}"] if self.own_jobs.failure else []
        for record in history.unanswered:
            sent = format_time(record.time, self.scene.now)
            notices.append(f"No answer came for {record.name} at {sent}, and no such job is known.")
        notices += history.notices
        lines = [span(f" {clean(notice)}", styles.WARNING) for notice in notices[:_MOST_NOTICES]]
        return lines + super().above()

    def is_own(self) -> bool:
        return self.job() is not None

    def _selection(self) -> Selection:
        """Applies the filter to the user's jobs as if they were the cluster's job list."""
        jobs, snapshot = self.all_jobs(), self.scene.selection.snapshot
        cached = self._indexed
        if not (cached and cached.jobs is jobs and cached.snapshot is snapshot):
            index = SearchIndex(replace(snapshot, jobs=tuple(jobs)))
            cached = self._indexed = _Indexed(jobs, snapshot, index)
        return self._filter_state.apply(cached.search_index, self.user)
