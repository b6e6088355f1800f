"""The widest zoom: one character for each node."""

from collections.abc import Sequence

from rich.segment import Segment

from cluster_tui.model.hosts import short_name
from cluster_tui.model.node import Node, NodeState
from cluster_tui.render.grid import symbols
from cluster_tui.render.grid.cells import Cells, Match, NodeCell
from cluster_tui.render.grid.owners import Owners
from cluster_tui.render.grid.sections import Section
from cluster_tui.render.grid.symbols import Symbol
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, fit, span

MAP_NO_MATCH = Symbol("'", styles.FAINT, "no match")
MAP_IDLE = symbols.FREE._replace(meaning="idle")
MAP_PARTLY = Symbol("▂▃▅", styles.GOOD, "partly free")
MAP_FULL = Symbol("▇", styles.ALLOCATED, "full")
MAP_STATES = {
    state: Symbol(char, styles.of_node_state(state), meaning)
    for state, char, meaning in (
        (NodeState.DOWN, "X", "down"),
        (NodeState.DRAINED, "D", "drained"),
        (NodeState.DRAINING, "d", "draining"),
        (NodeState.MAINTENANCE, "M", "maintenance"),
        (NodeState.RESERVED, "R", "reserved"),
        (NodeState.PLANNED, "P", "planned"),
        (NodeState.UNKNOWN, "?", "unknown"),
    )
}


class MapCells(Cells):
    """Draws rows of one character a node, each after the name of the row's first node."""

    pitch = 1

    def __init__(self, section: Section, width: int, owners: Owners | None) -> None:
        self._owners = owners
        self.margin = min(section.name_width, width // 3) + 2
        room = max(1, width - self.margin)
        self.columns = room - room % 10 or room  # in tens, so that positions can be counted

    def arrange(self, nodes: Sequence[Node]) -> list[Sequence[Node]]:
        return [nodes[start : start + self.columns] for start in range(0, len(nodes), self.columns)]

    def height(self, row: Sequence[Node]) -> int:
        return 1

    def line(self, row: Sequence[NodeCell], offset: int) -> Line:
        name = span(f" {short_name(row[0].node.name)}", styles.FAINT)
        line = fit(name, self.margin - 1) + span(" ")
        for cell in row:
            if cell.under_cursor:  # a block in reverse video would look like another block
                line += span("◆", styles.CURSOR)
            else:
                symbol = self._symbol(cell)
                line += span(symbol.char, symbol.style)
        return list(Segment.simplify(line))

    def _symbol(self, cell: NodeCell) -> Symbol:
        node = cell.node
        if cell.match is Match.NO:
            return MAP_NO_MATCH
        if self._owners and node.cores_allocated and (runs := self._owners.cores(node)):
            return runs[0][0]
        if node.state in MAP_STATES:
            return symbols.UNAVAILABLE if self._owners else MAP_STATES[node.state]
        if not node.use_known:
            return symbols.USE_UNKNOWN
        if not node.cores_allocated:
            return MAP_IDLE if cell.free else symbols.UNAVAILABLE
        if not cell.free:
            return MAP_FULL
        level = len(MAP_PARTLY.char) * (node.cores_total - cell.free) // node.cores_total
        return MAP_PARTLY._replace(char=MAP_PARTLY.char[level])
