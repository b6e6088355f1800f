"""A sheet is a picture of any height that draws only the lines asked for.

The dashboard scrolls over one and moves a cursor on it; a printout writes all of its lines.
"""

from abc import ABC, abstractmethod
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from enum import Enum, auto
from typing import NamedTuple

from cluster_tui.render.layout.line import Line


class SubjectKind(Enum):
    NODE = auto()
    JOB = auto()
    ARRAY = auto()
    USER = auto()
    ACCOUNT = auto()
    PARTITION = auto()
    CLUSTER = auto()
    SLOT = auto()
    BOOKING = auto()
    OTHER = auto()


class Subject(NamedTuple):
    """Identifies what the cursor is on, in terms that outlast a refresh."""

    kind: SubjectKind
    name: str
    partition: str = ""
    array: str = ""


class Spot(NamedTuple):
    row: int
    column: int = 0


class Sheet(ABC):
    height: int
    tops: Sequence[int]
    """This holds the first line of each row that the cursor can be on."""

    @abstractmethod
    def line(self, y: int, cursor: Spot | None = None) -> Line: ...

    @abstractmethod
    def subject(self, spot: Spot) -> Subject: ...

    @abstractmethod
    def find(self, subject: Subject) -> Spot | None: ...

    def heading(self, y: int) -> int | None:
        """Returns the line that is pinned to the top of the screen when scrolled to line `y`."""
        return None

    def row_height(self, row: int) -> int:
        return 1

    def columns(self, row: int) -> int:
        return 1

    def column_at(self, row: int, x: int) -> int:
        return 0

    def x_of(self, spot: Spot) -> int:
        return 0

    def row_at(self, y: int) -> int:
        return max(0, bisect_right(self.tops, y) - 1)

    def lines(self) -> Iterator[Line]:
        return map(self.line, range(self.height))
