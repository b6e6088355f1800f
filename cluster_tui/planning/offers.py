"""Which nodes could ever serve a request, and from which moments."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from cluster_tui.model.booking import Need, NodeShare
from cluster_tui.model.node import Partition
from cluster_tui.planning.candidates import Candidates, Member
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.node_calendar import ANY_MEMORY, NodeCalendar
from cluster_tui.planning.request import PlanRequest
from cluster_tui.planning.spans import FOREVER, Opening

_WHOLE = Need()


class Objection(IntEnum):
    """The later, the nearer the node came to serving."""

    FEATURES = auto()
    SIZE = auto()
    QUEUE = auto()
    BARRED = auto()
    RESTRICTED = auto()
    CLOSED = auto()
    SHARE = auto()
    NODE_COUNT = auto()
    WALLTIME = auto()
    OUT_OF_SERVICE = auto()


class Offer(NamedTuple):
    calendar: ClusterCalendar
    host: NodeCalendar
    partition: Partition
    need: Need
    counted: Need
    opening: Opening

    @property
    def node_share(self) -> NodeShare:
        return NodeShare(self.host.node, self.partition, self.need, self.counted)


class _Way(NamedTuple):
    partition: Partition
    need: Need
    counted: Need


class Offers:
    def __init__(self, scope: Candidates, request: PlanRequest) -> None:
        self.scope = scope
        self.request = request
        self._own_queues = {
            calendar: _queue_features(calendar, request) for calendar in scope.calendars
        }

    def of(self, members: Iterable[Member], together: int) -> list[Offer]:
        """`together` is how many nodes one job would have, or 0.

        A node makes several if it has several fitting types of GPU, or a quota in each partition.
        """
        found = []
        known: dict[tuple[ClusterCalendar, int, int], list[_Way]] = {}
        for calendar, host, routes in members:
            if (key := (calendar, host.kind, id(routes))) not in known:  # twins share their routes
                known[key] = self._ways(calendar, host, routes, together)
            for partition, need, counted in known[key]:
                opening = host.opening(counted, partition)
                found.append(Offer(calendar, host, partition, need, counted, opening))
        return found

    def _ways(
        self,
        calendar: ClusterCalendar,
        host: NodeCalendar,
        routes: Sequence[Partition],
        together: int,
    ) -> list[_Way]:
        ways = []
        for partition in routes:
            if self.objection(calendar, host, partition, together) is None:
                own = [
                    _Way(partition, need._replace(memory=self.request.need.memory), counted)
                    for need in self._fits(calendar, host, partition)
                    for counted in [_WHOLE if partition.exclusive else need]
                ]
                if host.quota(partition) >= host.cores and not partition.exclusive:
                    return own
                ways += own
        return ways

    def _fits(
        self, calendar: ClusterCalendar, host: NodeCalendar, partition: Partition
    ) -> list[Need]:
        """With the memory that a job gets without asking."""
        need = self.request.need
        default = partition.default_memory or calendar.snapshot.about.default_memory
        if not (need.whole or need.memory):
            usual = default and (default.per_node or default.per_core * need.cores)
            need = need._replace(memory=usual or ANY_MEMORY)
        typed = (need._replace(gpu_type=name) for name in sorted(self.scope.gpu_types) or [""])
        return [each for each in map(host.fit, typed) if each is not None]

    def objection(
        self, calendar: ClusterCalendar, host: NodeCalendar, partition: Partition, together: int
    ) -> Objection | None:
        """The first that there is."""
        features, need = host.node.features, self.request.need
        if any(group.isdisjoint(features) for group in self.scope.features):
            return Objection.FEATURES
        if not self._fits(calendar, host, partition):
            return Objection.SIZE
        if any((feature in features) != wanted for feature, wanted in self._own_queues[calendar]):
            return Objection.QUEUE
        if closed := self._closed_to_us(calendar, partition):
            return closed
        cores = host.cores if need.whole or partition.exclusive else need.cores
        quota, nodes = host.quota(partition), together or 1
        if cores > quota > 0 or need.memory > (partition.max_memory_per_node or FOREVER):
            return Objection.SHARE
        limits = (
            (nodes, partition.max_nodes),
            (nodes * cores, partition.max_cores),
            (nodes * need.memory, partition.max_memory),
        )
        too_much = any(most is not None and asked > most for asked, most in limits)
        if too_much or 0 < together < partition.min_nodes:
            return Objection.NODE_COUNT
        if self.request.walltime > min(host.longest, partition.time_limit or FOREVER):
            return Objection.WALLTIME
        return None if host.in_service and quota else Objection.OUT_OF_SERVICE

    def _closed_to_us(self, calendar: ClusterCalendar, partition: Partition) -> Objection | None:
        identity = calendar.rules.identity.under(self.request.account, self.request.qos)
        admitted = identity.admitted_to(partition)
        if admitted is False:
            return Objection.BARRED
        if admitted is None and partition.name not in self.scope.named:
            return Objection.RESTRICTED
        return None if partition.state == "up" else Objection.CLOSED


def _queue_features(calendar: ClusterCalendar, request: PlanRequest) -> list[tuple[str, bool]]:
    """The features that give nodes to one queue, and whether that is the request's."""
    marks = calendar.timing.queue_features
    wanted = marks.get(request.details.queue)
    return [
        (feature, feature == wanted)
        for feature in set(marks.values())
        if any(feature in host.node.features for host in calendar.hosts)
    ]
