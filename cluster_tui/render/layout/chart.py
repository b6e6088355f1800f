"""Columns over time, in eighths of a line."""

from collections.abc import Sequence

from rich.style import Style

from cluster_tui.model.units import DAY, HOUR, MINUTE, spell_duration
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, fit, span

MARGIN = 9
"""This many cells to the left of the columns hold the scale."""
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_TICK_ROOM = 10
_TICKS = (
    *(1, 2, 5, 10, 15, 30),
    *(n * MINUTE for n in (1, 2, 5, 10, 15, 30)),
    *(n * HOUR for n in (1, 2, 3, 6, 12)),
    *(n * 10**power * DAY for power in range(7) for n in (1, 2, 5)),
)


def columns(
    values: Sequence[float], top: float, label: str, height: int, style: Style
) -> list[Line]:
    """Draws a column for each value, with `label` at the top. Only zero has an empty column."""
    levels = [max(1, round(8 * height * value / top)) if value > 0 else 0 for value in values]
    return [
        fit(span(f"{label} ┤" if row == height - 1 else "│", styles.FAINT), MARGIN, right=True)
        + span("".join(_EIGHTHS[min(8, max(0, level - 8 * row))] for level in levels), style)
        for row in reversed(range(height))
    ]


def sparkline(values: Sequence[float | None], top: float, style: Style) -> Line:
    """Draws one line of columns. Zero is a dot, and what is not known stays empty."""

    def cell(value: float | None) -> str:
        if not value:
            return " " if value is None else "·"
        return _EIGHTHS[min(8, max(1, round(8 * value / top)))]

    return span("".join(map(cell, values)), style)


def time_axis(seconds: float, width: int) -> list[Line]:
    seconds = max(seconds, 1)
    step = next((tick for tick in _TICKS if tick / seconds * width >= _TICK_ROOM), _TICKS[-1])
    rule, labels = ["─"] * width, "0"
    for moment in range(step, int(seconds) + 1, step):
        x, label = round(moment / seconds * width), spell_duration(moment)
        if x + len(label) <= width + 1:
            rule[x - 1], labels = "┬", labels.ljust(x) + label
    indent = " " * (MARGIN - 1)
    return [span(f"{indent}└{''.join(rule)}", styles.FAINT), span(indent + labels, styles.FAINT)]
