"""Captures: a folder of replies, with a manifest that says what they are.

An anonymized capture holds parsed records instead. Raw replies hide names in too many places
(paths, environments, comments, keys that a site made up) for any rewriting to be trusted.
"""

import json
import math
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import tzinfo
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast
from zoneinfo import available_timezones

from cluster_tui.model.about import ALL_CAPABILITIES
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.cluster_queries import JobList, NodeList
from cluster_tui.model.command import Command, Reply
from cluster_tui.model.errors import InputError, UnreadableError
from cluster_tui.model.query import ListQuery, Parsed, Query
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import clean
from cluster_tui.model.units import LATEST_TIME
from cluster_tui.schedulers.answering import Asker, Connection, Handler
from cluster_tui.schedulers.base import Options, Scheduler
from cluster_tui.schedulers.demo.reserver import DemoReserver
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.parsing import run_and_parse
from cluster_tui.schedulers.registry import SCHEDULERS
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.transport.saved import SavedFolder

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

T = TypeVar("T")
FORMAT = 1
MANIFEST = "capture.json"
_LARGEST = {
    **dict.fromkeys(("submit", "start", "end", "reason_at"), LATEST_TIME),
    **dict.fromkeys(("cores_total", "total"), 2**20),
    **dict.fromkeys(("places", "gpu_places"), math.inf),  # a bit for each core
}


@dataclass(frozen=True)
class Manifest:
    format: int
    scheduler: str = ""
    name: str = ""
    time: float = 0
    zone: str = "UTC"
    """The times in the replies are in this zone, unless they are epoch times."""
    commands: dict[str, str] = field(default_factory=dict)
    """Maps the name of each file to the command whose reply it holds."""
    parsed: bool = False
    gpu_resource: str = ""
    memory_resource: str = ""
    clusters: tuple[str, ...] = ()
    """In a capture of several clusters, these folders hold the capture of each."""


def raw_files(
    manifest: Manifest, replies: Mapping[str, tuple[Command, Sequence[str]]]
) -> dict[str, str]:
    commands = {name: shlex.join(command.argv) for name, (command, _) in replies.items()}
    files = {name: "".join(lines) for name, (_, lines) in replies.items()}
    return files | manifest_file(replace(manifest, commands=commands))


def parsed_files(manifest: Manifest, snapshot: Snapshot) -> dict[str, str]:
    files = {}
    for query in snapshot.readings:
        if query.captured and snapshot.has(query):
            records, notices = snapshot.records(query), snapshot.reading(query).notices
            document = {"records": _plain(records), "notices": notices}
            files[_file_of(query)] = json.dumps(document, indent=1) + "\n"
    return files | manifest_file(replace(manifest, parsed=True))


def manifest_file(manifest: Manifest) -> dict[str, str]:
    return {MANIFEST: json.dumps(asdict(manifest), indent=1) + "\n"}


def write_folder(folder: Path, files: Mapping[str, str]) -> None:
    """Writes the files privately, since replies can hold what only the cluster's users may see."""
    try:
        for name, text in files.items():
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            (folder / name).touch(mode=0o600, exist_ok=False)
            (folder / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"cannot write to {folder}: {error.strerror}") from error


def read_manifest(folder: SavedFolder) -> Manifest:
    path = folder.files[MANIFEST]
    try:
        document = read_json(folder.lines(path))
        if document.get("format") != FORMAT:
            raise UnreadableError(f"its format is not {FORMAT}; a later cluster-tui may read it")
        manifest = _validated(Manifest, document)
        if any(Path(name).name != name or name in ("", "..") for name in manifest.clusters):
            raise UnreadableError("its clusters are not folders beside it")
        if not (manifest.clusters or manifest.parsed or manifest.scheduler in SCHEDULERS):
            raise UnreadableError(f"the scheduler {manifest.scheduler!r} is not known")
        if manifest.zone != "UTC" and manifest.zone not in available_timezones():
            raise UnreadableError(f"{manifest.zone!r} is not a time zone")
        if not 0 <= manifest.time < LATEST_TIME:
            raise UnreadableError(f"{manifest.time} is not a time")
    except UnreadableError as error:
        raise InputError(f"{path}: {error}") from error
    return manifest


class Recorded(Scheduler):
    """Answers with the records of an anonymized capture."""

    def __init__(self, manifest: Manifest) -> None:
        super().__init__(Options())
        self.name = clean(manifest.scheduler)
        entry = SCHEDULERS.get(manifest.scheduler)
        self._adapter = entry.load(self.options) if entry else None
        self.title = self._adapter.title if self._adapter else self.name
        if self._adapter:
            self.capabilities = self._adapter.capabilities
        elif self.name == "demo":
            self.capabilities = ALL_CAPABILITIES

    def handler_for(self, query: Query[T]) -> Handler[T] | None:
        if isinstance(query, ListQuery) and query.captured:
            return cast(Handler[T], partial(_read_records, query))
        return self._adapter.handler_for(query) if self._adapter else super().handler_for(query)

    async def nodes(self, query: NodeList, connection: Connection) -> Parsed[Any]:
        return await _read_records(query, connection)

    async def jobs(self, query: JobList, connection: Connection) -> Parsed[Any]:
        return await _read_records(query, connection)

    async def timing_rules(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> TimingRules:
        if self._adapter:
            return await self._adapter.timing_rules(asker, snapshot, zone)
        return TimingRules()

    async def submitter(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> "Submitter | None":
        if self._adapter:
            return await self._adapter.submitter(asker, snapshot, zone)
        from cluster_tui.schedulers.demo.submitter import DemoSubmitter

        return DemoSubmitter(None)

    async def reserver(
        self, asker: Asker, snapshot: Snapshot, zone: tzinfo | None
    ) -> Reserver | None:
        if self._adapter:
            return await self._adapter.reserver(asker, snapshot, zone)
        return DemoReserver({})


def captured_queries() -> list[ListQuery[Any]]:
    """Returns every declared list that a capture holds, with its default parameters."""
    return [kind() for kind in ListQuery.__subclasses__() if kind.captured]


def _file_of(query: ListQuery[Any]) -> str:
    return f"parsed-{query.key}.json"


async def _read_records(query: ListQuery[Any], connection: Connection) -> Parsed[Any]:
    def parse(reply: Reply) -> Parsed[Any]:
        document = _cleaned(read_json(reply))
        records = _validated(tuple[query.record, ...], document.get("records"))  # type: ignore[name-defined]
        return Parsed(records, _validated(tuple[str, ...], document.get("notices", ())))

    return await run_and_parse(connection.run, Command((), _file_of(query)), parse)


def _validated(kind: type[T], value: object) -> T:
    from pydantic import TypeAdapter, ValidationError

    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        first = error.errors()[0]
        raise UnreadableError(
            clean(f"{'.'.join(map(str, first['loc']))}: {first['msg']}")
        ) from None


def _plain(value: Any) -> Any:
    """Makes JSON data. Fields go by name, so that later releases can add and reorder them."""
    if hasattr(value, "_asdict"):
        defaults = value._field_defaults
        items = value._asdict().items()
        return {
            key: _plain(item) for key, item in items if key not in defaults or item != defaults[key]
        }
    if isinstance(value, tuple | list | frozenset):
        return list(map(_plain, value))
    return value.value if isinstance(value, Enum) else value


def _cleaned(value: Any, key: str = "") -> Any:
    """Cleans each text and checks each number, since a capture can come from anyone."""
    if isinstance(value, dict):
        return {key: _cleaned(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item, key) for item in value]
    if isinstance(value, int | float) and not abs(value) <= _LARGEST.get(key, 2**64):
        raise UnreadableError(f"{clean(key[:40])} is out of range")
    return clean(value) if isinstance(value, str) else value
