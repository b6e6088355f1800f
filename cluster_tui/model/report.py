"""How one job or task stands or ended, and how users name it."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import NamedTuple

from cluster_tui.model.errors import InputError
from cluster_tui.model.indexes import parse_indexes, spell_indexes
from cluster_tui.model.job import FINISHED, ON_NODES, JobState, Outlook, Wait

ACTIVE = ON_NODES | {JobState.PENDING}
FINAL = FINISHED - {JobState.ENDED}
"""ENDED is for a job that has left the queue, while its accounting may still come."""
FAILURES = FINAL - {JobState.COMPLETED, JobState.CANCELLED}
_SHORTEST_RATED = 5  # starts and ends are whole seconds
_TASKS = r"[\d,:*-]*(?:%\d+)?"
_ID = re.compile(
    rf"(\d{{1,15}}(?:\+\d{{1,4}})?)(?:_?\[({_TASKS})\]|[_.](\d{_TASKS}))?"
    r"(?:\.(\w[\w.-]*)|[@;](\w[\w.-]{0,63}))?",
    re.ASCII,
)


class Verb(StrEnum):
    CANCEL = "cancel"
    HOLD = "hold"
    RELEASE = "release"


class Report(NamedTuple):
    """docs/python.md lists the fields that programs may rely on."""

    id: str
    state: JobState
    array_id: str = ""
    task: int | None = None
    name: str = ""
    user: str = ""
    exit_code: int | None = None
    submit: int | None = None
    start: int | None = None
    end: int | None = None
    cores: int = 0
    cpu_seconds: float | None = None
    memory: int | None = None
    peak_memory: int | None = None
    remark: str = ""
    """On how it ended."""
    wait: Wait | None = None
    raw_id: str = ""
    """Slurm's own number for a task."""
    host: str = ""
    requeued: bool = False
    """Its `submit` is not the time at which it was first submitted."""
    rejected: bool = False
    """It never was a job. Slurm gives some of the requests that it refuses an id all the same."""

    @property
    def number(self) -> str:
        """Of the job, or of the array that it is a task of."""
        return number_of(self.array_id or self.id)

    @property
    def active(self) -> bool:
        return self.state in ACTIVE

    def predates(self, submit: int) -> bool:
        """Whether it was over before a job of its id was submitted then, and so is another job."""
        return (self.submit or submit) < submit - 1 and (self.end or 0) <= submit

    @property
    def held(self) -> bool:
        return self.wait is not None and self.wait.outlook is Outlook.HELD

    @property
    def stuck(self) -> bool:
        return self.wait is not None and self.wait.outlook is Outlook.NEVER

    @property
    def reason(self) -> str:
        return self.wait.explanation if self.wait else self.remark

    @property
    def status(self) -> str:
        return "held" if self.held else self.state.replace("_", " ")

    @property
    def seconds(self) -> int | None:
        return None if self.start is None or self.end is None else self.end - self.start

    @property
    def cpu_efficiency(self) -> float | None:
        seconds = self.seconds or 0
        if self.cpu_seconds is None or not self.cores or seconds < _SHORTEST_RATED:
            return None
        return self.cpu_seconds / (seconds * self.cores)

    @property
    def memory_efficiency(self) -> float | None:
        return self.peak_memory / self.memory if self.peak_memory and self.memory else None


class Ref(NamedTuple):
    """A job, an array or some of its tasks, in the spelling of any scheduler."""

    number: str
    """Like any id, it ends in @CLUSTER if the job is on another cluster than the one polled."""
    tasks: tuple[int, ...] = ()
    array: bool = False
    """Written as an array or a part of one. Where tasks are jobs, a bare number can be either."""
    server: str = ""
    exact: bool = False
    """A bare number is that one job, even if an array has the same."""

    @classmethod
    def of(cls, text: str, *, exact: bool = False) -> "Ref":
        if not (match := _ID.fullmatch(text.strip())):
            raise InputError(f"{text[:40]!r} is not a job id, such as 812, 812_3, 812.3 or 812[3]")
        listed = match[2] if match[3] is None else match[3]
        try:
            tasks = parse_indexes(listed.partition("%")[0]) if listed and listed != "*" else ()
        except ValueError as error:
            raise InputError(f"{text[:40]}: {error}") from None
        number = on_cluster(match[1], match[5] or "")
        return cls(number, tasks, listed is not None, match[4] or "", exact)


def joined(refs: Iterable[Ref]) -> list[Ref]:
    """With one ref for all the tasks that are named of an array."""
    whole: dict[Ref, None] = {}
    tasks: dict[Ref, set[int]] = defaultdict(set)
    for ref in refs:
        if ref.tasks:
            tasks[ref._replace(tasks=())].update(ref.tasks)
        else:
            whole[ref] = None
    return [*whole, *(ref._replace(tasks=tuple(sorted(own))) for ref, own in tasks.items())]


def number_of(job_id: str) -> str:
    return on_cluster(re.split(r"[_.+\[@]", job_id, maxsplit=1)[0], cluster_of(job_id))


def cluster_of(job_id: str) -> str:
    """Empty for a job on the cluster that is polled."""
    return job_id.partition("@")[2]


def without_cluster(job_id: str) -> str:
    """The id as the job's own cluster knows it."""
    return job_id.partition("@")[0]


def on_cluster(job_id: str, cluster: str) -> str:
    return f"{job_id}@{cluster}" if job_id and cluster else job_id


def by_number(reports: Iterable[Report]) -> dict[str, list[Report]]:
    found = defaultdict(list)
    for report in reports:
        found[report.number].append(report)
    return dict(found)


def tally(reports: Iterable[Report]) -> str:
    """Failures first, as the end may be cut off."""
    counts = Counter((report.state not in FAILURES, report.status) for report in reports)
    ranked = sorted(counts.most_common(), key=lambda item: item[0][0])
    return ", ".join(f"{count:,} {status}" for (_, status), count in ranked)


def named(reports: Sequence[Report]) -> str:
    """Of one job: 812, or 812 (tasks 2,5)."""
    words = []
    for number, own in by_number(reports).items():
        tasks = [report.task for report in own if report.task is not None]
        if len(own) > 1 and len(tasks) == len(own):
            words.append(f"{number} (tasks {spell_indexes(tasks)})")
        else:
            words += (report.id for report in own)
    return ", ".join(words)
