"""Polling one source, and keeping its latest snapshot ready to be drawn."""

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from cluster_tui.model.cluster_queries import GROUPS, JOBS, NODES, POLL
from cluster_tui.model.errors import NotInstalledError
from cluster_tui.model.filter import BARE_FIELDS
from cluster_tui.model.free import free_total
from cluster_tui.model.job import Job
from cluster_tui.model.limits import LIMIT_LISTS, LIMITS
from cluster_tui.model.query import Query
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.demo import demo_source
from cluster_tui.services.source import Source, for_a_dashboard

if TYPE_CHECKING:
    from cluster_tui.render.jobs.table import Widths
    from cluster_tui.services.forecast.forecasts import Forecasts

_PATIENCE = 120  # seconds for fetching history


class Feed:
    """Polls one cluster, and indexes each snapshot for the views."""

    def __init__(self, source: Source, *, or_demo: bool = False) -> None:
        """Falls back to the demo, with `or_demo`, if the machine has no scheduler."""
        self._or_demo = or_demo
        self.remark = ""
        self._changed: Callable[[], None] = lambda: None
        self._polling: asyncio.Task[None] | None = None
        self._measured: tuple[tuple[Job, ...], Widths] | None = None
        self.first_nodes = asyncio.Event()
        """This is set once the nodes can be drawn, or something has failed."""
        self._on_screen = asyncio.Event()
        self._use(source)

    def _use(self, source: Source) -> None:
        self.cluster = Cluster(for_a_dashboard(source))
        for query in POLL:  # the totals at the top of every view need these
            self.cluster.subscribe(query)
        self._stop_groups: Callable[[], None] | None = None
        self._polls_limits = False
        self._forecasts: Forecasts | None = None
        self._learning: asyncio.Task[None] | None = None
        self.index = SearchIndex(self.cluster.snapshot)

    def subscribe(self, query: Query[Any], listener: Callable[[], None]) -> Callable[[], None]:
        """Subscribes a listener that runs in the caller's context, where Textual finds its app."""
        return self.cluster.subscribe(query, partial(copy_context().run, listener))

    def want_groups(self, wanted: bool) -> None:
        """Polls the groups only while a filter needs them: each user costs a directory look-up."""
        if wanted and not self._stop_groups:
            self._stop_groups = self.cluster.subscribe(GROUPS)
        elif self._stop_groups and not wanted:
            self._stop_groups()
            self._stop_groups = None

    def want_limits(self) -> None:
        """Polls the limits from the first time that a view needs them. They are asked seldom."""
        if not self._polls_limits and self.cluster.can_answer(LIMITS):
            self._polls_limits = True
            for query in filter(self.cluster.can_answer, LIMIT_LISTS):
                self.cluster.subscribe(query)

    def forecasts(self) -> "Forecasts":
        """Returns them as they are. If they are due, they are renewed in the background."""
        from cluster_tui.services.forecast.forecasts import Forecasts

        forecasts = self._forecasts = self._forecasts or Forecasts(self.cluster)
        if forecasts.is_due and not self._learning and self.cluster.snapshot.has(JOBS):
            self.want_limits()
            self._learning = asyncio.create_task(self._learn(forecasts))
        return forecasts

    async def _learn(self, forecasts: "Forecasts") -> None:
        try:
            await forecasts.update(_PATIENCE)
        finally:
            self._learning = None
        before = self.index  # views work a copy of the snapshot out anew
        index = await asyncio.to_thread(_prepare, replace(before.snapshot), before)
        if self.index is before:
            self._show(index)

    def start(self) -> asyncio.Task[None]:
        """Starts polling, unless it has started. This can be done before the screen exists."""
        self._polling = self._polling or asyncio.create_task(self._poll())
        return self._polling

    async def run(self, changed: Callable[[], None]) -> None:
        """Polls until it is cancelled, and calls `changed` whenever there is something to show."""
        self._changed = partial(copy_context().run, changed)  # Textual needs this context
        changed()
        self.note_on_screen()
        await self.start()

    def note_on_screen(self) -> None:
        """Lets the first poll go on to the jobs, now that the screen shows what there is."""
        self._on_screen.set()

    async def _poll(self) -> None:
        if self._or_demo:
            try:
                await self.cluster.scheduler()
            except NotInstalledError as error:
                self.remark = f"This is a simulated demo: {error}"
                self._use(demo_source(self.cluster.settings))
                self._changed()
        try:
            await self.cluster.poll(self.publish)
        finally:
            if shared := self.cluster.source.shared:
                shared.close()

    async def publish(self, snapshot: Snapshot) -> None:
        """Prepares a snapshot in a thread, so that keys do not wait, and then shows it."""
        before = self.index
        index = await asyncio.to_thread(_prepare, snapshot, before)
        if not self._polls_limits and snapshot.is_at_a_limit(self.cluster.user):
            self.want_limits()  # only they tell whether it will ever start
        is_first = not before.snapshot.jobs  # the user is waiting for the jobs, not yet typing
        if is_first:
            self._show(index)
        if NODES in snapshot.readings or snapshot.failing:
            self.first_nodes.set()
        if snapshot.has(NODES):  # parsing the jobs would delay the first drawing of the grid
            await self._on_screen.wait()
        await asyncio.to_thread(self._prepare_for_keys, index)
        if not is_first:
            self._show(index)

    def _show(self, index: SearchIndex) -> None:
        self.index = index
        self._changed()

    def job_widths(self, jobs: tuple[Job, ...]) -> "Widths":
        """Returns the column widths for a job list, which is measured only once."""
        from cluster_tui.render.jobs.table import Widths

        measured = self._measured
        if not measured or measured[0] is not jobs:
            measured = self._measured = jobs, Widths.of(jobs)
        return measured[1]

    def _prepare_for_keys(self, index: SearchIndex) -> None:
        for field in BARE_FIELDS:
            index.columns(field)
        if index.snapshot.jobs:
            self.job_widths(index.snapshot.jobs)


def _prepare(snapshot: Snapshot, before: SearchIndex) -> SearchIndex:
    """Fills the snapshot's caches that the views need, and returns its search index."""
    _ = snapshot.placement, snapshot.partition_by_name, snapshot.notices
    free_total(snapshot, snapshot.nodes)
    return SearchIndex(snapshot, before)
