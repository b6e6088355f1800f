"""When to ask: one command at a time, each part at its own pace, less often after a failure."""

import asyncio
import math
import random
import time
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from cluster_tui.model.errors import LoginError, MissingError
from cluster_tui.model.snapshot import Part, Snapshot
from cluster_tui.services.collector import Collector
from cluster_tui.services.settings import Settings
from cluster_tui.services.source import Origin

_ROUNDS_BETWEEN = {Part.PARTITIONS: 4, Part.RESERVATIONS: 4, Part.ABOUT: 120}
_REST_PER_BUSY_SECOND = 15
_LONGEST_BACK_OFF = 300
_STALL = 5  # seconds; a failure this slow is a controller that does not answer
_JITTER = 0.1
_SLOWEST = 20  # times the usual wait, when nobody is there


def rounds_between(part: Part, cost: float, interval: float) -> int:
    """Of two queries for a part that takes `cost` seconds."""
    return max(_ROUNDS_BETWEEN.get(part, 1), math.ceil(cost * _REST_PER_BUSY_SECOND / interval))


def poll_pause(settings: Settings, waited: float) -> float:
    """Between looks at some jobs: quick ones are seen to end soon, and long ones cost little."""
    return min(settings.interval, max(settings.min_interval, waited / 10))


@dataclass
class _Track:
    due: float = 0
    asked_at: float = -math.inf
    failures: int = 0
    wanted_at: float | None = None
    """When the user asked for news; an older reply to another window is none."""


class Schedule:
    """Pure bookkeeping on a monotonic clock."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._tracks = {part: _Track() for part in Part}
        self._controller = _Track()  # holds all parts back while it stalls
        self._round_start = 0.0
        self._stretch = 1.0
        self._touched_at = math.inf

    def due(self, part: Part) -> float:
        """The longer nobody has pressed a key, the longer the wait after a good reply."""
        track = self._tracks[part]
        due, idle = track.due, track.due - self._touched_at
        if math.isfinite(track.asked_at) and not track.failures and track.wanted_at is None:
            slowing = min(max(1, idle / self._settings.idle_after), _SLOWEST)
            due += (due - track.asked_at) * (slowing - 1)
        return max(due, self._controller.due)

    def touched(self, now: float) -> None:
        self._touched_at = now

    def max_age(self, part: Part, now: float) -> float:
        """Of another window's reply that would spare us the question."""
        track = self._tracks[part]
        if track.wanted_at is not None:
            return now - track.wanted_at
        return _ROUNDS_BETWEEN.get(part, 1) * self._settings.interval

    def start_round(self, now: float) -> None:
        """Jitter keeps users out of step. One value a round keeps our nodes and jobs in it."""
        self._round_start = now
        self._stretch = 1 + random.uniform(0, _JITTER)

    def succeeded(self, part: Part, cost: float, asked_at: float = math.inf) -> None:
        """`asked_at`: by another window, with which we then fall into step."""
        self._wait(part, rounds_between(part, cost, self._settings.interval), asked_at)
        self._controller = _Track()

    def refused(self, part: Part) -> None:
        self._wait(part, _ROUNDS_BETWEEN[Part.ABOUT])

    def failed(self, part: Part, cost: float, now: float) -> None:
        self._back_off(self._tracks[part], now)
        if cost >= min(_STALL, self._settings.timeout):
            # The next command would most likely hang too. Afterwards another part goes first, in
            # case the fault lies with this one alone.
            self._back_off(self._controller, now)
            self._tracks[part].due = self._controller.due + self._settings.min_interval

    def locked_out(self, now: float) -> None:
        self._controller = _Track(now + _ROUNDS_BETWEEN[Part.ABOUT] * self._settings.interval, now)

    def hurry(self, now: float) -> None:
        """Make all but the configuration due as soon as the minimum interval allows."""
        tracks = [t for part, t in self._tracks.items() if part is not Part.ABOUT or t.failures]
        for track in (*tracks, self._controller):
            track.due = min(track.due, track.asked_at + self._settings.min_interval)
            track.wanted_at = now

    def retire(self, part: Part) -> None:
        self._tracks[part] = _Track(due=math.inf, asked_at=math.inf)

    def _wait(self, part: Part, rounds: int, asked_at: float = math.inf) -> None:
        start = min(self._round_start, asked_at)
        self._tracks[part] = _Track(start + rounds * self._settings.interval * self._stretch, start)

    def _back_off(self, track: _Track, now: float) -> None:
        interval = self._settings.interval
        rest = min(interval * 2 ** min(track.failures, 16), max(interval, _LONGEST_BACK_OFF))
        track.due, track.asked_at = now + rest * self._stretch, now
        track.failures += 1


class Poller:
    def __init__(
        self, collector: Collector, publish: Callable[[Snapshot], Coroutine[Any, Any, None]]
    ) -> None:
        self._collector = collector
        self._publish = publish
        self._schedule = Schedule(collector.source.settings)
        self._parts: list[Part] = [part for part in Part if part is not Part.GROUPS]
        self._woken = asyncio.Event()

    def refresh(self) -> float:
        """Poll early. Returns the seconds until that is allowed."""
        self._schedule.hurry(time.monotonic())
        self._woken.set()
        return self.seconds_to_next_poll()

    def touch(self) -> None:
        """Somebody is there."""
        before = self._next_poll()
        self._schedule.touched(time.monotonic())
        if self._next_poll() < before:
            self._woken.set()

    def _next_poll(self) -> float:
        return min(map(self._schedule.due, self._parts))

    def seconds_to_next_poll(self) -> float:
        return max(0, self._next_poll() - time.monotonic())

    def include_groups(self) -> None:
        """Memberships cost the site's directory a look-up per user, so only a search asks."""
        if Part.GROUPS not in self._parts:
            self._parts.append(Part.GROUPS)
            self._woken.set()

    async def run(self) -> None:
        self.touch()
        while True:
            self._woken.clear()
            async with asyncio.TaskGroup() as group:
                await self._round(group)
            delay = self.seconds_to_next_poll()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), delay if delay < math.inf else None)

    async def _round(self, group: asyncio.TaskGroup) -> None:
        """One part is published while the next is asked for."""
        publishing = None
        start = time.monotonic()
        schedule = self._schedule
        schedule.start_round(start)
        for part in list(self._parts):
            if schedule.due(part) > start:
                continue
            before, asked = self._collector.snapshot, time.monotonic()
            error = await self._collector.fetch(part, schedule.max_age(part, asked))
            now = time.monotonic()
            if self._collector.source.origin is Origin.SAVED:
                schedule.retire(part)
            elif isinstance(error, MissingError):
                schedule.refused(part)
            elif isinstance(error, LoginError):
                schedule.locked_out(now)
            elif error:
                schedule.failed(part, now - asked, now)
            elif lent := self._collector.borrowed:
                schedule.succeeded(part, lent.cost, now - (time.time() - lent.asked_at))
            else:
                schedule.succeeded(part, now - asked)
            if _worth_showing(before, self._collector.snapshot, part):
                if publishing:
                    await publishing
                publishing = group.create_task(self._publish(self._collector.snapshot))


def _worth_showing(before: Snapshot, after: Snapshot, part: Part) -> bool:
    """Each snapshot is indexed and laid out afresh, so one that says nothing new is held back."""
    old, new = (snapshot.reading(part)._replace(taken_at=None) for snapshot in (before, after))
    field = "about" if part is Part.ABOUT else part
    changed = old != new or getattr(before, field) != getattr(after, field)
    return bool(changed or part in (Part.NODES, Part.JOBS))
