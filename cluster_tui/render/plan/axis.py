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
    """One column stands for this many seconds."""
    width: int

    @classmethod
    def at(cls, start: int, scale: int, width: int) -> "Axis":
        """Returns an axis that begins at the last round time up to `start`."""
        return cls(start - _local_seconds(start) % min(scale, DAY), scale, width)

    @classmethod
    def over(cls, start: int, end: int, width: int) -> "Axis":
        """Returns the finest axis that shows the span from `start` to `end`."""
        scale = next((scale for scale in SCALES if scale * (width - 1) >= end - start), SCALES[-1])
        return cls.at(start, scale, width)

    @property
    def end(self) -> int:
        return self.start + self.scale * self.width

    def columns(self, start: int, end: int) -> range:
        """Returns the columns that a span mostly fills. A span in sight gets at least one."""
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
            before, now = (_local_seconds(t) for t in (moment - self.scale, moment))
            if before // period != now // period and len(text) <= column:
                if period > 2 * DAY:
                    form = "%d %b"
                elif now % DAY < self.scale:  # the first column of a day
                    form = "%a %d"
                else:
                    form = "%H:%M"
                label = time.strftime(f"▏{form}", time.localtime(moment))
                text = text.ljust(column)
                if column + len(label) <= self.width:
                    text += label
        return span(text, styles.FAINT)


def _local_seconds(moment: int) -> int:
    return moment + time.localtime(moment).tm_gmtoff
