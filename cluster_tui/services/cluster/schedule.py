"""When each query is due: at its own pace, and less often after a failure or with nobody there."""

import math
import random
from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from cluster_tui.model.query import Lane, Query
from cluster_tui.services.settings import Settings

_REST_PER_BUSY_SECOND = 15
_LONGEST_BACK_OFF = 300
_STALL = 5  # seconds; a failure this slow means a server that does not answer
_JITTER = 0.1
_SLOWEST = 20  # times the usual wait, when nobody is there
_SELDOM = 120  # intervals, for a query that the site refuses


def intervals_between(query: Query[Any], cost: float, interval: float) -> int:
    """Returns the intervals between two polls of a query that takes `cost` seconds."""
    return max(query.every, math.ceil(cost * _REST_PER_BUSY_SECOND / interval))


def back_off(settings: Settings, earlier_failures: int) -> float:
    """Returns the seconds to wait after a failure. They double with each failure in a row."""
    doubled: float = settings.interval * 2 ** min(earlier_failures, 16)
    return min(doubled, max(settings.interval, _LONGEST_BACK_OFF))


@dataclass
class _Timer:
    due: float = 0
    asked_at: float = -math.inf
    failures: int = 0
    wanted_at: float | None = None
    """The time at which the user asked for news. An older reply to another dashboard is no news."""


class Schedule:
    """Keeps the times of one lane's queries, on a monotonic clock. It runs nothing itself."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._timers: dict[Query[Any], _Timer] = defaultdict(_Timer)
        self._server = _Timer()  # holds all queries back while the server stalls
        self._round_start = 0.0
        self._stretch = 1.0
        self._touched_at = math.inf

    @property
    def stalled_until(self) -> float:
        return self._server.due

    def due(self, query: Query[Any]) -> float:
        """The longer nobody has pressed a key, the longer is the wait after a good reply."""
        timer = self._timers[query]
        due, idle = timer.due, timer.due - self._touched_at
        if math.isfinite(timer.asked_at) and not timer.failures and timer.wanted_at is None:
            slowing = min(max(1, idle / self._settings.idle_after), _SLOWEST)
            due += (due - timer.asked_at) * (slowing - 1)
        return max(due, self._server.due)

    def max_age(self, query: Query[Any], now: float) -> float:
        """Returns how old a reply to another dashboard may be, and still spare us the query."""
        timer = self._timers[query]
        if timer.wanted_at is not None:
            return now - timer.wanted_at
        if query.lane is Lane.ACCOUNTING:  # it is polled seldom for its cost, but changes often
            return self._settings.interval
        return query.every * self._settings.interval

    def touched(self, now: float) -> None:
        self._touched_at = now

    def start_round(self, now: float) -> None:
        """Jitter keeps users out of step. One value a round keeps our nodes and jobs in step."""
        self._round_start = now
        self._stretch = 1 + random.uniform(0, _JITTER)

    def succeeded(self, query: Query[Any], cost: float, asked_at: float = math.inf) -> None:
        """If another dashboard asked at `asked_at`, this one falls into step with it."""
        self._wait(query, intervals_between(query, cost, self._settings.interval), asked_at)
        self.server_answered()

    def refused(self, query: Query[Any]) -> None:
        self._wait(query, _SELDOM)

    def failed(self, query: Query[Any], cost: float, now: float) -> None:
        self._back_off(self._timers[query], now)
        if self.server_failed(cost, now):
            # Another query goes first next time, in case the fault lies with this one alone.
            self._timers[query].due = self._server.due + self._settings.min_interval

    def server_answered(self) -> None:
        self._server = _Timer()

    def server_failed(self, cost: float, now: float) -> bool:
        """Holds the lane back if the failure was slow, since the next query would hang too."""
        stalls = cost >= min(_STALL, self._settings.timeout)
        if stalls:
            locked_until = self._server.due
            self._back_off(self._server, now)
            self._server.due = max(self._server.due, locked_until)
        return stalls

    def locked_out(self, now: float) -> None:
        self._server = _Timer(now + _SELDOM * self._settings.interval, now)

    def retire(self, query: Query[Any]) -> None:
        self._timers[query] = _Timer(due=math.inf, asked_at=math.inf)

    def forget(self, query: Query[Any]) -> None:
        self._timers.pop(query, None)

    def hurry(self, query: Query[Any], now: float) -> None:
        """Makes a query due as soon as it may be repeated."""
        timer = self._timers[query]
        if query.follows_refresh or timer.failures:
            is_costly = query.lane is Lane.ACCOUNTING
            least = self._settings.interval if is_costly else self._settings.min_interval
            timer.due, timer.wanted_at = min(timer.due, timer.asked_at + least), now

    def hurry_server(self) -> None:
        """Ends a stall or a lock-out as soon as the minimum interval allows."""
        earliest = self._server.asked_at + self._settings.min_interval
        self._server.due = min(self._server.due, earliest)

    def _wait(self, query: Query[Any], intervals: int, asked_at: float = math.inf) -> None:
        start = min(self._round_start, asked_at)
        pause = intervals * self._settings.interval * self._stretch
        self._timers[query] = _Timer(start + pause, start)

    def _back_off(self, timer: _Timer, now: float) -> None:
        timer.due = now + back_off(self._settings, timer.failures) * self._stretch
        timer.asked_at = now
        timer.failures += 1
