"""Places the rest of a long queue roughly, as work that flows onto the nodes that are free first.

So long a queue fills every gap. Each node therefore gets one claim, from when it first has room
until its share of the work is done.
"""

import heapq
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from cluster_tui.model.booking import Need
from cluster_tui.model.job import Job
from cluster_tui.planning.node_calendar import ALL, Cause, Claim, NodeCalendar
from cluster_tui.planning.spans import FOREVER


@dataclass(slots=True)
class _Backlog:
    node_calendar: NodeCalendar
    since: int
    until: float
    job: Job | None = None
    """This is the last that the node was given."""


class RoughPlacer:
    def __init__(self) -> None:
        self._backlogs: dict[NodeCalendar, _Backlog] = {}
        self._heaps: dict[Hashable, list[tuple[float, int, _Backlog, float]]] = {}
        """For each pool and need, has the nodes by when they are done, with the need's share."""

    def knows(self, key: Hashable) -> bool:
        return key in self._heaps

    def add_pool(self, key: Hashable, nodes: Iterable[tuple[int, NodeCalendar, Need]]) -> None:
        """Each node comes with when it first has room for the need."""
        heap = []
        for first_room, node_calendar, need in nodes:
            if node_calendar not in self._backlogs:
                done = _work_done(node_calendar, first_room)
                self._backlogs[node_calendar] = _Backlog(node_calendar, first_room, done)
            backlog = self._backlogs[node_calendar]
            backlog.since = min(backlog.since, first_room)
            share = _share(node_calendar, need.cores or ALL, need.memory, need.gpus)
            heap.append((backlog.until, node_calendar.rank, backlog, share))
        heapq.heapify(heap)
        self._heaps[key] = heap

    def first_start(self, key: Hashable) -> float:
        heap = self._heaps[key]
        while heap and (entry := heap[0])[0] != entry[2].until:  # it got work of another need
            heapq.heapreplace(heap, (entry[2].until, *entry[1:]))
        return heap[0][0] if heap else FOREVER

    def place(self, key: Hashable, job: Job, nodes: int, length: int) -> None:
        heap = self._heaps[key]
        for _ in range(nodes if nodes <= len(heap) else 0):
            self.first_start(key)
            _, rank, backlog, share = heap[0]
            backlog.until += share * length
            backlog.job = job
            heapq.heapreplace(heap, (backlog.until, rank, backlog, share))

    def add_claims(self) -> None:
        for each in self._backlogs.values():
            if each.job:
                until = min(FOREVER, int(each.until))
                each.node_calendar.add(Claim(each.since, until, Cause.QUEUED, each.job))


def _share(node: NodeCalendar, cores: int, memory: int, gpus: int) -> float:
    """Returns the part of the node that the amounts take, by the scarcest of them."""
    of_gpus = gpus / sum(node.gpus.values()) if gpus and node.gpus else 0
    of_memory = memory / node.memory if node.memory else 0
    return min(1, max(cores / (node.cores or 1), of_memory, of_gpus))


def _work_done(node: NodeCalendar, since: int) -> float:
    """Returns when the node's claims would be over if they were packed from then on."""
    until = float(since)
    for claim in sorted(node.claims, key=lambda claim: claim.start):
        is_a_job = isinstance(claim.holder, Job)
        if claim.end > since and claim.end < FOREVER and (is_a_job or claim.start <= until):
            share = _share(node, claim.cores, claim.memory, claim.gpus)
            until += share * (claim.end - max(claim.start, since))
    return until
