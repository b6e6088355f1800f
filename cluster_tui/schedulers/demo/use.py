"""Made-up figures for what the demo's jobs use. The same job always gets the same ones."""

from math import sin

from cluster_tui.model.job import Job, JobState, Outcome
from cluster_tui.model.units import GIB, HOUR, MINUTE
from cluster_tui.model.use import GpuUse, NodeSample, StepSample, Use, UseSample
from cluster_tui.schedulers.demo import scenario

_BUSY = {kind.name: min(1, kind.busy) for kind in (*scenario.BACKGROUND, *scenario.FOREGROUND)}
_GPU_MEMORY = 80 * GIB
_SWEEP, _TASKS = "48150", 20


def _memory(job: Job) -> int:
    return (job.memory or 0) * (20 + sum(map(ord, job.name)) % 35 + int(job.number) % 9) // 100


def _cpu_seconds(job: Job, seconds: float) -> float:
    """The load swings a little around its mean."""
    return job.cores * min(1, _BUSY.get(job.name, 1)) * 0.95 * (seconds + 3 * sin(seconds / 60))


def _gpus(job: Job, node: str, seconds: float) -> tuple[GpuUse, ...]:
    """Every other job leaves its first GPU idle."""
    load = _BUSY.get(job.name, 1) * (0.9 + 0.1 * sin(seconds / 45))
    return tuple(
        GpuUse(
            node, index, 0 if index == 0 and int(job.number) % 2 else load, 31 * GIB, _GPU_MEMORY
        )
        for index in range(job.gpus // job.node_count)
    )


def sample(job: Job, now: int) -> UseSample:
    start, memory = job.start or now, _memory(job)
    step = StepSample("0", start, _cpu_seconds(job, now - start), memory, memory, job.nodes)
    return UseSample(now, (step,))


def node_samples(job: Job, at: int) -> list[NodeSample]:
    seconds, nodes = at - (job.start or at), job.node_count
    cpu, memory = _cpu_seconds(job, seconds) / nodes, _memory(job) // nodes
    return [NodeSample(node, at, cpu, memory, _gpus(job, node, seconds)) for node in job.nodes]


def in_all(job: Job) -> Use | None:
    if job.start is None or job.end is None:
        return None
    gpus = tuple(gpu for node in job.nodes for gpu in _gpus(job, node, 0))
    return Use(_cpu_seconds(job, job.end - job.start), _memory(job), gpus=gpus)


def past_sweep(start: int) -> list[Job]:
    """Returns an array of the user's in which some tasks have failed, in more than one way."""
    tasks = []
    for index in range(1, _TASKS + 1):
        state, code, peak = JobState.COMPLETED, 0, GIB + index * GIB // 25
        if index % 5 == 0:
            state, peak = JobState.OUT_OF_MEMORY, 21 * GIB // 10 + 1
        elif index == 7:
            state, code = JobState.FAILED, 1
        seconds = (20 + index) * MINUTE
        task = Job(
            id=f"{_SWEEP}_{index}",
            array_id=_SWEEP,
            task=index,
            name="scan",
            user=scenario.USER,
            account=scenario.ACCOUNTS[scenario.USER],
            state=state,
            native_state=state,
            partitions=("batch",),
            nodes=(f"cpu0{1 + index % 4}",),
            cores=4,
            memory=2 * GIB,
            time_limit=4 * HOUR,
            submit=start,
            start=start,
            end=start + seconds,
            outcome=Outcome(None if state is JobState.OUT_OF_MEMORY else code),
            use=Use(seconds * 0.98, peak),
        )
        tasks.append(task)
    return tasks
