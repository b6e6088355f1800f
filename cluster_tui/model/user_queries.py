"""The queries about one user and their jobs.

Where the answer is a list of jobs, it has one `Job` for each task of an array.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cluster_tui.model.access import Identity
from cluster_tui.model.job import Causes, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.query import Lane, Query
from cluster_tui.model.use import Details, LiveAnswer

_MOST_RUNNING_JOBS = 64  # sstat calls the controller and the nodes for each


@dataclass(frozen=True)
class UnixGroups(Query[tuple[str, ...]]):
    user: str

    name = "your groups"


@dataclass(frozen=True)
class SchedulerIdentity(Query[Identity]):
    """Adds what the scheduler knows of the user: accounts, QOS, access lists and privileges."""

    user: Identity

    name = "your accounts"


@dataclass(frozen=True)
class QueuedJobs(Query[list[Job]]):
    """Lists the user's jobs that are in the queue. The answer may hold more than was asked for."""

    user: str
    refs: tuple[Ref, ...] = ()
    """The jobs that are wanted; all of the user's if there are none."""
    cluster: str = ""
    """Another cluster that the scheduler's clients can reach, if there are no `refs`."""

    name = "your jobs"
    lane = Lane.OWN_JOBS
    shared = False  # an older reply could show a job as running whose end we have seen


@dataclass(frozen=True)
class JobById(Query[list[Job] | None]):
    """Looks up one job in the queue, if possible whoever owns it. None means an invalid id."""

    user: str
    ref: Ref

    name = "one job"
    lane = Lane.OWN_JOBS


@dataclass(frozen=True)
class AccountedJobs(Query[list[Job] | None]):
    """Looks up some jobs in accounting. The answer is None if the site has no accounting."""

    user: str
    numbers: tuple[str, ...]
    since: int | None
    """None of the jobs was submitted before this time."""

    name = "accounting"
    lane = Lane.ACCOUNTING


@dataclass(frozen=True)
class JobHistory(Query[list[Job]]):
    """Lists the jobs that have ended in some period. The answer may hold a few more."""

    user: str
    """Commas separate several users. Without any, it is everyone."""
    since: int
    cluster: str = ""
    """Another cluster that the scheduler's clients can reach."""
    until: int | None = None
    account: str = ""
    """Commas separate several accounts. Without any, it is all."""
    brief: bool = False
    """What the jobs used is not needed, which spares accounting their steps."""

    name = "finished jobs"
    lane = Lane.ACCOUNTING
    every = 120


class Fingerprint(NamedTuple):
    """Distinguishes a job that we submitted from another job of the same name."""

    mark: str
    """The mark that the submitter was given, or the start of that mark."""
    script: str
    script_file: str
    """The user's file, if the script came from one. We send its text, so only others name it."""
    directory: str
    """The folder from which the job was submitted."""
    working_directory: str
    arguments: Sequence[str]


@dataclass(frozen=True)
class IsSubmittedJob(Query[bool | None]):
    """Compares a job with a submission. None means that the scheduler reports too little."""

    job: Job
    sent: Fingerprint

    name = "a job's script"
    lane = Lane.OWN_JOBS


@dataclass(frozen=True)
class JobLogPaths(Query[tuple[str, str] | None]):
    """Asks for the patterns of a job's output and error files, if the scheduler still has them."""

    job: Job

    name = "a job's log paths"
    lane = Lane.OWN_JOBS


@dataclass(frozen=True)
class JobSettings(Query[Mapping[str, str] | None]):
    """Asks what a job in the queue requests now. None means that the scheduler does not say.

    The answer has the fields `extra`, with the scheduler's own options, and as far as they are
    set `dependency`, `start` and `throttle`.
    """

    job: Job

    name = "a job's settings"
    lane = Lane.OWN_JOBS


class KeptRequest(NamedTuple):
    """Holds what the scheduler has kept of the way in which a job was submitted."""

    fields: Mapping[str, str]
    """These are fields of a request. `script` is empty if no file is known."""
    directory: str = ""
    """The job was submitted from here."""
    script: str = ""
    """This is the script's text, if that was kept."""
    remarks: tuple[str, ...] = ()
    doubt: str = ""
    """Says why the fields may be wrong, so that the job must not be repeated unseen."""
    is_interactive: bool = False
    may_grow: bool = False
    """Accounting, which lags by some seconds, may soon know more."""


@dataclass(frozen=True)
class JobOrigin(Query[KeptRequest | None]):
    """Asks how a job that has no record was submitted."""

    job: Job

    name = "how a job was submitted"
    lane = Lane.OWN_JOBS


@dataclass(frozen=True)
class Dependents(Query[Mapping[str, str]]):
    """Asks for the dependency of each job of the user's that waits for any of these jobs.

    The answer has them by their numbers. All are on one cluster.
    """

    user: str
    numbers: frozenset[str]

    name = "dependent jobs"
    lane = Lane.OWN_JOBS


@dataclass(frozen=True)
class WaitCauses(Query[Causes]):
    """Asks why one job waits, on a scheduler whose job list does not say."""

    job_id: str

    name = "why a job waits"
    lane = Lane.OWN_JOBS


@dataclass(frozen=True)
class JobDetails(Query[Details]):
    job: Job

    name = "a job's details"
    lane = Lane.ACCOUNTING


@dataclass(frozen=True)
class JobNodes(Query[tuple[str, ...]]):
    """Lists the nodes of a running job, first the one that runs its script."""

    job: Job

    name = "a job's nodes"
    lane = Lane.OWN_JOBS


class RunningJob(NamedTuple):
    """Has only what stays the same while a job runs, so that a query about it does too."""

    id: str
    raw_id: str
    user: str
    start: int

    @classmethod
    def of(cls, job: Job) -> "RunningJob":
        return cls(job.id, job.raw_id or job.id, job.user, job.start or 0)

    @classmethod
    def first_of(cls, jobs: Iterable[Job]) -> tuple["RunningJob", ...]:
        """Returns as many of the running jobs as one query should ask about."""
        running = (cls.of(job) for job in jobs if job.state is JobState.RUNNING)
        return tuple(dict.fromkeys(running))[:_MOST_RUNNING_JOBS]


@dataclass(frozen=True)
class LiveUse(Query[LiveAnswer]):
    """Asks in one call what some running jobs are using."""

    jobs: tuple[RunningJob, ...]

    name = "use of running jobs"
    lane = Lane.OWN_JOBS
    shared = False  # a sample is of no use without its time
