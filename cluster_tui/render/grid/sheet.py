"""The sections laid out one below the other."""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import partial

from cluster_tui.model.free import cores_free_in
from cluster_tui.model.node import Node
from cluster_tui.model.selection import Selection
from cluster_tui.render.grid.cells import Cells, Match, NodeCell
from cluster_tui.render.grid.map_cells import MapCells
from cluster_tui.render.grid.named_cells import BarCells, CoreCells
from cluster_tui.render.grid.owners import Owners
from cluster_tui.render.grid.sections import Section, header, sections
from cluster_tui.render.layout.line import Line
from cluster_tui.render.layout.sheet import Sheet, Spot, Subject, SubjectKind


class Zoom(StrEnum):
    CORES = "cores"
    BARS = "bars"
    MAP = "map"


_LINES_KEPT = 300  # a few screens; a line of the map is 150 nodes
_CELLS: dict[Zoom, Callable[[Section, int, Owners | None], Cells]] = {
    Zoom.CORES: CoreCells,
    Zoom.BARS: BarCells,
    Zoom.MAP: MapCells,
}


@dataclass(frozen=True)
class GridOptions:
    zoom: Zoom = Zoom.CORES
    owners: Owners | None = None
    only_matches: bool = False
    short_headers: bool = False
    spaced: bool = True
    """If true, a blank line separates the sections."""


@dataclass
class _Block:
    """A block is one section's place in the grid: its header's line, and its rows."""

    section: Section
    cells: Cells
    top: int
    rows: range
    header: Line | None = None


class Grid(Sheet):
    def __init__(
        self, selection: Selection, options: GridOptions, width: int, before: "Grid | None" = None
    ) -> None:
        """Reuses the sections of the grid `before`, at any zoom, if it has the same nodes."""
        self._snapshot = selection.snapshot
        self._options = options
        self._width = width
        self._highlighted: frozenset[str] | None = None
        self._rows: list[Sequence[Node]] = []
        self._blocks: list[_Block] = []
        self._drawn: dict[int, Line] = {}
        self.tops: list[int] = []
        nodes = selection.nodes if options.only_matches else selection.snapshot.nodes
        self._contents: object = nodes, selection.partitions, selection.filter.partitions
        if before and before._contents == self._contents:
            shown = [block.section for block in before._blocks]
        else:
            shown = sections(selection, nodes)
        y = 0
        for section in shown:
            if options.spaced and y > 0:
                y += 1
            cells = _CELLS[options.zoom](section, width, options.owners)
            rows = cells.arrange(section.nodes)
            first = len(self._rows)
            self._blocks.append(_Block(section, cells, y, range(first, first + len(rows))))
            self._rows += rows
            y += 1
            for height in map(cells.height, rows):
                self.tops.append(y)
                y += height
        self.height = y

    def highlight(self, names: frozenset[str] | None) -> None:
        self._highlighted = names
        self._drawn.clear()

    def line(self, y: int, cursor: Spot | None = None) -> Line:
        block = self._block_at(y)
        if y == block.top:
            if block.header is None:
                short = self._options.short_headers
                block.header = header(block.section, self._snapshot, self._width, short=short)
            return block.header
        row = self.row_at(y)
        if cursor and cursor.row == row:
            return self._draw(block, row, y, cursor)
        if y not in self._drawn:
            if len(self._drawn) > _LINES_KEPT:
                self._drawn.clear()
            self._drawn[y] = self._draw(block, row, y, None)
        return self._drawn[y]

    def _draw(self, block: _Block, row: int, y: int, cursor: Spot | None) -> Line:
        if (offset := y - self.tops[row]) >= self.row_height(row):
            return []
        free_in = partial(cores_free_in, self._snapshot, block.section.partition)
        cells = [
            NodeCell(node, free_in(node), self._match(node), cursor == (row, column))
            for column, node in enumerate(self._rows[row])
        ]
        return block.cells.line(cells, offset)

    def _match(self, node: Node) -> Match:
        if self._highlighted is None:
            return Match.UNASKED
        return Match.YES if node.name in self._highlighted else Match.NO

    def _block_at(self, y: int) -> _Block:
        return self._blocks[max(0, bisect_right(self._blocks, y, key=lambda block: block.top) - 1)]

    def _cells_of(self, row: int) -> Cells:
        return self._block_at(self.tops[row]).cells

    def heading(self, y: int) -> int:
        return self._block_at(y).top

    def row_height(self, row: int) -> int:
        return self._cells_of(row).height(self._rows[row])

    def columns(self, row: int) -> int:
        return len(self._rows[row])

    def column_at(self, row: int, x: int) -> int:
        cells = self._cells_of(row)
        return min(max(0, (x - cells.margin) // cells.pitch), self.columns(row) - 1)

    def x_of(self, spot: Spot) -> int:
        cells = self._cells_of(spot.row)
        return cells.margin + spot.column * cells.pitch + cells.pitch // 2

    def subject(self, spot: Spot) -> Subject:
        partition = self._block_at(self.tops[spot.row]).section.partition
        return Subject(SubjectKind.NODE, self._rows[spot.row][spot.column].name, partition.name)

    def find(self, subject: Subject) -> Spot | None:
        if (node := self._snapshot.node_by_name.get(subject.name)) is None:
            return None
        # The subject's partition is tried first, but the same node under another will do.
        blocks = sorted(self._blocks, key=lambda b: b.section.partition.name != subject.partition)
        for block in blocks:
            for row in block.rows:
                if node in self._rows[row]:
                    return Spot(row, self._rows[row].index(node))
        return None

    def nodes_between(self, top: int, bottom: int) -> Iterator[Node]:
        for row in self._rows[self.row_at(top) : self.row_at(bottom) + 1]:
            yield from row

    def next_match(self, start: Spot, *, backwards: bool = False) -> Spot | None:
        """Returns the next highlighted node in the order of names, wrapping round at the end."""
        names = self._highlighted or frozenset()
        here = self._block_at(self.tops[start.row])
        order = [(block, node) for block in self._blocks for node in block.section.nodes]
        if backwards:
            order.reverse()
        current = self._rows[start.row][start.column]
        position = next(i for i, (b, node) in enumerate(order) if node is current and b is here)
        for block, node in order[position + 1 :] + order[: position + 1]:
            if node.name in names:
                return self.find(Subject(SubjectKind.NODE, node.name, block.section.partition.name))
        return None
