"""The finished jobs of a period that the user has chosen, fetched in the background."""

import asyncio
from collections.abc import Callable

from cluster_tui.efficiency.period import Period
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import Job
from cluster_tui.model.text import clean
from cluster_tui.render.jobs.history import progress_line
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.services.use.archive import past_jobs, remarks_on
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window


class PastJobs:
    def __init__(
        self, window: Window, monitor: JobMonitor, period: Period, changed: Callable[[], None]
    ) -> None:
        self.period = period
        self.jobs: list[Job] = []
        self.is_fetching = True
        self.status: list[Line] = []
        """Has the progress, and then any failure or remark."""
        self._window, self._monitor, self._changed = window, monitor, changed
        self._task: asyncio.Task[None] | None = None

    def resume(self) -> None:
        if self.is_fetching and not self._task:
            self._task = asyncio.create_task(self._fetch())

    def pause(self) -> None:
        """Stops asking while nobody looks. The pieces that have come are in the cache."""
        if self._task:
            self._task.cancel()
        self._task = None

    async def _fetch(self) -> None:
        def show(done: int, total: int) -> None:
            self.status = [progress_line(done, total)]
            self._window.work_done()

        try:
            session = await self._monitor.session()
            self.jobs = await past_jobs(session, self.period, show)
            remarks = remarks_on(session, self.period)
        except ClusterTuiError as error:
            remarks = [f"The past jobs are not known: {error}"]
        self.status = [span(f" {clean(words)}", styles.WARNING) for words in remarks]
        self.is_fetching = False
        self._changed()
        self._window.work_done()
