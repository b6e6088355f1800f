"""The demo's users: they keep the simulator's queue fed, the same way for the same seed."""

import random
from typing import NamedTuple

from cluster_tui.model.units import GIB, HOUR, MINUTE
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.scenario import Family, Kind
from cluster_tui.workload.simulator import Host, Resources, Simulator, Task

_HISTORY = 48 * HOUR  # simulated before the first picture, so that jobs are of all ages
_REFILL_EVERY = 47 * MINUTE
_QUICK_EVERY = 15
_WAITING_PER_FAMILY = 6


class Ticket(NamedTuple):
    kind: Kind
    number: int
    array_index: int


class Traffic:
    def __init__(self, start: int, seed: int) -> None:
        self._random = random.Random(seed)
        self.hosts = {
            family: tuple(
                Host(f"{family.prefix}{number:02}", _capacity(family)) for number in family.numbers
            )
            for family in scenario.FAMILIES
        }
        self._pools = {
            family: tuple(host for host in hosts if host.name not in scenario.OUT_OF_SERVICE)
            for family, hosts in self.hosts.items()
        }
        self.simulator = Simulator(start - _HISTORY)
        self.tickets: dict[Task, Ticket] = {}
        self._number = 48_200
        self._next_refill = start - _HISTORY
        self._next_quick = start - 4 * MINUTE

    def advance(self, until: int) -> None:
        # After a night's suspension nobody misses the quick jobs, and they would take long.
        self._next_quick = max(self._next_quick, until - HOUR)
        while (moment := min(self._next_refill, self._next_quick)) <= until:
            self._run(moment)
            if moment == self._next_refill:
                self._refill()
                self._next_refill += _REFILL_EVERY
            else:
                self._submit(self._random.choice(scenario.FOREGROUND))
                self._next_quick += self._random.randint(_QUICK_EVERY // 3, _QUICK_EVERY)
        self._run(until)

    def _run(self, until: int) -> None:
        for task in self.simulator.advance(until):
            del self.tickets[task]

    def _refill(self) -> None:
        """The large jobs wait and the small ones overtake, which leaves some gaps, as in life."""
        waiting = {self.tickets[task][:2] for task in self.simulator.queue}
        for family in scenario.FAMILIES:
            kinds = [kind for kind in scenario.BACKGROUND if kind.family is family]
            queued = sum(kind.family is family for kind, _ in waiting)
            for _ in range(_WAITING_PER_FAMILY - queued if kinds else 0):
                self._submit(self._random.choice(kinds))

    def _submit(self, kind: Kind) -> None:
        choose = self._random.choice
        cores, nodes, limit = choose(kind.cores), choose(kind.nodes), choose(kind.limits)
        need = Resources(cores, cores * kind.gigabytes_per_core * GIB, kind.gpus)
        self._number += self._random.randint(1, 3)
        for index in range(1, kind.tasks + 1):
            runtime = int(limit * self._random.uniform(0.35, 0.95))
            task = Task(self._pools[kind.family], nodes, need, limit, runtime, self.simulator.now)
            self.tickets[task] = Ticket(kind, self._number, index)
            self.simulator.submit(task)


def _capacity(family: Family) -> Resources:
    return Resources(family.cores, family.gigabytes * GIB, family.gpus)
