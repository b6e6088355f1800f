"""The record of one submission. docs/tracking.md describes its format."""

import json
import secrets
from bisect import bisect_left
from collections.abc import Collection
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, field_serializer, field_validator

from cluster_tui.model.job import Job, JobState, Outcome, Wait
from cluster_tui.model.job_ids import number_of
from cluster_tui.model.text import clean
from cluster_tui.model.units import LATEST_TIME
from cluster_tui.model.use import Use
from cluster_tui.model.user_queries import Fingerprint

FORMAT = 1
UNANSWERED = "unanswered"
_Key = Annotated[str, Field(pattern="^[0-9a-f]+$")]
_Time = Annotated[int, Field(ge=0, le=LATEST_TIME)]
_Id = Annotated[str, Field(pattern=r"^(\d[^\x00-\x20/]*)?$")]


def _without_nul(text: str) -> str:
    if "\0" in text:
        raise ValueError("a text holds a NUL")
    return text


# A pattern would do, but pydantic cannot match one against a script's bytes that are not UTF-8.
_Text = Annotated[str, AfterValidator(_without_nul)]


def new_key() -> str:
    return secrets.token_hex(4)


class Sender(BaseModel):
    """The process that sent a job. A record keeps it for as long as the job's id is not known."""

    host: str
    pid: int = Field(gt=0, lt=2**31)
    deadline: _Time
    """The process stops waiting for an answer by this time, or did stop at this time."""
    waits: bool = True
    remote: bool = False
    """The command runs on another machine, so it can outlive the process unseen."""


class StoredOutcome(NamedTuple):
    """Stores how one task ended, under the keys of format 1."""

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
    wait: Wait | None = None
    raw_id: str = ""
    host: str = ""
    requeued: bool = False
    rejected: bool = False

    @classmethod
    def of(cls, job: Job) -> "StoredOutcome":
        outcome, use = job.outcome or Outcome(), job.use or Use()
        return cls(
            **{name: getattr(job, name) for name in _JOB_FIELDS},
            exit_code=outcome.exit_code,
            remark=job.explanation if job.outcome else "",
            rejected=outcome.rejected,
            cpu_seconds=use.cpu_seconds,
            peak_memory=use.peak_memory,
            host=job.host,
        )

    def as_job(self, **more: Any) -> Job:
        return Job.sparse(
            **more,
            **{name: getattr(self, name) for name in _JOB_FIELDS},
            nodes=(self.host,) if self.host else (),
            outcome=Outcome(self.exit_code, self.remark, self.rejected),
            use=Use(self.cpu_seconds, self.peak_memory),
        )


_JOB_FIELDS = [name for name in StoredOutcome._fields if name in Job._fields]


class StoredChange(BaseModel):
    """These fields were changed while the job waited."""

    fields: dict[str, str]
    tasks: tuple[int, ...] = ()
    """The change was for just these tasks. Without any, it was for all that waited."""


class Record(BaseModel):
    model_config = ConfigDict(extra="allow")  # a later release's keys outlive our updates

    format: Literal[1] = 1
    family: _Key
    """A job and all of its reruns share this key."""
    turn: int = Field(default=0, ge=0)
    """Orders the family: the first submission has 0, and each rerun has a higher turn."""
    batch: _Key
    """All arrays that one request was split into share this key. `part` counts them from 0."""
    part: int = Field(default=0, ge=0)
    time: _Time
    id: _Id = ""
    """The id is empty until the job is known."""
    submitted: _Time | None = None
    """This is the job's submit time by the scheduler's clock."""
    name: _Text
    tasks: tuple[int, ...] = ()
    task_ids: tuple[_Id, ...] = ()
    request: dict[str, str]
    """Holds the fields as they were typed."""
    settled: dict[str, _Text]
    """Holds the fields together with what we chose for the user."""
    script: str
    script_digest: str = ""
    """Identifies the text of a user's own file, before we changed anything in it."""
    command: str
    arguments: tuple[str, ...] = ()
    working_directory: _Text = ""
    clusters: tuple[_Text, ...] = ()
    """The script asks for these other clusters."""
    output: _Text
    error: _Text = ""
    start: _Time | None = None
    """The job was not to start before this time."""
    changes: tuple[StoredChange, ...] = ()
    first_name: _Text = ""
    """The job was submitted under this name, and has been renamed."""
    adopted: bool = False
    """We did not submit the job. The record was made from what the scheduler had kept."""
    caveats: tuple[str, ...] = ()
    """These sentences say in what a rerun of an adopted job may differ from it."""
    sender: Sender | None = None
    closed: bool = False
    """The submission got no answer, and no job turned up for it in time."""
    outcomes: tuple[StoredOutcome, ...] = ()

    @field_validator("outcomes")
    @classmethod
    def _in_range(cls, outcomes: tuple[StoredOutcome, ...]) -> tuple[StoredOutcome, ...]:
        for outcome in outcomes:
            times = (time or 0 for time in (outcome.submit, outcome.start, outcome.end))
            numbers = (abs(value) for value in outcome if isinstance(value, int | float))
            if not all(0 <= time <= LATEST_TIME for time in times):
                raise ValueError("a time is out of range")
            if not all(number < 2**64 for number in numbers):
                raise ValueError("a number is out of range")
            if not all(value.isprintable() for value in outcome if isinstance(value, str)):
                raise ValueError("a text holds a control character")
        return outcomes

    @field_serializer("outcomes")
    def _by_name(self, outcomes: tuple[StoredOutcome, ...]) -> list[dict[str, object]]:
        """Writes each outcome as an object, without the fields that have their default values."""
        defaults = StoredOutcome._field_defaults
        return [
            {
                name: value
                for name, value in outcome._asdict().items()
                if name not in defaults or value != defaults[name]
            }
            for outcome in outcomes
        ]

    @property
    def finished_tasks(self) -> list[Job]:
        """Returns the stored outcomes, with the partition, account and QOS that were asked for."""
        asked = self.settled
        partitions = tuple(filter(None, clean(asked.get("partition", "")).split(",")))
        account, qos = clean(asked.get("account", "")), clean(asked.get("qos", ""))
        return [
            outcome.as_job(partitions=partitions, account=account, qos=qos)
            for outcome in self.outcomes
        ]

    def changes_to(self, tasks: Collection[int]) -> list[dict[str, str]]:
        """Returns the fields of each change that holds for all these tasks, the earliest first."""
        return [
            change.fields
            for change in self.changes
            if not change.tasks or set(change.tasks).issuperset(tasks)
        ]

    def field(self, name: str, tasks: Collection[int]) -> str:
        """Returns the text that a field last had for these tasks."""
        changed = (fields[name] for fields in reversed(self.changes_to(tasks)) if name in fields)
        return next(changed, self.settled.get(name, ""))

    def as_json(self) -> str:
        """Writes a byte of a script that is not UTF-8 as the escape of its surrogate."""
        return json.dumps(self.model_dump(), indent=1)

    @property
    def number(self) -> str:
        return number_of(self.id)

    @property
    def key(self) -> str:
        """Returns a unique key, which stays the same once the job's id is known."""
        return f"{self.family}-{self.batch}-{self.part}"

    @property
    def file_name(self) -> str:
        return f"{self.number or UNANSWERED}-{self.time}-{self.key}.json"

    @property
    def fingerprint(self) -> Fingerprint:
        directory = self.settled.get("directory", "")
        return Fingerprint(
            self.key,
            self.script,
            self.settled.get("script", ""),
            directory,
            self.working_directory or directory,
            self.arguments,
        )

    def covers(self, task: int | None) -> bool:
        """Says whether this submission included the task. None stands for a plain job."""
        if task is None or not self.tasks:
            return task is None and not self.tasks
        position = bisect_left(self.tasks, task)
        return self.tasks[position : position + 1] == (task,)
