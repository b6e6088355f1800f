"""What an adapter provides for following jobs, and for cancelling, holding and releasing them."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from typing import ClassVar, NamedTuple

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.job import Job
from cluster_tui.model.report import Ref, Report, Verb, cluster_of, on_cluster, without_cluster
from cluster_tui.schedulers.answers import Answer, answer_to

_IDS_PER_COMMAND = 500


class Fingerprint(NamedTuple):
    """What tells a job that we sent from another of the same name."""

    mark: str
    """The mark that the submitter was given, or its start."""
    script: str
    script_file: str
    """The user's file, if the script is one. We send its text, so only others name it."""
    directory: str
    """The folder that it was submitted from."""
    working_directory: str
    arguments: Sequence[str]


class Tracker(ABC):
    lag: float = 0
    """Seconds for which a job can be in neither the queue nor the accounts."""
    lists_finished: ClassVar[bool] = True
    """A task does not leave the queue before the accounts have it."""
    keeps_arrays: bool = False
    """The queue lists all tasks of an array for as long as it lists any."""
    dates_submissions: ClassVar[bool] = False
    """All tasks of a job have one submit time, so that tells apart the jobs that had one id."""
    reads_marks: ClassVar[bool] = False
    """`recognises` goes by the mark, so it also tells two identical jobs of ours apart."""

    def on(self, cluster: str) -> "Tracker":
        """The tracker whose lists are those of another cluster that the clients can reach."""
        return self

    async def cluster_name(self, run: Runner) -> str:
        """Where the scheduler's configuration tells none: the same on all login nodes."""
        return ""

    @abstractmethod
    async def queued(self, run: Runner, user: str, refs: Sequence[Ref]) -> list[Report]:
        """One for each task. Without refs, all of the user's. It may return more than was asked."""

    async def look_up(self, run: Runner, user: str, ref: Ref) -> list[Report] | None:
        """One job, whoever owns it if that can be had. None if the scheduler denies the id."""
        return [each for each in await self.queued(run, user, [ref]) if each.number == ref.number]

    async def recognises(self, run: Runner, report: Report, sent: Fingerprint) -> bool | None:
        """Whether this is the job that was sent. None if the scheduler does not tell enough."""
        return None

    async def accounted(
        self, run: Runner, user: str, numbers: Sequence[str], since: int | None
    ) -> list[Report] | None:
        """Of jobs submitted no earlier than `since`. None where there are no accounts to ask."""
        return None

    @abstractmethod
    async def history(self, run: Runner, user: str, since: int) -> list[Report]:
        """The user's jobs that have ended lately."""

    @abstractmethod
    async def log_paths(self, run: Runner, report: Report) -> LogPaths | None:
        """As far as the scheduler still knows."""

    def log_in_folder(self, report: Report, *, error: bool) -> str:
        """The file's name, where the scheduler takes a folder for a log's path."""
        return ""

    def task_id(self, array_id: str, task: int) -> str:
        return on_cluster(f"{without_cluster(array_id)}_{task}", cluster_of(array_id))

    @abstractmethod
    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        """Each id is a report's own, or its `array_id`."""

    async def send(self, run: Runner, command: Command) -> Answer:
        """Whether it worked is only known by looking."""
        return await answer_to(run, command)

    def shown(self, command: Command) -> str:
        return command.as_typed()

    def reports_of(self, job: Job) -> Iterator[Report]:
        """Of a record of the job list, which can stand for many tasks."""
        report = Report(
            job.id,
            job.state,
            job.array_id,
            name=job.name,
            user=job.user,
            submit=job.submit,
            start=None if job.wait else job.start,
            cores=job.cores,
            memory=job.memory,
            wait=job.wait,
            host=job.nodes[0] if job.nodes else "",
        )
        if not job.array_id:
            yield report
        for task in Ref.of(job.id).tasks:
            yield report._replace(id=self.task_id(job.array_id, task), task=task)


async def is_same_folder(run: Runner, one: str, other: str) -> bool:
    """Schedulers report a folder with or without its symbolic links."""
    if posixpath.normpath(one) == posixpath.normpath(other):
        return True
    script = 'if [ "$1" -ef "$2" ]; then echo same; fi'
    return "same" in "".join(await run(Command(("sh", "-c", script, "sh", one, other))))


def chunks(ids: Iterable[str], size: int = _IDS_PER_COMMAND) -> list[list[str]]:
    listed = list(ids)
    return [listed[first : first + size] for first in range(0, len(listed), size)]


def exit_code(code: int, signal: int) -> int:
    """As a shell would tell it."""
    return 128 + signal if signal else code
