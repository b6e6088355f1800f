"""Places the waiting jobs, in the order of the queue, each at its earliest start."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter
from typing import NamedTuple

from cluster_tui.model.booking import Need
from cluster_tui.model.job import Job
from cluster_tui.model.node import Partition
from cluster_tui.planning.candidates import NO_PARTITION
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import final_breaches, has_room
from cluster_tui.planning.limits.waiting import Held
from cluster_tui.planning.long_queue import RoughPlacer
from cluster_tui.planning.node_calendar import ALL, Cause, Claim, NodeCalendar
from cluster_tui.planning.spans import FOREVER

BUDGET = 100_000
"""After so many looks at a node, about half a second, the rest of the queue is placed roughly."""
_MOST_ROUGH_WORK = 400_000  # nodes looked at or given work, which take about a second
_LOOKS_AT_JOBS = 5  # so many looks at a job take as long as one at a node
_ENDLESS = FOREVER // 2
_Pool = tuple[str, str, tuple[str, ...]]  # a partition, features, and required nodes
_WHAT_IT_ASKS_FOR = attrgetter(
    *("partitions", "node_count", "cores", "memory", "gpus", "gpu_types", "time_limit"),
    *("features", "required_nodes", "exclusive", "account", "qos"),
)
_PLAIN_FEATURES = re.compile(r"[\w.|&,-]*")


def unplanned_tasks(job: Job) -> int:
    """Counts the tasks, less the first if the scheduler has planned it: that one has a claim."""
    return job.tasks - 1 if job.planned_nodes and job.start else job.tasks


class _Shape(NamedTuple):
    """Jobs of the same shape ask for the same things, so they can share one search."""

    partition: str
    nodes: int
    need: Need
    length: int
    features: str
    required: tuple[str, ...]


class _FittingNode(NamedTuple):
    """This node is large enough for a need, and first had room for it at `first_room`."""

    first_room: int
    node_calendar: NodeCalendar
    need: Need


def _fitting_nodes(
    node_calendars: Iterable[NodeCalendar], need: Need, partition: Partition, now: int
) -> list[_FittingNode]:
    """Returns the nodes that will have room for the need, the soonest first."""
    nodes = []
    for node_calendar in node_calendars:
        if (need_here := node_calendar.fit(need)) is not None:
            starts = node_calendar.opening(need_here, partition).starts_in(1, [(now, FOREVER)])
            if starts:
                nodes.append(_FittingNode(starts[0][0], node_calendar, need_here))
    return sorted(nodes, key=lambda node: node.first_room)


class _ShapeSearch:
    """Finds the earliest start for one job after another, all of the same shape.

    Claims are only added, so no start ever becomes earlier, and the search never goes back.
    """

    def __init__(
        self, shape: _Shape, nodes: Sequence[_FittingNode], partition: Partition, now: int
    ) -> None:
        self.shape = shape
        self.start = now
        self._nodes = nodes
        self._partition = partition
        self._next_unseen = 0  # the nodes from this index on have not been looked at
        # Both are heaps of a moment and a node's index. A later node cannot start the job before
        # its moment. A chosen node can start the job from `start` until its moment.
        self._later: list[tuple[int, int]] = []
        self._chosen: list[tuple[int, int]] = []

    def seek(self, horizon: int, not_before: int = 0) -> int:
        """Moves `start` to the next job's earliest start, and returns how many looks that took."""
        for _, index in self._chosen:
            heapq.heappush(self._later, (self.start, index))
        self._chosen = []
        self._advance(not_before)
        looks = 1
        while len(self._chosen) < self.shape.nodes and self.start < horizon:
            unseen_bound = FOREVER
            if self._next_unseen < len(self._nodes):
                unseen_bound = self._nodes[self._next_unseen].first_room
            if self._later and self._later[0][0] <= unseen_bound:
                bound, index = heapq.heappop(self._later)
            else:
                bound, index = unseen_bound, self._next_unseen
                self._next_unseen += 1
            self._advance(bound)
            if bound < FOREVER:
                looks += self._look_at(index)
        return looks

    def _advance(self, moment: int) -> None:
        """Moves `start` forward, and gives up the chosen nodes that cannot start that late."""
        self.start = max(self.start, moment)
        while self._chosen and self._chosen[0][0] <= self.start:
            _, index = heapq.heappop(self._chosen)
            heapq.heappush(self._later, (self.start, index))

    def _look_at(self, index: int) -> int:
        """Chooses the node if it can start the job at `start`, and returns the cost in looks."""
        _, node_calendar, need = self._nodes[index]
        opening = node_calendar.opening(need, self._partition)
        if starts := opening.next_starts(self.shape.length, self.start):
            first, last = starts
            if first > self.start:
                heapq.heappush(self._later, (first, index))
            else:
                heapq.heappush(self._chosen, (last, index))
        return 1 + len(node_calendar.claims) // 8

    def chosen_nodes(self) -> Iterator[_FittingNode]:
        return (self._nodes[index] for _, index in self._chosen)


class Placer:
    """Adds the claims of waiting jobs to a calendar, until the budget is spent."""

    def __init__(self, calendar: ClusterCalendar, budget: int = BUDGET) -> None:
        self._calendar = calendar
        self._budget = budget
        self.held: list[Held] = []
        self._found: _ShapeSearch
        self._searches: dict[_Shape, _ShapeSearch] = {}
        self._pools: dict[_Pool, tuple[list[NodeCalendar], int]] = {}
        self._fitting: dict[tuple[_Pool, Need], list[_FittingNode]] = {}

    def place(self, jobs: Sequence[Job]) -> list[tuple[Job, int]]:
        """Places the jobs in order. Returns those beyond the budget, with their tasks."""
        horizon = self._calendar.horizon

        def rest(position: int) -> list[tuple[Job, int]]:
            return [(job, unplanned_tasks(job)) for job in jobs[position:]]

        for position, job in enumerate(jobs):
            if self._budget <= 0:
                return rest(position)
            searches = [self._search_for(job, partition) for partition in self._partitions(job)]
            if not searches:
                continue
            for left in range(unplanned_tasks(job), 0, -1):
                if self._budget <= 0:
                    return [(job, left), *rest(position + 1)]
                self._budget -= sum(search.seek(horizon) for search in searches)
                best = min(searches, key=lambda search: search.start)
                if best.start >= horizon:
                    break
                if not self._enter_in_limits(job, best):
                    self.held.append(Held(job, left, best.start))
                    break
                self._claim(job, best)
        return []

    def place_roughly(self, jobs: Sequence[tuple[Job, int]]) -> bool:
        """Leaves their limits uncounted. Returns False if even this was too much work."""
        rough, work, now = RoughPlacer(), 0, self._calendar.now
        choices: dict[object, list[tuple[tuple[_Pool, Need], int, int]]] = {}
        for job, tasks in jobs:
            if work > _MOST_ROUGH_WORK:
                break
            if (kind := _WHAT_IT_ASKS_FOR(job)) not in choices:
                choices[kind] = []
                for partition in self._partitions(job):
                    pool, shape = self._shape_of(job, partition)
                    if not rough.knows(key := (pool, shape.need)):
                        fitting = _fitting_nodes(self._pools[pool][0], shape.need, partition, now)
                        rough.add_pool(key, fitting)
                        work += 3 * len(fitting)
                    choices[kind].append((key, shape.nodes, shape.length))
            for _ in range(min(tasks, _MOST_ROUGH_WORK) if (options := choices[kind]) else 0):
                key, nodes, length = options[0]
                if len(options) > 1:
                    key, nodes, length = min(options, key=lambda each: rough.first_start(each[0]))
                rough.place(key, job, nodes, length)
                work += nodes
        rough.add_claims()
        return work <= _MOST_ROUGH_WORK

    def first_start(self, job: Job, moment: int) -> int:
        """Returns the job's first start from that moment on. The moments must not go back."""
        horizon = self._calendar.horizon
        searches = [self._search_for(job, partition) for partition in self._partitions(job)]
        if not searches or job.reservation or self._budget <= 0:
            return FOREVER
        self._budget -= sum(search.seek(horizon, moment) for search in searches)
        self._found = min(searches, key=lambda search: search.start)
        return self._found.start if self._found.start < horizon else FOREVER

    def claim(self, job: Job) -> None:
        self._claim(job, self._found)

    def _enter_in_limits(self, job: Job, search: _ShapeSearch) -> bool:
        """Counts a task against its limits, or returns False if they have no room at its start."""
        use, holder = self._calendar.limit_use, Holder.of(job, search.shape.partition)
        if use.book.is_empty:
            return True
        amounts, looks_before = use.amounts(job, holder), use.looks
        fits = not any(final_breaches(use, holder, amounts))
        if fits := fits and has_room(use, holder, amounts, search.start):
            use.expect(job, holder, search.start)
        self._budget -= (use.looks - looks_before) // _LOOKS_AT_JOBS
        return fits

    def _partitions(self, job: Job) -> list[Partition]:
        """Returns the partitions in which the job could start."""
        calendar = self._calendar
        known = calendar.snapshot.partition_by_name
        if not job.partitions and (calendar.timing.mixes_partitions or not known):
            return [NO_PARTITION]
        partitions = [known[name] for name in job.partitions or known]
        book = calendar.limit_use.book
        return [
            partition
            for partition in partitions
            if partition.state == "up"
            and (job.time_limit or 0) <= (partition.time_limit or FOREVER)
            and not (partition.rules and book.is_barred(Holder.of(job, partition.name)))
        ]

    def _search_for(self, job: Job, partition: Partition) -> _ShapeSearch:
        """Returns the search for jobs of this one's shape, and starts one if there is none."""
        now, (key, shape) = self._calendar.now, self._shape_of(job, partition)
        pool, need = self._pools[key][0], shape.need
        if shape not in self._searches:
            if (key, need) not in self._fitting:
                self._fitting[key, need] = _fitting_nodes(pool, need, partition, now)
                self._budget -= len(pool)
            self._searches[shape] = _ShapeSearch(shape, self._fitting[key, need], partition, now)
        return self._searches[shape]

    def _shape_of(self, job: Job, partition: Partition) -> tuple[_Pool, _Shape]:
        required = job.only_nodes
        key = partition.name, job.features, required
        if key not in self._pools:
            pool = self._pool(*key)
            self._pools[key] = pool, max((each.cores for each in pool), default=1) or 1
        _, most_cores = self._pools[key]
        # The listed number of nodes may be only a minimum, or not reported at all.
        nodes = max(job.node_count, -(-job.cores // most_cores), 1)
        totals = job.cores, job.memory or 0, job.gpus
        cores, memory, gpus = (-(-total // nodes) for total in totals)  # rounded up
        gpu_type = job.gpu_types[0] if gpus and len(job.gpu_types) == 1 else ""
        whole = partition.exclusive or job.exclusive or not (cores or gpus)
        need = Need() if whole else Need(cores or 1, memory, gpus, gpu_type)
        length = (job.time_limit or partition.time_limit or _ENDLESS) + self._calendar.timing.gap
        return key, _Shape(partition.name, nodes, need, length, job.features, required)

    def _pool(self, partition: str, features: str, required: tuple[str, ...]) -> list[NodeCalendar]:
        """Returns the nodes that a job may use. A complex expression of features is ignored."""
        plain = features if _PLAIN_FEATURES.fullmatch(features) else ""
        groups = [set(group.split("|")) for group in re.split("[&,]", plain) if group]
        named = set(required)
        self._budget -= len(self._calendar.node_calendars) // 8
        return [
            node_calendar
            for node_calendar in self._calendar.node_calendars
            if node_calendar.in_service
            and (not partition or partition in node_calendar.node.partitions)
            if not named or node_calendar.node.name in named
            if not any(group.isdisjoint(node_calendar.node.features) for group in groups)
        ]

    def _claim(self, job: Job, search: _ShapeSearch) -> None:
        start, length = search.start, search.shape.length
        end = FOREVER if length >= _ENDLESS else start + length - self._calendar.timing.gap
        placed = job._replace(partitions=(search.shape.partition,))
        for _, node_calendar, need in search.chosen_nodes():
            cores, memory, gpus, gpu_type = need
            cores = cores or ALL
            places = node_calendar.free_places(need, start, start + length)
            claim = Claim(start, end, Cause.QUEUED, placed, cores, memory, gpus, gpu_type, places)
            node_calendar.add(claim)
