"""Following the demo user's jobs, and making up their logs."""

import errno
import os
import re
import shlex
from collections.abc import AsyncGenerator, Callable, Iterator, Mapping, Sequence

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.about import About
from cluster_tui.model.command import ChannelOpener, Command, Runner
from cluster_tui.model.files import Folder, Piece, piece_of
from cluster_tui.model.job import Job, Outcome, Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.units import MIB, clock_duration
from cluster_tui.model.use import LiveAnswer, NodeSample
from cluster_tui.model.user_queries import (
    JobHistory,
    JobLogPaths,
    JobOrigin,
    JobSettings,
    KeptRequest,
    LiveUse,
    QueuedJobs,
)
from cluster_tui.schedulers.answering import Connection, answers
from cluster_tui.schedulers.demo import scenario, use
from cluster_tui.schedulers.demo.traffic import Ending, Traffic
from cluster_tui.schedulers.numbers import clock_seconds
from cluster_tui.schedulers.responses import Response
from cluster_tui.schedulers.tracker import Tracker

_HOME = "/home/demo"
_WATCHED = 720  # seconds
_STEP, _BAR, _MOST_STEPS = 4, 24, 2_000


class DemoTracker(Tracker):
    keeps_arrays = True

    def __init__(self, traffic: Traffic, jobs: Callable[[], list[Job]]) -> None:
        """Takes a function `jobs` that advances the simulation to now, and lists its jobs."""
        self._traffic = traffic
        self._jobs = jobs

    @answers(QueuedJobs)
    async def queued(self, query: QueuedJobs, connection: Connection) -> list[Job]:
        """Lists the finished jobs too, since the demo's queue keeps them."""
        return self._own_tasks()

    @answers(JobHistory)
    async def history(self, query: JobHistory, connection: Connection) -> list[Job]:
        own = [job for job in self._own_tasks() if not job.active]
        is_own = query.user == scenario.USER
        return own if is_own else [*own, *map(self._ended, self._traffic.other_endings)]

    @answers(LiveUse)
    async def live_use(self, query: LiveUse, connection: Connection) -> LiveAnswer:
        running = {job.id: job for job in self._jobs() if job.nodes}
        now = self._traffic.simulator.now
        return {
            job.id: use.sample(running[job.id], now) if job.id in running else "it has ended"
            for job in query.jobs
        }

    async def node_samples(
        self, job: Job, about: About, open_channel: ChannelOpener
    ) -> AsyncGenerator[list[NodeSample], None]:
        """Starts as if the job had been watched for a while."""
        now = self._traffic.simulator.now
        earlier = range(max(job.start or now, now - _WATCHED), now + 1, 20)
        yield [sample for at in earlier for sample in use.node_samples(job, at)]
        while True:
            yield use.node_samples(job, self._traffic.simulator.now)

    @answers(JobLogPaths)
    async def log_paths(self, query: JobLogPaths, connection: Connection) -> LogPaths | None:
        return LogPaths(f"{_HOME}/%x-{'%j' if query.job.task is None else '%A_%a'}.out")

    @answers(JobSettings)
    async def settings(
        self, query: JobSettings, connection: Connection
    ) -> Mapping[str, str] | None:
        jobs = (job for job in self._own_tasks() if job.id == query.job.id)
        return next(({"extra": _options(job)} for job in jobs), None)

    @answers(JobOrigin)
    async def origin(self, query: JobOrigin, connection: Connection) -> KeptRequest | None:
        script = (
            "#!/bin/bash\n# The demo made this job up, and so it does with its script.\nsleep 60\n"
        )
        return KeptRequest({"extra": _options(query.job)}, _HOME, script)

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        return [Command((f"demo-{verb}", *ids))]

    async def send(self, run: Runner, command: Command) -> Response:
        if command.argv[0] == "demo-scontrol":
            updates = dict(word.split("=", 1) for word in command.argv[2:])
            number, tasks, *_ = Ref.of(updates["JobId"])
            limit = clock_seconds(updates.get("TimeLimit", "0"))
            self._traffic.alter(int(number), tasks, updates.get("JobName", ""), limit)
            return Response(succeeded=True)
        verb = Verb(command.argv[0].removeprefix("demo-"))
        for number, tasks, *_ in map(Ref.of, command.argv[1:]):
            self._traffic.act(verb, int(number), tasks)
        return Response(succeeded=True)

    def _own_tasks(self) -> list[Job]:
        own_jobs = (job for job in self._jobs() if job.user == scenario.USER)
        active = [task for job in own_jobs for task in self.tasks_of(job)]
        return [*self._traffic.past_jobs(), *map(self._ended, self._traffic.endings), *active]

    def _ended(self, ending: Ending) -> Job:
        task, (kind, number, index), state, code, end = ending
        cores, memory = task.nodes * task.need.cores, task.nodes * task.need.memory
        is_task = kind.tasks > 1
        job = Job(
            id=self.task_id(str(number), index) if is_task else str(number),
            array_id=str(number) if is_task else "",
            task=index if is_task else None,
            name=kind.name,
            user=kind.user,
            account=scenario.ACCOUNTS.get(kind.user, ""),
            state=state,
            native_state=state,
            partitions=(kind.family.partition,),
            nodes=tuple(host.name for host in task.hosts),
            node_count=task.nodes,
            cores=cores,
            memory=memory,
            gpus=task.nodes * task.need.gpus,
            time_limit=task.limit,
            submit=task.submit,
            start=task.start,
            end=end,
            outcome=Outcome(code),
        )
        return job._replace(use=use.in_all(job))

    async def read(self, path: str, offset: int, most: int) -> Piece:
        named = re.findall(r"\d+(?:_\d+)?", path)
        for job in self._own_tasks():
            if job.id in named and job.start is not None:
                seconds = (job.end or self._traffic.simulator.now) - job.start
                return piece_of("".join(_log(job, seconds)).encode(), offset, most)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))

    async def folder(self, path: str) -> Folder:
        return Folder.UNKNOWN

    async def names(self, folder: str) -> list[str]:
        return []

    async def places(self) -> tuple[str, str]:
        return _HOME, _HOME


def _options(job: Job) -> str:
    nodes = job.node_count
    options = {
        "job-name": job.name,
        "partition": job.partition,
        "nodes": nodes,
        "cpus-per-task": job.cores // nodes,
        "mem": (job.memory or 0) // nodes // MIB,
        "gres": f"gpu:{job.gpus // nodes}" if job.gpus else "",
        "time": clock_duration(job.time_limit or 0),
    }
    return shlex.join(f"--{name}={value}" for name, value in options.items() if value)


def _log(job: Job, seconds: int) -> Iterator[str]:
    yield f"\x1b[1mA simulated log of job {job.id}: the demo runs no command.\x1b[0m\n"
    steps, rest = divmod(seconds, _STEP)
    for step in range(1, min(steps, _MOST_STEPS) + 1):
        yield from (_progress(step, second) for second in range(_STEP))
        yield f"\rstep {step:<4} \x1b[32mconverged\x1b[0m  residual {1 / (1 + step) ** 2:.3e}\n"
    yield from (_progress(steps + 1, second) for second in range(rest + 1))
    if job.exit_code:
        yield "\nValueError: the matrix is singular"
    if not job.active:
        yield f"\n\x1b[{32 if job.exit_code == 0 else 31}m{job.state_word}\x1b[0m\n"


def _progress(step: int, second: int) -> str:
    done = _BAR * second // _STEP
    return f"\rstep {step:<4} \x1b[36m{'█' * done}\x1b[0m{'·' * (_BAR - done)} {second / _STEP:.0%}"
