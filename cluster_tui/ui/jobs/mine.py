"""The My jobs view: the user's jobs of the last days, and how each went."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.efficiency.period import USUAL_DAYS
from cluster_tui.efficiency.sweep import Sweep
from cluster_tui.efficiency.totals import Totals
from cluster_tui.model.job import FAILURES, Job
from cluster_tui.model.job_ids import number_of
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import clean
from cluster_tui.model.units import format_time
from cluster_tui.render.jobs.history import totals_line
from cluster_tui.render.jobs.report import extremes_words
from cluster_tui.render.jobs.table import JobTable, has_use, outcome_table
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, join, span
from cluster_tui.render.layout.sheet import Spot, Subject, SubjectKind
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.filters.state import FilterState
from cluster_tui.ui.jobs.job_list import JobListView
from cluster_tui.ui.jobs.live import LiveJobs
from cluster_tui.ui.jobs.own_jobs import OwnJobs
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View

_MOST_NOTICES = 3
_MOST_ACTIVE = 500  # the active jobs come first


class _Indexed(NamedTuple):
    """Caches the search index of the user's jobs, along with what it was built from."""

    jobs: Sequence[Job]
    snapshot: Snapshot
    search_index: SearchIndex


class MineView(JobListView):
    scope = Scope.MINE

    def __init__(self, own_jobs: OwnJobs, filter_state: FilterState, live: LiveJobs) -> None:
        super().__init__()
        self.own_jobs = own_jobs
        self.wanted = ""
        """The cursor goes to the job with this id as soon as that job is listed."""
        self._filter_state = filter_state
        self._indexed: _Indexed | None = None
        self._live, self._only_failed = live, False
        self._shows_use = False
        """Once the columns for CPU and memory have come, no filter or poll takes them away."""
        self._totals: tuple[Sequence[Job], Totals] = (), Totals.of(())

    def opened(self) -> None:
        self.own_jobs.watch()

    def closed(self) -> None:
        self.own_jobs.unwatch()
        self._live.stop()

    def start_work(self, feed: Feed) -> None:
        self.own_jobs.retry()
        table, top, height = self.viewport.sheet, self.viewport.top, self.viewport.height
        if isinstance(table, JobTable):
            rows = table.rows[top : top + height]
            in_sight = [task for row in rows for task in table.arrays.get(row.id, [row])]
        else:  # the list is about to be drawn for the first time
            in_sight = list(self.all_jobs()[:height])
        self._live.follow(in_sight, self.all_jobs()[:_MOST_ACTIVE])

    def all_jobs(self) -> Sequence[Job]:
        return self.own_jobs.jobs()

    def matching_jobs(self) -> Sequence[Job]:
        jobs = self._selection().jobs if self._filter_state.text else self.all_jobs()
        return [job for job in jobs if job.state in FAILURES] if self._only_failed else jobs

    def table(self, jobs: Sequence[Job]) -> JobTable:
        if jobs is not self._totals[0]:
            self._totals = jobs, Totals.of(jobs)
        jobs, width, now = self._live.with_use(jobs), self.scene.width, self.scene.now
        self._shows_use = self._shows_use or has_use(jobs) or has_use(self.all_jobs())
        table = outcome_table(jobs, self.unfolded, width, now, keeps_use=self._shows_use)
        if history := self.own_jobs.history:
            table.reruns = history.reruns
        return table

    def why_empty(self) -> str:
        if self.own_jobs.history is None:
            return self.own_jobs.failure or "Asking for your jobs…"
        if self.own_jobs.past and self.own_jobs.past.is_fetching:
            return "Asking for the jobs…"
        if not self.all_jobs():
            return f"There was no job {self._period_words()}."
        if self._only_failed:
            return f"No such job has failed {self._period_words()}."
        return f"No job {self._period_words()} matches; esc shows all."

    def _period_words(self) -> str:
        if not (past := self.own_jobs.past):
            return f"in the last {USUAL_DAYS} days"
        period, whose = past.period, ""
        if period.accounts or period.users != (self.user,):
            whose = f"of {', '.join([*period.users, *period.accounts]) or 'all users'} "
        return whose + period.words(self.scene.now)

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
        lines += self.own_jobs.past.status if self.own_jobs.past else []
        if isinstance(self.viewport.sheet, JobTable):
            failed = ", only the failed" if self._only_failed else ""
            lines.append(totals_line(self._totals[1], self._period_words() + failed))
        return lines + super().above()

    def below(self) -> list[Line]:
        job, table = self.job(), self.viewport.sheet
        if job and isinstance(table, JobTable) and job.id in table.arrays:
            extremes = extremes_words(Sweep.of(table.arrays[job.id], self.scene.now))
            return [
                span(" ") + join([span(job.short_id, styles.BOLD), span(job.name), span(extremes)])
            ]
        return super().below()

    def is_own(self) -> bool:
        job = self.job()
        return job is not None and job.user in (self.user, "")

    def offers(self, action: str) -> bool:
        if action == "details":
            return bool((subject := self.viewport.subject) and subject.kind is SubjectKind.ARRAY)
        return super().offers(action)

    @property
    def has_a_choice(self) -> bool:
        return self._only_failed or self.own_jobs.past is not None

    def drop_choice(self) -> None:
        if not self._only_failed:
            self.own_jobs.choose(None)
        self._only_failed = False
        self.redraw()

    def do_details(self) -> Subject | None:
        subject = View.do_open(self)
        return subject._replace(kind=SubjectKind.JOB) if subject else None

    def do_only_failed(self) -> None:
        self._only_failed = not self._only_failed
        if self._only_failed and (job := self.job()) and job.array_id:
            self.unfolded.add(job.array_id)
        self.viewport.hold()
        self.redraw()

    def _selection(self) -> Selection:
        """Applies the filter to the user's jobs as if they were the cluster's job list."""
        jobs, snapshot = self.all_jobs(), self.scene.selection.snapshot
        cached = self._indexed
        if not (cached and cached.jobs is jobs and cached.snapshot is snapshot):
            index = SearchIndex(replace(snapshot, jobs=tuple(jobs)))
            cached = self._indexed = _Indexed(jobs, snapshot, index)
        return self._filter_state.apply(cached.search_index, self.user)
