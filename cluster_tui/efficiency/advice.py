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
from cluster_tui.planning.spans import FOREVER
from cluster_tui.planning.spec import JobSpec

_MARGIN = 1.3
_WORTH_IT = 0.75  # of the present amount
_FEW_CORES = 0.4  # below a half, which is what one process on each physical core reads as
_THREADS = 2  # a job that asks for one core may be given so many
_GENERAL_NAMES = ("wrap", "sbatch", "bash", "sh", "interactive", "allocation", "STDIN", "")


class Advice(NamedTuple):
    """An amount is None if it should stay as it is. Cores and memory are for each node."""

    walltime: int | None = None
    cores: int | None = None
    memory: int | None = None
    evidence: str = ""
    nodes: int = 1

    @property
    def texts(self) -> dict[str, str]:
        """Returns the fields of a request that it changes."""
        spec = JobSpec(walltime=self.walltime or 0, cores=self.cores or 0, memory=self.memory or 0)
        return {key: text for key, text in spec.texts().items() if text}

    @property
    def words(self) -> str:
        where = " on each node" if self.nodes > 1 else ""
        amounts = (
            self.texts.get("walltime", ""),
            counted(self.cores, "core") if self.cores else "",
            f"{self.texts['memory']} of memory{where}" if self.memory else "",
        )
        return ", ".join(filter(None, amounts))


class Ceiling(NamedTuple):
    """No job can have more time than this where it ran, or more memory on a node."""

    walltime: int = FOREVER
    memory: int = FOREVER


NO_CEILING = Ceiling()


def grown(failures: Sequence[Job], ceiling: Ceiling = NO_CEILING) -> Advice:
    """Doubles what the jobs were killed for, as far as the ceiling allows."""
    killed = sorted(filter(_was_killed, failures), key=lambda job: _peak(job) or 0)
    time_had = max((job.time_limit or 0 for job in killed if _timed_out(job)), default=0)
    memory_had = memory = 0
    for job in killed:
        if job.ran_out_of_memory and job.memory:
            nodes = job.node_count or 1
            memory_had = max(memory_had, job.memory // nodes)
            need = max(2 * job.memory, _MARGIN * (_peak(job) or 0)) / nodes
            memory = max(memory, _round_size(need))
    walltime, memory = min(2 * time_had, ceiling.walltime), min(memory, ceiling.memory)
    worst = {job.ran_out_of_memory: job.explanation for job in killed}
    return Advice(
        walltime=walltime if walltime > time_had else None,
        memory=memory if memory > memory_had else None,
        evidence="; ".join(worst.values()),
        nodes=max((job.node_count for job in killed), default=1),
    )


def advise(tasks: Sequence[Job], history: Sequence[Job], ceiling: Ceiling = NO_CEILING) -> Advice:
    """Advises for a job, or for the tasks of an array. `history` may have any finished jobs."""
    if "+" in tasks[0].id:  # the components of a heterogeneous job cannot be resized
        return Advice()
    if any(map(_was_killed, tasks)):
        return grown(tasks, ceiling)
    if any(task.active and task.start and not task.wait for task in tasks):
        return Advice()  # it may be about to outgrow the others
    job = next((task for task in tasks if task.start), tasks[0])
    alike = [] if job.name in _GENERAL_NAMES else [run for run in history if _is_alike(run, job)]
    runs = [run for run in {run.id: run for run in (*alike, *tasks)}.values() if not run.active]
    done = [run for run in runs if _is_whole(run)]
    # A run that did not complete shows only the least that it needed.
    others = [run for run in runs if run.start and not _is_whole(run)]
    if not done:
        return Advice()
    cores = _fewer_cores(job, done)
    may_time_out = _time_needed(done, cores) > (job.time_limit or FOREVER)
    if may_time_out or any(map(_timed_out, others)):
        cores = None
    walltime = _less_time(job, _time_needed(done, cores))
    if walltime and any(run.seconds_run * _MARGIN > walltime for run in others):
        walltime = None
    memory = _less_memory(job, done)
    needed = (
        run.memory if run.ran_out_of_memory or run.lost_a_step else _peak(run) for run in others
    )
    if memory and max(filter(None, needed), default=0) * _MARGIN > memory:
        memory = None
    if cores and not memory:  # or a default for each core would shrink with them
        memory = job.memory
    return Advice(walltime, cores, memory, _evidence(done), job.node_count)


def _is_whole(run: Job) -> bool:
    return run.state is JobState.COMPLETED and bool(run.start and run.end) and not run.lost_a_step


def _timed_out(job: Job) -> bool:
    """More time would not help a job that has missed its deadline."""
    return job.state is JobState.TIMEOUT and job.native_state != "DEADLINE"


def _was_killed(job: Job) -> bool:
    return job.ran_out_of_memory or _timed_out(job)


def _is_alike(run: Job, job: Job) -> bool:
    """A run on other resources says little about this one's time."""
    is_same_size = (run.cores, run.gpus, run.node_count) == (job.cores, job.gpus, job.node_count)
    return (run.name, run.user) == (job.name, job.user) and is_same_size


def _peak(job: Job) -> int | None:
    return job.use.peak_memory if job.use else None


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
    if busy is None or busy >= _FEW_CORES * job.cores or job.cores <= _THREADS:
        return None
    cores = max(1, ceil(busy * _MARGIN - 0.4))  # a serial job keeps to one
    return cores if cores < job.cores else None


def _time_needed(done: Sequence[Job], cores: int | None) -> float:
    """The mean hides a parallel phase, which on fewer cores takes longer."""
    return max(
        run.seconds_run * (1 + (run.cores_busy or 0) / cores if cores else 1) for run in done
    )


def _less_time(job: Job, seconds: float) -> int | None:
    step = 5 * MINUTE if seconds < 2 * HOUR else 30 * MINUTE
    walltime = max(1, ceil(seconds * _MARGIN / step)) * step
    is_worth_it = walltime <= _WORTH_IT * (job.time_limit or FOREVER)
    return walltime if job.limit_known and is_worth_it else None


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
    most = [format_duration(max(run.seconds_run for run in done))]
    most += [format_size(peak) + (" in all" if done[0].node_count > 1 else "")] if peak else []
    most += [f"{busy:.1f} busy cores"] if busy is not None else []
    listed = " and ".join(filter(None, [", ".join(most[:-1]), most[-1]]))
    return f"{counted(len(done), 'run')}: at most {listed}"
