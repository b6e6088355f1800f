"""A record of each submission, in a file of its own: homes are on NFS, where locks are no help."""

import hashlib
import json
import os
import re
import secrets
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal

from platformdirs import user_state_path
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_serializer

from cluster_tui.model.report import Report, number_of

FORMAT = 1
UNANSWERED = "unanswered"
_NAME = re.compile(r"(\w+)-(\d+)-[0-9a-f]+\.json")


class Record(BaseModel):
    """docs/tracking.md describes the format."""

    model_config = ConfigDict(extra="allow")  # a later release's keys outlive our updates

    format: Literal[1] = 1
    key: str = Field(default_factory=lambda: secrets.token_hex(4), pattern="^[0-9a-f]+$")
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
    parts: tuple[str, ...] = ()
    """The other arrays that the same request took."""
    reruns: tuple[str, ...] = ()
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
        return f"{self.number or UNANSWERED}-{self.time}-{self.key}.json"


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

    def save(self, record: Record) -> None:
        try:
            write_privately(self.folder / record.file_name, record.model_dump_json(indent=1))
        except OSError as error:
            self.notices[f"cannot keep a record in {self.folder}: {error.strerror}"] = None

    def discard(self, record: Record) -> None:
        with suppress(OSError):
            (self.folder / record.file_name).unlink()

    def change(self, record: Record, changes: Callable[[Record], dict[str, object]]) -> None:
        """From the file as it is now, which another instance may have changed."""
        if latest := self._load(record.file_name):
            self.save(latest.model_copy(update=changes(latest)))

    def find(self, numbers: set[str]) -> dict[str, Record]:
        """Ids wrap around, so the latest of each stands."""
        latest = {number: name for _, number, name in sorted(self._names()) if number in numbers}
        return {number: found for number, name in latest.items() if (found := self._load(name))}

    def since(self, moment: int) -> list[Record]:
        names = (name for time, _, name in sorted(self._names()) if time >= moment)
        return list(filter(None, map(self._load, names)))

    def _names(self) -> Iterator[tuple[int, str, str]]:
        with suppress(OSError):
            for path in self.folder.iterdir():
                if match := _NAME.fullmatch(path.name):
                    yield int(match[2]), match[1], path.name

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
