"""Finding the slots.

A node that is free from a to b allows the starts from a to b - walltime. Adding those up over the
nodes gives, for every second, the number that could start then and stay to the end.
"""

import heapq
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from cluster_tui.model.booking import NetworkCount, NodeShare
from cluster_tui.model.node import GLOBAL_VLAN, VLAN
from cluster_tui.model.units import MINUTE
from cluster_tui.planning.candidates import Candidates, Group
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.matching import assign
from cluster_tui.planning.node_calendar import NodeCalendar
from cluster_tui.planning.offers import Offer, Offers
from cluster_tui.planning.policy import unambiguous_times
from cluster_tui.planning.request import Mode, PlanRequest
from cluster_tui.planning.slot import ClusterSlot, Slot
from cluster_tui.planning.spans import (
    FOREVER,
    Spans,
    Steps,
    at_least,
    common,
    count_over_time,
    covers,
    starts_within,
)

_SOON = 5 * MINUTE


class Demand(NamedTuple):
    """A demand asks for a number of nodes from one group."""

    group: Group
    wanted: int
    """This many nodes are wanted; 0 takes all that are free."""

    @property
    def nodes_per_job(self) -> int:
        """Returns `wanted` if all go through one partition, and so make one job; otherwise 0."""
        members = self.group.members
        first = members[0].partitions if members else ()
        one_partition = len(first) == 1 and all(
            member.partitions[0] is first[0] for member in members
        )
        return self.wanted if one_partition else 0


class Option:
    """An option is one way to meet the request: a set of demands that must all be met at once."""

    def __init__(self, offers: Offers, demands: Sequence[Demand]) -> None:
        self.demands = demands
        self._candidates, self._request = offers.candidates, offers.request
        self.offers = [offers.of(demand.group.members, demand.nodes_per_job) for demand in demands]
        """Each demand has a list of offers."""
        self.calendars = list(dict.fromkeys(offer.calendar for offer in chain(*self.offers)))
        self.starts = [self._starts(demand_offers) for demand_offers in self.offers]
        """These are the starts that each offer allows, in the same order as `offers`."""

    def _starts(self, offers: Sequence[Offer]) -> list[Spans]:
        length_and_allowed = {
            calendar: (self._request.walltime + calendar.timing.gap, allowed)
            for calendar, allowed in self._allowed_starts.items()
        }
        starts = [offer.opening.starts_in(*length_and_allowed[offer.calendar]) for offer in offers]
        if not self._request.as_job:
            return starts
        return [
            common(spans, offer.limits.starts_on(offer.node_calendar.node.name))
            for offer, spans in zip(offers, starts, strict=True)
        ]

    @cached_property
    def _allowed_starts(self) -> dict[ClusterCalendar, Spans]:
        """Returns the starts that the window, the clock and the networks allow on each cluster."""
        request, calendars = self._request, self._candidates.calendars
        walltime = request.walltime
        shared = starts_within([(request.start, request.end)], walltime)
        if request.vlan and len(self.calendars) > 1:
            vlan_starts = [
                calendar.network_starts(GLOBAL_VLAN, 1, walltime) for calendar in calendars
            ]
            shared = common(shared, _union(vlan_starts))
        for calendar in calendars:
            for kind, number in self._subnets(calendar.name):
                shared = common(shared, calendar.network_starts(kind, number, walltime))
        allowed = dict.fromkeys(self.calendars, shared)
        for calendar in self.calendars:
            for starts in self._allowed_on(calendar):
                allowed[calendar] = common(allowed[calendar], starts)
        return allowed

    def _allowed_on(self, calendar: ClusterCalendar) -> Iterator[Spans]:
        """Yields the starts that each of the cluster's own restrictions allows."""
        request = self._request
        if request.charter:
            time_off = calendar.rules.policy.time_off(request.start, request.end)
            yield starts_within(time_off, request.walltime)
        if zone := calendar.timing.clock_zone:
            yield unambiguous_times(zone, request.start, request.end)
        for kind, number in self._networks_with_nodes(calendar):
            yield calendar.network_starts(kind, number, request.walltime)

    def _subnets(self, cluster: str) -> list[NetworkCount]:
        return [count for name, count in self._candidates.subnets if name == cluster]

    def _networks_with_nodes(self, calendar: ClusterCalendar) -> list[NetworkCount]:
        """Returns the networks that must be booked along with any nodes of this cluster."""
        vlan = [NetworkCount(VLAN, 1)] if self._request.vlan and len(self.calendars) == 1 else []
        return vlan + ([] if self._subnets(calendar.name) else self._subnets(""))

    @cached_property
    def steps(self) -> Steps:
        """Counts, over time, the nodes that could start the request."""
        if len(self.demands) == 1:
            offers = self.offers[0]
            if len({offer.node_calendar for offer in offers}) == len(offers):  # one offer a node
                return count_over_time(chain(*self.starts[0]))
        by_node: dict[NodeCalendar, list[Spans]] = defaultdict(list)
        for offers, starts in zip(self.offers, self.starts, strict=True):
            for offer, spans in zip(offers, starts, strict=True):
                by_node[offer.node_calendar].append(spans)
        return count_over_time(chain(*map(_union, by_node.values())))

    def slots(self) -> Iterator[Slot]:
        """Yields the slots, the best first."""
        if self._request.mode is Mode.FREE:
            return self._first_of_each_stretch()
        moments = self._peaks() if self._request.mode is Mode.MAX else self._new_highs()
        return filter(None, map(self.slot_at, moments))

    def _first_of_each_stretch(self) -> Iterator[Slot]:
        """Yields the first slot of each stretch of time in which enough nodes could start."""
        total = sum(demand.wanted for demand in self.demands)
        possible = at_least(max(1, total), self.steps)
        for demand, starts in zip(self.demands, self.starts, strict=True):
            if demand.wanted and len(self.demands) > 1:
                enough = at_least(demand.wanted, count_over_time(chain(*starts)))
                possible = common(possible, enough)
        for start, end in possible:
            # The counts do not prove a slot: each of three demands can have enough nodes, and so
            # can all three together, while two of them compete for too few.
            if slot := self.slot_at(start) or self._first_slot_between(start, end):
                yield slot

    def _first_slot_between(self, after: int, before: int) -> Slot | None:
        """Returns the first slot between two moments, trying each time that a node comes free."""
        freed_at = {start for starts in self.starts for spans in starts for start, _ in spans}
        moments = sorted(moment for moment in freed_at if after < moment < before)
        return next(filter(None, map(self.slot_at, moments)), None)

    @cached_property
    def _usable_steps(self) -> Steps:
        """Returns `steps`, within the partition's limits on nodes if there is just one."""
        partitions = {offer.partition.name: offer.partition for offer in chain(*self.offers)}
        if len(partitions) != 1:
            return self.steps
        (partition,) = partitions.values()
        least, most = partition.min_nodes, partition.max_nodes or FOREVER
        return [(moment, min(count, most) if count >= least else 0) for moment, count in self.steps]

    def _new_highs(self) -> Iterator[int]:
        """Yields the moments at which more nodes could start than at any time before.

        Except for the first, a moment is skipped if a better one follows within minutes.
        """
        moments, highest = [], 0
        for moment, count in self._usable_steps:
            if count > highest:
                highest = count
                moments.append(moment)
        for rank, (moment, better) in enumerate(pairwise([*moments, FOREVER])):
            if rank == 0 or better - moment > _SOON:
                yield moment

    def _peaks(self) -> Iterator[int]:
        """Yields the moments at which the count of nodes rises, the highest count first."""
        pairs = pairwise([(0, 0), *self._usable_steps])
        rises = [(-count, moment) for (_, before), (moment, count) in pairs if count > before]
        heapq.heapify(rises)
        while rises:
            yield heapq.heappop(rises)[1]

    def slot_at(self, moment: int) -> Slot | None:
        """Returns a slot that starts at this moment, or None if the demands cannot all be met."""
        ready: list[dict[NodeCalendar, Offer]] = []  # the first usable offer of a node, by demand
        for offers, starts in zip(self.offers, self.starts, strict=True):
            by_node: dict[NodeCalendar, Offer] = {}
            for offer, spans in zip(offers, starts, strict=True):
                if covers(spans, moment):
                    by_node.setdefault(offer.node_calendar, offer)
            ready.append(by_node)

        def alternate_clusters(node_calendars: list[NodeCalendar]) -> Iterator[NodeCalendar]:
            by_cluster = defaultdict(list)
            for node_calendar in node_calendars:
                offer = next(
                    by_node[node_calendar] for by_node in ready if node_calendar in by_node
                )
                by_cluster[offer.calendar].append(node_calendar)
            return filter(None, chain(*zip_longest(*by_cluster.values())))

        assigned = assign(
            [demand.wanted for demand in self.demands],
            [list(by_node) for by_node in ready],
            alternate_clusters if len(self.calendars) > 1 else list,
        )
        if not assigned or not any(assigned):
            return None
        groups = [
            [by_node[node_calendar] for node_calendar in node_calendars]
            for by_node, node_calendars in zip(ready, assigned, strict=True)
        ]
        return self._slot(moment, self._scaled(groups))

    def _scaled(self, groups: list[list[Offer]]) -> list[Offer]:
        """Applies the ratio to each element on each cluster, and rounds down.

        At least one node is kept in all.
        """
        chosen: list[Offer] = []
        for offers in groups:
            for calendar in self.calendars:
                on_cluster = [offer for offer in offers if offer.calendar is calendar]
                chosen += on_cluster[: int(len(on_cluster) * self._request.ratio + 1e-9)]
        chosen = chosen or list(chain(*groups))[:1]
        if self._request.mode is not Mode.FREE:
            return chosen[: max(count for _, count in self._usable_steps)]
        return chosen

    def _slot(self, start: int, offers: Sequence[Offer]) -> Slot:
        node_shares: dict[ClusterCalendar, list[NodeShare]] = defaultdict(list)
        for offer in sorted(offers, key=lambda offer: offer.node_calendar.rank):
            node_shares[offer.calendar].append(offer.node_share)
        cluster_slots = []
        for calendar, networks in self._networks(start, node_shares).items():
            shares = node_shares.get(calendar, [])
            if shares or networks:
                cluster_slots.append(ClusterSlot(calendar.name, tuple(shares), tuple(networks)))
        latest = min(
            end - 1
            for calendar in node_shares
            for _, end in self._allowed_starts[calendar]
            if end > start
        )
        return Slot(start, start + self._request.walltime, tuple(cluster_slots), latest)

    def _networks(
        self, start: int, giving_nodes: Container[ClusterCalendar]
    ) -> dict[ClusterCalendar, list[NetworkCount]]:
        """Returns the networks to book on each cluster."""
        request, calendars = self._request, self._candidates.calendars
        networks = {}
        for calendar in calendars:
            with_nodes = self._networks_with_nodes(calendar) if calendar in giving_nodes else []
            networks[calendar] = with_nodes + self._subnets(calendar.name)
        if request.vlan and len(self.calendars) > 1:
            # Any cluster can give the global VLAN. Those that give nodes are tried first.
            for calendar in sorted(calendars, key=lambda calendar: calendar not in giving_nodes):
                if covers(calendar.network_starts(GLOBAL_VLAN, 1, request.walltime), start):
                    networks[calendar].insert(0, NetworkCount(GLOBAL_VLAN, 1))
                    break
        return networks


def _union(span_lists: Iterable[Spans]) -> Spans:
    return at_least(1, count_over_time(chain(*span_lists)))


class SlotSearch:
    """Searches the candidates for a request's slots.

    The request must have the names that the candidates were resolved from, but may ask for more or
    less.
    """

    def __init__(self, candidates: Candidates, request: PlanRequest) -> None:
        self.candidates = candidates
        self.request = request
        self.offers = Offers(candidates, request)
        if request.nodes:
            self.options = [
                Option(self.offers, [Demand(pool, request.nodes)]) for pool in candidates.pools
            ]
        else:
            pairs = zip(candidates.groups, request.elements, strict=True)
            demands = [Demand(group, element.wanted) for group, element in pairs]
            self.options = [Option(self.offers, demands)]

    def ranked(self) -> Iterator[tuple[Slot, Option]]:
        """Yields the slots of all options, the best first, each with its option."""

        def slots_of(option: Option) -> Iterator[tuple[Slot, Option]]:
            return ((slot, option) for slot in option.slots())

        if len(self.options) == 1:
            return slots_of(self.options[0])
        return heapq.merge(*map(slots_of, self.options), key=lambda pair: self._rank(pair[0]))

    def openings(self) -> Iterator[tuple[Offer, Spans]]:
        """Yields each offer with the starts that it allows. A node can make several offers."""
        for option in self.options:
            yield from zip(chain(*option.offers), chain(*option.starts), strict=True)

    def first(self) -> Slot | None:
        return next((slot for slot, _ in self.ranked()), None)

    def _rank(self, slot: Slot) -> tuple[int, bool, bool, int]:
        """Prefers an early start, then no idle GPUs, the default partition, and smaller nodes."""
        node, partition, *_ = next(slot.node_shares)
        idles_gpus = bool(node.gpus) and not self.request.need.gpus
        return slot.start, idles_gpus, not partition.default, node.cores_total
