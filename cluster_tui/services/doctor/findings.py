"""The facts of a check-up."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple


class Status(StrEnum):
    FINE = "fine"
    NOTE = "note"
    """Something is lacking, but the rest works."""
    FAULT = "fault"


class Finding(NamedTuple):
    subject: str
    text: str
    status: Status = Status.FINE
    fix: str = ""
    exit_code: int = 0


class Cost(NamedTuple):
    """Measures what one query costs."""

    part: str
    commands: tuple[str, ...]
    seconds: float
    records: int | None
    every: float
    """An open dashboard repeats the query after this many seconds."""


@dataclass
class CheckGroup:
    title: str
    findings: list[Finding] = field(default_factory=list)
    costs: list[Cost] = field(default_factory=list)

    def add(self, subject: str, text: str) -> None:
        self.findings.append(Finding(subject, text))

    def note(self, subject: str, text: str, fix: str = "") -> None:
        self.findings.append(Finding(subject, text, Status.NOTE, fix))

    def fault(self, subject: str, text: str, fix: str, exit_code: int = 1) -> None:
        self.findings.append(Finding(subject, text, Status.FAULT, fix, exit_code))
