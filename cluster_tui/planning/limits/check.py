"""Whether a job is within its limits: never, now, or once other jobs have ended."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from cluster_tui.model import limits
from cluster_tui.model.job import Job
from cluster_tui.model.limits import Limit, Measure
from cluster_tui.planning.limits.amounts import Amounts
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.use import LimitUse, is_a_sum
from cluster_tui.planning.spans import (
    FOREVER,
    PAST,
    Spans,
    at_least,
    between,
    common,
    count_over_time,
)

ALWAYS: Spans = ((PAST, FOREVER),)
SHARED = (Measure.AT_ONCE, Measure.RUNNING_TIME, Measure.BUDGET)
_MOST_MOMENTS = 100


class Breach(NamedTuple):
    """A limit has no room for a job."""

    limit: Limit
    holder: Holder
    asked: int
    used: int | None = None
    """This is the use now. It is None for a limit on single jobs."""
    is_final: bool = False
    """The job exceeds the limit by itself."""
    frees_at: int | None = None
    """The limit has room from then on. It is None if no known end of a job makes enough."""
    jobs: Sequence[Job] = ()
    """These jobs must end first, in this order."""


class LimitCheck(NamedTuple):
    breaches: Sequence[Breach] = ()
    """These limits have no room now. The gravest comes first."""
    starts: Spans = ALWAYS
    """At these moments all limits have room. A scheduler checks them only at a job's start."""
    on_nodes: Mapping[str, Spans] = {}
    """These nodes have further starts, since a limit on nodes counts them already."""

    def starts_on(self, node: str) -> Spans:
        return self.on_nodes.get(node, self.starts)

    @property
    def final(self) -> Breach | None:
        return next((breach for breach in self.breaches if breach.is_final), None)


def check(use: LimitUse, holder: Holder, amounts: Amounts, *, is_new: bool = True) -> LimitCheck:
    """A job that `is_new` has yet to be submitted, which has limits of its own."""
    breaches = list(final_breaches(use, holder, amounts, is_new=is_new))
    final = {breach.limit for breach in breaches}
    starts: Spans = () if breaches else ALWAYS
    but_for_nodes = starts  # these starts heed all limits except those on nodes
    node_limits = []
    for limit, asked in _shared(use, holder, amounts, is_new=is_new):
        if limit in final:
            continue
        room = _room(use, limit, holder, asked)
        starts = common(starts, room)
        if limit.resource == limits.NODES and limit.measure is Measure.AT_ONCE:
            node_limits.append((limit, room))
        else:
            but_for_nodes = common(but_for_nodes, room)
        if not room or room[0][0] > use.now:
            breaches.append(_breach(use, limit, holder, amounts.against(limit) or 0, room))
    breaches.sort(key=_precedence)
    on_nodes = _on_used_nodes(use, holder, node_limits, but_for_nodes) if amounts.nodes == 1 else {}
    return LimitCheck(breaches, starts, on_nodes)


def _precedence(breach: Breach) -> tuple[bool, bool, int]:
    can_be_submitted = breach.limit.resource != limits.SUBMITTED
    return not breach.is_final, can_be_submitted, -(breach.frees_at or FOREVER)


def final_breaches(
    use: LimitUse, holder: Holder, amounts: Amounts, *, is_new: bool = False
) -> Iterator[Breach]:
    """Yields the limits that the job exceeds by itself."""
    is_safe = "safe" in use.snapshot.about.enforced
    for limit in use.book.binding(holder):
        if (asked := amounts.against(limit)) is None:
            continue
        if limit.measure is Measure.BUDGET and not is_safe:  # the job runs until that is spent
            continue
        if limit.resource == limits.SUBMITTED and not is_new:
            continue
        is_minimum = limit.measure is Measure.MINIMUM
        if (asked < limit.amount) if is_minimum else (asked > limit.amount):
            used = use.at(limit, holder, use.now) if limit.measure in SHARED else None
            yield Breach(limit, holder, asked, used, is_final=True)


def has_room(use: LimitUse, holder: Holder, amounts: Amounts, moment: int) -> bool:
    """Says whether a job that has been submitted could start at that moment."""
    shared = _shared(use, holder, amounts, is_new=False)
    return all(use.at(limit, holder, moment) + asked <= limit.amount for limit, asked in shared)


def _shared(
    use: LimitUse, holder: Holder, amounts: Amounts, *, is_new: bool
) -> Iterator[tuple[Limit, int]]:
    """Yields each limit that other jobs take from too, with the room that this one needs."""
    is_safe = "safe" in use.snapshot.about.enforced
    for limit in use.book.binding(holder):
        asked = amounts.against(limit)
        if asked and limit.measure in SHARED and (is_new or limit.resource != limits.SUBMITTED):
            yield limit, 1 if limit.measure is Measure.BUDGET and not is_safe else asked


def _room(use: LimitUse, limit: Limit, holder: Holder, asked: int) -> Spans:
    """Returns the moments at which the limit has that much room."""
    spare = limit.amount - asked
    if limit.measure is Measure.BUDGET:  # what running jobs leave of their time is then spent
        return ALWAYS if use.at(limit, holder, use.now) <= spare else ()
    if is_a_sum(limit):
        return _room_for_a_sum(use, limit, holder, spare)
    holdings = use.holdings(limit, holder)
    changes = {moment for each in holdings for moment in (each.start, each.end)}
    moments = sorted(moment for moment in changes if use.now < moment < FOREVER)
    # Each look goes through all the jobs, so a long list is looked at in fewer places.
    moments = (
        moments[:_MOST_MOMENTS] + moments[_MOST_MOMENTS:][:: len(moments) // _MOST_MOMENTS or 1]
    )
    full = []
    for start, end in pairwise([use.now, *moments, FOREVER]):
        if use.at(limit, holder, start) <= spare:
            continue
        if limit.measure is Measure.RUNNING_TIME and end < FOREVER:
            seconds = range(start, end)
            end = start + bisect_left(
                seconds, True, key=lambda at: use.at(limit, holder, at) <= spare
            )
        full.append((PAST if start == use.now else start, end))
    return between(full)


def _room_for_a_sum(use: LimitUse, limit: Limit, holder: Holder, spare: int) -> Spans:
    changes = []
    for start, end, job, amounts in use.holdings(limit, holder):
        if amount := amounts.of_resource(limit.resource):
            changes += [(start if job.wait else PAST, amount), (end, -amount)]
    changes.sort()
    used, full = use.unlisted(limit, holder), []
    for (moment, change), (following, _) in pairwise([(PAST, 0), *changes, (FOREVER, 0)]):
        used += change
        if used > spare and moment < following:
            full.append((moment, following))
    return [span for span in between(full) if span[1] > use.now]


def _breach(use: LimitUse, limit: Limit, holder: Holder, asked: int, room: Spans) -> Breach:
    frees_at = room[0][0] if room else None
    ending = (
        each
        for each in sorted(use.holdings(limit, holder), key=lambda each: each.end)
        if each.amounts.of_resource(limit.resource) and each.end <= (frees_at or FOREVER)
    )
    jobs = () if limit.measure is Measure.BUDGET else (each.job for each in ending)
    unique = list({job.id: job for job in jobs}.values())
    return Breach(limit, holder, asked, use.at(limit, holder, use.now), False, frees_at, unique)


def _on_used_nodes(
    use: LimitUse, holder: Holder, node_limits: Sequence[tuple[Limit, Spans]], otherwise: Spans
) -> dict[str, Spans]:
    used_until: list[dict[str, int]] = []
    for limit, _ in node_limits:
        holdings = sorted(use.holdings(limit, holder), key=lambda each: each.end)
        used_until.append({name: each.end for each in holdings for name in each.job.nodes})
    on_nodes = {}
    for name in {name for ends in used_until for name in ends}:
        starts = otherwise
        for (_, room), ends in zip(node_limits, used_until, strict=True):
            while_counted = PAST, ends.get(name, PAST)
            starts = common(starts, at_least(1, count_over_time([*room, while_counted])))
        on_nodes[name] = starts
    return on_nodes
