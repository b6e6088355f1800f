"""Keeping the report on one job current for as long as its page is in front."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from cluster_tui.efficiency.report import Report
from cluster_tui.model import clock
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.text import clean
from cluster_tui.model.user_queries import LiveUse, RunningJob
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window

if TYPE_CHECKING:  # it loads pydantic, which a user who only looks never needs
    from cluster_tui.services.use.watch import JobWatch

_GLANCE = 1  # seconds; a page that is left sooner starts no step in the job


class PageWatch:
    def __init__(self, window: Window, monitor: JobMonitor) -> None:
        self._window, self._monitor, self._feed = window, monitor, monitor.feed
        self._watch: JobWatch | None = None
        self._states: set[JobState] = set()
        """The facts are read anew when the tasks are no longer in these states."""
        self._running: Job | None = None
        self._unsubscribe: Callable[[], None] | None = None
        self._inside: asyncio.Task[None] | None = None

    @property
    def report(self) -> Report | None:
        return self._watch.report if self._watch else None

    def follow(self, tasks: Sequence[Job]) -> None:
        if tasks and (states := {task.state for task in tasks}) != self._states:
            self._states = states
            self._window.start(self._read_facts(tasks))
        if len(tasks) != 1 or tasks[0].state is not JobState.RUNNING or not tasks[0].nodes:
            self.stop()
        elif self._watch and not self._running:
            self._running, query = tasks[0], LiveUse((RunningJob.of(tasks[0]),))
            self._unsubscribe = self._feed.subscribe(query, lambda: self._answered(query))
            self._feed.cluster.renew(query)

    def stop(self) -> None:
        if self._unsubscribe:
            self._unsubscribe()
        if self._inside:
            self._inside.cancel()
        self._running = self._unsubscribe = self._inside = None

    async def _read_facts(self, tasks: Sequence[Job]) -> None:
        with suppress(ClusterTuiError):  # the page then has what the list has
            statuses = await self._monitor.statuses()
            from cluster_tui.services.use.watch import JobWatch

            watch = self._watch = self._watch or JobWatch(statuses)
            self._window.work_done()
            await watch.read_facts(tasks)
            self._window.work_done()
            if tasks[0].user == statuses.session.user:
                await watch.read_advice(tasks, await self._monitor.past_runs())

    def _answered(self, query: LiveUse) -> None:
        from cluster_tui.services.use.watch import is_worth_a_step

        cluster, watch, job = self._feed.cluster, self._watch, self._running
        if not (watch and job):
            return
        if error := cluster.reading(query).error:
            watch.report.use_cause = clean(error)
        elif answer := cluster.last(query):
            watch.add(job, answer)
        if is_worth_a_step(job) and not self._inside:
            self._inside = asyncio.create_task(self._look_inside(watch, job))
        self._window.start(watch.refresh(job))

    async def _look_inside(self, watch: "JobWatch", job: Job) -> None:
        def goes_on() -> bool:
            self._window.work_done()
            return True

        await clock.sleep(_GLANCE)
        await watch.look_inside(job, goes_on)
        self._window.work_done()
