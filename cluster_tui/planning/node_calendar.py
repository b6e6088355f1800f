"""One node's future: what is claimed of it, and when that leaves room."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from cluster_tui.model.booking import Need
from cluster_tui.model.job import Job
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.planning.spans import FOREVER, PAST, Opening, Spans, between

ALL = 2**40
"""Cores, in a claim on a whole node."""
ANY_MEMORY = 1
"""In a need: whatever is left, so long as it is something."""


class Cause(Enum):
    """Where claims overlap, a chart shows the last."""

    QUEUED = "queued"  # a pending job, where we expect it to go
    PLANNED = "planned"  # a pending job, where the scheduler has put it
    RUNNING = "running"
    ENDLESS = "no end known"  # a job that is unlimited, overdue, suspended or not listed
    RESERVED = "reserved"
    MAINTENANCE = "maintenance"
    OUT_OF_SERVICE = "out of service"


class Claim(NamedTuple):
    start: int
    end: int
    cause: Cause
    holder: Job | Reservation | None = None
    cores: int = ALL
    memory: int = 0
    gpus: int = 0
    gpu_type: str = ""
    """Empty if it could be any."""
    places: int = 0
    """Which cores, where they are booked by number; 0 if it could be any."""


@dataclass(slots=True, eq=False)
class NodeCalendar:
    node: Node
    cores: int
    memory: int | None
    gpus: dict[str, int]
    claims: list[Claim]
    rest: int = 0
    """Seconds after a claim's end until the next can start."""
    longest: int = FOREVER
    in_service: bool = True
    kind: int = 0
    """The same for all on the cluster that have the same `build`."""
    rank: int = 0
    """In the order of the cluster's names."""
    _openings: dict[object, Opening] = field(default_factory=dict)

    def with_claims(self, claims: list[Claim]) -> "NodeCalendar":
        return replace(self, claims=claims, _openings={})

    def build(self) -> Hashable:
        """All that decides whether it could ever serve a request. Most nodes have twins."""
        node = self.node
        size = self.cores, self.memory, *self.gpus.items(), node.gpu_places
        return size, node.features, node.partitions, node.quotas, self.longest, self.in_service

    def fit(self, need: Need) -> Need | None:
        """What the need comes to here; None if the node is too small."""
        cores, memory, gpus, gpu_type = need
        if cores > self.cores or not self.cores or memory > (self.memory or ANY_MEMORY):
            return None
        if not gpus:
            return need
        if gpus > (self.gpus.get(gpu_type, 0) if gpu_type else sum(self.gpus.values())):
            return None
        if self.node.gpu_places:  # the cores come with the GPUs, so more cores take more GPUs
            sizes = [unit.bit_count() for unit in self._units(need)]
            gpus = max(gpus, -(-cores // min(sizes, default=1)))
            return need._replace(gpus=gpus) if gpus <= len(sizes) else None
        return need

    def quota(self, partition: Partition) -> int:
        """The most cores that the partition's jobs may hold here together."""
        node = self.node
        if node.quotas and partition.name in node.partitions:
            return node.quotas[node.partitions.index(partition.name)]
        return ALL if partition.max_cores_per_node is None else partition.max_cores_per_node

    def opening(self, need: Need, partition: Partition) -> Opening:
        limited = self.node.quotas or partition.max_cores_per_node is not None
        quota = self.quota(partition) if limited else ALL
        key = need if quota >= self.cores else (need, partition.name)
        if (found := self._openings.get(key)) is None:
            if len(self._openings) > 8:  # each key that is typed makes a new need
                self._openings.clear()
            found = self._openings[key] = self._opening(need, partition.name, quota)
        return found

    def add(self, claim: Claim) -> None:
        self.claims.append(claim)
        self._openings.clear()

    def free_places(self, need: Need, start: int, end: int) -> int:
        """Cores that would serve the need then."""
        if not self.node.places or need.whole:
            return 0
        taken = 0
        for claim in self.claims:
            if claim.start < end and start < claim.end + self.rest:
                taken |= claim.places or -1
        free = [unit for unit in self._units(need) if not unit & taken]
        return sum(free[: need.gpus or need.cores])

    def _opening(self, need: Need, partition: str, quota: int) -> Opening:
        rest = self.rest
        if need.whole:
            return Opening([between([(claim[0], claim[1] + rest) for claim in self.claims])])
        if not self.node.places:
            return Opening([self._roomy(need, partition, quota)])
        units = [
            between((c.start, c.end + rest) for c in self.claims if unit & (c.places or -1))
            for unit in self._units(need)
        ]
        return Opening(units, need.gpus or need.cores)

    def _units(self, need: Need) -> list[int]:
        node = self.node
        if need.gpus:
            return [places for name, places in node.gpu_places if need.gpu_type in ("", name)]
        return [1 << bit for bit in range(node.places.bit_length()) if node.places >> bit & 1]

    def _roomy(self, need: Need, partition: str, quota: int) -> Spans:
        """A sweep over the claims. At one moment, what ends comes before what starts."""
        wanted, capped, rest = need.gpu_type, quota < self.cores, self.rest
        counts_memory = need.memory and self.node.memory_allocated is not None and self.memory
        # What is to spare beside the need.
        cores, own = self.cores - need.cores, quota - need.cores
        memory = (self.memory or 0) - need.memory if counts_memory else FOREVER
        gpus = FOREVER
        if need.gpus:
            gpus = (self.gpus[wanted] if wanted else sum(self.gpus.values())) - need.gpus
        changes = []
        for start, end, _, holder, c, m, g, gpu_type, _ in self.claims:
            if wanted and gpu_type and gpu_type != wanted:
                g = 0
            o = 0 if capped and _of_another(holder, partition) else c
            changes.append((end + rest, -c, -m, -g, -o))
            if start == PAST:
                cores, memory, gpus, own = cores - c, memory - m, gpus - g, own - o
            else:
                changes.append((start, c, m, g, o))
        changes.sort()

        roomy = []
        since = None if cores < 0 or memory < 0 or gpus < 0 or own < 0 else PAST
        for moment, c, m, g, o in changes:
            cores, memory, gpus, own = cores - c, memory - m, gpus - g, own - o
            if cores >= 0 and memory >= 0 and gpus >= 0 and own >= 0:
                since = moment if since is None else since
            elif since is not None:
                if since < moment:
                    roomy.append((since, moment))
                since = None
        return roomy if since is None or since >= FOREVER else [*roomy, (since, FOREVER)]


def _of_another(holder: Job | Reservation | None, partition: str) -> bool:
    return (
        isinstance(holder, Job) and bool(holder.partitions) and partition not in holder.partitions
    )
