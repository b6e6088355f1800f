"""A batch scheduler, on a clock that the caller turns.

Jobs start in order of arrival. In each pool of hosts, the first that does not fit is promised the
earliest start that the running jobs' limits allow. With backfilling (EASY), later ones may overtake
if they keep that promise; without (FCFS), none does, in any pool.
"""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, islice
from typing import NamedTuple


class Resources(NamedTuple):
    cores: int
    memory: int = 0
    gpus: int = 0

    def covers(self, need: "Resources") -> bool:
        return self.cores >= need.cores and self.memory >= need.memory and self.gpus >= need.gpus

    def plus(self, other: "Resources", times: int = 1) -> "Resources":
        return Resources(
            self.cores + times * other.cores,
            self.memory + times * other.memory,
            self.gpus + times * other.gpus,
        )


@dataclass(slots=True, eq=False)
class SimulatedNode:
    name: str
    free: Resources
    closed: list[tuple[int, int]] = field(default_factory=list)
    """Spans in which it is reserved."""


@dataclass(slots=True, eq=False)
class Task:
    pool: tuple[SimulatedNode, ...]
    nodes: int
    need: Resources
    """On each node."""
    limit: int
    runtime: int
    submit: int
    start: int | None = None
    hosts: Sequence[SimulatedNode] = ()
    held: bool = False


class Promise(NamedTuple):
    start: int
    spare: dict[SimulatedNode, Resources]
    """What each promised host has left once the task has started."""


@dataclass
class Simulator:
    now: int
    backfill: bool = True
    queue: list[Task] = field(default_factory=list)
    promises: dict[Task, Promise] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._arrivals: list[tuple[int, int, Task]] = []
        self._endings: list[tuple[int, int, Task]] = []
        self._order = count()

    @property
    def running(self) -> list[Task]:
        return [task for _, _, task in self._endings]

    def submit(self, task: Task) -> None:
        heapq.heappush(self._arrivals, (max(task.submit, self.now), next(self._order), task))

    def hold(self, task: Task, *, held: bool) -> None:
        task.held = held
        self._schedule()

    def withdraw(self, task: Task) -> None:
        """Of one that waits or runs."""
        self.queue = [other for other in self.queue if other is not task]
        self._endings = sorted(entry for entry in self._endings if entry[2] is not task)
        for host in task.hosts:
            host.free = host.free.plus(task.need)
        self._schedule()

    def could_start(self, task: Task) -> bool:
        promised = {host: each for each in self.promises.values() for host in each.spare}
        return bool(self._hosts_for(task, promised))

    def advance(self, until: int) -> list[Task]:
        """Run the clock forward, and return the tasks that ended."""
        ended = []
        while events := [heap[0][0] for heap in (self._arrivals, self._endings) if heap]:
            if min(events) > until:
                break
            self.now = min(events)
            while self._endings and self._endings[0][0] == self.now:
                task = heapq.heappop(self._endings)[2]
                ended.append(task)
                for host in task.hosts:
                    host.free = host.free.plus(task.need)
            while self._arrivals and self._arrivals[0][0] == self.now:
                self.queue.append(heapq.heappop(self._arrivals)[2])
            self._schedule()
        self.now = max(self.now, until)
        return ended

    def _schedule(self) -> None:
        self.promises = {}
        promised: dict[SimulatedNode, Promise] = {}
        blocked: set[int] = set()
        # For a size of job, the shortest limit that found no place: a long queue repeats itself.
        hopeless: dict[tuple[int, int, Resources], int] = {}
        started = []
        for position, task in enumerate(self.queue):
            size = id(task.pool), task.nodes, task.need
            if task.held or (size in hopeless and task.limit >= hopeless[size]):
                continue
            if hosts := self._hosts_for(task, promised):
                self._start(task, hosts, promised)
                started.append(position)
                continue
            hopeless[size] = task.limit
            if id(task.pool) not in blocked and (promise := self._promise(task, promised)):
                blocked.add(id(task.pool))
                self.promises[task] = promise
                promised |= dict.fromkeys(promise.spare, promise)
                if not self.backfill:
                    break
        for position in reversed(started):
            del self.queue[position]

    def _hosts_for(self, task: Task, promised: dict[SimulatedNode, Promise]) -> list[SimulatedNode]:
        roomy = (host for host in task.pool if host.free.covers(task.need))
        fitting = (host for host in roomy if self._keeps(promised.get(host), host, task))
        return hosts if len(hosts := list(islice(fitting, task.nodes))) == task.nodes else []

    def _keeps(self, promise: Promise | None, host: SimulatedNode, task: Task) -> bool:
        if any(start < self.now + task.limit and self.now < end for start, end in host.closed):
            return False
        if promise is None or self.now + task.limit <= promise.start:
            return True
        return promise.spare[host].covers(task.need)

    def _start(
        self, task: Task, hosts: list[SimulatedNode], promised: dict[SimulatedNode, Promise]
    ) -> None:
        task.start, task.hosts = self.now, hosts
        for host in hosts:
            host.free = host.free.plus(task.need, -1)
            if (promise := promised.get(host)) and self.now + task.limit > promise.start:
                promise.spare[host] = promise.spare[host].plus(task.need, -1)
        end = self.now + min(task.runtime, task.limit)
        heapq.heappush(self._endings, (end, next(self._order), task))

    def _promise(self, task: Task, promised: dict[SimulatedNode, Promise]) -> Promise | None:
        """None if the task would not fit even on idle hosts."""
        free = {host: host.free for host in task.pool if host not in promised}
        ready = {host: None for host in free if free[host].covers(task.need)}
        limits = [((other.start or 0) + other.limit, other) for other in self.running]
        start = None
        for end, other in sorted(limits, key=lambda item: item[0]):
            if start is not None and end > start:
                break
            for host in other.hosts:
                if host in free:
                    free[host] = free[host].plus(other.need)
                    if free[host].covers(task.need):
                        ready[host] = None
            if len(ready) >= task.nodes:
                start = end
        if start is None:
            return None
        chosen = islice(ready, task.nodes)
        return Promise(start, {host: free[host].plus(task.need, -1) for host in chosen})
