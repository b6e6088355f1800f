"""Lines of segments. A segment's text is never read as markup."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.segment import Segment
from rich.style import Style

from cluster_tui.render.layout import styles

Line = list[Segment]
DOT = " · "


def span(text: str, style: Style = styles.PLAIN) -> Line:
    return [Segment(text, style)]


def width_of(line: Line) -> int:
    text = line[0].text if len(line) == 1 else plain(line)
    return len(text) if text.isascii() else cell_len(text)


def plain(line: Line) -> str:
    return "".join([segment.text for segment in line])


def recolor(line: Line, style: Style) -> Line:
    return span(plain(line), style)


def clip(line: Line, width: int) -> Line:
    if width_of(line) <= width:
        return line
    if width < 1:
        return []
    return Segment.adjust_line_length(line, width - 1) + span("…", styles.FAINT)


def fit(line: Line, width: int, *, right: bool = False) -> Line:
    """Pads or clips the line to exactly this width."""
    spare = width - width_of(line)
    if spare <= 0:
        return clip(line, width) if spare else line
    return span(" " * spare) + line if right else line + span(" " * spare)


def join(parts: Iterable[Line], separator: str = DOT) -> Line:
    """Joins the parts that are not empty."""
    line: Line = []
    for part in parts:
        if width_of(part):
            if line:
                line += span(separator, styles.FAINT)
            line += part
    return line


def first_fitting(choices: Sequence[Line], width: int) -> Line:
    """Returns the first choice that fits, or else the last one clipped."""
    return next((line for line in choices if width_of(line) <= width), clip(choices[-1], width))


def apart(left: Line, right: Line, width: int) -> Line:
    """Puts one line at each end. The left one is clipped if room is short."""
    right = clip(right, width)
    return fit(left, width - width_of(right)) + right


def bar(fraction: float, width: int, style: Style) -> Line:
    """Draws a bar that is empty only at 0 and full only at 1."""
    full = round(min(1, max(0, fraction)) * width)
    if 0 < fraction < 1:
        full = min(max(1, full), width - 1)
    return span("■" * full, style) + span("·" * (width - full), styles.FAINT)


def number(value: int | None) -> str:
    return "?" if value is None else f"{value:,}"


def flow(items: Iterable[Line], width: int, gap: str = "  ") -> list[Line]:
    """Fills as many lines with the items as they need, each with a left margin of one cell."""
    lines: list[Line] = []
    for item in items:
        if lines and width_of(lines[-1]) + len(gap) + width_of(item) <= width:
            lines[-1] += span(gap) + item
        else:
            lines.append(span(" ") + item)
    return lines
