"""How a query to a scheduler is declared.

A query is a frozen dataclass. Its fields are its parameters, and its class variables say how
often it is asked. An adapter answers it in a method marked with `@answers`, and `Cluster` runs it.
"""

import re
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, ClassVar, Generic, Protocol, TypeVar

T = TypeVar("T")
R = TypeVar("R")


class Lane(Enum):
    """The queries of one lane run one at a time. A slow lane does not hold up the others."""

    CLUSTER = auto()
    """The lists of the whole cluster, which can take seconds."""
    OWN_JOBS = auto()
    """The user's jobs in the queue, and any single job."""
    ACCOUNTING = auto()
    """Finished jobs, which can take a minute."""
    SET_UP = auto()
    """The small queries that are asked once, such as the version or the user's QOS."""


@dataclass(frozen=True)
class Query(Generic[T]):
    """A question whose answer has the type T. It is not asked under --anonymize."""

    name: ClassVar[str]
    """The word for the query in notices, in `doctor` and in the names of files."""
    lane: ClassVar[Lane] = Lane.SET_UP
    every: ClassVar[int] = 1
    """The number of intervals between two polls, while something subscribes to the query."""
    follows_refresh: ClassVar[bool] = True
    """The refresh key asks it again ahead of its time."""
    shared: ClassVar[bool] = True
    """A recent reply to another dashboard of the same user can stand in for a poll."""

    @property
    def key(self) -> str:
        """Returns a word for a file's name, which differs if the parameters do."""
        word = re.sub(r"\W+", "-", self.name)
        if not vars(self):
            return word
        return f"{word}-{zlib.crc32(ascii(self).encode()):08x}"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class Parsed(Generic[R]):
    """The records of one reply. An adapter can add its own facts in a subclass."""

    records: tuple[R, ...]
    notices: tuple[str, ...] = ()
    written_at: float | None = None
    """The time at which the scheduler wrote the reply, if the reply reveals it."""


class Aliases(Protocol):
    def alias(self, kind: str, name: str) -> str:
        """Returns the stand-in for a name, such as user3. An empty name stays empty."""


class ListQuery(Query[Parsed[Any]], Generic[R]):
    """A query for a list of records, which is in the snapshot and can be captured and anonymized.

    An adapter may answer with records of its own type, which its `assemble` turns into R.
    """

    lane = Lane.CLUSTER
    record: ClassVar[Any]
    """R, which is a named tuple."""
    kept: ClassVar[str] = ""
    """The fields that anonymizing keeps, separated by spaces."""
    aliased: ClassVar[Mapping[str, str]] = {}
    """The fields whose names are replaced, each with the kind of its stand-ins.

    A field that is neither kept nor aliased gets its default, so a new field cannot leak.
    """
    optional: ClassVar[bool] = False
    """No notice is shown if a site or a saved folder lacks this list."""
    captured: ClassVar[bool] = True

    def in_order(self, records: Iterable[R]) -> tuple[R, ...]:
        """Returns the records as the snapshot holds them."""
        return tuple(records)

    def anonymized(self, record: R, aliases: Aliases) -> R:
        fields = {name: getattr(record, name) for name in self.kept.split()}
        for name, kind in self.aliased.items():
            value = getattr(record, name)
            if isinstance(value, str):
                fields[name] = aliases.alias(kind, value)
            else:
                fields[name] = tuple(aliases.alias(kind, item) for item in value)
        anonymous: R = self.record(**fields)
        return anonymous
