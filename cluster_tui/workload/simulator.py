"""A simulated batch scheduler, whose clock the caller advances.

Jobs start in order of arrival. In each pool of nodes, the first that does not fit is promised the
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
    """The node is reserved during these spans."""


@dataclass(slots=True, eq=False)
class Task:
    """A task is a job that needs `nodes` nodes of its pool, and `need` on each of them."""

    pool: tuple[SimulatedNode, ...]
    nodes: int
    need: Resources
    limit: int
    runtime: int
    submit: int
    start: int | None = None
    hosts: Sequence[SimulatedNode] = ()
    held: bool = False


class Promise(NamedTuple):
    """A promise keeps nodes for a blocked task from `start` on."""

    start: int
    spare: dict[SimulatedNode, Resources]
    """Each promised node has this much left once the task has started."""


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
        """Removes a task that waits or runs."""
        self.queue = [other for other in self.queue if other is not task]
        self._endings = sorted(entry for entry in self._endings if entry[2] is not task)
        for node in task.hosts:
            node.free = node.free.plus(task.need)
        self._schedule()

    def could_start(self, task: Task) -> bool:
        promised = {node: promise for promise in self.promises.values() for node in promise.spare}
        return bool(self._nodes_for(task, promised))

    def advance(self, until: int) -> list[Task]:
        """Runs the clock forward, and returns the tasks that ended."""
        ended = []
        while events := [heap[0][0] for heap in (self._arrivals, self._endings) if heap]:
            if min(events) > until:
                break
            self.now = min(events)
            while self._endings and self._endings[0][0] == self.now:
                task = heapq.heappop(self._endings)[2]
                ended.append(task)
                for node in task.hosts:
                    node.free = node.free.plus(task.need)
            while self._arrivals and self._arrivals[0][0] == self.now:
                self.queue.append(heapq.heappop(self._arrivals)[2])
            self._schedule()
        self.now = max(self.now, until)
        return ended

    def _schedule(self) -> None:
        self.promises = {}
        promised: dict[SimulatedNode, Promise] = {}
        blocked: set[int] = set()
        # A long queue repeats itself, so keep the shortest limit that failed for each size of job.
        hopeless: dict[tuple[int, int, Resources], int] = {}
        started = []
        for position, task in enumerate(self.queue):
            size = id(task.pool), task.nodes, task.need
            if task.held or (size in hopeless and task.limit >= hopeless[size]):
                continue
            if nodes := self._nodes_for(task, promised):
                self._start(task, nodes, promised)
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

    def _nodes_for(self, task: Task, promised: dict[SimulatedNode, Promise]) -> list[SimulatedNode]:
        """Returns the nodes on which the task can start now, or none if there are too few."""
        with_room = (node for node in task.pool if node.free.covers(task.need))
        fitting = (node for node in with_room if self._may_use(task, node, promised.get(node)))
        nodes = list(islice(fitting, task.nodes))
        return nodes if len(nodes) == task.nodes else []

    def _may_use(self, task: Task, node: SimulatedNode, promise: Promise | None) -> bool:
        """Returns whether the task would keep clear of the node's reservations and its promise."""
        if any(start < self.now + task.limit and self.now < end for start, end in node.closed):
            return False
        if promise is None or self.now + task.limit <= promise.start:
            return True
        return promise.spare[node].covers(task.need)

    def _start(
        self, task: Task, nodes: list[SimulatedNode], promised: dict[SimulatedNode, Promise]
    ) -> None:
        task.start, task.hosts = self.now, nodes
        for node in nodes:
            node.free = node.free.plus(task.need, -1)
            if (promise := promised.get(node)) and self.now + task.limit > promise.start:
                promise.spare[node] = promise.spare[node].plus(task.need, -1)
        end = self.now + min(task.runtime, task.limit)
        heapq.heappush(self._endings, (end, next(self._order), task))

    def _promise(self, task: Task, promised: dict[SimulatedNode, Promise]) -> Promise | None:
        """Finds the task's earliest start, or returns None if no job's end makes room for it."""
        free = {node: node.free for node in task.pool if node not in promised}
        ready = {node: None for node in free if free[node].covers(task.need)}
        limits = [((other.start or 0) + other.limit, other) for other in self.running]
        start = None
        for end, other in sorted(limits, key=lambda item: item[0]):
            if start is not None and end > start:
                break
            for node in other.hosts:
                if node in free:
                    free[node] = free[node].plus(other.need)
                    if free[node].covers(task.need):
                        ready[node] = None
            if len(ready) >= task.nodes:
                start = end
        if start is None:
            return None
        chosen = islice(ready, task.nodes)
        return Promise(start, {node: free[node].plus(task.need, -1) for node in chosen})
