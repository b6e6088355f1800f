"""The likely starts of the waiting jobs that are in sight, worked out in the background."""

import asyncio
from collections.abc import Callable, Sequence

from cluster_tui.model.forecast import Likely
from cluster_tui.model.job import Job
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.views.latest import Latest


class LikelyStarts:
    def __init__(self, window: Window, feed: Feed, changed: Callable[[], None]) -> None:
        self.by_id: dict[str, Likely] = {}
        self._feed, self._changed = feed, changed
        self._latest: Latest[tuple[Snapshot, Sequence[Job]]] = Latest(window, self._work)

    def follow(self, jobs: Sequence[Job]) -> None:
        waiting = [job for job in jobs if job.wait and not (job.held or job.stuck)]
        request = self._feed.index.snapshot, waiting
        if waiting and self._feed.cluster.settings.forecast and request != self._latest.request:
            self._latest.ask(request)

    async def _work(self, request: tuple[Snapshot, Sequence[Job]]) -> None:
        (_, jobs), forecasts = request, self._feed.forecasts()

        def work_out() -> dict[str, Likely]:
            none = forecasts.why_none()
            return {job.id: none or forecasts.forecaster().of_waiting(job) for job in jobs}

        if (found := await asyncio.to_thread(work_out)) != self.by_id:
            self.by_id = found
            self._changed()
