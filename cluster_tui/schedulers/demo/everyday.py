"""The demo's own users: they keep the queue fed, the same way for the same seed."""

import random
from collections.abc import Collection

from cluster_tui.model.job import Job, JobState, Outlook, Wait
from cluster_tui.model.node import Reservation
from cluster_tui.model.units import DAY, GIB, HOUR, MINUTE
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.scenario import JobKind
from cluster_tui.schedulers.demo.traffic import HELD, Traffic
from cluster_tui.schedulers.demo.use import past_sweep
from cluster_tui.workload.simulator import Resources

SEED = 93
_HISTORY = 48 * HOUR  # simulated before the first picture, so that jobs are of all ages
_REFILL_EVERY = 47 * MINUTE
_QUICK_EVERY = 15
_WAITING_PER_FAMILY = 6
_FAILS_EVERY = 7
_TOO_LONG = Wait(Outlook.NEVER, "time limit", "It asks for more time than its partition allows.")


class Everyday(Traffic):
    partitions = scenario.PARTITIONS
    out_of_service = scenario.OUT_OF_SERVICE

    def __init__(self, start: int, seed: int = SEED) -> None:
        super().__init__(start - _HISTORY, scenario.FAMILIES)
        self._stuck = {int(job.id): job for job in _stuck_jobs(start - DAY)}
        self._past_jobs = past_sweep(start - 3 * HOUR)
        self._random = random.Random(seed)
        self.last_number = 48_200
        self._next_refill = start - _HISTORY
        self._next_quick = start - 4 * MINUTE

    def advance(self, until: int) -> None:
        # After a night's suspension nobody misses the quick jobs, and they would take long.
        self._next_quick = max(self._next_quick, until - HOUR)
        while (moment := min(self._next_refill, self._next_quick)) <= until:
            super().advance(moment)
            if moment == self._next_refill:
                self._refill()
                self._next_refill += _REFILL_EVERY
            else:
                self._submit(self._random.choice(scenario.FOREGROUND))
                self._next_quick += self._random.randint(_QUICK_EVERY // 3, _QUICK_EVERY)
        super().advance(until)

    def maintenance(self, now: int) -> tuple[Reservation, ...]:
        # Always further off than the longest time limit, so that no job has to allow for it.
        start = (now // DAY + 5) * DAY + 8 * HOUR
        names = tuple(host.name for hosts in self.hosts.values() for host in hosts)
        return (Reservation("firmware", start, start + 8 * HOUR, names, True),)

    def past_jobs(self) -> list[Job]:
        return self._past_jobs

    def stuck_jobs(self) -> list[Job]:
        return [job for number, job in self._stuck.items() if number not in self.withdrawn]

    def alter(self, number: int, indexes: Collection[int], name: str, limit: int) -> None:
        """A job that was too long joins the simulation once it is short enough."""
        super().alter(number, indexes, name, limit)
        if not (job := self._stuck.get(number)):
            return
        job = job._replace(name=name or job.name, time_limit=limit or job.time_limit)
        self._stuck[number] = job
        partition = next(each for each in self.partitions if each.name == job.partition)
        if 0 < limit <= (partition.time_limit or limit):
            del self._stuck[number]
            family = next(each for each in scenario.FAMILIES if each.partition == job.partition)
            kind = JobKind(job.name, job.user, family, (), (), 0, (), 0)
            need, last = Resources(job.cores, job.memory or 0), self.last_number
            self.last_number = number
            self.add_task(kind, 1, 1, need, limit, limit // 2)
            self.last_number = last
            self.advance(self.simulator.now)

    def _refill(self) -> None:
        """Tops up the queue. Large jobs wait and small ones overtake, which leaves some gaps."""
        waiting = {self.tickets[task][:2] for task in self.simulator.queue}
        for family in scenario.FAMILIES:
            kinds = [kind for kind in scenario.BACKGROUND if kind.family is family]
            queued = sum(kind.family is family for kind, _ in waiting)
            for _ in range(_WAITING_PER_FAMILY - queued if kinds else 0):
                self._submit(self._random.choice(kinds))

    def _submit(self, kind: JobKind) -> None:
        choose = self._random.choice
        cores, nodes, limit = choose(kind.cores), choose(kind.nodes), choose(kind.limits)
        need = Resources(cores, cores * kind.gigabytes_per_core * GIB, kind.gpus)
        self.last_number += self._random.randint(1, 3)
        if kind.user == scenario.USER and not self.last_number % _FAILS_EVERY:
            kind = kind._replace(exit_code=1)
        for index in range(1, kind.tasks + 1):
            runtime = int(limit * self._random.uniform(0.35, 0.95))
            self.add_task(kind, index, nodes, need, limit, runtime)


def _stuck_jobs(submit: int) -> list[Job]:
    return [
        Job(
            id=number,
            name=name,
            user=user,
            state=JobState.PENDING,
            native_state=JobState.PENDING,
            group=scenario.ACCOUNTS[user],
            account=scenario.ACCOUNTS[user],
            partitions=(partition,),
            cores=8,
            memory=16 * GIB,
            time_limit=4 * HOUR,
            submit=submit,
            wait=wait,
        )
        for number, name, user, partition, wait in (
            ("48101", "postprocess", "wei", "batch", HELD),
            ("48144", "long-test", scenario.USER, "debug", _TOO_LONG),
        )
    ]
