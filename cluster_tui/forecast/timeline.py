"""The pools of a cluster, as the recorded jobs pass through them."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from cluster_tui.forecast.pool import Pool
from cluster_tui.model.forecast import QueuedJob

_END, _START = 0, 1  # at one moment, jobs end first


class Timeline:
    """Keeps each job's recorded start and end from its pool until that time has come."""

    def __init__(self) -> None:
        self.pools: dict[str, Pool] = defaultdict(Pool)
        self.numbers: dict[str, int] = {}
        """Has the number of each job in its pool, by its id."""
        self._events: list[tuple[float, int, int, QueuedJob]] = []

    @classmethod
    def at(cls, now: float, jobs: Iterable[QueuedJob]) -> "Timeline":
        """The jobs must be in the order of their submission."""
        timeline = cls()
        for job in jobs:
            timeline.advance(job.submit)
            timeline.submit(job)
        timeline.advance(now)
        return timeline

    def submit(self, job: QueuedJob) -> int:
        number = self.numbers[job.id] = self.pools[job.pool].submit(job)
        if job.start is not None:
            heapq.heappush(self._events, (job.start, _START, number, job))
        elif job.end is not None:
            heapq.heappush(self._events, (job.end, _END, number, job))
        return number

    def advance(self, now: float) -> None:
        while self._events and self._events[0][0] <= now:
            moment, event, number, job = heapq.heappop(self._events)
            if event == _END:
                self.pools[job.pool].end(number, moment)
                continue
            self.pools[job.pool].start(number, moment)
            if job.end is not None:
                heapq.heappush(self._events, (max(moment, job.end), _END, number, job))
