"""Which nodes could ever serve a request, and when they have room for it."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from cluster_tui.model.booking import ANY_MEMORY, Need, NodeShare
from cluster_tui.model.node import Partition
from cluster_tui.planning.candidates import Candidates, Member
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.node_calendar import NodeCalendar
from cluster_tui.planning.request import PlanRequest
from cluster_tui.planning.spans import FOREVER, Opening

_WHOLE = Need()


class Objection(IntEnum):
    """An objection says why a node can never serve a request.

    The objections are checked in this order, so a later one means that the node came nearer.
    """

    FEATURES = auto()
    SIZE = auto()
    QUEUE = auto()  # the node does not serve the request's queue
    BARRED = auto()  # the user has no access to the partition
    RESTRICTED = auto()  # the user's access is not known
    CLOSED = auto()  # the partition is not up
    SHARE = auto()  # over the partition's limit for one node
    NODE_COUNT = auto()  # outside the partition's limits for one job
    WALLTIME = auto()
    OUT_OF_SERVICE = auto()


class Offer(NamedTuple):
    """An offer is a node that could serve through one partition, and the times when it has room."""

    calendar: ClusterCalendar
    node_calendar: NodeCalendar
    partition: Partition
    need: Need
    counted: Need
    """The scheduler takes this much for the need: with its default memory, or the whole node."""
    opening: Opening

    @property
    def node_share(self) -> NodeShare:
        return NodeShare(self.node_calendar.node, self.partition, self.need, self.counted)


class _Way(NamedTuple):
    """A way is the part of an offer that is the same for all nodes of one kind."""

    partition: Partition
    need: Need
    counted: Need


class Offers:
    """Makes the offers of the candidate nodes for one request."""

    def __init__(self, candidates: Candidates, request: PlanRequest) -> None:
        self.candidates = candidates
        self.request = request
        self._queue_features = {
            calendar: _queue_features(calendar, request) for calendar in candidates.calendars
        }

    def of(self, members: Iterable[Member], nodes_per_job: int) -> list[Offer]:
        """Returns the members' offers. `nodes_per_job` is 0 if the size of one job is not known.

        A node makes several offers if it has several fitting types of GPU, or a quota in each
        partition.
        """
        offers = []
        ways: dict[tuple[ClusterCalendar, int, int], list[_Way]] = {}
        for calendar, node_calendar, partitions in members:
            # Nodes of one kind share their tuple of partitions, which is slow to hash.
            key = calendar, node_calendar.kind, id(partitions)
            if key not in ways:
                ways[key] = self._ways(calendar, node_calendar, partitions, nodes_per_job)
            for partition, need, counted in ways[key]:
                opening = node_calendar.opening(counted, partition)
                offers.append(Offer(calendar, node_calendar, partition, need, counted, opening))
        return offers

    def _ways(
        self,
        calendar: ClusterCalendar,
        node_calendar: NodeCalendar,
        partitions: Sequence[Partition],
        nodes_per_job: int,
    ) -> list[_Way]:
        ways = []
        for partition in partitions:
            if self.objection(calendar, node_calendar, partition, nodes_per_job) is not None:
                continue
            partition_ways = []
            for need in self._fitting_needs(calendar, node_calendar, partition):
                requested = need._replace(memory=self.request.need.memory)
                counted = _WHOLE if partition.exclusive or self.request.exclusive else need
                partition_ways.append(_Way(partition, requested, counted))
            if node_calendar.quota(partition) >= node_calendar.cores and not partition.exclusive:
                # This partition restricts nothing, so the others are not needed.
                return partition_ways
            ways += partition_ways
        return ways

    def _fitting_needs(
        self, calendar: ClusterCalendar, node_calendar: NodeCalendar, partition: Partition
    ) -> list[Need]:
        """Returns a need for each fitting GPU type, with the default memory if it has none."""
        need = self.request.need
        default = partition.default_memory or calendar.snapshot.about.default_memory
        if not (need.whole or need.memory):
            memory = (default.per_node or default.per_core * need.cores) if default else 0
            need = need._replace(memory=memory or ANY_MEMORY)
        gpu_types = sorted(self.candidates.gpu_types) or [""]
        needs = (node_calendar.fit(need._replace(gpu_type=gpu_type)) for gpu_type in gpu_types)
        return [fitting for fitting in needs if fitting is not None]

    def objection(
        self,
        calendar: ClusterCalendar,
        node_calendar: NodeCalendar,
        partition: Partition,
        nodes_per_job: int,
    ) -> Objection | None:
        """Returns the first reason why the node can never serve through the partition, if any."""
        features, need = node_calendar.node.features, self.request.need
        if any(group.isdisjoint(features) for group in self.candidates.features):
            return Objection.FEATURES
        if not self._fitting_needs(calendar, node_calendar, partition):
            return Objection.SIZE
        queue_features = self._queue_features[calendar]
        if any((feature in features) != wanted for feature, wanted in queue_features):
            return Objection.QUEUE
        if objection := self._access_objection(calendar, partition):
            return objection
        cores = node_calendar.cores if need.whole or partition.exclusive else need.cores
        quota, nodes = node_calendar.quota(partition), nodes_per_job or 1
        if cores > quota > 0 or need.memory > (partition.max_memory_per_node or FOREVER):
            return Objection.SHARE
        limits = (
            (nodes, partition.max_nodes),
            (nodes * cores, partition.max_cores),
            (nodes * need.memory, partition.max_memory),
        )
        too_much = any(most is not None and asked > most for asked, most in limits)
        if too_much or 0 < nodes_per_job < partition.min_nodes:
            return Objection.NODE_COUNT
        if self.request.walltime > min(node_calendar.max_walltime, partition.time_limit or FOREVER):
            return Objection.WALLTIME
        return None if node_calendar.in_service and quota else Objection.OUT_OF_SERVICE

    def _access_objection(
        self, calendar: ClusterCalendar, partition: Partition
    ) -> Objection | None:
        identity = calendar.rules.identity.under(self.request.account, self.request.qos)
        admitted = identity.admitted_to(partition)
        if admitted is False:
            return Objection.BARRED
        if admitted is None and partition.name not in self.candidates.named_partitions:
            return Objection.RESTRICTED
        return None if partition.state == "up" else Objection.CLOSED


def _queue_features(calendar: ClusterCalendar, request: PlanRequest) -> list[tuple[str, bool]]:
    """Returns each feature that ties nodes to a queue, and whether that is the request's queue."""
    feature_by_queue = calendar.timing.queue_features
    wanted = feature_by_queue.get(request.details.queue)
    return [
        (feature, feature == wanted)
        for feature in set(feature_by_queue.values())
        if any(feature in node_calendar.node.features for node_calendar in calendar.node_calendars)
    ]
