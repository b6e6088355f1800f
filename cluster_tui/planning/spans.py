"""Spans of time, in whole seconds. A span is half-open; a list of spans is sorted and disjoint."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

FOREVER = 2**62
PAST = -FOREVER
Span = tuple[int, int]
Spans = Sequence[Span]
Steps = Sequence[tuple[int, int]]
"""A count over time is a list of the moments at which it changes, each with its new value."""


def count_over_time(spans: Iterable[Span]) -> Steps:
    """Counts how many of the spans, which may overlap, cover each moment."""
    changes: dict[int, int] = defaultdict(int)
    for start, end in spans:
        changes[start] += 1
        changes[end] -= 1
    moments = sorted(moment for moment, change in changes.items() if change)
    counts = accumulate(changes[moment] for moment in moments)
    return list(zip(moments, counts, strict=True))


def at_least(count: int, steps: Steps) -> Spans:
    """Returns the spans in which the steps are at `count` or above."""
    spans = []
    since = None
    for moment, value in steps:
        if value >= count and since is None:
            since = moment
        elif value < count and since is not None:
            spans.append((since, moment))
            since = None
    return spans


def between(taken: Iterable[Span]) -> Spans:
    """Returns the spans that are left free. The taken spans may overlap, and be in any order."""
    free = []
    free_from = PAST
    for start, end in sorted(taken):
        if start > free_from:
            free.append((free_from, start))
        if end > free_from:
            free_from = end
    if free_from < FOREVER:
        free.append((free_from, FOREVER))
    return free


def common(first: Spans, second: Spans) -> Spans:
    """Returns the intersection of two lists of spans."""
    shared = []
    i = j = 0
    while i < len(first) and j < len(second):
        (start, end), (other_start, other_end) = first[i], second[j]
        if start < other_end and other_start < end:
            shared.append((max(start, other_start), min(end, other_end)))
        if end < other_end:
            i += 1
        else:
            j += 1
    return shared


def starts_within(spans: Spans, length: int) -> Spans:
    """Returns the moments at which a job of this length could start and end within one span."""
    return [(start, end - length + 1) for start, end in spans if end - start >= length]


def covers(spans: Spans, moment: int) -> bool:
    for start, end in spans:
        if moment < end:
            return start <= moment
    return False


class Opening(NamedTuple):
    """An opening says when there is room for a job, which needs some of several units.

    A unit is a node, a numbered core, a GPU or a network. The job must keep the same units from its
    start to its end.
    """

    units: Sequence[Spans]
    """Each unit is given as the spans in which it is free."""
    needed: int = 1

    def starts(self, length: int) -> Spans:
        """Returns the moments at which a job of this length could start."""
        if len(self.units) == self.needed == 1:
            return starts_within(self.units[0], length)
        unit_starts = (span for unit in self.units for span in starts_within(unit, length))
        return at_least(self.needed, count_over_time(unit_starts))

    def next_starts(self, length: int, moment: int) -> tuple[int, int] | None:
        """Returns the first span of `starts` that is not over at that moment."""
        if len(self.units) == self.needed == 1:  # a long queue asks this 100,000 times
            for start, end in self.units[0]:
                if end - start >= length and end - length >= moment:
                    return start, end - length + 1
            return None
        return next((span for span in self.starts(length) if span[1] > moment), None)

    def starts_in(self, length: int, allowed: Spans) -> Spans:
        """Returns the possible starts that lie within the allowed spans."""
        if not len(self.units) == self.needed == len(allowed) == 1:
            return common(self.starts(length), allowed)
        # The usual case is worked out in one pass, which saves 15% of a search of 10,000 nodes.
        allowed_from, allowed_until = allowed[0]
        starts = []
        for free_from, free_until in self.units[0]:
            first = free_from if free_from > allowed_from else allowed_from
            limit = free_until - length + 1
            if first < limit and first < allowed_until:
                starts.append((first, limit if limit < allowed_until else allowed_until))
        return starts

    def free_for(self, moment: int) -> int:
        """Returns for how many seconds from this moment enough units stay free."""
        ends = [end for unit in self.units for start, end in unit if start <= moment < end]
        return sorted(ends)[-self.needed] - moment if len(ends) >= self.needed else 0
