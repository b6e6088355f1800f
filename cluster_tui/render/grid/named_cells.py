"""The two zooms that name each node: a symbol for each core, and a bar."""

from abc import abstractmethod
from collections.abc import Sequence
from math import ceil

from cluster_tui.model.hosts import short_name
from cluster_tui.model.node import Node, NodeState
from cluster_tui.model.units import format_size
from cluster_tui.render.grid import symbols
from cluster_tui.render.grid.cells import Cells, Match, NodeCell
from cluster_tui.render.grid.owners import Owners
from cluster_tui.render.grid.sections import Section
from cluster_tui.render.grid.symbols import Runs, Symbol, is_blank, state_tag, state_word
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, clip, fit, recolor, span

MATCH_MARK = ">"
ESTIMATE_MARK = "~"
BAR_FREE = symbols.FREE._replace(char="·")
BAR_USED = Symbol("■", styles.ALLOCATED, "allocated")
_MEMORY_WIDTH = 6
_BAR_WIDTH = 8
_WORDLESS = frozenset({NodeState.IDLE, NodeState.MIXED, NodeState.ALLOCATED})


class _NamedCells(Cells):
    """Draws each node as a name, a head and a body of symbols.

    A word for the node's state replaces the body of a blank node, and otherwise goes after the body
    or below it.
    """

    def __init__(self, section: Section, width: int, owners: Owners | None) -> None:
        nodes = section.nodes
        self._owners = owners
        self._width = width
        self._name_width = min(section.name_width, max(4, width // 3))
        worded = [node for node in nodes if node.planned or node.state not in _WORDLESS]
        tag_widths = [len(state_word(node)) for node in worded if not is_blank(node)]
        blank_widths = [len(state_word(node)) for node in worded if is_blank(node)]
        self._lines, body = self._shape(nodes[0], width - self._head_width())
        self._body_width = max([body, *blank_widths])

        plain_width = self._head_width() + self._body_width
        tagged_width = plain_width + 1 + max(tag_widths) if tag_widths else plain_width
        plain_columns, tagged_columns = (
            max(1, (width + 2) // (size + 2)) for size in (plain_width, tagged_width)
        )
        rows = ceil(len(nodes) / plain_columns)
        lines_if_below = rows * self._lines + (
            min(rows, len(tag_widths)) if self._lines == 1 else 0
        )
        lines_if_after = ceil(len(nodes) / tagged_columns) * self._lines
        self._tag_after = tagged_width <= width and lines_if_after <= lines_if_below
        self._tag_below = bool(tag_widths) and not self._tag_after
        self.columns = tagged_columns if self._tag_after else plain_columns
        self.pitch = (width + 2) // self.columns

    @abstractmethod
    def _head_width(self) -> int: ...

    @abstractmethod
    def _shape(self, node: Node, room: int) -> tuple[int, int]:
        """Returns the number of lines and the width of the body."""

    @abstractmethod
    def _head(self, cell: NodeCell) -> Line:
        """Returns what is drawn between the name and the body."""

    @abstractmethod
    def _body(self, cell: NodeCell, offset: int) -> Line: ...

    def _blank_body(self, node: Node) -> Line:
        return state_tag(node)

    def arrange(self, nodes: Sequence[Node]) -> list[Sequence[Node]]:
        rows = ceil(len(nodes) / self.columns)
        return [nodes[row::rows] for row in range(rows)]  # down the columns, like ls

    def height(self, row: Sequence[Node]) -> int:
        if self._tag_below and any(state_word(node) and not is_blank(node) for node in row):
            return max(2, self._lines)
        return 1 if self._lines > 1 and all(map(is_blank, row)) else self._lines

    def line(self, row: Sequence[NodeCell], offset: int) -> Line:
        line: Line = []
        for cell in row[:-1]:
            line += fit(self._cell(cell, offset), self.pitch - 2) + span(" │", styles.FAINT)
        return line + clip(self._cell(row[-1], offset), self._width - self.pitch * len(row[:-1]))

    def _cell(self, cell: NodeCell, offset: int) -> Line:
        node = cell.node
        head: Line = self._head(cell) if offset == 0 else []
        body: Line = []
        if is_blank(node):
            body = self._blank_body(node) if offset == 0 else []
        else:
            body = self._body(cell, offset) if offset < self._lines else []
            if offset == 0 and self._tag_after and state_word(node):
                body = fit(body, self._body_width + 1) + state_tag(node)
            elif offset == 1 and self._tag_below:
                head = span(" ") + state_tag(node)
        if offset and body:
            head = fit(head, self._head_width())
        if cell.match is Match.NO:
            head, body = recolor(head, styles.FAINT), recolor(body, styles.FAINT)
        return head + body if offset else self._name(cell) + head + body

    def _name(self, cell: NodeCell) -> Line:
        name, width = short_name(cell.node.name), self._name_width
        # A long name loses its start, as names differ at their ends.
        text = name.ljust(width) if len(name) <= width else f"…{name[1 - width :]}"
        style = {Match.YES: styles.MATCH, Match.NO: styles.FAINT}.get(cell.match, styles.PLAIN)
        mark = span(MATCH_MARK if cell.match is Match.YES else " ", style)
        return mark + span(text, styles.CURSOR + styles.BOLD if cell.under_cursor else style)


class CoreCells(_NamedCells):
    """Draws a symbol for each core and GPU, over as many lines as it takes."""

    def _head_width(self) -> int:
        return 1 + self._name_width + _MEMORY_WIDTH + 2

    def _shape(self, node: Node, room: int) -> tuple[int, int]:
        cores, gpus = max(1, node.cores_total), node.gpus_total
        room = max(room, 4)
        lines = ceil((cores + gpus) / room)
        while ceil(cores / lines) + (1 + ceil(gpus / lines) if gpus else 0) > room:
            lines += 1
        self._cores_a_line = ceil(cores / lines)
        # All GPUs go on the first line where there is room, to be counted at a glance.
        self._gpus_a_line = min(gpus, room - self._cores_a_line - 1)
        return lines, self._cores_a_line + (1 + self._gpus_a_line if gpus else 0)

    def _head(self, cell: NodeCell) -> Line:
        node, free = cell.node, cell.node.memory_free
        if not node.usable:
            text = "-"
        elif free is None:
            text = "?"
        else:
            text = format_size(free)
        mark = ESTIMATE_MARK if self._owners and self._owners.estimated(node) else ""
        style = styles.PLAIN if cell.free else styles.FAINT
        return span(f"{text:>{_MEMORY_WIDTH}}{mark:>2}", style)

    def _blank_body(self, node: Node) -> Line:
        return state_tag(node) + span(f"  {node.reason}", styles.FAINT)

    def _body(self, cell: NodeCell, offset: int) -> Line:
        node, owners = cell.node, self._owners
        if owners and node.slots:
            cores = owners.in_place(node, cell.free)
        else:
            cores = symbols.idle_cores(node, cell.free)
            cores += owners.cores(node) if owners else symbols.busy_cores(node)
        line = symbols.draw(cores, offset * self._cores_a_line, (offset + 1) * self._cores_a_line)
        if node.gpus:
            gpus = symbols.idle_gpus(node, cell.free)
            gpus += owners.gpus(node) if owners else symbols.busy_gpus(node)
            drawn = symbols.draw(gpus, offset * self._gpus_a_line, (offset + 1) * self._gpus_a_line)
            line = fit(line, self._cores_a_line + 1) + drawn
        return line


class BarCells(_NamedCells):
    """Draws a short bar, and then the number of free cores and GPUs."""

    def _head_width(self) -> int:
        return 1 + self._name_width + 1

    def _shape(self, node: Node, room: int) -> tuple[int, int]:
        self._digits = len(str(node.cores_total))
        self._gpu_digits = len(str(node.gpus_total))
        return 1, _BAR_WIDTH + 1 + self._digits + (self._gpu_digits + 2 if node.gpus else 0)

    def _head(self, cell: NodeCell) -> Line:
        return span(" ")

    def _body(self, cell: NodeCell, offset: int) -> Line:
        node = cell.node
        unavailable, _ = symbols.idle_cores(node, cell.free)
        used = self._owners.cores(node) if self._owners else [(BAR_USED, node.cores_busy)]
        runs = _scaled([*used, (BAR_FREE, cell.free), unavailable], _BAR_WIDTH)
        line = fit(symbols.draw(runs, 0, _BAR_WIDTH), _BAR_WIDTH)
        line += span(
            f" {cell.free if node.use_known else '?':>{self._digits}}",
            styles.FREE if cell.free else styles.FAINT,
        )
        if node.gpus:
            gpus = node.gpus_idle if cell.free else 0
            text = f" {'?' if gpus is None else gpus:>{self._gpu_digits}}{symbols.GPU_FREE.char}"
            line += span(text, styles.FREE if gpus else styles.FAINT)
        return line


def _scaled(runs: Runs, width: int) -> Runs:
    """Scales the runs to the width.

    Each keeps at least one symbol, while there is room for that.
    """
    runs = [run for run in runs if run[1] > 0][-width:]
    total = sum(count for _, count in runs)
    sizes = [1] * len(runs)
    for _ in range(width - len(runs) if runs else 0):
        neediest = max(range(len(runs)), key=lambda i: runs[i][1] * width / total - sizes[i])
        sizes[neediest] += 1
    return [(symbol, size) for (symbol, _), size in zip(runs, sizes, strict=True)]
