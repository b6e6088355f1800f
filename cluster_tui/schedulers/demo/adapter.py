"""The simulator's state as nodes and jobs. It runs no command."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from datetime import tzinfo
from itertools import groupby
from typing import TYPE_CHECKING

from cluster_tui.model.about import ALL_CAPABILITIES, About
from cluster_tui.model.access import Identity
from cluster_tui.model.cluster_queries import (
    JobList,
    NodeList,
    PartitionList,
    ReservationList,
    SchedulerConfiguration,
)
from cluster_tui.model.command import Runner
from cluster_tui.model.files import Files
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import Job, JobState, Outlook, Share, Wait
from cluster_tui.model.limits import (
    CORES,
    GPUS,
    JOBS,
    WALLTIME,
    FairShare,
    FairShareList,
    Limit,
    LimitList,
    Measure,
    Scope,
)
from cluster_tui.model.node import Gpus, Node, Partition, Reservation, occupancy
from cluster_tui.model.query import Parsed
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import DAY, GIB, HOUR
from cluster_tui.model.user_queries import SchedulerIdentity
from cluster_tui.schedulers.answering import Asker, Connection, answers
from cluster_tui.schedulers.base import Options, Scheduler
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.reserver import DemoReserver
from cluster_tui.schedulers.demo.scenario import Family
from cluster_tui.schedulers.demo.tracker import DemoTracker
from cluster_tui.schedulers.demo.traffic import HELD, Traffic
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.shells import Shells
from cluster_tui.schedulers.tracker import Tracker
from cluster_tui.workload.simulator import SimulatedNode, Task

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_NEXT = Wait(Outlook.QUEUED, "nodes are busy", "It is next, but what it asks for is still in use.")
_BEHIND = Wait(Outlook.QUEUED, "behind other jobs", "Jobs that were submitted earlier go first.")


class Demo(Scheduler):
    name = "demo"
    has_shell = False
    title = "simulated"
    capabilities = ALL_CAPABILITIES

    def __init__(self, clock: Callable[[], float], traffic: Traffic) -> None:
        super().__init__(Options())
        self._clock = clock
        self._start = int(clock())
        self._traffic = traffic
        self._hosts = {host.name: host for hosts in self._traffic.hosts.values() for host in hosts}
        self._reserver = DemoReserver(self._hosts)
        self._tracker = DemoTracker(self._traffic, lambda: self._jobs(int(self._clock())))

    @answers(SchedulerConfiguration)
    async def configuration(
        self, query: SchedulerConfiguration, connection: Connection
    ) -> Parsed[About]:
        return Parsed((About("demo", hidden=frozenset()),))

    @answers(LimitList)
    async def limits(self, query: LimitList, connection: Connection) -> Parsed[Limit]:
        """They are wide, since the simulation holds no job for them."""
        account = scenario.ACCOUNTS[scenario.USER]
        own = Limit(Scope.USER, scenario.USER, "", 0, accounts=(account,), users=(scenario.USER,))
        shared = Limit(Scope.ACCOUNT, account, CORES, 2_000, accounts=(account,))
        spent = (("", 61_400 * HOUR),)
        return Parsed(
            (
                own._replace(resource=GPUS, amount=16),
                own._replace(resource=JOBS, amount=200, each="user"),
                own._replace(resource=WALLTIME, amount=14 * DAY, measure=Measure.JOB),
                shared,
                shared._replace(amount=250_000 * HOUR, measure=Measure.BUDGET, reported=spent),
            )
        )

    @answers(FairShareList)
    async def fair_shares(self, query: FairShareList, connection: Connection) -> Parsed[FairShare]:
        account = scenario.ACCOUNTS[scenario.USER]
        return Parsed((FairShare(scenario.USER, account, 0.62, 0.25, 0.17),))

    @answers(SchedulerIdentity)
    async def identity(self, query: SchedulerIdentity, connection: Connection) -> Identity:
        return replace(query.user, memberships={"account": [scenario.ACCOUNTS[scenario.USER]]})

    async def submitter(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> "Submitter":
        from cluster_tui.schedulers.demo.submitter import DemoSubmitter

        return DemoSubmitter(self._traffic)

    async def reserver(self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None) -> Reserver:
        return self._reserver

    def shells(self, snapshot: Snapshot) -> Shells:
        from cluster_tui.schedulers.slurm.shells import SlurmShells

        return SlurmShells(())

    async def tracker(self, asker: Asker) -> Tracker:
        return self._tracker

    async def files(self, asker: Asker, run: Runner) -> Files:
        return self._tracker

    @answers(PartitionList)
    async def partitions(self, query: PartitionList, connection: Connection) -> Parsed[Partition]:
        return Parsed(self._traffic.partitions)

    @answers(ReservationList)
    async def reservations(
        self, query: ReservationList, connection: Connection
    ) -> Parsed[Reservation]:
        maintenance = self._traffic.maintenance(int(self._clock()))
        return Parsed((*maintenance, *self._reserver.reservations.values()))

    @answers(NodeList)
    async def nodes(self, query: NodeList, connection: Connection) -> Parsed[Node]:
        """Advances the simulation. The jobs, which are asked for next, are of the same moment."""
        traffic = self._traffic
        traffic.advance(int(self._clock()))
        loads: dict[SimulatedNode, float] = defaultdict(float)
        for task in traffic.simulator.running:
            for host in task.hosts:
                loads[host] += task.need.cores * traffic.tickets[task].kind.busy
        families = traffic.hosts.items()
        return Parsed(
            tuple(
                _node(traffic, family, host, loads[host])
                for family, hosts in families
                for host in hosts
            )
        )

    @answers(JobList)
    async def jobs(self, query: JobList, connection: Connection) -> Parsed[Job]:
        return Parsed(tuple(self._jobs(self._start)))

    def _jobs(self, not_before: int) -> list[Job]:
        traffic = self._traffic
        traffic.advance(max(not_before, traffic.simulator.now))
        running = sorted(traffic.simulator.running, key=lambda task: traffic.tickets[task][1:])
        jobs = [self._job([task]) for task in running]
        arrays = groupby(
            traffic.simulator.queue, key=lambda task: (traffic.tickets[task].number, task.held)
        )
        jobs += [self._job(list(tasks)) for _, tasks in arrays]
        return jobs + traffic.stuck_jobs()

    def _job(self, tasks: list[Task]) -> Job:
        """Returns the record of one task, or of the waiting rest of an array."""
        task = tasks[0]
        kind, number, index = self._traffic.tickets[task]
        promise = self._traffic.simulator.promises.get(task)
        start = promise.start if promise else task.start
        waiting = task.start is None
        listed = spell_indexes(self._traffic.tickets[each].array_index for each in tasks)
        indexes = f"[{listed}]" if len(tasks) > 1 else index
        state = JobState.PENDING if waiting else JobState.RUNNING
        share = Share(task.need.cores, task.need.gpus, memory=task.need.memory)
        return Job(
            id=f"{number}_{indexes}" if kind.tasks > 1 else str(number),
            array_id=str(number) if kind.tasks > 1 else "",
            tasks=len(tasks),
            name=kind.name,
            user=kind.user,
            group=scenario.ACCOUNTS.get(kind.user, ""),
            account=scenario.ACCOUNTS.get(kind.user, ""),
            qos=kind.qos,
            partitions=(kind.family.partition,),
            state=state,
            native_state=state,
            nodes=tuple(host.name for host in task.hosts),
            node_count=task.nodes,
            cores=task.nodes * task.need.cores,
            memory=task.nodes * task.need.memory,
            gpus=task.nodes * task.need.gpus,
            gpu_types=(kind.family.gpu_type,) if kind.gpus else (),
            shares=(share,) * len(task.hosts),
            time_limit=task.limit,
            submit=task.submit,
            start=start,
            end=None if start is None else start + task.limit,
            priority=max(1, 1_000_000 - number),
            wait=_wait(task, is_next=bool(promise)) if waiting else None,
            planned_nodes=tuple(sorted(host.name for host in promise.spare)) if promise else (),
            planned_shares=(share,) * task.nodes if promise else (),
        )


def _wait(task: Task, *, is_next: bool) -> Wait:
    if task.held:
        return HELD
    return _NEXT if is_next else _BEHIND


def _node(traffic: Traffic, family: Family, host: SimulatedNode, load: float) -> Node:
    allocated = family.cores - host.free.cores
    healthy = occupancy(allocated, family.cores), ""
    state, reason = traffic.out_of_service.get(host.name, healthy)
    gpus = Gpus(family.gpu_type, family.gpus, family.gpus - host.free.gpus)
    return Node(
        name=host.name,
        state=state,
        native_state=state,
        partitions=(family.partition,),
        cores_total=family.cores,
        cores_allocated=allocated,
        memory_total=family.gigabytes * GIB,
        memory_allocated=family.gigabytes * GIB - host.free.memory,
        load=round(load, 2),
        gpus=(gpus,) if family.gpus else (),
        features=family.features,
        reason=reason,
    )
