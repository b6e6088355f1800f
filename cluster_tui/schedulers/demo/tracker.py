"""Following the demo user's jobs, and making up their logs."""

import errno
import os
import re
from collections.abc import Callable, Iterator, Sequence

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.files import Folder, Piece, piece_of
from cluster_tui.model.job import Job
from cluster_tui.model.report import Ref, Report, Verb
from cluster_tui.schedulers.answers import Answer
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.traffic import Ending, Traffic
from cluster_tui.schedulers.tracker import Tracker

_HOME = "/home/demo"
_STEP, _BAR, _MOST_STEPS = 4, 24, 2_000


class DemoTracker(Tracker):
    keeps_arrays = True

    def __init__(self, traffic: Traffic, jobs: Callable[[], list[Job]]) -> None:
        """`jobs` turns the clock."""
        self._traffic = traffic
        self._jobs = jobs

    async def queued(self, run: Runner, user: str, refs: Sequence[Ref]) -> list[Report]:
        return self._reports()

    async def history(self, run: Runner, user: str, since: int) -> list[Report]:
        return []  # they are all in its queue

    async def log_paths(self, run: Runner, report: Report) -> LogPaths | None:
        return LogPaths(f"{_HOME}/%x-%j.out")

    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        return [Command((f"demo-{verb}", *ids))]

    async def send(self, run: Runner, command: Command) -> Answer:
        verb = Verb(command.argv[0].removeprefix("demo-"))
        for number, tasks, *_ in map(Ref.of, command.argv[1:]):
            self._traffic.act(verb, int(number), tasks)
        return Answer(succeeded=True)

    def _reports(self) -> list[Report]:
        own = (job for job in self._jobs() if job.user == scenario.USER)
        active = [report for job in own for report in self.reports_of(job)]
        return [*map(self._ended, self._traffic.endings), *active]

    def _ended(self, ending: Ending) -> Report:
        task, (kind, number, index), state, code, end = ending
        cores, memory = task.nodes * task.need.cores, task.nodes * task.need.memory
        ran = task.start is not None
        return Report(
            self.task_id(str(number), index) if kind.tasks > 1 else str(number),
            state,
            str(number) if kind.tasks > 1 else "",
            index if kind.tasks > 1 else None,
            kind.name,
            kind.user,
            code,
            task.submit,
            task.start,
            end,
            cores,
            cpu_seconds=(end - (task.start or 0)) * cores * kind.busy if ran else None,
            memory=memory,
            peak_memory=memory * (20 + number % 70) // 100 if ran else None,
        )

    async def read(self, path: str, offset: int, most: int) -> Piece:
        named = re.findall(r"\d+(?:_\d+)?", path)
        for report in self._reports():
            if report.id in named and report.start is not None:
                seconds = (report.end or self._traffic.simulator.now) - report.start
                return piece_of("".join(_log(report, seconds)).encode(), offset, most)
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))

    async def folder(self, path: str) -> Folder:
        return Folder.UNKNOWN

    async def places(self) -> tuple[str, str]:
        return _HOME, _HOME


def _log(report: Report, seconds: int) -> Iterator[str]:
    yield f"\x1b[1mA simulated log of job {report.id}: the demo runs no command.\x1b[0m\n"
    steps, rest = divmod(seconds, _STEP)
    for step in range(1, min(steps, _MOST_STEPS) + 1):
        yield from (_progress(step, second) for second in range(_STEP))
        yield f"\rstep {step:<4} \x1b[32mconverged\x1b[0m  residual {1 / (1 + step) ** 2:.3e}\n"
    yield from (_progress(steps + 1, second) for second in range(rest + 1))
    if not report.active:
        yield f"\n\x1b[{32 if report.exit_code == 0 else 31}m{report.status}\x1b[0m\n"


def _progress(step: int, second: int) -> str:
    done = _BAR * second // _STEP
    return f"\rstep {step:<4} \x1b[36m{'█' * done}\x1b[0m{'·' * (_BAR - done)} {second / _STEP:.0%}"
