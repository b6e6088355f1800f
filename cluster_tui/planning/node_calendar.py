"""One node's future: what is claimed of it, and when that leaves room."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from enum import Enum
from typing import NamedTuple

from cluster_tui.model.booking import ANY_MEMORY, Need
from cluster_tui.model.job import Job
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.planning.spans import FOREVER, PAST, Opening, Spans, between

ALL = 2**40
"""A claim with this many cores takes the whole node."""
_EVERY_PLACE = -1  # all bits are set


class Cause(Enum):
    """A cause says why a node is taken. Where claims overlap, a chart shows the one listed last."""

    QUEUED = "queued"  # a pending job, where we expect it to go
    PLANNED = "planned"  # a pending job, where the scheduler has put it
    KEPT = "kept for a waiting job"  # a pending job, which the scheduler does not name
    RUNNING = "running"
    ENDLESS = "no end known"  # a job that is unlimited, overdue, suspended or not listed
    RESERVED = "reserved"
    MAINTENANCE = "maintenance"
    OUT_OF_SERVICE = "out of service"


class Claim(NamedTuple):
    """A claim takes some or all of a node for a span of time."""

    start: int
    end: int
    cause: Cause
    holder: Job | Reservation | None = None
    cores: int = ALL
    memory: int = 0
    gpus: int = 0
    gpu_type: str = ""
    """The type is empty if the GPUs could be of any type."""
    places: int = 0
    """Each bit is a claimed core, where cores are booked by number; 0 could be any core."""


@dataclass(slots=True, eq=False)
class NodeCalendar:
    """A node calendar holds the size of one node and all the claims on it."""

    node: Node
    cores: int
    memory: int | None
    gpus: dict[str, int]
    claims: list[Claim]
    cooldown: int = 0
    """This many seconds must pass after a claim's end before the next claim can start."""
    max_walltime: int = FOREVER
    in_service: bool = True
    kind: int = 0
    """The nodes of a cluster that have the same `signature` have the same number here."""
    rank: int = 0
    """The rank is the node's position in the cluster's list, which is in order of name."""
    _openings: dict[object, Opening] = field(default_factory=dict)

    def with_claims(self, claims: list[Claim]) -> "NodeCalendar":
        return replace(self, claims=claims, _openings={})

    def signature(self) -> Hashable:
        """Returns all that decides whether the node could ever serve a request.

        Most nodes share their signature with many others, so that is decided once for all of them.
        """
        node = self.node
        size = self.cores, self.memory, *self.gpus.items(), node.gpu_places, node.threads
        limits = node.quotas, self.max_walltime, self.in_service
        return size, node.generic, node.features, node.partitions, limits

    def fit(self, need: Need) -> Need | None:
        """Returns what the need amounts to on this node, or None if the node is too small."""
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
        """Returns the most cores that the partition's jobs together may hold on this node."""
        node = self.node
        if node.quotas and partition.name in node.partitions:
            return node.quotas[node.partitions.index(partition.name)]
        return ALL if partition.max_cores_per_node is None else partition.max_cores_per_node

    def opening(self, need: Need, partition: Partition) -> Opening:
        """Returns when the node has room for the need, for a job in this partition."""
        limited = self.node.quotas or partition.max_cores_per_node is not None
        quota = self.quota(partition) if limited else ALL
        key = need if quota >= self.cores else (need, partition.name)
        if (opening := self._openings.get(key)) is None:
            if len(self._openings) > 8:  # each keystroke in the form makes a new need
                self._openings.clear()
            opening = self._openings[key] = self._opening(need, partition.name, quota)
        return opening

    def add(self, claim: Claim) -> None:
        self.claims.append(claim)
        self._openings.clear()

    def free_places(self, need: Need, start: int, end: int) -> int:
        """Returns the bits of numbered cores that are free for the need during this span."""
        if not self.node.places or need.whole:
            return 0
        taken = 0
        for claim in self.claims:
            if claim.start < end and start < claim.end + self.cooldown:
                taken |= claim.places or _EVERY_PLACE
        free = [unit for unit in self._units(need) if not unit & taken]
        return sum(free[: need.gpus or need.cores])

    def _opening(self, need: Need, partition: str, quota: int) -> Opening:
        if need.whole:
            taken = [(claim.start, claim.end + self.cooldown) for claim in self.claims]
            return Opening([between(taken)])
        if not self.node.places:
            return Opening([self._spans_with_room(need, partition, quota)])
        units = [
            between(
                (claim.start, claim.end + self.cooldown)
                for claim in self.claims
                if unit & (claim.places or _EVERY_PLACE)
            )
            for unit in self._units(need)
        ]
        return Opening(units, need.gpus or need.cores)

    def _units(self, need: Need) -> list[int]:
        """Returns the core bits of each GPU that suits the need or, without GPUs, of each core."""
        node = self.node
        if need.gpus:
            return [places for name, places in node.gpu_places if need.gpu_type in ("", name)]
        return [1 << bit for bit in range(node.places.bit_length()) if node.places >> bit & 1]

    def _spans_with_room(self, need: Need, partition: str, quota: int) -> Spans:
        """Returns the spans in which the node has room, by a sweep over its claims."""
        wanted_type, has_quota = need.gpu_type, quota < self.cores
        # These are the amounts that would be left beside the need. None may fall below zero.
        spare_cores, spare_quota = self.cores - need.cores, quota - need.cores
        spare_memory = spare_gpus = FOREVER
        if need.memory and self.memory and self.node.memory_allocated is not None:
            spare_memory = self.memory - need.memory
        if need.gpus:
            all_gpus = self.gpus[wanted_type] if wanted_type else sum(self.gpus.values())
            spare_gpus = all_gpus - need.gpus

        changes = []
        for start, end, _, holder, cores, memory, gpus, gpu_type, _ in self.claims:
            if wanted_type and gpu_type and gpu_type != wanted_type:
                gpus = 0
            quota_cores = 0 if has_quota and _in_other_partition(holder, partition) else cores
            changes.append((end + self.cooldown, -cores, -memory, -gpus, -quota_cores))
            if start == PAST:
                spare_cores -= cores
                spare_memory -= memory
                spare_gpus -= gpus
                spare_quota -= quota_cores
            else:
                changes.append((start, cores, memory, gpus, quota_cores))
        changes.sort()  # at one moment, the claims that end come before those that start

        spans = []
        has_room = spare_cores >= 0 and spare_memory >= 0 and spare_gpus >= 0 and spare_quota >= 0
        since = PAST if has_room else None
        for moment, cores, memory, gpus, quota_cores in changes:
            spare_cores -= cores
            spare_memory -= memory
            spare_gpus -= gpus
            spare_quota -= quota_cores
            if spare_cores >= 0 and spare_memory >= 0 and spare_gpus >= 0 and spare_quota >= 0:
                if since is None:
                    since = moment
            elif since is not None:
                if since < moment:
                    spans.append((since, moment))
                since = None
        if since is not None and since < FOREVER:
            spans.append((since, FOREVER))
        return spans


def _in_other_partition(holder: Job | Reservation | None, partition: str) -> bool:
    return (
        isinstance(holder, Job) and bool(holder.partitions) and partition not in holder.partitions
    )
