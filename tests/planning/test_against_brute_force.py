"""Small random clusters, searched second by second without any of the planner's code."""

import random
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import pytest

from cluster_tui.model.booking import Need
from cluster_tui.model.job import Share
from cluster_tui.model.node import Gpus, NodeState, Partition, Reservation
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.node_calendar import Cause
from cluster_tui.planning.queue import behind_queue
from cluster_tui.planning.request import Element, Mode, PlanRequest
from cluster_tui.planning.search import SlotSearch
from tests.support.clusters import NOW, job, node, snapshot
from tests.support.planning import calendar

WINDOW, NEVER, ROUNDS = 48, 10**6, 150


class Use(NamedTuple):
    start: int
    end: int
    cores: int
    memory: int = 0
    gpus: int = 0
    gpu_type: str = ""
    partition: str = ""
    places: frozenset = frozenset()


class World:
    """A world holds the truth, and the snapshot that a scheduler would give of it.

    Times count from NOW.
    """

    def __init__(self, rng, numbered):
        self.rng, self.numbered = rng, numbered
        self.gap, self.closed = rng.choice([0, 0, 1, 3]), numbered
        self.partitions = {
            "a": Partition("a", time_limit=rng.choice([None, 9])),
            "b": Partition("b"),
            "c": Partition("c", max_cores_per_node=None if numbered else 2),
        }
        self.uses, self.jobs, self.reservations = {}, [], []
        self.nodes = [self._node(f"n{i}") for i in range(rng.randint(2, 6))]

    def calendar(self):
        partitions, reservations = tuple(self.partitions.values()), tuple(self.reservations)
        found = snapshot(self.nodes, self.jobs, partitions=partitions, reservations=reservations)
        return calendar(found, gap=self.gap, holds_last_second=self.closed)

    def _node(self, name):
        rng, cores = self.rng, self.rng.choice([2, 4])
        kinds = [{}, {"x": 2}] if self.numbered else [{}, {"x": 2}, {"x": 1, "y": 2}]
        gpus, partitions = rng.choice(kinds), tuple(rng.sample("abc", rng.randint(1, 2)))
        uses = self.uses[name] = []
        for _ in range(rng.randint(0, 3)):
            self._run(name, uses, cores, gpus, rng.choice(partitions))
        now = list(uses)
        for _ in range(rng.randint(0, 3)):
            self._book(name, uses, cores, sum(gpus.values()))
        taken = {kind: sum(use.gpus for use in now if use.gpu_type == kind) for kind in gpus}
        found = node(
            name,
            cores,
            sum(use.cores for use in now),
            partitions=partitions,
            memory_total=8,
            memory_allocated=None if self.numbered else sum(use.memory for use in now),
            gpus=tuple(Gpus(kind, gpus[kind], taken[kind]) for kind in gpus),
            places=2**cores - 1 if self.numbered else 0,
            gpu_places=tuple(
                ("x", bits(unit)) for unit in gpu_cores(cores) if self.numbered and gpus
            ),
        )
        return found._replace(state=NodeState.DRAINING) if rng.random() < 0.1 else found

    def _run(self, name, uses, cores, gpus, partition):
        rng = self.rng
        free = sorted(set(range(cores)).difference(*(use.places for use in uses)))
        memory = 8 - sum(use.memory for use in uses)
        if not (free and memory):
            return
        places = frozenset(rng.sample(free, rng.randint(1, len(free))))
        kind = rng.choice(list(gpus)) if gpus else ""
        count = rng.randint(0, gpus.get(kind, 0) - sum(u.gpus for u in uses if u.gpu_type == kind))
        fate = rng.choice(["ends"] * 8 + ["unlimited", "overdue", "hidden"])
        end = rng.randint(1, 30) if fate == "ends" else NEVER
        use = Use(-NEVER, end, len(places), rng.randint(1, memory), count, kind, partition, places)
        if fate == "hidden":  # nothing is known of it but its size
            uses.append(use._replace(partition=""))
            self.uses[f"{name} hidden"] = []
            return
        uses.append(use)
        reported_end = {"ends": NOW + end, "unlimited": None, "overdue": NOW - 600}[fate]
        fields = {
            "gpus": count,
            "gpu_types": (kind,),
            "partitions": (partition,),
            "end": reported_end,
        }
        share = self._share(use)
        self.jobs.append(
            job(str(len(self.jobs)), on=name, cores=use.cores, shares=(share,), **fields)
        )

    def _book(self, name, uses, cores, gpus):
        rng, start = self.rng, self.rng.randint(1, WINDOW)
        whole = rng.random() < 0.4
        places = frozenset(
            range(cores) if whole else rng.sample(range(cores), rng.randint(1, cores))
        )
        end = start + rng.randint(1, 10)
        use = Use(start, end, len(places), rng.randint(0, 4), rng.randint(0, gpus), places=places)
        uses.append(use)
        shares = () if whole else (self._share(use),)
        if rng.random() < 0.5:
            self.reservations.append(
                Reservation("r", NOW + start, NOW + end, (name,), whole_nodes=whole, shares=shares)
            )
        else:
            plan = {"start": NOW + start, "time_limit": end - start, "planned_shares": shares}
            self.jobs.append(job(str(len(self.jobs)), planned_nodes=(name,), partitions=(), **plan))

    def _share(self, use):
        places = bits(use.places) if self.numbered else 0
        return Share(use.cores, use.gpus, memory=use.memory, places=places)

    def can_start(self, host, partition, need, start, walltime):
        limits = self.partitions[partition]
        if (
            not host.usable
            or partition not in host.partitions
            or walltime > (limits.time_limit or NEVER)
        ):
            return False
        seconds = range(start, start + walltime + self.gap)
        rest = self.gap + self.closed
        uses_by_second = [
            [u for u in self.uses[host.name] if u.start <= t < u.end + rest] for t in seconds
        ]
        cap = limits.max_cores_per_node or NEVER
        if need.whole:
            return not any(uses_by_second) and cap >= host.cores_total
        gpus = sum(g.total for g in host.gpus if need.gpu_type in ("", g.type))
        if need.cores > host.cores_total or need.gpus > gpus:
            return False
        if self.numbered:
            return self._same_cores(host, need, [use for uses in uses_by_second for use in uses])
        return all(
            sum(use.cores for use in uses) + need.cores <= host.cores_total
            and sum(u.cores for u in uses if u.partition in ("", partition)) + need.cores <= cap
            and sum(use.memory for use in uses) + max(1, need.memory) <= 8
            and (
                not need.gpus
                or sum(
                    u.gpus for u in uses if not need.gpu_type or u.gpu_type in ("", need.gpu_type)
                )
                <= gpus - need.gpus
            )
            for uses in uses_by_second
        )

    def _same_cores(self, host, need, uses):
        if f"{host.name} hidden" in self.uses:
            return False
        free = set(range(host.cores_total)).difference(*(use.places for use in uses))
        if not need.gpus:
            return len(free) >= need.cores
        whole_gpus = [unit for unit in gpu_cores(host.cores_total) if unit <= free]
        return len(whole_gpus) >= need.gpus and sum(map(len, whole_gpus)) >= need.cores

    def ready(self, element, request, start):
        """Returns the nodes of an element that could start the request at that time."""
        routes = [element] if element in self.partitions else list(self.partitions)
        return {
            host.name
            for host in self.nodes
            if element in ("all", host.name, *host.partitions)
            or (element[0] == "n" and host.name[1] in element)
            if any(self.can_start(host, p, request.need, start, request.walltime) for p in routes)
        }

    def some_request(self, mode, whole):
        rng = self.rng
        types = ["", *{gpus.type for host in self.nodes for gpus in host.gpus}]
        gpus = rng.choice([0, 0, 1, 2])
        cores, memory, gpu_type = rng.randint(1, 3), rng.randint(0, 4), rng.choice(sorted(types))
        need = Need(cores, memory, gpus, gpu_type if gpus else "")
        names = rng.sample(["all", "a", "b", "c", "n0", "n[0-1]"], rng.randint(1, 3))
        elements = tuple(Element(name, rng.randint(1, 2)) for name in names)
        if mode is not Mode.FREE:
            elements = tuple(map(Element, names))
        start, walltime = NOW + rng.randint(0, 4), rng.randint(1, 12)
        return PlanRequest(
            start, NOW + WINDOW, walltime, mode, 0, Need() if whole else need, elements
        )


def bits(places):
    return sum(1 << place for place in places)


def gpu_cores(cores):
    return [set(range(cores // 2)), set(range(cores // 2, cores))]


def can_deal(wanted, sets):
    if not wanted:
        return True
    picks = combinations(sorted(sets[0]), wanted[0])
    return any(can_deal(wanted[1:], [each - set(pick) for each in sets[1:]]) for pick in picks)


def starts(request):
    return range(request.start - NOW, WINDOW - request.walltime + 1)


def first_slot(calendars, request):
    return SlotSearch(Candidates(calendars, request), request).first()


@pytest.mark.parametrize("numbered", [False, True], ids=["counted cores", "numbered cores"])
@pytest.mark.parametrize("whole", [True, False], ids=["whole", "partial"])
@pytest.mark.parametrize("mode", Mode)
def test_the_slot_is_that_of_brute_force(mode, whole, numbered):
    waits = set()
    for seed in range(ROUNDS):
        world = World(random.Random(seed), numbered)
        request = world.some_request(mode, whole)
        ready = {
            t: [world.ready(e.name, request, t) for e in request.elements] for t in starts(request)
        }
        sizes = {t: len(set().union(*sets)) for t, sets in ready.items()}
        wanted = [element.wanted for element in request.elements]
        fits = {
            Mode.DATE: sizes.get,
            Mode.MAX: lambda t, sizes=sizes: sizes[t] == max(sizes.values()) > 0,
            Mode.FREE: lambda t, wanted=wanted, ready=ready: can_deal(wanted, ready[t]),
        }[mode]
        expected = next(filter(fits, ready), None)

        slot = first_slot([world.calendar()], request)
        assert (slot and slot.start - NOW) == expected, seed
        if slot:
            assert len(set(slot.nodes)) == len(slot.nodes) == (sum(wanted) or sizes[expected]), seed
            assert can_deal(wanted, [each & set(slot.nodes) for each in ready[expected]]), seed
            for node_share in slot.node_shares:
                through = node_share.partition.name
                assert world.can_start(
                    node_share.node, through, request.need, expected, request.walltime
                )
        waits.add(expected)
    assert None in waits
    assert len(waits) > 10


@pytest.mark.parametrize("whole", [True, False], ids=["whole", "partial"])
def test_one_job_has_all_its_nodes_in_one_partition(whole):
    for seed in range(ROUNDS):
        world = World(random.Random(seed), numbered=False)
        request = world.some_request(Mode.FREE, whole)
        request = replace(request, nodes=1 + seed % 3, elements=(Element("all"),))
        enough = (
            t
            for t in starts(request)
            if any(len(world.ready(p, request, t)) >= request.nodes for p in world.partitions)
        )
        slot = first_slot([world.calendar()], request)
        assert (slot and slot.start - NOW) == next(enough, None), seed
        assert not slot or len({node_share.partition for node_share in slot.node_shares}) == 1


@pytest.mark.parametrize("numbered", [False, True], ids=["counted cores", "numbered cores"])
def test_each_waiting_job_is_placed_at_its_earliest_start(numbered):
    placed = 0
    for seed in range(60):
        world = World(rng := random.Random(seed), numbered)
        shapes = [
            (rng.choice("abc"), rng.randint(1, 2), rng.randint(1, 2), rng.randint(1, 9))
            for _ in "abc"
        ]
        queue = [rng.choice(shapes) for _ in range(8)]
        world.jobs += [
            job(f"q{i}", partitions=(p,), node_count=n, cores=n * c, memory=n, time_limit=limit)
            for i, (p, n, c, limit) in enumerate(queue)
        ]
        after, complete, _ = behind_queue(world.calendar(), "abc")
        assert complete
        for i, (partition, nodes, cores, limit) in enumerate(queue):
            request = PlanRequest(NOW, NOW, limit, need=Need(cores, 1))
            enough = (t for t in range(200) if len(world.ready(partition, request, t)) >= nodes)
            start = next(enough, None)
            claims = [
                (node_calendar.node.name, claim)
                for node_calendar in after.node_calendars
                for claim in node_calendar.claims
                if claim.cause is Cause.QUEUED and claim.holder.id == f"q{i}"
            ]
            expected = [] if start is None else [start] * nodes
            assert [claim.start - NOW for _, claim in claims] == expected
            assert not claims or {name for name, _ in claims} <= world.ready(
                partition, request, start
            )
            for name, claim in claims:
                places = frozenset(bit for bit in range(4) if claim.places >> bit & 1)
                world.uses[name].append(
                    Use(start, start + limit, cores, 1, 0, "", partition, places)
                )
                placed += 1
    assert placed > 200
