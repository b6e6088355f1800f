"""Who has held cores and GPUs over a period, and how much of them they left idle."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from cluster_tui.efficiency.period import Period
from cluster_tui.efficiency.totals import Totals, totals_by
from cluster_tui.model.job import Job
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import select
from cluster_tui.render.jobs.history import PAST_SORTS, past_usage_table, totals_line
from cluster_tui.render.layout.line import Line
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.ui.cluster.usage import UsageView
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.jobs.past import PastJobs


class PastUsageView(UsageView):
    sorts = tuple(PAST_SORTS)

    def __init__(
        self,
        window: Window,
        monitor: JobMonitor,
        period: Period,
        now: UsageView,
        show_jobs: Callable[[Period], None],
    ) -> None:
        super().__init__(now.partition)
        self.by, self._show_jobs = now.by, show_jobs
        self._past = PastJobs(window, monitor, period, self.outdate)
        self._totals = Totals.of(())

    def opened(self) -> None:
        self._past.resume()

    def closed(self) -> None:
        self._past.pause()

    def draw(self) -> Sheet:
        selection, width = self.scene.selection, self.scene.width
        jobs: Sequence[Job] = self._past.jobs
        if selection.filtered or selection.filter.partitions:
            index = SearchIndex(replace(selection.snapshot, jobs=tuple(jobs)))
            jobs = select(index, selection.filter).jobs
        if self.partition:
            jobs = [job for job in jobs if self.partition in job.partitions]
        rows = totals_by(jobs, self.by)
        self._totals = Totals.of_rows(rows)
        if not jobs:
            return message("" if self._past.is_fetching else "No such job has ended then.", width)
        return past_usage_table(rows, self.by, self.sort, width)

    def do_open(self) -> Subject | None:
        """Shows the past jobs of a user or an account, and not those in the queue."""
        subject, period = self.viewport.subject, self._past.period
        if subject and subject.name and subject.kind is SubjectKind.USER:
            self._show_jobs(period._replace(users=(subject.name,)))
        elif subject and subject.name and subject.kind is SubjectKind.ACCOUNT:
            self._show_jobs(period._replace(accounts=(subject.name,)))
        return None

    def above(self) -> list[Line]:
        return [*super().above(), *self._past.status]

    def below(self) -> list[Line]:
        return [totals_line(self._totals, f"ended {self._past.period.words(self.scene.now)}")]
