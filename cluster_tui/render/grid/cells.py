"""What each zoom provides to draw the nodes of one section."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from cluster_tui.model.node import Node
from cluster_tui.render.layout.line import Line


class Match(Enum):
    UNASKED = auto()
    YES = auto()
    NO = auto()


class NodeCell(NamedTuple):
    node: Node
    free: int
    """Cores that the section's partition can have."""
    match: Match
    under_cursor: bool


class Cells(ABC):
    """All nodes of a section have the same hardware, and so the same shape."""

    columns: int
    pitch: int
    margin = 0

    @abstractmethod
    def arrange(self, nodes: Sequence[Node]) -> list[Sequence[Node]]:
        """The rows."""

    @abstractmethod
    def height(self, row: Sequence[Node]) -> int: ...

    @abstractmethod
    def line(self, row: Sequence[NodeCell], offset: int) -> Line: ...
