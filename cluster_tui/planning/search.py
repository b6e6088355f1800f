"""Finding the slots.

A node that is free from a to b allows the starts from a to b - walltime. Adding those up over the
nodes gives, for every second, the number that could start then and stay to the end.
"""

import heapq
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain, pairwise, zip_longest
from typing import NamedTuple

from cluster_tui.model.booking import NetworkCount, NodeShare
from cluster_tui.model.node import GLOBAL_VLAN, VLAN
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

_SOON = 300


class Demand(NamedTuple):
    group: Group
    wanted: int
    """0 for all that is free."""

    @property
    def together(self) -> int:
        """How many would be in one job: all, if there is just one partition to go through."""
        members = self.group.members
        first = members[0].routes if members else ()
        alike = len(first) == 1 and all(member.routes[0] is first[0] for member in members)
        return self.wanted if alike else 0


class Option:
    """One way to meet the request: all its demands at once."""

    def __init__(self, offers: Offers, demands: Sequence[Demand]) -> None:
        self.demands = demands
        self._scope, self._request = offers.scope, offers.request
        self.offers = [offers.of(each.group.members, each.together) for each in demands]
        self.calendars = list({offer.calendar: None for offer in chain(*self.offers)})
        self.starts = list(map(self._starts, self.offers))

    def _starts(self, offers: Sequence[Offer]) -> list[Spans]:
        timing = {
            calendar: (self._request.walltime + calendar.timing.gap, gate)
            for calendar, gate in self.gates.items()
        }
        return [offer.opening.starts_in(*timing[offer.calendar]) for offer in offers]

    @cached_property
    def gates(self) -> dict[ClusterCalendar, Spans]:
        """The starts that all but the nodes allow."""
        request, calendars = self._request, self._scope.calendars
        walltime = request.walltime
        shared = starts_within([(request.start, request.end)], walltime)
        if request.vlan and len(self.calendars) > 1:
            each = chain(
                *(calendar.network_starts(GLOBAL_VLAN, 1, walltime) for calendar in calendars)
            )
            shared = common(shared, at_least(1, count_over_time(each)))
        for calendar in calendars:
            for kind, number in self._subnets(calendar.name):
                shared = common(shared, calendar.network_starts(kind, number, walltime))
        gates = dict.fromkeys(self.calendars, shared)
        for calendar in self.calendars:
            for starts in self._allowed_on(calendar):
                gates[calendar] = common(gates[calendar], starts)
        return gates

    def _allowed_on(self, calendar: ClusterCalendar) -> Iterator[Spans]:
        request = self._request
        if request.charter:
            time_off = calendar.rules.policy.time_off(request.start, request.end)
            yield starts_within(time_off, request.walltime)
        if zone := calendar.timing.clock_zone:
            yield unambiguous_times(zone, request.start, request.end)
        for kind, number in self._with_nodes(calendar):
            yield calendar.network_starts(kind, number, request.walltime)

    def _subnets(self, cluster: str) -> list[NetworkCount]:
        return [extra for name, extra in self._scope.subnets if name == cluster]

    def _with_nodes(self, calendar: ClusterCalendar) -> list[NetworkCount]:
        """The networks that come with any nodes of this cluster."""
        vlan = [NetworkCount(VLAN, 1)] if self._request.vlan and len(self.calendars) == 1 else []
        return vlan + ([] if self._subnets(calendar.name) else self._subnets(""))

    @cached_property
    def steps(self) -> Steps:
        """How many nodes could start it."""
        if len(self.demands) == 1 and len({o.host for o in self.offers[0]}) == len(self.offers[0]):
            return count_over_time(chain(*self.starts[0]))
        by_host: dict[NodeCalendar, list[Spans]] = defaultdict(list)
        for offers, starts in zip(self.offers, self.starts, strict=True):
            for offer, spans in zip(offers, starts, strict=True):
                by_host[offer.host].append(spans)
        united = (at_least(1, count_over_time(chain(*each))) for each in by_host.values())
        return count_over_time(chain(*united))

    def slots(self) -> Iterator[Slot]:
        """The best first."""
        if self._request.mode is Mode.FREE:
            return self._first_of_each_stretch()
        moments = self._peaks() if self._request.mode is Mode.MAX else self._records()
        return filter(None, map(self.slot_at, moments))

    def _first_of_each_stretch(self) -> Iterator[Slot]:
        possible = at_least(max(1, sum(each.wanted for each in self.demands)), self.steps)
        for demand, starts in zip(self.demands, self.starts, strict=True):
            if demand.wanted and len(self.demands) > 1:
                possible = common(
                    possible, at_least(demand.wanted, count_over_time(chain(*starts)))
                )
        for start, end in possible:
            # Three demands can each have enough, and all together, while two are short.
            if slot := self.slot_at(start) or self._later(start, end):
                yield slot

    def _later(self, after: int, before: int) -> Slot | None:
        gains = {start for starts in self.starts for spans in starts for start, _ in spans}
        moments = sorted(moment for moment in gains if after < moment < before)
        return next(filter(None, map(self.slot_at, moments)), None)

    @cached_property
    def _counts(self) -> Steps:
        """What one job can have, where all go through a single partition."""
        partitions = {offer.partition.name: offer.partition for offer in chain(*self.offers)}
        if len(partitions) != 1:
            return self.steps
        (only,) = partitions.values()
        most = only.max_nodes or FOREVER
        return [(t, min(count, most) if count >= only.min_nodes else 0) for t, count in self.steps]

    def _records(self) -> Iterator[int]:
        """The first, and then those that are not beaten within minutes."""
        moments, record = [], 0
        for moment, count in self._counts:
            if count > record:
                record = count
                moments.append(moment)
        pairs = enumerate(pairwise([*moments, FOREVER]))
        return (moment for rank, (moment, later) in pairs if not rank or later - moment > _SOON)

    def _peaks(self) -> Iterator[int]:
        pairs = pairwise([(0, 0), *self._counts])
        rises = [(-count, moment) for (_, before), (moment, count) in pairs if count > before]
        heapq.heapify(rises)
        while rises:
            yield heapq.heappop(rises)[1]

    def slot_at(self, moment: int) -> Slot | None:
        ready: list[dict[NodeCalendar, Offer]] = [{} for _ in self.demands]
        for own, offers, starts in zip(ready, self.offers, self.starts, strict=True):
            for offer, spans in zip(offers, starts, strict=True):
                if covers(spans, moment):
                    own.setdefault(offer.host, offer)

        def round_the_sites(hosts: list[NodeCalendar]) -> Iterator[NodeCalendar]:
            by_site = defaultdict(list)
            for host in hosts:
                by_site[next(each[host] for each in ready if host in each).calendar].append(host)
            return filter(None, chain(*zip_longest(*by_site.values())))

        dealt = assign(
            [each.wanted for each in self.demands],
            [list(each) for each in ready],
            round_the_sites if len(self.calendars) > 1 else list,
        )
        if not dealt or not any(dealt):
            return None
        groups = [[own[host] for host in hosts] for own, hosts in zip(ready, dealt, strict=True)]
        return self._slot(moment, self._scaled(groups))

    def _scaled(self, groups: list[list[Offer]]) -> list[Offer]:
        """The ratio applies to each element on each cluster. It rounds down, but leaves a node."""
        chosen: list[Offer] = []
        for offers in groups:
            for calendar in self.calendars:
                own = [offer for offer in offers if offer.calendar is calendar]
                chosen += own[: int(len(own) * self._request.ratio + 1e-9)]
        chosen = chosen or list(chain(*groups))[:1]
        if self._request.mode is not Mode.FREE:
            return chosen[: max(count for _, count in self._counts)]
        return chosen

    def _slot(self, start: int, offers: Sequence[Offer]) -> Slot:
        request = self._request
        node_shares: dict[ClusterCalendar, list[NodeShare]] = defaultdict(list)
        for offer in sorted(offers, key=lambda offer: offer.host.rank):
            node_shares[offer.calendar].append(offer.node_share)
        calendars = self._scope.calendars
        extras = {
            s: self._with_nodes(s) * (s in node_shares) + self._subnets(s.name) for s in calendars
        }
        if request.vlan and len(self.calendars) > 1:
            for calendar in sorted(calendars, key=lambda calendar: calendar not in node_shares):
                if covers(calendar.network_starts(GLOBAL_VLAN, 1, request.walltime), start):
                    extras[calendar].insert(0, NetworkCount(GLOBAL_VLAN, 1))
                    break
        cluster_slots = (
            ClusterSlot(s.name, tuple(node_shares.get(s, ())), tuple(extras[s])) for s in calendars
        )
        latest = min(
            end - 1 for calendar in node_shares for _, end in self.gates[calendar] if end > start
        )
        kept = tuple(
            cluster_slot
            for cluster_slot in cluster_slots
            if cluster_slot.node_shares or cluster_slot.extras
        )
        return Slot(start, start + request.walltime, kept, latest)


class SlotSearch:
    def __init__(self, scope: Candidates, request: PlanRequest) -> None:
        """The request has the names of the scope's, but may ask for more or less."""
        self.scope = scope
        self.request = request
        self.offers = Offers(scope, request)
        if request.nodes:
            self.options = [
                Option(self.offers, [Demand(pool, request.nodes)]) for pool in scope.pools
            ]
        else:
            pairs = zip(scope.groups, request.elements, strict=True)
            self.options = [
                Option(self.offers, [Demand(group, each.wanted) for group, each in pairs])
            ]

    def ranked(self) -> Iterator[tuple[Slot, Option]]:
        def of(option: Option) -> Iterator[tuple[Slot, Option]]:
            return ((slot, option) for slot in option.slots())

        if len(self.options) == 1:
            return of(self.options[0])
        return heapq.merge(*map(of, self.options), key=lambda each: self._rank(each[0]))

    def openings(self) -> Iterator[tuple[Offer, Spans]]:
        """Each offer, with the starts that it allows. A node can make several."""
        for option in self.options:
            yield from zip(chain(*option.offers), chain(*option.starts), strict=True)

    def first(self) -> Slot | None:
        return next((slot for slot, _ in self.ranked()), None)

    def _rank(self, slot: Slot) -> tuple[int, bool, bool, int]:
        """At one start: no GPUs left idle, the default partition, the smaller nodes."""
        node, partition, *_ = next(slot.node_shares)
        idles_gpus = bool(node.gpus) and not self.request.need.gpus
        return slot.start, idles_gpus, not partition.default, node.cores_total
