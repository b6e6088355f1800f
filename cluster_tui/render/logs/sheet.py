"""A window on a log, of which only the lines in sight are drawn."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from rich.cells import cell_len
from rich.segment import Segment

from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, clip, plain, recolor, span
from cluster_tui.render.layout.sheet import Sheet, Spot, Subject
from cluster_tui.render.logs.text import drawn, plain_text, raw_lines

_LONGEST_DRAWN = 20_000


class LogLines(NamedTuple):
    source: tuple[bytes, int]
    raw: Sequence[str]
    starts: Sequence[int]
    """Each line starts at this offset in the file."""

    @classmethod
    def of(cls, data: bytes, offset: int, cut: tuple[bool, bool] = (False, False)) -> "LogLines":
        """Splits the data into lines.

        `cut` says whether the file goes on before the data, and after it. A line that may be cut
        off there is left out.
        """
        body = data.removesuffix(b"\n")
        raw = raw_lines(body.decode(errors="replace")) if data else []
        starts = list(accumulate((len(line) + 1 for line in body.split(b"\n")), initial=offset))
        cut_before, cut_after = cut
        first = 1 if cut_before and len(raw) > 1 else 0
        last = len(raw)
        if cut_after and not data.endswith(b"\n") and len(raw) > first + 1:
            last -= 1
        return cls((data, offset), raw[first:last], starts[first:last])

    def find(self, text: str, beyond: int, *, backwards: bool) -> int:
        """Returns the index of the nearest line past that offset that holds the text, or -1."""
        pattern = _pattern(text)
        if backwards:
            order = range(bisect_left(self.starts, beyond) - 1, -1, -1)
        else:
            order = range(bisect_right(self.starts, beyond), len(self.starts))
        return next((n for n in order if pattern.search(plain_text(self.raw[n]))), -1)

    def margin_for(self, line: int, text: str, width: int) -> int:
        """Returns how far to scroll sideways for the text to be in sight."""
        match = _pattern(text).search(plain(drawn(self.raw[line][:_LONGEST_DRAWN])))
        return max(0, match.start() - width // 2) if match and match.end() >= width - 2 else 0


def may_hold(data: bytes, text: str) -> bool:
    """Checks whether the text could be in the data, far quicker than by making its lines."""
    return text.lower() in plain_text(data.decode(errors="replace")).lower()


def _pattern(text: str) -> re.Pattern[str]:
    """Compiles a search. As in the filter, a text in lower case matches either case."""
    return re.compile(re.escape(text), re.IGNORECASE if text == text.lower() else 0)


class LogSheet(Sheet):
    def __init__(self, lines: LogLines, width: int, left: int, sought: str, found_at: int) -> None:
        self.height, self.tops = len(lines.raw), ()
        self._lines, self._width, self._left = lines, width, left
        self._sought, self._found_at = sought, found_at

    def line(self, y: int, cursor: Spot | None = None) -> Line:
        line = drawn(self._lines.raw[y][:_LONGEST_DRAWN])
        text = plain(line)
        matches = list(_pattern(self._sought).finditer(text)) if self._sought else []
        if matches:
            cuts = [cell_len(text[:edge]) for match in matches[:100] for edge in match.span()]
            parts = enumerate(Segment.divide(line, [*cuts, cell_len(text)]))
            mark = styles.MATCH + styles.CURSOR
            line = []
            for position, part in parts:  # every second part is a match
                line += recolor(part, mark) if position % 2 else part
        if self._left:
            pieces = list(Segment.divide(line, [self._left, self._left + self._width + 1]))
            line = pieces[1] if cell_len(text) > self._left else []
        margin = span(">", styles.MATCH) if self._lines.starts[y] == self._found_at else span(" ")
        return clip(margin + line, self._width)

    def subject(self, spot: Spot) -> Subject:
        raise IndexError(spot)

    def find(self, subject: Subject) -> Spot | None:
        return None
