"""What to ask for next time, from the past runs of the same job.

Memory and time are raised only after a kill, since a high figure may be page cache. They are
lowered only from figures that are known to be whole.
"""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

from cluster_tui.model.job import Job, JobState
from cluster_tui.model.text import counted
from cluster_tui.model.units import GIB, HOUR, MIB, MINUTE, format_duration, format_size
from cluster_tui.planning.spec import JobSpec

_MARGIN = 1.3
_WORTH_IT = 0.75  # of the present amount
_FEW_CORES = 0.4  # below a half, which is what one process on each physical core reads as
_GENERAL_NAMES = ("wrap", "sbatch", "bash", "sh", "interactive", "allocation", "STDIN", "")


class Advice(NamedTuple):
    """An amount is None if it should stay as it is. Cores and memory are for each node."""

    walltime: int | None = None
    cores: int | None = None
    memory: int | None = None
    evidence: str = ""

    @property
    def texts(self) -> dict[str, str]:
        """Returns the fields of a request that it changes."""
        spec = JobSpec(walltime=self.walltime or 0, cores=self.cores or 0, memory=self.memory or 0)
        return {key: text for key, text in spec.texts().items() if text}

    @property
    def words(self) -> str:
        amounts = (
            self.texts.get("walltime", ""),
            counted(self.cores, "core") if self.cores else "",
            f"{self.texts['memory']} of memory" if self.memory else "",
        )
        return ", ".join(filter(None, amounts))


def grown(failures: Sequence[Job], longest: int | None = None) -> Advice:
    """Doubles what the jobs were killed for, but not beyond the `longest` time that is allowed."""
    limits = [job.time_limit or 0 for job in failures if job.state is JobState.TIMEOUT]
    walltime = min(2 * max(limits, default=0), longest or 2**62)
    needs = [
        max(2 * job.memory, _MARGIN * (_peak(job) or 0)) / (job.node_count or 1)
        for job in failures
        if job.ran_out_of_memory and job.memory
    ]
    by_peak = sorted(filter(_was_killed, failures), key=lambda job: _peak(job) or 0)
    worst = {job.ran_out_of_memory: job.explanation for job in by_peak}
    return Advice(
        walltime=walltime if walltime > max(limits, default=0) else None,
        memory=_round_size(max(needs)) if needs else None,
        evidence="; ".join(worst.values()),
    )


def advise(tasks: Sequence[Job], history: Sequence[Job], longest: int | None = None) -> Advice:
    """Advises for a job, or for the tasks of an array. `history` may have any finished jobs."""
    if any(map(_was_killed, tasks)):
        return grown(tasks, longest)
    job = next((task for task in tasks if task.start), tasks[0])
    alike = [] if job.name in _GENERAL_NAMES else [run for run in history if _is_alike(run, job)]
    runs = list({run.id: run for run in (*tasks, *alike)}.values())
    done = [run for run in runs if run.state is JobState.COMPLETED and run.start and run.end]
    if not done or job.state is JobState.RUNNING:  # it may be about to outgrow the others
        return Advice()
    cores = _fewer_cores(job, done)
    walltime = _less_time(job, done, cores)
    # A run that did not complete shows only the least that it needed.
    others = [run for run in runs if run.state is not JobState.COMPLETED and run.start and run.end]
    if walltime and any(_seconds(run) * _MARGIN > walltime for run in others):
        walltime = None
    if any(
        run.state is JobState.TIMEOUT and _seconds(run) >= (job.time_limit or 0) for run in others
    ):
        cores = None
    memory = _less_memory(job, done)
    needed = (run.memory if run.ran_out_of_memory else _peak(run) for run in others)
    if memory and max(filter(None, needed), default=0) * _MARGIN > memory:
        memory = None
    if cores and not memory:  # or a default for each core would shrink with them
        memory = job.memory
    return Advice(walltime, cores, memory, _evidence(done))


def _was_killed(job: Job) -> bool:
    return job.ran_out_of_memory or job.state is JobState.TIMEOUT


def _is_alike(run: Job, job: Job) -> bool:
    """A run on other resources says little about this one's time."""
    is_same_size = (run.cores, run.gpus) == (job.cores, job.gpus)
    return (run.name, run.user) == (job.name, job.user) and is_same_size


def _peak(job: Job) -> int | None:
    return job.use.peak_memory if job.use else None


def _seconds(job: Job) -> int:
    return (job.end or 0) - (job.start or 0)


def _busy_cores(done: Sequence[Job]) -> float | None:
    """On several nodes, the processes that the scheduler has not started may be uncounted."""
    is_whole = all(
        run.use and not run.use.is_cpu_partial and run.node_count <= 1 and run.use.processes == 1
        for run in done
    )
    busy = [run.cores_busy for run in done]
    return max(filter(None, busy), default=0) if is_whole and None not in busy else None


def _fewer_cores(job: Job, done: Sequence[Job]) -> int | None:
    busy = _busy_cores(done)
    if busy is None or busy >= _FEW_CORES * job.cores:
        return None
    cores = max(1, ceil(busy * _MARGIN - 0.4))  # a serial job keeps to one
    return cores if cores < job.cores else None


def _less_time(job: Job, done: Sequence[Job], cores: int | None) -> int | None:
    """The mean hides a parallel phase, which on fewer cores takes longer."""
    seconds = max(
        _seconds(run) * (1 + (run.cores_busy or 0) / cores if cores else 1) for run in done
    )
    step = 5 * MINUTE if seconds < 2 * HOUR else 30 * MINUTE
    walltime = max(1, ceil(seconds * _MARGIN / step)) * step
    return (
        walltime if job.limit_known and walltime <= _WORTH_IT * (job.time_limit or 2**62) else None
    )


def _whole_peak(done: Sequence[Job]) -> int | None:
    if all(run.use and run.use.peak_memory and not run.use.is_memory_partial for run in done):
        return max(_peak(run) or 0 for run in done)
    return None


def _less_memory(job: Job, done: Sequence[Job]) -> int | None:
    """The limit is for each node and the figure for all, so any one node may have used it all."""
    if not (job.memory and (peak := _whole_peak(done))):
        return None
    memory = _round_size(peak * _MARGIN)
    return memory if memory <= _WORTH_IT * job.memory / (job.node_count or 1) else None


def _round_size(size: float) -> int:
    step = 100 * MIB if size < 900 * MIB else GIB // 2 if size < 8 * GIB else GIB
    return ceil(size / step) * step


def _evidence(done: Sequence[Job]) -> str:
    peak, busy = _whole_peak(done), _busy_cores(done)
    most = [format_duration(max(map(_seconds, done)))]
    most += [format_size(peak)] if peak else []
    most += [f"{busy:.1f} busy cores"] if busy is not None else []
    listed = " and ".join(filter(None, [", ".join(most[:-1]), most[-1]]))
    return f"{counted(len(done), 'run')}: at most {listed}"
