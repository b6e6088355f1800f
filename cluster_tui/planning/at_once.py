"""What can start right now in each partition, and for how long."""

from collections import Counter, defaultdict
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple

from cluster_tui.model.free import free_total
from cluster_tui.model.node import Free, Partition
from cluster_tui.model.units import MINUTE
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.node_calendar import NodeCalendar
from cluster_tui.planning.offers import Offer, Offers
from cluster_tui.planning.request import PlanRequest
from cluster_tui.planning.spans import FOREVER, Opening


class Room(NamedTuple):
    cluster: str
    partition: str
    stairs: tuple[tuple[int, int | None], ...]
    """So many nodes for so many seconds, the longest first; None if nothing limits it."""
    scattered: Free | None = None
    """Without any such node: what is free in smaller pieces."""


def rooms(scope: Candidates, request: PlanRequest) -> list[Room]:
    """For nodes of the request's size. A partition that has none is left out."""
    offers = Offers(scope, replace(request, walltime=MINUTE))
    by_partition: dict[tuple[ClusterCalendar, Partition], list[Offer]] = defaultdict(list)
    for pool in scope.pools:
        for offer in offers.of(pool.members, 0):
            by_partition[offer.calendar, offer.partition].append(offer)
    found = [_room(*key, each, request) for key, each in by_partition.items()]
    return sorted(found, key=lambda room: (not room.stairs, room.cluster, room.partition))


def _room(
    calendar: ClusterCalendar, partition: Partition, offers: list[Offer], request: PlanRequest
) -> Room:
    now, limit = request.soonest, partition.time_limit or FOREVER
    if request.charter:
        limit = min(
            limit, Opening([calendar.rules.policy.time_off(now, calendar.horizon)]).lasts(now)
        )
    lasting: dict[NodeCalendar, int] = {}
    for offer in offers:
        length = min(limit, offer.host.longest, offer.opening.lasts(now) - calendar.timing.gap)
        lasting[offer.host] = max(lasting.get(offer.host, 0), length // MINUTE * MINUTE)
    lengths = Counter(lasting.values())
    longest = sorted((length for length in lengths if length > 0), reverse=True)
    stairs: dict[int, int | None] = {}
    for count, length in zip(accumulate(map(lengths.__getitem__, longest)), longest, strict=True):
        endless = length > FOREVER // 2
        stairs.setdefault(min(count, partition.max_nodes or count), None if endless else length)
    if stairs:
        return Room(calendar.name, partition.name, tuple(stairs.items()))
    nodes = [host.node for host in lasting]
    scope = {partition.name} if partition.name else ()
    return Room(calendar.name, partition.name, (), free_total(calendar.snapshot, nodes, scope))
