"""The jobs on the demo's simulator: whose they are, and how the user's own ended."""

from collections import deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import ClassVar, NamedTuple

from cluster_tui.model.errors import RefusedError
from cluster_tui.model.job import Job, JobState, Outlook, Verb, Wait
from cluster_tui.model.node import NodeState, Partition, Reservation
from cluster_tui.model.units import GIB
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.scenario import Family, JobKind
from cluster_tui.workload.simulator import Resources, SimulatedNode, Simulator, Task

HELD = Wait(Outlook.HELD, "held by owner", "Its owner put it on hold, and can release it.")
_MOST_ENDINGS = 1_000


class Ticket(NamedTuple):
    """Says which job a task of the simulator belongs to."""

    kind: JobKind
    number: int
    array_index: int


class Ending(NamedTuple):
    task: Task
    ticket: Ticket
    state: JobState
    exit_code: int | None
    end: int


class Traffic:
    """Runs jobs on the simulator. A subclass brings the hardware, and other people's jobs."""

    partitions: ClassVar[tuple[Partition, ...]]
    out_of_service: ClassVar[Mapping[str, tuple[NodeState, str]]] = {}

    def __init__(self, now: int, families: Sequence[Family]) -> None:
        self.hosts = {
            family: tuple(SimulatedNode(name, _capacity(family)) for name in family.names)
            for family in families
        }
        self._pools = {
            family: tuple(host for host in hosts if host.name not in self.out_of_service)
            for family, hosts in self.hosts.items()
        }
        self.simulator = Simulator(now)
        self.tickets: dict[Task, Ticket] = {}
        self.endings: deque[Ending] = deque(maxlen=_MOST_ENDINGS)
        """These are of the demo user's own tasks."""
        self.other_endings: deque[Ending] = deque(maxlen=_MOST_ENDINGS)
        self.withdrawn: set[int] = set()
        self.last_number = 0

    def maintenance(self, now: int) -> tuple[Reservation, ...]:
        return ()

    def stuck_jobs(self) -> list[Job]:
        """Returns the jobs that no scheduler will start."""
        return []

    def past_jobs(self) -> list[Job]:
        """Returns the user's jobs that have ended without ever being on the simulator."""
        return []

    def progress(self) -> str:
        return ""

    def advance(self, until: int) -> None:
        for task in self.simulator.advance(until):
            code = self.tickets[task].kind.exit_code
            end = (task.start or 0) + min(task.runtime, task.limit)
            if task.runtime > task.limit:
                self._end(task, JobState.TIMEOUT, None, end)
            else:
                self._end(task, JobState.FAILED if code else JobState.COMPLETED, code, end)

    def _end(self, task: Task, state: JobState, code: int | None, end: int) -> None:
        ticket = self.tickets.pop(task)
        endings = self.endings if ticket.kind.user == scenario.USER else self.other_endings
        endings.append(Ending(task, ticket, state, code, end))

    def could_start(self, family: Family, nodes: int, need: Resources, limit: int) -> bool:
        task = Task(self._pools[family], nodes, need, limit, limit, self.simulator.now)
        return self.simulator.could_start(task)

    def enter(
        self,
        kind: JobKind,
        nodes: int,
        need: Resources,
        limit: int,
        runtime: int,
        indexes: Iterable[int],
        only: Collection[str],
    ) -> int:
        """Submits a job of the user's, and returns its number."""
        pool = tuple(host for host in self._pools[kind.family] if host.name in only)
        if only and not pool:
            raise RefusedError("those nodes are out of service")
        self.last_number += 1
        number = self.last_number
        for index in indexes:
            self.add_task(kind, index, nodes, need, limit, runtime, pool=pool)
        self.advance(self.simulator.now)
        return number

    def add_task(
        self,
        kind: JobKind,
        index: int,
        nodes: int,
        need: Resources,
        limit: int,
        runtime: int,
        *,
        pool: tuple[SimulatedNode, ...] = (),
    ) -> None:
        """Adds a task to the job that has the last number."""
        pool = pool or self._pools[kind.family]
        task = Task(pool, nodes, need, limit, runtime, self.simulator.now)
        self.tickets[task] = Ticket(kind, self.last_number, index)
        self.simulator.submit(task)

    def alter(self, number: int, indexes: Collection[int], name: str, limit: int) -> None:
        """Changes the name and the time limit of waiting tasks, each unless it is empty or 0."""
        for task, ticket in self.tickets.items():
            is_named = ticket.number == number and (not indexes or ticket.array_index in indexes)
            if is_named and task.start is None:
                task.limit = limit or task.limit
                kind = ticket.kind._replace(name=name or ticket.kind.name)
                self.tickets[task] = ticket._replace(kind=kind)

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


def _capacity(family: Family) -> Resources:
    return Resources(family.cores, family.gigabytes * GIB, family.gpus)
