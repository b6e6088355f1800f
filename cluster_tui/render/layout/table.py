"""A table that gives up its least needed columns as the screen narrows."""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Generic, TypeVar

from rich.cells import cell_len
from rich.segment import Segment

from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, clip, fit, recolor, span, width_of
from cluster_tui.render.layout.sheet import Sheet, Spot, Subject, SubjectKind

Row = TypeVar("Row")
ROOMY = 100
UNBOUNDED = 1_000_000
"""A table of this width cuts nothing and leaves nothing out."""
_FEW_COLUMNS = 5


@dataclass(frozen=True)
class Column(Generic[Row]):
    title: str
    cell: Callable[[Row, int], Line]
    width: int
    widest: int = 0
    """The column may grow to this width if there is room to spare."""
    right: bool = False
    expendable: int = 0
    """Columns with higher values are dropped first. A column with 0 is never dropped."""


@lru_cache(maxsize=256)
def _blanks(count: int) -> Sequence[Segment]:
    return span(" " * count) if count else ()


class Table(Sheet, Generic[Row]):
    def __init__(
        self,
        columns: Sequence[Column[Row]],
        rows: Sequence[Row],
        subject_of: Callable[[Row], Subject],
        width: int,
        sorted_by: tuple[str, bool] | None = None,
    ) -> None:
        """Lays out the columns. `sorted_by` is a column's title, and whether it descends."""
        self.rows = rows
        self.height = 1 + len(rows)
        self.tops = range(1, self.height)
        self.marked: Container[str] = ()
        """The rows whose subjects have these names are drawn with a mark."""
        self._subject_of = subject_of
        self._width = width
        self._sorted_by = sorted_by
        crowded = width < ROOMY and len(columns) > _FEW_COLUMNS
        self._gap = " " if crowded else "  "
        self._columns = self._arrange(list(columns))

    def _arrange(self, columns: list[Column[Row]]) -> list[Column[Row]]:
        """Drops columns until the others fit, and then shares out the spare room."""
        for index, column in enumerate(columns):
            columns[index] = replace(column, width=max(column.width, len(self._title(column))))
            if self._sorted_by and column.title == self._sorted_by[0]:
                columns[index] = replace(columns[index], expendable=0)

        def spare() -> int:
            gaps = len(self._gap) * len(columns[1:])
            return self._width - 1 - sum(column.width for column in columns) - gaps

        while spare() < 0:
            least_needed = max(columns, key=lambda column: column.expendable)
            if not least_needed.expendable:  # the last column then shows that it is cut off
                columns[-1] = replace(columns[-1], width=max(1, columns[-1].width + spare()))
                break
            columns.remove(least_needed)
        # The columns with the least to gain grow first, so that what they leave goes to the others.
        growing = sorted(range(len(columns)), key=lambda i: columns[i].widest - columns[i].width)
        for done, index in enumerate(growing):
            column = columns[index]
            gain = min(column.widest - column.width, spare() // (len(growing) - done))
            columns[index] = replace(column, width=column.width + max(0, gain))
        return columns

    def _title(self, column: Column[Row]) -> str:
        if self._sorted_by and column.title == self._sorted_by[0]:
            return column.title + ("▼" if self._sorted_by[1] else "▲")
        return column.title

    def line(self, y: int, cursor: Spot | None = None) -> Line:
        row = self.rows[y - 1] if y else None
        is_marked = row is not None and self.marked and self._subject_of(row).name in self.marked
        line = span("*", styles.MATCH) if is_marked else span(" ")
        blanks = 0  # that are owed before the next cell
        for column in self._columns:
            if row is None:
                cell = span(self._title(column), styles.TITLE)
            else:
                cell = column.cell(row, column.width)
            if (spare := column.width - width_of(cell)) < 0:
                cell, spare = clip(cell, column.width), 0
            if column.right:
                blanks, spare = blanks + spare, 0
            line += _blanks(blanks)
            line += cell
            blanks = spare + len(self._gap)
        if cursor and cursor.row == y - 1:
            return recolor(fit(line, self._width), styles.CURSOR)
        return line

    def heading(self, y: int) -> int:
        return 0

    def has_column(self, title: str) -> bool:
        return any(column.title == title for column in self._columns)

    def title_at(self, x: int) -> str | None:
        edge = 1
        for column in self._columns:
            edge += column.width + len(self._gap)
            if x < edge:
                return column.title
        return None

    def subject(self, spot: Spot) -> Subject:
        return self._subject_of(self.rows[spot.row])

    def find(self, subject: Subject) -> Spot | None:
        rows = (i for i, row in enumerate(self.rows) if self._subject_of(row) == subject)
        return next(map(Spot, rows), None)


def text_table(
    titles: Sequence[str],
    rows: Sequence[tuple[str, ...]],
    kind: SubjectKind,
    width: int,
    right: Container[str] = (),
) -> Table[tuple[str, ...]]:
    """Returns a table for a few rows of plain text. A row's first cell names its subject."""

    def column(index: int, title: str) -> Column[tuple[str, ...]]:
        longest = max((cell_len(row[index]) for row in rows), default=0)
        least = longest if title in right else min(longest, 10)
        return Column(title, lambda row, _: span(row[index]), least, longest, title in right)

    columns = [column(index, title) for index, title in enumerate(titles)]
    return Table(columns, rows, lambda row: Subject(kind, row[0]), width)
