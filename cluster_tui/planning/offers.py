"""Which nodes could ever serve a request, and when they have room for it."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from cluster_tui.model.booking import Need, NodeShare
from cluster_tui.model.node import Partition, is_mig_slice
from cluster_tui.planning.allocation import amounts_of, as_charged, with_billing, with_defaults
from cluster_tui.planning.candidates import Candidates, Member
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.limits.amounts import Amounts
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import LimitCheck, check
from cluster_tui.planning.node_calendar import NodeCalendar
from cluster_tui.planning.request import PlanRequest
from cluster_tui.planning.rights import has_association
from cluster_tui.planning.spans import FOREVER, Opening

_WHOLE = Need()
_NO_LIMITS = LimitCheck()


class Objection(IntEnum):
    """An objection says why a node can never serve a request.

    The objections are checked in this order, so a later one means that the node came nearer.
    """

    FEATURES = auto()
    SIZE = auto()
    GENERIC = auto()  # the node lacks a further resource, such as shards
    QUEUE = auto()  # the node does not serve the request's queue
    BARRED = auto()  # the user has no access to the partition
    RESTRICTED = auto()  # the user's access is not known
    CLOSED = auto()  # the partition is not up
    SHARE = auto()  # over the partition's limit for one node
    NODE_COUNT = auto()  # outside the partition's limits for one job
    WALLTIME = auto()
    LIMIT = auto()  # the job by itself exceeds a limit of its user, account, QOS or queue
    OUT_OF_SERVICE = auto()


MAY_PASS = (Objection.CLOSED, Objection.OUT_OF_SERVICE, Objection.RESTRICTED)
"""These objections do not prove that a request will never run."""


class Offer(NamedTuple):
    """An offer is a node that could serve through one partition, and the times when it has room."""

    calendar: ClusterCalendar
    node_calendar: NodeCalendar
    partition: Partition
    need: Need
    counted: Need
    """The scheduler takes this much for the need: with its default memory, or the whole node."""
    opening: Opening
    limits: LimitCheck

    @property
    def node_share(self) -> NodeShare:
        return NodeShare(self.node_calendar.node, self.partition, self.need, self.counted)


class _Way(NamedTuple):
    """A way is the part of an offer that is the same for all nodes of one kind."""

    partition: Partition
    need: Need
    counted: Need
    limits: LimitCheck


class Offers:
    """Makes the offers of the candidate nodes for one request."""

    def __init__(self, candidates: Candidates, request: PlanRequest) -> None:
        self.candidates = candidates
        self.request = request
        self._checks: dict[tuple[ClusterCalendar, Holder, Amounts], LimitCheck] = {}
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
            for partition, need, counted, limits in ways[key]:
                opening = node_calendar.opening(counted, partition)
                offer = Offer(calendar, node_calendar, partition, need, counted, opening, limits)
                offers.append(offer)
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
                asked = self.request.need
                requested = need._replace(cores=asked.cores, memory=asked.memory)
                counted = _WHOLE if partition.exclusive or self.request.exclusive else need
                limits = self.limit_check(calendar, node_calendar, partition, nodes_per_job)
                partition_ways.append(_Way(partition, requested, counted, limits))
            is_whole = node_calendar.quota(partition) >= node_calendar.cores
            if is_whole and not (partition.exclusive or partition_ways[0].limits.breaches):
                # This partition restricts nothing, so the others are not needed.
                return partition_ways
            ways += partition_ways
        return ways

    def _fitting_needs(
        self, calendar: ClusterCalendar, node_calendar: NodeCalendar, partition: Partition
    ) -> list[Need]:
        """Returns a need for each fitting GPU type, with the site's defaults."""
        need = with_defaults(self.request.need, calendar.snapshot.about, partition, node_calendar)
        gpu_types = sorted(self.candidates.gpu_types) or [""]
        avoids_slices = need.gpus and not (need.gpu_type or self.request.takes_slices)
        if avoids_slices and any(map(is_mig_slice, node_calendar.gpus)):
            gpu_types = [name for name in node_calendar.gpus if not is_mig_slice(name)]
        needs = (node_calendar.fit(need._replace(gpu_type=gpu_type)) for gpu_type in gpu_types)
        return [fitting for fitting in needs if fitting is not None]

    def limit_check(
        self,
        calendar: ClusterCalendar,
        node_calendar: NodeCalendar,
        partition: Partition,
        nodes_per_job: int,
    ) -> LimitCheck:
        """Checks a job on so many nodes like this one, which must be large enough for it."""
        request = self.request
        if not request.as_job or calendar.limit_use.book.is_empty:
            return _NO_LIMITS
        need = self._fitting_needs(calendar, node_calendar, partition)[0]
        need = as_charged(need, request, calendar.snapshot.about)
        exclusive = partition.exclusive or request.exclusive
        amounts = amounts_of(request, nodes_per_job or 1, need, node_calendar, exclusive=exclusive)
        amounts = with_billing(amounts, calendar.snapshot.about, partition)
        holder = calendar.holder(partition.name, request.account, request.qos)
        if (key := (calendar, holder, amounts)) not in self._checks:
            self._checks[key] = check(calendar.limit_use, holder, amounts)
        return self._checks[key]

    def as_it_binds(self, calendar: ClusterCalendar, partition: Partition) -> Partition:
        """Applies the cluster's limit on memory, and takes off those that the job's QOS lifts."""
        if not (partition.max_memory_per_node or partition.max_memory_per_core):
            most = calendar.snapshot.about.max_memory_per_node or None
            partition = partition._replace(max_memory_per_node=most)
        holder = calendar.holder(partition.name, self.request.account, self.request.qos)
        return calendar.limit_use.book.as_it_binds(partition, holder.qos)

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
        if not (fitting := self._fitting_needs(calendar, node_calendar, partition)):
            return Objection.SIZE
        if self._lacks_generic(calendar, node_calendar):
            return Objection.GENERIC
        queue_features = self._queue_features[calendar]
        if any((feature in features) != wanted for feature, wanted in queue_features):
            return Objection.QUEUE
        if objection := self._access_objection(calendar, partition):
            return objection
        binding = self.as_it_binds(calendar, partition)
        cores = node_calendar.cores if need.whole or partition.exclusive else fitting[0].cores
        quota, nodes = node_calendar.quota(partition), nodes_per_job or 1
        if cores > quota > 0 or need.memory > (binding.max_memory_per_node or FOREVER):
            return Objection.SHARE
        limits = (
            (nodes, binding.max_nodes),
            (nodes * cores, partition.max_cores),
            (nodes * need.memory, partition.max_memory),
        )
        too_much = any(most is not None and asked > most for asked, most in limits)
        if too_much or 0 < nodes_per_job < binding.min_nodes:
            return Objection.NODE_COUNT
        if self.request.walltime > min(node_calendar.max_walltime, binding.time_limit or FOREVER):
            return Objection.WALLTIME
        if self.limit_check(calendar, node_calendar, partition, nodes_per_job).final:
            return Objection.LIMIT
        return None if node_calendar.in_service and quota else Objection.OUT_OF_SERVICE

    def _lacks_generic(self, calendar: ClusterCalendar, node_calendar: NodeCalendar) -> bool:
        """A resource that no node reports is left to the scheduler."""
        own = dict(node_calendar.node.generic)
        return any(
            count > own.get(name, 0) and name in calendar.generic_resources
            for name, count in self.request.particulars.generic
        )

    def _access_objection(
        self, calendar: ClusterCalendar, partition: Partition
    ) -> Objection | None:
        request, identity = self.request, calendar.rules.identity
        if request.as_job:
            identity = identity.for_job(request.account, request.qos, partition.name)
            if not has_association(calendar, request.account, request.qos, partition.name):
                return Objection.BARRED
        identity = identity.under(request.account, request.qos)
        admitted = identity.admitted_to(partition)
        if admitted is False:
            return Objection.BARRED
        if admitted is None and partition.name not in self.candidates.named_partitions:
            return Objection.RESTRICTED
        return None if partition.state == "up" else Objection.CLOSED


def _queue_features(calendar: ClusterCalendar, request: PlanRequest) -> list[tuple[str, bool]]:
    """Returns each feature that ties nodes to a queue, and whether that is the request's queue."""
    if request.details.queue in calendar.timing.queues_of_all_nodes:
        return []
    feature_by_queue = calendar.timing.queue_features
    wanted = feature_by_queue.get(request.details.queue)
    return [
        (feature, feature == wanted)
        for feature in set(feature_by_queue.values())
        if any(feature in node_calendar.node.features for node_calendar in calendar.node_calendars)
    ]
