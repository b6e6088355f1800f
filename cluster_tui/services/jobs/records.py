"""The record of one submission. docs/tracking.md describes its format."""

import secrets
from bisect import bisect_left
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_serializer, field_validator

from cluster_tui.model.report import Report, number_of
from cluster_tui.model.units import LATEST_TIME
from cluster_tui.schedulers.tracker import Fingerprint

FORMAT = 1
UNANSWERED = "unanswered"
_Key = Annotated[str, Field(pattern="^[0-9a-f]+$")]
_Time = Annotated[int, Field(ge=0, le=LATEST_TIME)]
_Text = Annotated[str, Field(pattern=r"^[^\x00]*$")]
_Id = Annotated[str, Field(pattern=r"^(\d[^\x00-\x20/]*)?$")]


def new_key() -> str:
    return secrets.token_hex(4)


class Sender(BaseModel):
    """The process that sent a job, for as long as the job's id is not known."""

    host: str
    pid: int = Field(gt=0, lt=2**31)
    deadline: _Time
    """When it stops waiting for an answer at the latest, or when it did stop."""
    waits: bool = True
    remote: bool = False
    """Its command runs on another machine, and so can outlive it unseen."""


class Record(BaseModel):
    model_config = ConfigDict(extra="allow")  # a later release's keys outlive our updates

    format: Literal[1] = 1
    family: _Key
    """Shared with the reruns of the same job."""
    turn: int = Field(default=0, ge=0)
    """Its place in the family: 0 for the first submission, and higher for each rerun."""
    batch: _Key
    """Shared by the arrays that one request took, which `part` counts from 0."""
    part: int = Field(default=0, ge=0)
    time: _Time
    id: _Id = ""
    """Empty until the job is known."""
    submitted: _Time | None = None
    """The job's submit time by the scheduler's clock."""
    name: _Text
    tasks: tuple[int, ...] = ()
    task_ids: tuple[_Id, ...] = ()
    request: dict[str, str]
    """The fields as they were typed."""
    settled: dict[str, _Text]
    """The fields with what we chose for the user."""
    script: str
    command: str
    arguments: tuple[str, ...] = ()
    working_directory: _Text = ""
    clusters: tuple[_Text, ...] = ()
    """The other clusters that the script asks for."""
    output: _Text
    error: _Text = ""
    sender: Sender | None = None
    closed: bool = False
    """It got no answer, and no job turned up for it in time."""
    outcomes: tuple[Report, ...] = ()

    @field_validator("outcomes")
    @classmethod
    def _in_range(cls, outcomes: tuple[Report, ...]) -> tuple[Report, ...]:
        for report in outcomes:
            times = (time or 0 for time in (report.submit, report.start, report.end))
            numbers = (abs(value) for value in report if isinstance(value, int | float))
            if not all(0 <= time <= LATEST_TIME for time in times):
                raise ValueError("a time is out of range")
            if not all(number < 2**64 for number in numbers):
                raise ValueError("a number is out of range")
            if not all(value.isprintable() for value in report if isinstance(value, str)):
                raise ValueError("a text holds a control character")
        return outcomes

    @field_serializer("outcomes")
    def _by_name(self, outcomes: tuple[Report, ...]) -> list[dict[str, object]]:
        usual = Report._field_defaults
        fields = (report._asdict().items() for report in outcomes)
        return [{k: v for k, v in each if k not in usual or v != usual[k]} for each in fields]

    @property
    def number(self) -> str:
        return number_of(self.id)

    @property
    def key(self) -> str:
        """It is unique, and stays the same once the job's id is known."""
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
        """Whether that task is among those that it submitted. None is a plain job's."""
        if task is None or not self.tasks:
            return task is None and not self.tasks
        position = bisect_left(self.tasks, task)
        return self.tasks[position : position + 1] == (task,)
