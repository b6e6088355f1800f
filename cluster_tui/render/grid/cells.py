"""What each zoom provides to draw the nodes of one section."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from enum import Enum, auto
from typing import NamedTuple

from cluster_tui.model.node import Node
from cluster_tui.render.layout.line import Line


class Match(Enum):
    """A match says whether the search finds a node. It is UNASKED if there is no search."""

    UNASKED = auto()
    YES = auto()
    NO = auto()


class NodeCell(NamedTuple):
    node: Node
    free: int
    """The section's partition can have this many of the node's cores."""
    match: Match
    under_cursor: bool


class Cells(ABC):
    """Draws the nodes of one section, which all have the same hardware and so the same shape."""

    columns: int
    pitch: int
    """The cells of a row start this many characters apart."""
    margin = 0

    @abstractmethod
    def arrange(self, nodes: Sequence[Node]) -> list[Sequence[Node]]:
        """Divides the nodes into rows."""

    @abstractmethod
    def height(self, row: Sequence[Node]) -> int: ...

    @abstractmethod
    def line(self, row: Sequence[NodeCell], offset: int) -> Line: ...
