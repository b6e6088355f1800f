"""The jobs that wait for a limit, started one by one as it has room.

A job that a limit holds keeps no place: a smaller one behind it starts if that fits.
"""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Protocol

from cluster_tui.model.job import Job
from cluster_tui.planning.limits.amounts import Amounts
from cluster_tui.planning.limits.book import Holder, usage_key
from cluster_tui.planning.limits.check import final_breaches, has_room
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.spans import FOREVER

_MOST_LOOKS = 500_000
"""The work ends after so many looks at a job, which take about a fifth of a second."""

_AFTER_OURS = 1
"""A job that ranks after ours starts this many seconds late, so that ours wins a tie."""


@dataclass
class Held:
    job: Job
    tasks: int
    not_before: int


def held_by_limits(use: LimitUse) -> Iterable[Held]:
    for job in () if use.book.is_empty else use.snapshot.jobs:
        if job.wait and job.wait.at_limit:
            yield Held(job, job.tasks, use.now)


class Nodes(Protocol):
    def first_start(self, job: Job, moment: int) -> int:
        """Returns when nodes are first free for the job, from that moment on."""

    def claim(self, job: Job) -> None:
        """Gives the job the nodes that `first_start` has just found."""


class Turns:
    """Enters held jobs in the use of their limits, in the order in which they would start."""

    def __init__(
        self,
        use: LimitUse,
        held: Iterable[Held],
        user: str,
        is_ahead: Callable[[Job], bool],
        nodes: Nodes | None = None,
    ) -> None:
        """Without `nodes`, a job is taken to start as soon as its limits have room."""
        self._use, self._is_ahead, self._nodes = use, is_ahead, nodes
        self._most_looks = use.looks + _MOST_LOOKS
        self._waiting = [
            replace(each)
            for each in held
            if use.looks <= self._most_looks and _has_a_known_turn(use, each.job, user)
        ]
        self._waiting.sort(key=lambda each: (not is_ahead(each.job), -(each.job.priority or 0)))
        moments = {each.not_before for each in self._waiting}
        holders = {Holder.of(each.job) for each in self._waiting}
        limits = {
            usage_key(limit, holder): (limit, holder)
            for holder in holders
            for limit in use.book.binding(holder)
        }
        moments.update(each.end for pair in limits.values() for each in use.holdings(*pair))
        self._moments = sorted(moments)

    @property
    def is_complete(self) -> bool:
        return self._use.looks <= self._most_looks

    def play(self, until: int = FOREVER) -> bool:
        """Starts the jobs whose turn comes before that start of ours, and says if any did."""
        tasks_before = self._tasks_left()
        while self._waiting and self._moments and self._moments[0] <= until and self.is_complete:
            moment = heapq.heappop(self._moments)
            self._start_at(moment, only_ahead=moment == until)
            if moment == until:
                heapq.heappush(self._moments, moment)  # the others get their turn if we go on
                break
        return self._tasks_left() < tasks_before

    def _tasks_left(self) -> int:
        return sum(each.tasks for each in self._waiting)

    def _start_at(self, moment: int, *, only_ahead: bool) -> None:
        refused: set[tuple[Holder, Amounts]] = set()
        self._use.looks += len(self._waiting)
        for each in self._waiting:
            if each.not_before > moment or (only_ahead and not self._is_ahead(each.job)):
                continue
            holder = Holder.of(each.job)
            shape = holder, self._use.amounts(each.job, holder)
            while each.tasks and shape not in refused and self.is_complete:
                if not (
                    has_room(self._use, *shape, moment + _AFTER_OURS) and self._start(each, moment)
                ):
                    refused.add(shape)
        self._waiting = [each for each in self._waiting if each.tasks]

    def _start(self, held: Held, moment: int) -> bool:
        """A job that goes before ours keeps its place while it waits for nodes."""
        job, is_ahead = held.job, self._is_ahead(held.job)
        holder, start = Holder.of(job), moment if is_ahead else moment + _AFTER_OURS
        if self._nodes:
            wanted, start = start, self._nodes.first_start(job, start)
            amounts = self._use.amounts(job, holder)
            keeps_its_place = is_ahead and has_room(self._use, holder, amounts, start)
            if start >= FOREVER or (start > wanted and not keeps_its_place):
                held.not_before = start
                heapq.heappush(self._moments, start)
                return False
            self._nodes.claim(job)
        heapq.heappush(self._moments, self._use.expect(job, holder, start))
        held.tasks -= 1
        return True


def sharing_limits(use: LimitUse, held: Iterable[Held], holders: Iterable[Holder]) -> list[Held]:
    shared = {key for holder in holders for key in use.usage_keys(holder)}
    return [each for each in held if not shared.isdisjoint(use.usage_keys(Holder.of(each.job)))]


def _has_a_known_turn(use: LimitUse, job: Job, user: str) -> bool:
    """It has none if it never starts, or if it is another user's and a hidden limit holds it."""
    holder = Holder.of(job)
    amounts = use.amounts(job, holder)
    if any(final_breaches(use, holder, amounts)) or use.book.bars_everywhere(job):
        return False
    is_at_limit = job.wait is not None and job.wait.at_limit
    return job.user == user or not is_at_limit or not has_room(use, holder, amounts, use.now)
