"""A job, from its submission to its outcome."""

from enum import Enum, StrEnum
from typing import Any, NamedTuple

from cluster_tui.model.job_ids import number_of, server_of
from cluster_tui.model.text import natural_key
from cluster_tui.model.units import format_duration, format_size
from cluster_tui.model.use import Use


class JobState(StrEnum):
    """The states are declared in the order of the job list."""

    RUNNING = "running"
    COMPLETING = "completing"
    SUSPENDED = "suspended"
    PENDING = "pending"
    UNKNOWN = "unknown"
    FAILED = "failed"
    TIMEOUT = "timeout"
    OUT_OF_MEMORY = "out_of_memory"
    PREEMPTED = "preempted"
    CANCELLED = "cancelled"
    COMPLETED = "completed"
    ENDED = "ended"  # the scheduler does not report how


ON_NODES = frozenset({JobState.RUNNING, JobState.COMPLETING, JobState.SUSPENDED})
FINISHED = frozenset(JobState) - ON_NODES - {JobState.PENDING, JobState.UNKNOWN}
ACTIVE = ON_NODES | {JobState.PENDING}
FINAL = FINISHED - {JobState.ENDED}
"""ENDED is not final: the job has left the queue, and accounting may still say how it ended."""
FAILURES = FINAL - {JobState.COMPLETED, JobState.CANCELLED}
_KILLED = 137
_SHORTEST_RATED = 5  # seconds; starts and ends are whole seconds, too coarse for a shorter job


class Verb(StrEnum):
    """Names what a user can do to a job that is in the queue."""

    CANCEL = "cancel"
    HOLD = "hold"
    RELEASE = "release"


class Outlook(Enum):
    """The outlooks are declared in the order of the job list. Captures store the numbers."""

    QUEUED = 1  # starts when its turn and the resources come
    DEFERRED = 2  # waits for a time, another job or a limit; that passes by itself
    HELD = 3  # until somebody releases it
    NEVER = 4  # not as it was submitted
    UNKNOWN = 5


class Wait(NamedTuple):
    """Explains why a job is pending, to someone who does not know the scheduler."""

    outlook: Outlook
    summary: str
    explanation: str
    at_limit: bool = False
    """A limit that it shares with other jobs holds it, or one that it exceeds by itself."""


class Causes(NamedTuple):
    """Holds what a scheduler reports about a pending job only when asked about that one job."""

    words: tuple[str, ...] = ()
    not_before: int | None = None
    priority: tuple[tuple[str, int], ...] = ()
    """Pairs each factor of its priority with what that adds."""


class Share(NamedTuple):
    """The resources that one job holds on one node."""

    cores: int
    gpus: int
    exact: bool = True
    memory: int = 0
    """The memory is 0 if the scheduler does not report it."""
    places: int = 0
    """This mask has a bit for each core, where the scheduler books cores by number."""


class Outcome(NamedTuple):
    """Describes how a job ended, beyond its state."""

    exit_code: int | None = None
    remark: str = ""
    """This sentence gives the cause, or says why the outcome is not known."""
    rejected: bool = False
    """The request never became a job. Slurm gives an id even to some requests that it refuses."""
    out_of_memory: bool = False
    """One of its steps ran out of memory, though the job's state does not say so."""


_NOT_KNOWN: dict[str, Any] = {
    **dict.fromkeys(("name", "user", "native_state"), ""),
    **dict.fromkeys(("node_count", "cores"), 0),
    "limit_known": False,
}


class Job(NamedTuple):
    """One job, one component of a heterogeneous job, or some tasks of an array.

    Cores, memory and GPUs are for one task, over all of its nodes. Where a listing does not
    report them, the counts of cores and nodes are 0.
    """

    id: str
    name: str
    user: str
    state: JobState
    native_state: str
    group: str = ""
    account: str = ""
    partitions: tuple[str, ...] = ()
    """A pending job can have several partitions, and may run in any of them."""
    qos: str = ""
    raw_id: str = ""
    """The scheduler also knows an array task or a component under this number."""
    array_id: str = ""
    tasks: int = 1
    nodes: tuple[str, ...] = ()
    node_count: int = 1
    cores: int = 1
    memory: int | None = None
    gpus: int = 0
    gpu_types: tuple[str, ...] = ()
    shards: int = 0
    shares: tuple[Share, ...] = ()
    """There is one share for each of `nodes`, if the scheduler reports them."""
    time_limit: int | None = None
    submit: int | None = None
    start: int | None = None
    """The start of a pending job is the scheduler's estimate."""
    end: int | None = None
    priority: int | None = None
    reason: str = ""
    wait: Wait | None = None
    dependency: str = ""
    reservation: str = ""
    required_nodes: tuple[str, ...] = ()
    planned_nodes: tuple[str, ...] = ()
    features: str = ""
    comment: str = ""
    server: str = ""
    """All ids of the cluster end in this suffix, which includes its dot."""
    label: str = ""
    """This word is more precise than the state: besteffort, predicted, reserved or error."""
    limit_known: bool = True
    planned_shares: tuple[Share, ...] = ()
    """There is one share for each of `planned_nodes`. Without them, the nodes are taken whole."""
    partition_shares: tuple[Share, ...] = ()
    """There is one share for each of `partitions`, if the job runs in several at once."""
    networks: tuple[int, ...] = ()
    """The job holds these parts of networks, or is to get them."""
    booked: bool = False
    """The job was submitted to hold a slot."""
    gives_way: bool = False
    """The job is preempted as soon as another job wants its resources."""
    task: int | None = None
    """The index in its array, where the record is of exactly one task and that is known."""
    requeued: bool = False
    """The job was requeued, so `submit` is not the time at which it was first submitted."""
    outcome: Outcome | None = None
    use: Use | None = None
    licences: tuple[tuple[str, int], ...] = ()
    billing: int = 0
    generic: tuple[tuple[str, int], ...] = ()
    """Pairs each further resource that the site counts, such as gres/shard, with its total."""
    exclusive: bool | None = None
    """The job asks for whole nodes. It is None where the list does not say."""
    eligible: int | None = None
    """A hold, a dependency or a start time kept a finished job from starting until then."""

    @classmethod
    def sparse(cls, id: str, state: JobState, **known: Any) -> "Job":
        """Makes a job of which only the given fields are known."""
        return cls(id=id, state=state, server=server_of(id), **(_NOT_KNOWN | known))

    @property
    def number(self) -> str:
        """Returns the number of the job, or of the array that it is a task of."""
        return number_of(self.array_id or self.id)

    @property
    def short_id(self) -> str:
        return self.id.removesuffix(self.server)

    @property
    def partition(self) -> str:
        return ",".join(self.partitions)

    @property
    def held(self) -> bool:
        return self.wait is not None and self.wait.outlook is Outlook.HELD

    @property
    def host(self) -> str:
        """Returns the first node, on which the job's script runs."""
        return self.nodes[0] if self.nodes else ""

    @property
    def active(self) -> bool:
        return self.state in ACTIVE

    @property
    def has_reserved_start(self) -> bool:
        """Says whether the job is an advance reservation, whose start is promised."""
        return self.label == "reserved"

    @property
    def stuck(self) -> bool:
        """Says whether the job waits, and can never start as it was submitted."""
        return self.wait is not None and self.wait.outlook is Outlook.NEVER

    @property
    def state_word(self) -> str:
        """Returns the state as a message words it."""
        return "held" if self.held else self.state.replace("_", " ")

    @property
    def status(self) -> str:
        """Returns the state as a table words it."""
        return self.label or self.state_word

    @property
    def exit_code(self) -> int | None:
        return self.outcome.exit_code if self.outcome else None

    @property
    def explanation(self) -> str:
        """Says why the job waits, or why it ended as it did."""
        if self.wait:
            return self.wait.explanation
        if self.ran_out_of_memory:
            return _memory_words(self.use.peak_memory if self.use else None, self.memory)
        if self.state is JobState.TIMEOUT and self.native_state != "DEADLINE" and self.time_limit:
            return f"time limit of {format_duration(self.time_limit)}"
        return self.outcome.remark if self.outcome else ""

    @property
    def ran_out_of_memory(self) -> bool:
        """Some sites kill a job that is over its memory, and record only the signal."""
        if self.state is not JobState.FAILED or not self.outcome:
            return self.state is JobState.OUT_OF_MEMORY
        is_over = (self.memory_efficiency or 0) > 1
        return self.outcome.out_of_memory or (self.exit_code == _KILLED and is_over)

    @property
    def lost_a_step(self) -> bool:
        """Says whether one of its steps ran out of memory, however the job itself ended."""
        return self.outcome is not None and self.outcome.out_of_memory

    @property
    def seconds_run(self) -> int:
        """Returns for how long a finished job ran. Time spent suspended does not count."""
        if self.start is None or self.end is None:
            return 0
        return max(0, self.end - self.start - (self.use.suspended if self.use else 0))

    @property
    def cores_busy(self) -> float | None:
        """Returns how many cores are busy now or, once the job has ended, were on average."""
        if self.use is None or self.use.cores_busy is not None:
            return self.use.cores_busy if self.use else None
        if self.use.cpu_seconds is None or self.start is None or self.end is None:
            return None
        seconds = self.seconds_run
        if self.active or seconds < _SHORTEST_RATED:
            return None
        return self.use.cpu_seconds / seconds

    @property
    def cpu_efficiency(self) -> float | None:
        """Returns the processor time as a share of what the job's cores could have done."""
        busy = self.cores_busy
        return None if busy is None or not self.cores else busy / self.cores

    @property
    def memory_efficiency(self) -> float | None:
        """Returns the peak memory as a share of the memory that the job held."""
        if not (self.use and self.use.peak_memory and self.memory):
            return None
        return self.use.peak_memory / self.memory

    @property
    def only_nodes(self) -> tuple[str, ...]:
        """Returns the nodes that the job requires, or none if it needs others besides."""
        return self.required_nodes if len(self.required_nodes) >= self.node_count else ()

    @property
    def has_ended(self) -> bool:
        """Says whether the scheduler has its last word on the job, which may not be how it went."""
        return self.state in FINAL or (self.state is JobState.UNKNOWN and self.end is not None)

    def after_the_queue(self, state: JobState) -> "Job":
        """Returns the job in this state, without what was true of it only while it was queued."""
        return self._replace(state=state, native_state="", label="", reason="", wait=None)

    def predates(self, submit: int) -> bool:
        """Says whether this job was over before another with its id was submitted at that time."""
        return (self.submit or submit) < submit - 1 and (self.end or 0) <= submit

    def time_used(self, now: float) -> float | None:
        if self.start is None:
            return None
        if self.state is JobState.RUNNING:
            if self.time_limit is not None and self.end is not None:
                # Counted back from the end, which moves with time spent suspended.
                return max(0, min(now - self.start, self.time_limit - (self.end - now)))
            return max(0, now - self.start)
        return self.seconds_run if self.state in FINISHED and self.end is not None else None


def _memory_words(peak: int | None, limit: int | None) -> str:
    """A peak below the limit is only the last sample before the kill."""
    if not limit:
        return "out of memory"
    if peak and peak >= limit:
        return f"out of memory at {format_size(peak)} of {format_size(limit)}"
    return f"out of memory at its limit of {format_size(limit)}"


def cores_held(job: Job) -> int:
    """Unless the scheduler says otherwise, a suspended job has given its cores up."""
    if job.shares:
        return sum(share.cores for share in job.shares)
    return job.cores * job.tasks if job.state is JobState.RUNNING else 0


_RANK = {state: rank for rank, state in enumerate(JobState)}


def queue_order(job: Job) -> tuple[int, int, int, str]:
    """Sorts running jobs by id, then pending jobs as they would start, then finished jobs."""
    if job.wait is None:
        return _RANK[job.state], 0, 0, natural_key(job.id)
    return _RANK[job.state], job.wait.outlook.value, -(job.priority or 0), natural_key(job.id)
