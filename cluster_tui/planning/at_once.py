"""What can start right now in each partition, and for how long."""

from bisect import bisect_left
from collections import Counter, defaultdict
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.free import free_total
from cluster_tui.model.limits import WALLTIME
from cluster_tui.model.node import Free, Partition
from cluster_tui.model.units import MINUTE
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.node_calendar import NodeCalendar
from cluster_tui.planning.offers import Offer, Offers
from cluster_tui.planning.request import PlanRequest
from cluster_tui.planning.spans import FOREVER, Opening


class Room(NamedTuple):
    """A room says what one partition could start at once."""

    cluster: str
    partition: str
    job_sizes: tuple[tuple[int, int | None], ...]
    """Each pair is a number of nodes and their seconds (None for no limit), the longest first."""
    scattered: Free | None = None
    """If no node has room for the request, this much is free in smaller pieces."""
    at_limit: bool = False


def rooms(candidates: Candidates, request: PlanRequest) -> list[Room]:
    """Returns the room in each partition that has nodes large enough for the request."""
    offers = Offers(candidates, replace(request, walltime=MINUTE))
    by_partition: dict[tuple[ClusterCalendar, Partition], list[Offer]] = defaultdict(list)
    for pool in candidates.pools:
        for offer in offers.of(pool.members, 0):
            by_partition[offer.calendar, offer.partition].append(offer)
    all_rooms = [
        _room(calendar, partition, partition_offers, offers, request)
        for (calendar, partition), partition_offers in by_partition.items()
    ]
    return sorted(all_rooms, key=lambda room: (not room.job_sizes, room.cluster, room.partition))


def _room(
    calendar: ClusterCalendar,
    partition: Partition,
    offers: list[Offer],
    all_offers: Offers,
    request: PlanRequest,
) -> Room:
    now, limit = request.soonest, partition.time_limit or FOREVER
    most_nodes = partition.max_nodes or len(offers)
    if request.as_job:

        def is_over(nodes: int) -> bool:
            found = all_offers.limit_check(calendar, offers[0].node_calendar, partition, nodes)
            return bool(found.breaches)

        most_nodes = bisect_left(range(1, most_nodes + 1), True, key=is_over)
        holder = calendar.holder(partition.name, request.account, request.qos)
        binding = calendar.limit_use.book.binding(holder)
        limit = min([limit, *(each.amount for each in binding if each.resource == WALLTIME)])
    if not most_nodes:
        return Room(calendar.name, partition.name, (), at_limit=True)
    if request.charter:
        time_off = calendar.rules.policy.time_off(now, calendar.horizon)
        limit = min(limit, Opening([time_off]).free_for(now))
    walltimes: dict[NodeCalendar, int] = {}
    for offer in offers:
        node_calendar = offer.node_calendar
        free_for = offer.opening.free_for(now) - calendar.timing.gap
        walltime = min(limit, node_calendar.max_walltime, free_for) // MINUTE * MINUTE
        walltimes[node_calendar] = max(walltimes.get(node_calendar, 0), walltime)
    nodes_by_walltime = Counter(walltime for walltime in walltimes.values() if walltime > 0)
    job_sizes: dict[int, int | None] = {}
    count = 0
    for walltime in sorted(nodes_by_walltime, reverse=True):
        count += nodes_by_walltime[walltime]  # a node that is free for longer serves too
        allowed = min(count, most_nodes)
        job_sizes.setdefault(allowed, None if walltime > FOREVER // 2 else walltime)
    if job_sizes:
        return Room(calendar.name, partition.name, tuple(job_sizes.items()))
    nodes = [node_calendar.node for node_calendar in walltimes]
    partitions = {partition.name} if partition.name else ()
    return Room(calendar.name, partition.name, (), free_total(calendar.snapshot, nodes, partitions))
