"""When to ask: one command at a time, each part at its own pace, less often after a failure."""

import asyncio
import math
import random
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from cluster_tui.model.errors import MissingError
from cluster_tui.model.snapshot import Part, Snapshot
from cluster_tui.services.collector import Collector
from cluster_tui.services.settings import Settings
from cluster_tui.services.source import Origin

_ROUNDS_BETWEEN = {Part.PARTITIONS: 4, Part.RESERVATIONS: 4, Part.ABOUT: 120}
_REST_PER_BUSY_SECOND = 10
_LONGEST_BACK_OFF = 300
_JITTER = 0.1


@dataclass
class _Track:
    due: float = 0
    asked_at: float = -math.inf
    failures: int = 0


class Schedule:
    """Pure bookkeeping on a monotonic clock."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tracks = {part: _Track() for part in Part}
        self._stretch = 1.0

    def due(self, part: Part) -> float:
        return self._tracks[part].due

    def start_round(self) -> None:
        """Jitter keeps many users out of step. One value a round keeps our nodes and jobs in it."""
        self._stretch = 1 + random.uniform(0, _JITTER)

    def done(self, part: Part, *, round_start: float, cost: float, failed: bool) -> None:
        track, interval = self._tracks[part], self._settings.interval
        track.asked_at = round_start
        track.failures = track.failures + 1 if failed else 0
        if failed:
            longest = max(interval, _LONGEST_BACK_OFF)
            rounds = min(2 ** min(track.failures - 1, 16), longest // interval)
        else:
            rounds = max(_ROUNDS_BETWEEN.get(part, 1), cost * _REST_PER_BUSY_SECOND // interval)
        track.due = round_start + rounds * interval * self._stretch

    def hurry(self) -> None:
        """Make all but the configuration due as soon as the minimum interval allows."""
        for part, track in self._tracks.items():
            if part is not Part.ABOUT or track.failures:
                track.due = min(track.due, track.asked_at + self._settings.min_interval)

    def retire(self, part: Part) -> None:
        self._tracks[part] = _Track(due=math.inf, asked_at=math.inf)


class Poller:
    def __init__(
        self, collector: Collector, publish: Callable[[Snapshot], Awaitable[None]]
    ) -> None:
        self._collector = collector
        self._publish = publish
        self._schedule = Schedule(collector.source.settings)
        self._parts: list[Part] = [part for part in Part if part is not Part.GROUPS]
        self._woken = asyncio.Event()

    def refresh(self) -> float:
        """Poll early. Returns the seconds until that is allowed."""
        self._schedule.hurry()
        self._woken.set()
        return self.seconds_to_next_poll()

    def seconds_to_next_poll(self) -> float:
        return max(0, min(map(self._schedule.due, self._parts)) - time.monotonic())

    def include_groups(self) -> None:
        """Memberships cost the site's directory a look-up per user, so only a search asks."""
        if Part.GROUPS not in self._parts:
            self._parts.append(Part.GROUPS)
            self._woken.set()

    async def run(self) -> None:
        while True:
            self._woken.clear()
            await self._round()
            delay = self.seconds_to_next_poll()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), delay if delay < math.inf else None)

    async def _round(self) -> None:
        start = time.monotonic()
        self._schedule.start_round()
        saved = self._collector.source.origin is Origin.SAVED
        for part in [part for part in self._parts if self._schedule.due(part) <= start]:
            before, asked = self._collector.snapshot, time.monotonic()
            error = await self._collector.fetch(part)
            cost = time.monotonic() - asked
            self._schedule.done(part, round_start=start, cost=cost, failed=error is not None)
            if saved or isinstance(error, MissingError):
                self._schedule.retire(part)
            if _worth_showing(before, self._collector.snapshot, part):
                await self._publish(self._collector.snapshot)


def _worth_showing(before: Snapshot, after: Snapshot, part: Part) -> bool:
    """Each snapshot is indexed and laid out afresh, so one that says nothing new is held back."""
    if part in (Part.NODES, Part.JOBS) or before.reading(part)[1:] != after.reading(part)[1:]:
        return True
    field = "about" if part is Part.ABOUT else part
    return bool(getattr(before, field) != getattr(after, field))
