"""What an adapter provides for following jobs, and for cancelling, holding and releasing them."""

import posixpath
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Iterable, Iterator, Mapping, Sequence
from typing import ClassVar

from cluster_tui.batch.paths import LogPaths
from cluster_tui.model.about import About
from cluster_tui.model.command import ChannelOpener, Command, Runner
from cluster_tui.model.errors import MissingError
from cluster_tui.model.job import FINISHED, Job, Verb
from cluster_tui.model.job_ids import Ref, cluster_of, on_cluster, without_cluster
from cluster_tui.model.text import clean
from cluster_tui.model.use import Details, LiveAnswer, NodeSample
from cluster_tui.model.user_queries import (
    AccountedJobs,
    Dependents,
    IsSubmittedJob,
    JobById,
    JobDetails,
    JobHistory,
    JobLogPaths,
    JobNodes,
    JobOrigin,
    JobSettings,
    KeptRequest,
    LiveUse,
    QueuedJobs,
)
from cluster_tui.schedulers.answering import Answering, Connection, answers
from cluster_tui.schedulers.responses import Response, response_to

_IDS_PER_COMMAND = 500


class Tracker(Answering, ABC):
    """Answers the queries about the user's jobs, and writes the commands that change them."""

    lag: float = 0
    """A job can be in neither the queue nor accounting for this many seconds."""
    lists_finished: ClassVar[bool] = True
    """A task does not leave the queue before accounting has it."""
    keeps_arrays: bool = False
    """The queue lists all tasks of an array for as long as it lists any."""
    has_one_submit_time: ClassVar[bool] = False
    """All tasks of a job have one submit time, which distinguishes the jobs that had one id."""
    reads_marks: ClassVar[bool] = False
    """`recognises` goes by the mark, so it also distinguishes two identical jobs of ours."""
    names_deletions: ClassVar[bool] = True
    """Accounting distinguishes a running job that was cancelled from one that was killed."""
    acts_on_arrays: bool = True
    """`commands` takes the id of a whole array."""
    history_in_pieces: ClassVar[bool] = False
    """A shorter period costs accounting less, and a past one always has the same jobs."""
    cluster_name: str = ""
    """This name is the same on all login nodes. It serves if the configuration reports none."""

    @abstractmethod
    @answers(QueuedJobs)
    async def queued(self, query: QueuedJobs, connection: Connection) -> list[Job]: ...

    @answers(JobById)
    async def look_up(self, query: JobById, connection: Connection) -> list[Job] | None:
        jobs = await self.queued(QueuedJobs(query.user, (query.ref,)), connection)
        return [job for job in jobs if job.number == query.ref.number]

    @answers(IsSubmittedJob)
    async def recognises(self, query: IsSubmittedJob, connection: Connection) -> bool | None:
        return None

    @answers(AccountedJobs)
    async def accounted(self, query: AccountedJobs, connection: Connection) -> list[Job] | None:
        return None

    @answers(JobHistory)
    async def history(self, query: JobHistory, connection: Connection) -> list[Job]:
        return []

    @answers(JobDetails)
    async def details(self, query: JobDetails, connection: Connection) -> Details:
        kept = await self.origin(JobOrigin(query.job), connection)
        return (
            Details(clean(kept.directory), clean(kept.fields.get("script", "")))
            if kept
            else Details()
        )

    @answers(JobNodes)
    async def nodes_of(self, query: JobNodes, connection: Connection) -> tuple[str, ...]:
        return query.job.nodes

    @answers(LiveUse)
    async def live_use(self, query: LiveUse, connection: Connection) -> LiveAnswer:
        return {job.id: "this scheduler does not report it" for job in query.jobs}

    async def node_samples(
        self, job: Job, about: About, open_channel: ChannelOpener
    ) -> AsyncGenerator[list[NodeSample], None]:
        """Looks at the job's nodes from inside, each time that the next item is asked for.

        It raises a ClusterTuiError with the cause if it cannot.
        """
        raise MissingError("this scheduler cannot run a command inside a job")
        yield []

    @answers(JobLogPaths)
    async def log_paths(self, query: JobLogPaths, connection: Connection) -> LogPaths | None:
        return None

    @answers(JobSettings)
    async def settings(
        self, query: JobSettings, connection: Connection
    ) -> Mapping[str, str] | None:
        return None

    @answers(JobOrigin)
    async def origin(self, query: JobOrigin, connection: Connection) -> KeptRequest | None:
        return None

    @answers(Dependents)
    async def dependents(self, query: Dependents, connection: Connection) -> Mapping[str, str]:
        jobs = await self.queued(QueuedJobs(query.user), connection)
        return {
            job.number: job.dependency
            for job in jobs
            if job.wait and waits_for(job.dependency, query.numbers)
        }

    def usual_logs(self, job: Job) -> list[LogPaths]:
        """Returns where a job's logs are if nothing names them, relative to where it ran."""
        return []

    def log_in_folder(self, job: Job, *, error: bool) -> str:
        """Returns the name that the scheduler gives a log whose path is a folder, if it can."""
        return ""

    def own_output(self, job: Job) -> str:
        """Returns the file with the scheduler's messages, if our scripts write another log."""
        return ""

    def task_id(self, array_id: str, task: int) -> str:
        return on_cluster(f"{without_cluster(array_id)}_{task}", cluster_of(array_id))

    @abstractmethod
    def commands(self, verb: Verb, ids: Sequence[str]) -> list[Command]:
        """Returns the commands that act on the jobs. Each id is a job's `id` or its `array_id`."""

    async def send(self, run: Runner, command: Command) -> Response:
        """Sends the command. Only a later look at the jobs shows whether it worked."""
        return await response_to(run, command)

    def shown(self, command: Command) -> str:
        return command.as_typed()

    def tasks_of(self, job: Job) -> Iterator[Job]:
        """Splits a record of the job list, which can stand for many tasks, into one for each."""
        job = as_tracked(job)
        if not job.array_id:
            yield job
        for task in Ref.of(job.id).tasks:
            yield job._replace(id=self.task_id(job.array_id, task), task=task)


def as_tracked(job: Job) -> Job:
    """Returns one task of the job, without the start and the end that are only estimates."""
    return job._replace(
        tasks=1,
        start=None if job.wait else job.start,
        end=job.end if job.state in FINISHED else None,
    )


async def is_same_folder(run: Runner, one: str, other: str) -> bool:
    """Compares two paths. Schedulers report a folder with or without its symbolic links."""
    if posixpath.normpath(one) == posixpath.normpath(other):
        return True
    script = 'if [ "$1" -ef "$2" ]; then echo same; fi'
    return "same" in "".join(await run(Command(("sh", "-c", script, "sh", one, other))))


def waits_for(dependency: str, numbers: Iterable[str]) -> bool:
    """Says whether a dependency, as a scheduler prints it, names any of the jobs."""
    named = re.findall(r"(?:^|[:,? ])(\d+)", dependency)
    return any(without_cluster(number) in named for number in numbers)


def chunks(ids: Iterable[str], size: int = _IDS_PER_COMMAND) -> list[list[str]]:
    listed = list(ids)
    return [listed[first : first + size] for first in range(0, len(listed), size)]


def exit_code(code: int, signal: int) -> int:
    """Returns the exit code as a shell would report it."""
    return 128 + signal if signal else code
