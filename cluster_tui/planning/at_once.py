"""What can start right now in each partition, and for how long."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from cluster_tui.model.free import free_total
from cluster_tui.model.node import Free, Partition
from cluster_tui.model.units import MINUTE
from cluster_tui.planning.host import Host
from cluster_tui.planning.offers import Offer, Offers
from cluster_tui.planning.request import Request
from cluster_tui.planning.scope import Scope
from cluster_tui.planning.site import Site
from cluster_tui.planning.spans import FOREVER, Opening


class Room(NamedTuple):
    cluster: str
    partition: str
    stairs: tuple[tuple[int, int | None], ...]
    """So many nodes for so many seconds, the longest first; None if nothing limits it."""
    scattered: Free | None = None
    """Without any such node: what is free in smaller pieces."""


def rooms(scope: Scope, request: Request) -> list[Room]:
    """For nodes of the request's size. A partition that has none is left out."""
    offers = Offers(scope, replace(request, walltime=MINUTE))
    by_partition: dict[tuple[Site, Partition], list[Offer]] = defaultdict(list)
    for pool in scope.pools:
        for offer in offers.of(pool.members, 0):
            by_partition[offer.site, offer.partition].append(offer)
    found = [_room(*key, each, request) for key, each in by_partition.items()]
    return sorted(found, key=lambda room: (not room.stairs, room.cluster, room.partition))


def _room(site: Site, partition: Partition, offers: list[Offer], request: Request) -> Room:
    now, limit = request.soonest, partition.time_limit or FOREVER
    if request.charter:
        limit = min(limit, Opening([site.customs.policy.time_off(now, site.horizon)]).lasts(now))
    lasting: dict[Host, int] = {}
    for offer in offers:
        length = min(limit, offer.host.longest, offer.opening.lasts(now) - site.terms.gap)
        lasting[offer.host] = max(lasting.get(offer.host, 0), length // MINUTE * MINUTE)
    lengths = Counter(lasting.values())
    longest = sorted((length for length in lengths if length > 0), reverse=True)
    stairs: dict[int, int | None] = {}
    for count, length in zip(accumulate(map(lengths.__getitem__, longest)), longest, strict=True):
        endless = length > FOREVER // 2
        stairs.setdefault(min(count, partition.max_nodes or count), None if endless else length)
    if stairs:
        return Room(site.name, partition.name, tuple(stairs.items()))
    nodes = [host.node for host in lasting]
    scope = {partition.name} if partition.name else ()
    return Room(site.name, partition.name, (), free_total(site.snapshot, nodes, scope))
