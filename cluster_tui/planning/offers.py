"""Which nodes could ever serve a request, and from which moments."""

from collections.abc import Iterable, Sequence
from enum import IntEnum, auto
from typing import NamedTuple

from cluster_tui.model.booking import Need
from cluster_tui.model.node import Partition
from cluster_tui.planning.host import ANY_MEMORY, Host
from cluster_tui.planning.request import Request
from cluster_tui.planning.scope import Member, Scope
from cluster_tui.planning.site import Site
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
    site: Site
    host: Host
    partition: Partition
    need: Need
    opening: Opening


class _Route(NamedTuple):
    """What one partition makes of the request, whatever the node."""

    need: Need
    """With the memory that a job gets without asking."""
    objection: Objection | None


class Offers:
    def __init__(self, scope: Scope, request: Request) -> None:
        self._scope = scope
        self._request = request
        self._own_queues = {site: _queue_features(site, request) for site in scope.sites}

    def of(self, members: Iterable[Member], together: int) -> list[Offer]:
        """One for each node, through its most generous partition.

        `together` is how many nodes one job would have, or 0.
        """
        found = []
        known: dict[tuple[Site, int, int], tuple[Partition, Need] | None] = {}
        for site, host, routes in members:
            if (key := (site, host.kind, id(routes))) not in known:  # twins share their routes
                known[key] = self._best(site, host, routes, together)
            if best := known[key]:
                partition, need = best
                found.append(Offer(site, host, partition, need, host.opening(need, partition)))
        return found

    def _best(
        self, site: Site, host: Host, routes: Sequence[Partition], together: int
    ) -> tuple[Partition, Need] | None:
        verdicts = ((route, self.verdict(site, host, route, together)) for route in routes)
        usable = [(route, need) for route, need in verdicts if isinstance(need, Need)]
        return max(usable, key=lambda each: min(host.cores, host.quota(each[0])), default=None)

    def verdict(
        self, site: Site, host: Host, partition: Partition, together: int
    ) -> Need | Objection:
        features = host.node.features
        for group in self._scope.features:
            if group.isdisjoint(features):
                return Objection.FEATURES
        route = self._route(site, partition, together)
        if (need := host.fit(route.need, self._scope.gpu_types)) is None:
            return Objection.SIZE
        for feature, wanted in self._own_queues[site]:
            if (feature in features) != wanted:
                return Objection.QUEUE
        if route.objection and route.objection < Objection.NODE_COUNT:
            return route.objection
        need = _WHOLE if partition.exclusive else need
        if (need.cores or host.cores) > host.quota(partition):
            return Objection.SHARE if host.quota(partition) else Objection.OUT_OF_SERVICE
        if route.objection:
            return route.objection
        if self._request.walltime > host.longest:
            return Objection.WALLTIME
        return need if host.in_service else Objection.OUT_OF_SERVICE

    def _route(self, site: Site, partition: Partition, together: int) -> _Route:
        need = self._request.need
        default = partition.default_memory or site.snapshot.about.default_memory
        if not (need.whole or need.memory):
            # Without a default, a byte: a node whose memory is all taken starts nothing.
            usual = default and (default.per_node or default.per_core * need.cores)
            need = need._replace(memory=usual or ANY_MEMORY)
        return _Route(need, self._objection(site, partition, together))

    def _objection(self, site: Site, partition: Partition, together: int) -> Objection | None:
        need, nodes = self._request.need, together or 1
        admitted = site.customs.identity.admitted_to(partition)
        if admitted is False:
            return Objection.BARRED
        if admitted is None and partition.name not in self._scope.named:
            return Objection.RESTRICTED
        if partition.state != "up":
            return Objection.CLOSED
        if need.memory > (partition.max_memory_per_node or FOREVER):
            return Objection.SHARE
        limits = (
            (nodes, partition.max_nodes),
            (nodes * need.cores, partition.max_cores),
            (nodes * need.memory, partition.max_memory),
        )
        if any(most is not None and asked > most for asked, most in limits):
            return Objection.NODE_COUNT
        if together and together < partition.min_nodes:
            return Objection.NODE_COUNT
        if self._request.walltime > (partition.time_limit or FOREVER):
            return Objection.WALLTIME
        return None


def _queue_features(site: Site, request: Request) -> list[tuple[str, bool]]:
    """The features that give nodes to one queue, and whether that is the request's."""
    marks = site.terms.queue_features
    wanted = marks.get(request.details.queue)
    return [
        (feature, feature == wanted)
        for feature in set(marks.values())
        if any(feature in host.node.features for host in site.hosts)
    ]
