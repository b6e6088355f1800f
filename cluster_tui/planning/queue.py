"""Placing the jobs that wait, in the order of the queue, each at its earliest start."""

import heapq
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from cluster_tui.model.booking import Need
from cluster_tui.model.job import Job, Outlook
from cluster_tui.model.node import Partition
from cluster_tui.planning.candidates import NO_PARTITION
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.node_calendar import ALL, Cause, Claim, NodeCalendar
from cluster_tui.planning.spans import FOREVER

BUDGET = 250_000
"""Looks at a node. That is about two seconds, whatever the size of the cluster."""
_ENDLESS = FOREVER // 2
_Pool = tuple[str, str, tuple[str, ...]]  # a partition, features, and required nodes
_PLAIN_FEATURES = re.compile(r"[\w.|&,-]*")


def behind_queue(
    calendar: ClusterCalendar, partitions: Iterable[str], budget: int = BUDGET
) -> tuple[ClusterCalendar, bool]:
    """The site once the jobs that compete for these partitions are placed, and whether all are."""
    jobs = [job for job in calendar.snapshot.jobs if _eligible(job)]
    rivals = _connected(calendar, partitions, {job.partitions for job in jobs})
    if rivals not in calendar.queued:
        jobs = [job for job in jobs if not (job.partitions and rivals.isdisjoint(job.partitions))]
        if not jobs:
            return calendar, True
        copy = calendar.copy()
        calendar.queued[rivals] = copy, _Placer(copy, budget).place(jobs)
    return calendar.queued[rivals]


def _eligible(job: Job) -> bool:
    ready = job.wait is not None and job.wait.outlook is Outlook.QUEUED
    return ready and not (job.reservation or job.gives_way) and job.tasks > _planned(job)


def _planned(job: Job) -> bool:
    """Its place, or that of its first task, is claimed already."""
    return bool(job.planned_nodes and job.start)


def _connected(
    calendar: ClusterCalendar, names: Iterable[str], links: set[tuple[str, ...]]
) -> frozenset[str]:
    """Partitions that share a node or a job push work onto each other."""
    if () in links:
        return frozenset(calendar.snapshot.partition_by_name)
    links = links | {host.node.partitions for host in calendar.hosts}
    found = set(names)
    while more := {name for link in links if found.intersection(link) for name in link} - found:
        found |= more
    return frozenset(found)


class _Shape(NamedTuple):
    partition: str
    nodes: int
    need: Need
    length: int
    features: str
    required: tuple[str, ...]


class _Field(NamedTuple):
    """The nodes that are large enough for one need, by when each first had room for it."""

    hosts: Sequence[tuple[int, NodeCalendar, Need]]
    partition: Partition


def _field(hosts: Iterable[NodeCalendar], need: Need, partition: Partition, now: int) -> _Field:
    entries = []
    for host in hosts:
        if (own := host.fit(need)) is not None:
            starts = host.opening(own, partition).starts_in(1, [(now, FOREVER)])
            entries += [(first, host, own) for first, _ in starts[:1]]
    return _Field(sorted(entries, key=lambda entry: entry[0]), partition)


class _Contest:
    """For jobs of one shape. Claims are only added, so no start ever becomes earlier."""

    def __init__(self, shape: _Shape, field: _Field, now: int) -> None:
        self.shape = shape
        self.start = now
        self._hosts, self._partition = field
        self._fresh = 0  # those from here on have not been looked at
        self._later: list[tuple[int, int]] = []  # a bound on the start of each that has
        self._chosen: list[tuple[int, int]] = []  # each with the end of its possible starts

    def seek(self, horizon: int) -> int:
        """Moves `start` to the earliest. Returns the number of looks that it took."""
        for _, index in self._chosen:
            heapq.heappush(self._later, (self.start, index))
        self._chosen = []
        looks = 1
        while len(self._chosen) < self.shape.nodes and self.start < horizon:
            fresh = self._hosts[self._fresh][0] if self._fresh < len(self._hosts) else FOREVER
            if self._later and self._later[0][0] <= fresh:
                bound, index = heapq.heappop(self._later)
            else:
                bound, index, self._fresh = fresh, self._fresh, self._fresh + 1
            self._advance(bound)
            if bound < FOREVER:
                looks += self._look_at(index)
        return looks

    def _advance(self, moment: int) -> None:
        self.start = max(self.start, moment)
        while self._chosen and self._chosen[0][0] <= self.start:
            heapq.heappush(self._later, (self.start, heapq.heappop(self._chosen)[1]))

    def _look_at(self, index: int) -> int:
        _, host, need = self._hosts[index]
        for first, last in host.opening(need, self._partition).starts(self.shape.length):
            if last > self.start:
                if first > self.start:
                    heapq.heappush(self._later, (first, index))
                else:
                    heapq.heappush(self._chosen, (last, index))
                break
        return 1 + len(host.claims) // 8

    def node_shares(self) -> Iterator[tuple[NodeCalendar, Need]]:
        return (self._hosts[index][1:] for _, index in self._chosen)


class _Placer:
    def __init__(self, calendar: ClusterCalendar, budget: int) -> None:
        self._calendar = calendar
        self._budget = budget
        self._contests: dict[_Shape, _Contest] = {}
        self._pools: dict[_Pool, tuple[list[NodeCalendar], int]] = {}
        self._fields: dict[tuple[_Pool, Need], _Field] = {}

    def place(self, jobs: Iterable[Job]) -> bool:
        horizon = self._calendar.horizon
        for job in jobs:
            if self._budget <= 0:
                return False
            contests = [self._contest(job, partition) for partition in self._partitions(job)]
            for _ in range(job.tasks - _planned(job) if contests else 0):
                if self._budget <= 0:
                    return False
                self._budget -= sum(contest.seek(horizon) for contest in contests)
                best = min(contests, key=lambda contest: contest.start)
                if best.start >= horizon:
                    break
                self._claim(job, best)
        return True

    def _partitions(self, job: Job) -> list[Partition]:
        calendar = self._calendar
        known = calendar.snapshot.partition_by_name
        if not job.partitions and (calendar.timing.mixes_partitions or not known):
            return [NO_PARTITION]
        return [
            partition
            for partition in map(known.__getitem__, job.partitions or known)
            if partition.state == "up"
            and (job.time_limit or 0) <= (partition.time_limit or FOREVER)
        ]

    def _contest(self, job: Job, partition: Partition) -> _Contest:
        required = job.required_nodes if len(job.required_nodes) >= job.node_count else ()
        if (key := (partition.name, job.features, required)) not in self._pools:
            hosts = self._pool(*key)
            self._pools[key] = hosts, max((host.cores for host in hosts), default=1) or 1
        hosts, largest = self._pools[key]
        # The listed number of nodes may be only a minimum, or not told at all.
        nodes = max(job.node_count, -(-job.cores // largest), 1)
        each = (-(-amount // nodes) for amount in (job.cores, job.memory or 0, job.gpus))
        cores, memory, gpus = each
        gpu_type = job.gpu_types[0] if gpus and len(job.gpu_types) == 1 else ""
        whole = partition.exclusive or not (cores or gpus)
        need = Need() if whole else Need(cores or 1, memory, gpus, gpu_type)
        length = (job.time_limit or partition.time_limit or _ENDLESS) + self._calendar.timing.gap
        shape = _Shape(partition.name, nodes, need, length, job.features, required)
        if shape not in self._contests:
            if (key, need) not in self._fields:
                self._fields[key, need] = _field(hosts, need, partition, self._calendar.now)
                self._budget -= len(hosts)
            self._contests[shape] = _Contest(shape, self._fields[key, need], self._calendar.now)
        return self._contests[shape]

    def _pool(self, partition: str, features: str, required: tuple[str, ...]) -> list[NodeCalendar]:
        plain = features if _PLAIN_FEATURES.fullmatch(features) else ""
        groups = [set(group.split("|")) for group in re.split("[&,]", plain) if group]
        named = set(required)
        self._budget -= len(self._calendar.hosts) // 8
        return [
            host
            for host in self._calendar.hosts
            if host.in_service and (not partition or partition in host.node.partitions)
            if not named or host.node.name in named
            if not any(group.isdisjoint(host.node.features) for group in groups)
        ]

    def _claim(self, job: Job, contest: _Contest) -> None:
        start, length = contest.start, contest.shape.length
        end = FOREVER if length >= _ENDLESS else start + length - self._calendar.timing.gap
        placed = job._replace(partitions=(contest.shape.partition,))
        for host, need in contest.node_shares():
            places = host.free_places(need, start, start + length)
            host.add(Claim(start, end, Cause.QUEUED, placed, need.cores or ALL, *need[1:], places))
