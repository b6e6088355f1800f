"""The time axis that the chart and the Gantt rows share."""

import time
from typing import NamedTuple

from cluster_tui.model.units import DAY, HOUR, MINUTE
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span

SCALES = (
    *(minutes * MINUTE for minutes in (1, 2, 5, 10, 15, 20, 30)),
    *(hours * HOUR for hours in (1, 2, 3, 4, 6, 12)),
    *(days * DAY for days in (1, 2, 7, 28)),
)
_PERIODS = (10 * MINUTE, 30 * MINUTE, *(n * HOUR for n in (1, 2, 3, 6, 12, 24, 48, 168, 672, 8760)))
_TICK_WIDTH = 8


class Axis(NamedTuple):
    start: int
    scale: int
    """Seconds a column."""
    width: int

    @classmethod
    def at(cls, start: int, scale: int, width: int) -> "Axis":
        """Columns begin at round times."""
        return cls(start - _on_the_clock(start) % min(scale, DAY), scale, width)

    @classmethod
    def over(cls, start: int, end: int, width: int) -> "Axis":
        scale = next((each for each in SCALES if each * (width - 1) >= end - start), SCALES[-1])
        return cls.at(start, scale, width)

    @property
    def end(self) -> int:
        return self.start + self.scale * self.width

    def columns(self, start: int, end: int) -> range:
        """Those that a span mostly fills; however short, it has one."""
        if end <= self.start or start >= self.end:
            return range(0)
        first, last = ((t - self.start + self.scale // 2) // self.scale for t in (start, end))
        first = min(max(0, first), self.width - 1)
        return range(first, min(self.width, max(first + 1, last)))

    def line(self) -> Line:
        period = next((p for p in _PERIODS if p >= _TICK_WIDTH * self.scale), _PERIODS[-1])
        text = ""
        for column in range(self.width):
            moment = self.start + column * self.scale
            before, now = (_on_the_clock(t) for t in (moment - self.scale, moment))
            if before // period != now // period and len(text) <= column:
                form = (
                    "%d %b" if period > 2 * DAY else "%H:%M" if now % DAY >= self.scale else "%a %d"
                )
                label = time.strftime(f"▏{form}", time.localtime(moment))
                text = text.ljust(column) + label * (column + len(label) <= self.width)
        return span(text, styles.FAINT)


def _on_the_clock(moment: int) -> int:
    return moment + time.localtime(moment).tm_gmtoff
