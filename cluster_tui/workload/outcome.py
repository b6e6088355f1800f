"""How a workload fared, on the simulator or on a real scheduler."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from statistics import fmean
from typing import NamedTuple

from cluster_tui.workload.entries import Workload
from cluster_tui.workload.simulator import Resources, SimulatedNode, Simulator, Task

_SLOWDOWN_BOUND = 10
_TICKS_PER_SECOND = 1_000  # the simulator counts in whole ticks
_JOBS_PER_REPORT = 500


class Served(NamedTuple):
    """A served job is one that has run. Its times are in seconds."""

    job_class: str
    cores: int
    submit: float
    start: float
    end: float

    @property
    def wait(self) -> float:
        return max(0, self.start - self.submit)

    @property
    def bounded_slowdown(self) -> float:
        runtime = self.end - self.start
        return max(1, (self.wait + runtime) / max(runtime, _SLOWDOWN_BOUND))


class WorkloadResult:
    """Computes the statistics of at least one served job, on a machine with `cores` cores."""

    def __init__(self, served: Sequence[Served], cores: int) -> None:
        self.served, self.cores = served, cores
        self.begin = min(job.submit for job in served)
        self.makespan = max(job.end for job in served) - self.begin

    @cached_property
    def waits(self) -> list[float]:
        return sorted(job.wait for job in self.served)

    @property
    def mean_wait(self) -> float:
        return fmean(self.waits)

    def wait_at(self, percent: int) -> float:
        """Returns a percentile of the waits, by the nearest-rank method."""
        rank = -(-len(self.waits) * percent // 100)  # rounded up
        return self.waits[rank - 1]

    @property
    def mean_bounded_slowdown(self) -> float:
        return fmean(job.bounded_slowdown for job in self.served)

    @property
    def utilization(self) -> float:
        work = sum(job.cores * (job.end - job.start) for job in self.served)
        return work / (self.cores * self.makespan) if self.makespan else 0

    def by_class(self) -> dict[str, "WorkloadResult"]:
        classes = defaultdict(list)
        for job in self.served:
            classes[job.job_class].append(job)
        return {name: WorkloadResult(jobs, self.cores) for name, jobs in classes.items()}

    def busy_over_time(self, steps: int) -> list[float]:
        """Returns the share of the cores that is in use during each step."""
        spans = ((job.start, job.end, job.cores / self.cores) for job in self.served)
        return self._means(spans, steps)

    def waiting_over_time(self, steps: int) -> list[float]:
        return self._means(((job.submit, job.start, 1) for job in self.served), steps)

    def _means(self, spans: Iterable[tuple[float, float, float]], steps: int) -> list[float]:
        """Returns the mean of the spans' summed heights in each equal step of the makespan."""
        changes, scale = [0.0] * (steps + 2), steps / (self.makespan or 1)
        for start, end, height in spans:
            for moment, change in ((start, height), (max(start, end), -height)):
                step, part = divmod(max(0, moment - self.begin) * scale, 1)
                changes[int(step)] += change * (1 - part)
                changes[int(step) + 1] += change * part
        means, level = [], 0.0
        for change in changes[:steps]:
            level += change
            means.append(max(0, round(level, 9)))
        return means


def simulate(
    workload: Workload, *, backfill: bool, progress: Callable[[int], None] = lambda _: None
) -> WorkloadResult:
    """Runs a workload whose jobs all fit its machine.

    `progress` gets the number of jobs that have arrived.
    """
    machine = workload.machine
    if workload.pooled:
        pool: tuple[SimulatedNode, ...] = (SimulatedNode("", Resources(machine.total_cores)),)
    else:
        room = Resources(machine.cores, machine.memory)
        pool = tuple(SimulatedNode(str(number), room) for number in range(machine.nodes))
    simulator, tasks = Simulator(0, backfill=backfill), []
    for count, entry in enumerate(workload.entries):
        nodes, submit = entry.nodes or 1, round(entry.submit * _TICKS_PER_SECOND)
        if not count % _JOBS_PER_REPORT:
            simulator.advance(submit - 1)
            progress(count)
        need = Resources(entry.cores // nodes, entry.memory)
        limit = round(entry.limit * _TICKS_PER_SECOND)
        runtime = round(entry.runtime * _TICKS_PER_SECOND)
        tasks.append(Task(pool, nodes, need, limit, runtime, submit))
        simulator.submit(tasks[-1])
    simulator.advance(tasks[-1].submit + sum(task.runtime for task in tasks))
    served = []
    for entry, task in zip(workload.entries, tasks, strict=True):
        assert task.start is not None
        ticks = task.submit, task.start, task.start + task.runtime
        seconds = (tick / _TICKS_PER_SECOND for tick in ticks)
        served.append(Served(entry.job_class, entry.cores, *seconds))
    return WorkloadResult(served, machine.total_cores)
