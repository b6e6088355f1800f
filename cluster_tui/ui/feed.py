"""Polling one source, and keeping its latest snapshot ready to be drawn."""

import asyncio
from collections.abc import Callable

from cluster_tui.model.errors import NotInstalledError
from cluster_tui.model.query import BARE_FIELDS
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.services.collector import Collector
from cluster_tui.services.demo import demo_source
from cluster_tui.services.poller import Poller
from cluster_tui.services.source import Source
from cluster_tui.services.window import for_a_window


class Feed:
    def __init__(self, source: Source, *, or_demo: bool = False) -> None:
        """`or_demo`: the demo stands in if the machine turns out to have no scheduler."""
        self._or_demo = or_demo
        self.remark = ""
        self._changed: Callable[[], None] = lambda: None
        self._use(source)

    def _use(self, source: Source) -> None:
        self.collector = Collector(for_a_window(source))
        self.poller = Poller(self.collector, self.publish)
        self.index = SearchIndex(self.collector.snapshot)

    async def run(self, changed: Callable[[], None]) -> None:
        self._changed = changed
        if self._or_demo:
            try:
                await self.collector.scheduler()
            except NotInstalledError as error:
                self.remark = f"This is a simulated demo: {error}"
                self._use(demo_source(self.collector.source.settings))
        changed()
        try:
            await self.poller.run()
        finally:
            if shared := self.collector.source.shared:
                shared.close()

    async def publish(self, snapshot: Snapshot) -> None:
        self.index = await asyncio.to_thread(_prepare, snapshot, self.index)
        self._changed()


def _prepare(snapshot: Snapshot, before: SearchIndex) -> SearchIndex:
    """The work that every view needs, done away from the keyboard's thread."""
    _ = snapshot.placement, snapshot.partition_by_name, snapshot.notices
    index = SearchIndex(snapshot, before)
    for field in BARE_FIELDS:
        index.columns(field)
    return index
