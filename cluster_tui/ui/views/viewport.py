"""A window on a sheet, with a cursor that stays on its subject when the sheet is replaced."""

from cluster_tui.render.layout.line import Line
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Sheet, Spot, Subject


class Viewport:
    def __init__(self) -> None:
        self.sheet: Sheet = Page(0)
        self.cursor: Spot | None = None
        self.top = 0
        self.height = 1
        self.sticks_to_end = False
        """The viewport stays at the end of the sheet until it is scrolled away from there."""
        self._wanted_x: int | None = None
        self.lost = False
        """The latest sheet lacks what the cursor was on."""
        self._followed: Subject | None = None  # None keeps the cursor on the first row

    @property
    def subject(self) -> Subject | None:
        return self.sheet.subject(self.cursor) if self.cursor else None

    def line(self, y: int) -> Line:
        index = self.top + y
        if index >= self.sheet.height:
            return []
        if y == 0 and self.height > 1 and (heading := self.sheet.heading(index)) is not None:
            index = heading
        return self.sheet.line(index, self.cursor)

    def replace(self, sheet: Sheet) -> None:
        """Shows a new sheet, on which the cursor's subject keeps its place on the screen.

        If the subject is gone, the cursor keeps its row instead.
        """
        before, was_in_sight = self.cursor, self._in_sight()
        old_line = self.sheet.tops[before.row] if before else 0
        self.sheet, self._wanted_x = sheet, None
        found = sheet.find(self._followed) if self._followed and sheet.tops else None
        if found and was_in_sight and self.top:
            self.top += sheet.tops[found.row] - old_line
        self.cursor = found or self._clamp(before or Spot(0))
        self.lost = found is None
        if self._followed and self.cursor:
            self._followed = self.subject
        self._keep_place()
        if self._followed and (was_in_sight or not before):
            self._reveal()

    def resize(self, height: int) -> None:
        was_in_sight = self._in_sight()
        self.height = max(1, height)
        self._keep_place()
        if was_in_sight and self._followed:
            self._reveal()

    def scroll_to(self, top: int) -> None:
        self.top = max(0, min(top, self.sheet.height - self.height))
        if not self.at_bottom:
            self.sticks_to_end = False

    @property
    def at_bottom(self) -> bool:
        return self.top >= self.sheet.height - self.height

    def _keep_place(self) -> None:
        self.scroll_to(self.sheet.height if self.sticks_to_end else self.top)

    def put(self, spot: Spot | None) -> None:
        """Moves the cursor to the spot, if there is one, and scrolls it into sight."""
        if spot and (clamped := self._clamp(spot)):
            self.cursor, self._wanted_x = clamped, None
            self.hold()
            self._reveal()

    def hold(self) -> None:
        """Makes the cursor follow its present subject through later sheets."""
        self._followed = self.subject

    def rewind(self) -> None:
        """Goes to the top, where the cursor stays on the first row until the user moves it."""
        self.cursor, self.top = self._clamp(Spot(0)), 0
        self._followed = self._wanted_x = None

    def step(self, rows: int) -> None:
        """Moves the cursor. Past the first or last row it scrolls, so that all can be read."""
        if self.cursor and 0 <= self.cursor.row + rows < len(self.sheet.tops):
            self._go_to_row(self.cursor.row + rows)
        else:
            self.scroll_to(self.top + rows)

    def step_across(self, columns: int) -> None:
        if self.cursor:
            self.put(Spot(self.cursor.row, self.cursor.column + columns))

    def page(self, pages: int) -> None:
        self.jump(pages * max(1, self.height - 1))

    def jump(self, lines: int) -> None:
        top = self.top + lines
        if self.cursor:
            self._go_to_row(self.sheet.row_at(self.sheet.tops[self.cursor.row] + lines))
        self.scroll_to(top)
        if self.sheet.heading(0) is not None:
            self._reveal()

    def spot_at(self, x: int, y: int) -> Spot | None:
        sheet, line = self.sheet, self.top + y
        if not sheet.tops or (y == 0 and sheet.heading(line) is not None):
            return None
        row = sheet.row_at(line)
        inside = 0 <= line - sheet.tops[row] < sheet.row_height(row)
        return Spot(row, sheet.column_at(row, x)) if inside else None

    def _go_to_row(self, row: int) -> None:
        """Keeps the column, as an editor does, even when passing through a shorter row."""
        x = self._wanted_x
        if x is None:
            x = self.sheet.x_of(self.cursor) if self.cursor else 0
        self.put(Spot(row, self.sheet.column_at(row, x)))
        self._wanted_x = x

    def _clamp(self, spot: Spot) -> Spot | None:
        if not self.sheet.tops:
            return None
        row = max(0, min(spot.row, len(self.sheet.tops) - 1))
        return Spot(row, max(0, min(spot.column, self.sheet.columns(row) - 1)))

    def _in_sight(self) -> bool:
        return bool(self.cursor and 0 <= self.sheet.tops[self.cursor.row] - self.top < self.height)

    def _reveal(self) -> None:
        if self.cursor:
            first = self.sheet.tops[self.cursor.row]
            last = first + self.sheet.row_height(self.cursor.row)
            heading_lines = 1 if self.height > 1 else 0
            self.scroll_to(min(max(self.top, last - self.height), first - heading_lines))
