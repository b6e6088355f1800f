"""Stretches of time, in whole seconds. Each is half-open, and lists are sorted and disjoint."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

FOREVER = 2**62
PAST = -FOREVER
Span = tuple[int, int]
Spans = Sequence[Span]
Steps = Sequence[tuple[int, int]]
"""A count, as each moment at which it changes and its value from then on."""


def count_over_time(spans: Iterable[Span]) -> Steps:
    """How many of the spans, which may overlap, cover each moment."""
    changes: dict[int, int] = defaultdict(int)
    for start, end in spans:
        changes[start] += 1
        changes[end] -= 1
    moments = sorted(moment for moment, change in changes.items() if change)
    return list(zip(moments, accumulate(map(changes.__getitem__, moments)), strict=True))


def at_least(count: int, steps: Steps) -> Spans:
    found = []
    since = None
    for moment, value in steps:
        if value >= count and since is None:
            since = moment
        elif value < count and since is not None:
            found.append((since, moment))
            since = None
    return found


def between(taken: Iterable[Span]) -> Spans:
    """What these spans, in any order and overlapping, leave free."""
    found = []
    free_from = PAST
    for start, end in sorted(taken):
        if start > free_from:
            found.append((free_from, start))
        if end > free_from:
            free_from = end
    if free_from < FOREVER:
        found.append((free_from, FOREVER))
    return found


def common(first: Spans, second: Spans) -> Spans:
    found = []
    i = j = 0
    while i < len(first) and j < len(second):
        (a, b), (c, d) = first[i], second[j]
        if a < d and c < b:
            found.append((a if a > c else c, b if b < d else d))
        if b < d:
            i += 1
        else:
            j += 1
    return found


def starts_within(spans: Spans, length: int) -> Spans:
    return [(start, end - length + 1) for start, end in spans if end - start >= length]


def covers(spans: Spans, moment: int) -> bool:
    for start, end in spans:
        if moment < end:
            return start <= moment
    return False


class Opening(NamedTuple):
    """Some of several units are needed, and the same ones from start to end."""

    units: Sequence[Spans]
    """When each is free."""
    needed: int = 1

    def starts(self, length: int) -> Spans:
        if len(self.units) == self.needed == 1:
            return starts_within(self.units[0], length)
        each = (span for unit in self.units for span in starts_within(unit, length))
        return at_least(self.needed, count_over_time(each))

    def starts_in(self, length: int, allowed: Spans) -> Spans:
        if not len(self.units) == self.needed == len(allowed) == 1:
            return common(self.starts(length), allowed)
        first, limit = allowed[0]  # the usual case, for each of 10,000 nodes at each key
        found = []
        for start, end in self.units[0]:
            start, end = start if start > first else first, end - length + 1
            if start < end and start < limit:
                found.append((start, end if end < limit else limit))
        return found

    def lasts(self, moment: int) -> int:
        ends = [end for unit in self.units for start, end in unit if start <= moment < end]
        return sorted(ends)[-self.needed] - moment if len(ends) >= self.needed else 0
