"""A record of each submission, in a file of its own: homes are on NFS, where locks are no help."""

import hashlib
import json
import os
import re
import secrets
import tempfile
import time
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from platformdirs import user_state_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer

from cluster_tui.model.report import Report, number_of
from cluster_tui.model.text import natural_key

FORMAT = 1
UNANSWERED = "unanswered"
_NAME = re.compile(r"(\w+)-(\d+)-([0-9a-f]+)-[0-9a-f]+-\d+\.json")
_SETTLED = 2  # seconds; a folder's time is too coarse to tell of a change before that


def new_key() -> str:
    return secrets.token_hex(4)


class _Name(NamedTuple):
    time: int
    order: str
    number: str
    family: str
    text: str


class Record(BaseModel):
    """docs/tracking.md describes the format."""

    model_config = ConfigDict(extra="allow")  # a later release's keys outlive our updates

    format: Literal[1] = 1
    family: str = Field(pattern="^[0-9a-f]+$")
    """Shared with the reruns of the same job."""
    batch: str = Field(pattern="^[0-9a-f]+$")
    """Shared by the arrays that one request took, which `part` counts from 0."""
    part: int = Field(default=0, ge=0)
    time: int
    id: str = ""
    """Empty until the scheduler has answered."""
    name: str
    tasks: tuple[int, ...] = ()
    task_ids: tuple[str, ...] = ()
    request: dict[str, str]
    """As it was typed."""
    settled: dict[str, str]
    """With what we chose for the user."""
    script: str
    command: str
    output: str
    error: str = ""
    outcomes: tuple[Report, ...] = ()

    @field_serializer("outcomes")
    def _by_name(self, outcomes: tuple[Report, ...]) -> list[dict[str, object]]:
        usual = Report._field_defaults
        fields = (report._asdict().items() for report in outcomes)
        return [{k: v for k, v in each if k not in usual or v != usual[k]} for each in fields]

    @property
    def number(self) -> str:
        return number_of(self.id)

    @property
    def file_name(self) -> str:
        return (
            f"{self.number or UNANSWERED}-{self.time}-{self.family}-{self.batch}-{self.part}.json"
        )


def state_folder() -> Path:
    return user_state_path("cluster-tui")


def cluster_folder(label: str, *identity: str) -> Path:
    digest = hashlib.sha256("\0".join(identity).encode()).hexdigest()[:8]
    return state_folder() / "jobs" / f"{re.sub(r'[^A-Za-z0-9_.-]+', '_', label)[:40]}-{digest}"


def write_privately(path: Path, text: str) -> None:
    """A reader sees the old file or the new one, never a part."""
    for folder in reversed(path.parents):
        if not folder.exists():
            folder.mkdir(mode=0o700, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with os.fdopen(handle, "w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(handle)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


class Store:
    """A failure to read or write never stops the work on a job; it leaves a notice."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.notices: dict[str, None] = {}
        self._read: dict[str, tuple[int, Record]] = {}
        """By the file's name, with its inode: each rename brings another."""
        self._listing: tuple[int, list[_Name]] = 0, []

    def save(self, record: Record) -> None:
        try:
            write_privately(self.folder / record.file_name, record.model_dump_json(indent=1))
        except OSError as error:
            self.notices[f"cannot keep a record in {self.folder}: {error.strerror}"] = None

    def discard(self, record: Record) -> None:
        with suppress(OSError):
            (self.folder / record.file_name).unlink()

    def add_outcomes(self, record: Record, reports: Collection[Report]) -> None:
        """To the file as it is now. What another instance adds meanwhile can be seen again."""
        if (latest := self._load(record.file_name)) and not set(reports) <= set(latest.outcomes):
            outcomes = {report.id: report for report in (*latest.outcomes, *reports)}
            self.save(latest.model_copy(update={"outcomes": tuple(outcomes.values())}))

    def find(self, numbers: set[str]) -> dict[str, Record]:
        """Ids wrap around, so the latest of each stands."""
        latest = {name.number: name for name in self._names() if name.number in numbers}
        return {record.number: record for record in self._loaded(latest.values())}

    def since(self, moment: int) -> list[Record]:
        return self._loaded(name for name in self._names() if name.time >= moment)

    def parts(self, record: Record) -> list[Record]:
        """The first of a batch stands for all of it."""
        others = (each for each in self._family(record) if each.batch == record.batch and each.part)
        return [record, *others] if record.part == 0 else [record]

    def reruns(self, record: Record) -> list[Record]:
        family = self._family(record)
        names = [each.file_name for each in family]
        later = family[names.index(record.file_name) + 1 :] if record.file_name in names else []
        return [each for each in later if each.batch != record.batch]

    def _family(self, record: Record) -> list[Record]:
        return self._loaded(name for name in self._names() if name.family == record.family)

    def _loaded(self, names: Iterable[_Name]) -> list[Record]:
        return list(filter(None, (self._load(name.text) for name in names)))

    def _names(self) -> list[_Name]:
        """Oldest first."""
        try:
            changed = self.folder.stat().st_mtime_ns
            if changed != self._listing[0]:
                found = filter(None, (_NAME.fullmatch(path.name) for path in self.folder.iterdir()))
                names = (_Name(int(m[2]), natural_key(m[1]), m[1], m[3], m[0]) for m in found)
                is_settled = time.time() - changed / 1e9 > _SETTLED
                self._listing = changed * is_settled, sorted(names)
        except OSError:
            return []
        return self._listing[1]

    def _load(self, name: str) -> Record | None:
        path = self.folder / name
        try:
            facts = path.stat()
            version = facts.st_ino ^ facts.st_mtime_ns
            if self._read.get(name, (None,))[0] != version:
                self._read[name] = version, _parsed(path.read_text(encoding="utf-8-sig"))
            return self._read[name][1]
        except FileNotFoundError:
            return None
        except (OSError, ValueError, RecursionError) as error:
            cause = "it is damaged" if isinstance(error, ValidationError) else error
            self.notices[f"skipped the record {path}: {getattr(error, 'strerror', cause)}"] = None
            return None


def _parsed(text: str) -> Record:
    document = json.loads(text)
    if isinstance(document, dict) and document.get("format", FORMAT) != FORMAT:
        raise ValueError("its format is that of a later cluster-tui")
    return Record.model_validate(document)
