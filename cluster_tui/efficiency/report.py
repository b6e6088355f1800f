"""All that is known of one job beyond its row in a list, and the notes that follow from it."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from cluster_tui.efficiency.advice import Advice
from cluster_tui.efficiency.series import JobSeries, NodeSeries
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.node import is_mig_slice
from cluster_tui.model.units import GIB, MINUTE, format_duration, format_size
from cluster_tui.model.use import Details, GpuUse, Use

_LOW, _HIGH = 0.25, 0.9
_IDLE_CORES, _BUSY_CORES = 0.05, 0.5
_LONG_IDLE, _LONG_SILENT, _LONG_ENOUGH = 10 * MINUTE, 30 * MINUTE, 5 * MINUTE


@dataclass
class Report:
    details: Details = field(default_factory=Details)
    output: str = ""
    errors: str = ""
    """This is empty if the errors go with the output."""
    is_log_guessed: bool = False
    written_at: int | None = None
    """The job last wrote to one of its logs then."""
    error_lines: dict[str, str] = field(default_factory=dict)
    """Has the last error in the log of some failed tasks, by their ids."""
    series: JobSeries = field(default_factory=JobSeries)
    use_cause: str = ""
    """Says why the scheduler's figures are missing or old."""
    nodes: NodeSeries = field(default_factory=NodeSeries)
    nodes_cause: str = ""
    advice: Advice = field(default_factory=Advice)
    sooner: int = 0
    """With the advice, the job would now start so many seconds sooner."""

    def use_of(self, job: Job) -> Use:
        if job.state is JobState.RUNNING:
            return self.series.use or Use()
        return job.use or Use()

    def gpus_of(self, job: Job) -> list[GpuUse]:
        return self.nodes.gpus if job.state is JobState.RUNNING else list(self.use_of(job).gpus)

    def memory_left(self, job: Job) -> float | None:
        """Returns what is left on the fullest node, as far as the samples tell the nodes apart."""
        held: Counter[str] = Counter()
        for step in self.series.samples[-1].steps if self.series.samples else ():
            for name in (nodes := step.nodes or job.nodes):
                held[name] += (step.memory or 0) // len(nodes)
        seen_inside = (each.memory for each in self.nodes.latest.values())
        most = max([*held.values(), *seen_inside], default=0)
        return job.memory / (job.node_count or 1) - most if job.memory and most else None

    @property
    def gpu_cause(self) -> str:
        return self.nodes_cause or self.nodes.gpu_cause

    def notes(self, job: Job, now: float) -> list[str]:
        job = job._replace(use=self.use_of(job))
        if job.state is JobState.RUNNING:
            return [*self._on_gpus(), *self._on_cores(job), *self._on_limits(job, now)]
        return [] if job.active else list(_on_a_finished_job(job, now))

    def _on_gpus(self) -> Iterator[str]:
        for gpu in self.nodes.gpus:
            if (seconds := self.nodes.idle_for(gpu)) >= _LONG_IDLE:
                time = format_duration(seconds)
                yield f"GPU {gpu.number} on {gpu.node} has been idle for {time}."

    def _on_cores(self, job: Job) -> Iterator[str]:
        seen = {name: points[-1].cores_busy for name, points in self.nodes.points.items()}
        busy = {name: cores for name, cores in seen.items() if cores is not None}
        steps = self.series.samples[-1].steps if self.series.samples else ()
        with_steps = {name for step in steps if step.id != "extern" for name in step.nodes}
        idle = tuple(sorted(name for name, cores in busy.items() if cores < _IDLE_CORES))
        if idle and max(busy.values()) >= _BUSY_CORES:
            yield f"Idle nodes: {compress_hosts(idle)}, while the others work."
        elif with_steps and not busy and (rest := set(job.nodes) - with_steps):
            names = compress_hosts(tuple(sorted(rest)))
            yield f"No step runs on {names}: idle, unless it was started there without srun."
        elif _has_few_busy_cores(job):
            yield f"{_few_cores(job, 'is', 'are')} busy."

    def _has_a_full_node(self, job: Job) -> bool:
        left = self.memory_left(job)
        return left is not None and left <= (1 - _HIGH) * (job.memory or 0) / job.node_count

    def _on_limits(self, job: Job, now: float) -> Iterator[str]:
        use = job.use or Use()
        if use.memory and job.memory and use.memory >= _HIGH * job.memory:
            cache = "" if use.is_virtual else " That may include files that the kernel has cached."
            yield f"Memory is near its limit: {_of_limit(use.memory, job.memory)}.{cache}"
        elif job.node_count > 1 and self._has_a_full_node(job):
            yield "Memory is near its limit on one of its nodes."
        if job.time_limit and (used := job.time_used(now) or 0) >= _HIGH * job.time_limit:
            left = job.time_limit - used
            if left > 0:
                yield f"Only {format_duration(left)} of its time is left."
            else:
                yield "It has reached its time limit."
        last = max(self.written_at or now, job.start or 0)
        if now - last >= _LONG_SILENT:
            yield f"Its log has been silent for {format_duration(now - last)}."


def _has_few_busy_cores(job: Job) -> bool:
    efficiency = job.cpu_efficiency
    return efficiency is not None and efficiency <= _LOW and job.cores > 1


def _few_cores(job: Job, singular: str, plural: str) -> str:
    busy, cores = job.cores_busy or 0, f"of its {job.cores:,} cores"
    if busy < _IDLE_CORES:
        return f"None {cores} {singular}"
    if abs(busy - 1) < 0.15:
        return f"Only one {cores} {singular}"
    return f"Only {busy:.1f} {cores} {plural}"


def _of_limit(amount: int, limit: int) -> str:
    return f"{format_size(amount)} of {format_size(limit)}"


def _on_a_finished_job(job: Job, now: float) -> Iterator[str]:
    use, is_long = job.use or Use(), (job.time_used(now) or 0) >= _LONG_ENOUGH
    for gpu in use.gpus:
        if gpu.load is not None and gpu.load <= _LOW:
            yield f"GPU {gpu.number} on {gpu.node} had a mean load of only {gpu.load:.0%}."
    if use.gpu_peak == 0 and is_long and not any(map(is_mig_slice, job.gpu_types)):
        yield "No sample saw a GPU at work."
    if use.has_unseen_nodes:
        yield "No step ran on some of its nodes: idle, unless it was started there without srun."
    if _has_few_busy_cores(job) and not use.is_cpu_partial:
        yield f"{_few_cores(job, 'was', 'were')} busy, on average."
    if job.lost_a_step and not job.ran_out_of_memory:
        yield "One of its steps was killed for lack of memory, and the job went on."
    is_sure = job.state is JobState.COMPLETED and not (use.is_memory_partial or job.lost_a_step)
    peak, limit = use.peak_memory or 0, job.memory or 0
    if is_sure and limit > GIB and 0 < peak <= _LOW * limit:
        yield f"It used little of its memory: {_of_limit(peak, limit)}."
