"""Finding the source, polling it, and handing over each snapshot ready to be drawn."""

import asyncio
import time
from collections.abc import Callable

from cluster_tui.model.errors import NotInstalledError
from cluster_tui.model.query import BARE_FIELDS
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.services.collector import Collector
from cluster_tui.services.poller import Poller
from cluster_tui.services.source import Origin, Source, SourceChoice


class Feed:
    def __init__(self, choice: SourceChoice, source: Source | None) -> None:
        """Without a source, one is detected once the screen is up."""
        self._choice = choice
        self.source = source
        self.remark = ""
        self.poller: Poller | None = None
        self.now: Callable[[], float] = time.time

    @property
    def origin(self) -> Origin:
        return self.source.origin if self.source else Origin.LIVE

    async def run(self, deliver: Callable[[SearchIndex], None]) -> None:
        if self.source is None:
            try:
                self.source = await self._choice.detect()
            except NotInstalledError as error:
                self.remark = f"This is a simulated demo: {error}"
                self.source = self._choice.demo_source()

        collector = Collector(self.source)
        index = SearchIndex(collector.snapshot)

        async def publish(snapshot: Snapshot) -> None:
            nonlocal index
            index = await asyncio.to_thread(_prepare, snapshot, index)
            deliver(index)

        self.now = collector.now
        self.poller = Poller(collector, publish)
        deliver(index)
        await self.poller.run()


def _prepare(snapshot: Snapshot, before: SearchIndex) -> SearchIndex:
    """The work that every view needs, done away from the keyboard's thread."""
    _ = snapshot.placement, snapshot.partition_by_name, snapshot.notices
    index = SearchIndex(snapshot, before)
    for field in BARE_FIELDS:
        index.columns(field)
    return index
