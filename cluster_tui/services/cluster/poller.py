"""Polling the queries that something subscribes to, for one lane."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

from cluster_tui.model import clock
from cluster_tui.model.errors import ClusterTuiError, LoginError, MissingError
from cluster_tui.model.query import Query
from cluster_tui.services.cluster.schedule import Schedule, back_off
from cluster_tui.services.settings import Settings

Listener = Callable[[], None]


class Attempt(NamedTuple):
    """Says how one poll of a query went."""

    error: ClusterTuiError | None
    seconds: float
    """The time that the scheduler took, even if it answered another dashboard."""
    asked_at: float = math.inf
    """The monotonic time at which another dashboard asked, if its reply was used."""


Poll = Callable[[Query[Any], float], Awaitable[Attempt]]
"""Polls a query, given the greatest age of a shared reply that will do."""


class Poller:
    def __init__(self, settings: Settings) -> None:
        self.schedule = Schedule(settings)
        self.turn = asyncio.Lock()
        """Polls and direct queries alike hold this, so the lane runs one query at a time."""
        self.listeners: dict[Query[Any], list[Listener]] = {}
        """The queries that are subscribed to, in the order in which they are polled."""
        self._woken = asyncio.Event()

    def subscribe(self, query: Query[Any], listener: Listener) -> None:
        self.listeners.setdefault(query, []).append(listener)
        self._woken.set()

    def unsubscribe(self, query: Query[Any], listener: Listener) -> None:
        self.listeners[query].remove(listener)
        if not self.listeners[query]:
            del self.listeners[query]

    def refresh(self) -> None:
        self.schedule.hurry_server()
        for query in self.listeners:
            self.schedule.hurry(query, time.monotonic())
        self._woken.set()

    def renew(self, query: Query[Any]) -> None:
        self.schedule.hurry(query, time.monotonic())
        self._woken.set()

    def touch(self) -> None:
        before = self._next_poll()
        self.schedule.touched(time.monotonic())
        if self._next_poll() < before:
            self._woken.set()

    def seconds_to_next_poll(self) -> float:
        return max(0, self._next_poll() - time.monotonic())

    async def run(self, poll: Poll, *, once: bool) -> None:
        """Runs until it is cancelled. With `once`, no query is polled a second time."""
        self.touch()
        while True:
            self._woken.clear()
            await self._round(poll, once=once)
            delay = self.seconds_to_next_poll()
            with suppress(TimeoutError):
                async with asyncio.timeout(delay if delay < math.inf else None):
                    await self._woken.wait()

    def _next_poll(self) -> float:
        return min(map(self.schedule.due, self.listeners), default=math.inf)

    async def _round(self, poll: Poll, *, once: bool) -> None:
        start, schedule = time.monotonic(), self.schedule
        schedule.start_round(start)
        for query in list(self.listeners):
            if query not in self.listeners or schedule.due(query) > start:
                continue
            error, seconds, asked_at = await poll(query, schedule.max_age(query, time.monotonic()))
            if once:
                schedule.retire(query)
            elif isinstance(error, MissingError):
                schedule.refused(query)
            elif isinstance(error, LoginError):
                schedule.locked_out(time.monotonic())
            elif error:
                schedule.failed(query, seconds, time.monotonic())
            else:
                schedule.succeeded(query, seconds, asked_at)


class Pacer:
    """Spaces the looks of whatever follows some jobs until they end."""

    def __init__(self, settings: Settings, schedule: Schedule) -> None:
        self._settings = settings
        self._schedule = schedule
        self._began_at = self._looked_at = clock.monotonic()
        self._failures = 0

    def looked(self, *, failed: bool = False) -> None:
        self._looked_at = clock.monotonic()
        self._failures = self._failures + 1 if failed else 0

    def seconds_left(self) -> float:
        """Quick jobs are seen to end soon, long ones cost little, and a sick server gets a rest."""
        settings = self._settings
        pause = min(settings.interval, max(settings.min_interval, self._followed_for() / 10))
        if self._failures:
            pause = back_off(settings, self._failures - 1)
        stalled_for = self._schedule.stalled_until - time.monotonic()
        return max(0, self._looked_at + pause - clock.monotonic(), stalled_for)

    async def pause(self, *, failed: bool = False) -> None:
        """Notes that a look has just ended, and sleeps until the next is due."""
        self.looked(failed=failed)
        await clock.sleep(self.seconds_left())

    def _followed_for(self) -> float:
        return self._looked_at - self._began_at
