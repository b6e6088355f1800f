"""The demo's users: they keep the simulator's queue fed, the same way for the same seed."""

import random
from collections import deque
from collections.abc import Collection, Iterable
from typing import NamedTuple

from cluster_tui.model.job import JobState
from cluster_tui.model.report import Verb
from cluster_tui.model.units import GIB, HOUR, MINUTE
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.scenario import Family, Kind
from cluster_tui.workload.simulator import Host, Resources, Simulator, Task

_HISTORY = 48 * HOUR  # simulated before the first picture, so that jobs are of all ages
_REFILL_EVERY = 47 * MINUTE
_QUICK_EVERY = 15
_WAITING_PER_FAMILY = 6
_MOST_ENDINGS = 1_000
_FAILS_EVERY = 7


class Ticket(NamedTuple):
    kind: Kind
    number: int
    array_index: int


class Ending(NamedTuple):
    task: Task
    ticket: Ticket
    state: JobState
    exit_code: int | None
    end: int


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
        self.endings: deque[Ending] = deque(maxlen=_MOST_ENDINGS)
        """Of the demo's own user."""
        self.withdrawn: set[int] = set()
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
            code = self.tickets[task].kind.exit_code
            end = (task.start or 0) + min(task.runtime, task.limit)
            if task.runtime > task.limit:
                self._end(task, JobState.TIMEOUT, None, end)
            else:
                self._end(task, JobState.FAILED if code else JobState.COMPLETED, code, end)

    def _end(self, task: Task, state: JobState, code: int | None, end: int) -> None:
        if (ticket := self.tickets.pop(task)).kind.user == scenario.USER:
            self.endings.append(Ending(task, ticket, state, code, end))

    def could_start(self, family: Family, nodes: int, need: Resources, limit: int) -> bool:
        task = Task(self._pools[family], nodes, need, limit, limit, self.simulator.now)
        return self.simulator.could_start(task)

    def enter(
        self,
        kind: Kind,
        nodes: int,
        need: Resources,
        limit: int,
        runtime: int,
        indexes: Iterable[int],
        only: Collection[str],
    ) -> int:
        """A job that the user submits. Returns its number."""
        pool = tuple(host for host in self._pools[kind.family] if not only or host.name in only)
        self._number += 1
        for index in indexes:
            task = Task(pool, nodes, need, limit, runtime, self.simulator.now)
            self.tickets[task] = Ticket(kind, self._number, index)
            self.simulator.submit(task)
        self._run(self.simulator.now)
        return self._number

    def act(self, verb: Verb, number: int, indexes: Collection[int]) -> None:
        if verb is Verb.CANCEL:
            self.withdrawn.add(number)
        for task, ticket in list(self.tickets.items()):
            if ticket.number == number and (not indexes or ticket.array_index in indexes):
                if verb is Verb.CANCEL:
                    self.simulator.withdraw(task)
                    self._end(task, JobState.CANCELLED, None, self.simulator.now)
                elif task.start is None:
                    self.simulator.hold(task, held=verb is Verb.HOLD)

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
        if kind.user == scenario.USER and not self._number % _FAILS_EVERY:
            kind = kind._replace(exit_code=1)
        for index in range(1, kind.tasks + 1):
            runtime = int(limit * self._random.uniform(0.35, 0.95))
            task = Task(self._pools[kind.family], nodes, need, limit, runtime, self.simulator.now)
            self.tickets[task] = Ticket(kind, self._number, index)
            self.simulator.submit(task)


def _capacity(family: Family) -> Resources:
    return Resources(family.cores, family.gigabytes * GIB, family.gpus)
