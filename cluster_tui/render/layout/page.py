"""A sheet of text and labelled facts, some lines of which lead elsewhere."""

import textwrap
from collections.abc import Sequence

from rich.cells import chop_cells
from rich.style import Style

from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, clip, fit, recolor, span
from cluster_tui.render.layout.sheet import Sheet, Spot, Subject, SubjectKind
from cluster_tui.render.layout.table import text_table

LABEL_WIDTH = 14
_READABLE_WIDTH = 110


class Page(Sheet):
    def __init__(self, width: int) -> None:
        self.width = width
        self.height = 0
        self.tops: list[int] = []
        self._lines: list[Line] = []
        self._subjects: list[Subject] = []

    def add(self, line: Line, leads_to: Subject | None = None) -> None:
        """Appends a line. The cursor can stop on it if it leads to a subject."""
        if leads_to:
            self.tops.append(self.height)
            self._subjects.append(leads_to)
        self._lines.append(clip(span(" ") + line, self.width))
        self.height += 1

    def title(self, text: str) -> None:
        if self.height:
            self.add([])
        self.add(span(text, styles.TITLE))

    def text(self, text: str, style: Style = styles.PLAIN, *, indent: int = 0) -> None:
        for part in wrap(text, self.width - 2 - indent):
            self.add(span(" " * indent + part, style))

    def fact(self, label: str, value: str, style: Style = styles.PLAIN) -> None:
        """Adds a label with its wrapped value. An empty value adds nothing."""
        for part in wrap(value, self.width - 2 - LABEL_WIDTH):
            self.add(fit(span(label, styles.FAINT), LABEL_WIDTH) + span(part, style))
            label = ""

    def link(self, label: str, value: str, leads_to: Subject) -> None:
        self.add(fit(span(label, styles.FAINT), LABEL_WIDTH) + span(value), leads_to)

    def table(
        self, titles: Sequence[str], rows: Sequence[tuple[str, ...]], leads_to: Sequence[Subject]
    ) -> None:
        table = text_table(titles, rows, SubjectKind.OTHER, self.width)
        for line, subject in zip(table.lines(), [None, *leads_to], strict=True):
            self.add(line[1:], subject)

    def line(self, y: int, cursor: Spot | None = None) -> Line:
        if cursor and self.tops[cursor.row] == y:
            return recolor(fit(self._lines[y], self.width), styles.CURSOR)
        return self._lines[y]

    def subject(self, spot: Spot) -> Subject:
        return self._subjects[spot.row]

    def find(self, subject: Subject) -> Spot | None:
        return Spot(self._subjects.index(subject)) if subject in self._subjects else None


def message(text: str, width: int, style: Style = styles.FAINT) -> Page:
    """Returns the page that a view shows while it has nothing else."""
    page = Page(width)
    page.add([])
    page.text(text, style)
    return page


def wrap(text: str, width: int) -> list[str]:
    width = min(max(8, width), _READABLE_WIDTH)
    lines = textwrap.wrap(text, width, break_on_hyphens=False)
    return [part for line in lines for part in chop_cells(line, width)]  # wide letters count twice
