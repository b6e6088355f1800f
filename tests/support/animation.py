"""Draws screens of the dashboard as one SVG, which shows them in turn."""

from collections import Counter
from html import escape
from typing import NamedTuple

from textual.strip import Strip

CELL_WIDTH, CELL_HEIGHT = 12, 24
MARGIN, CAPTION_HEIGHT = 12, 52
SECONDS_A_FRAME = 4


class Frame(NamedTuple):
    caption: str
    lines: list[Strip]


def animated_svg(frames):
    """A viewer that cannot animate, or is asked for reduced motion, shows the first frame."""
    width = frames[0].lines[0].cell_length * CELL_WIDTH + 2 * MARGIN
    height = len(frames[0].lines) * CELL_HEIGHT + CAPTION_HEIGHT + MARGIN
    background = commonest_background(frames[0])
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}">',
        "<style>",
        "text{font:20px 'DejaVu Sans Mono',Menlo,Consolas,monospace}",
        ".bold{font-weight:bold}.caption{font:bold 24px sans-serif;fill:#fff}",
        f"@keyframes turn{{0%{{opacity:1}}{100 / len(frames):.3f}%,100%{{opacity:0}}}}",
        f"g{{animation:turn {SECONDS_A_FRAME * len(frames)}s step-end infinite}}",
        "@media (prefers-reduced-motion){g{animation:none}}",
        "</style>",
        f'<rect width="{width}" height="{height}" rx="8" fill="{background}"/>',
    ]
    for index, frame in enumerate(frames):
        delay = index * SECONDS_A_FRAME
        parts.append(f'<g opacity="{int(index == 0)}" style="animation-delay:{delay}s">')
        parts.append(
            f'<text class="caption" x="{2 * MARGIN}" y="34">{escape(frame.caption)}</text>'
        )
        for row, line in enumerate(frame.lines):
            parts.append("".join(shapes(line, CAPTION_HEIGHT + row * CELL_HEIGHT, background)))
        parts.append("</g>")
    return "\n".join([*parts, "</svg>\n"])


def colours(style):
    """Returns the colours of the text and of its background."""
    pair = (style.bgcolor, style.color) if style.reverse else (style.color, style.bgcolor)
    return [colour.get_truecolor().hex if colour else "none" for colour in pair]


def commonest_background(frame):
    cells = Counter()
    for line in frame.lines:
        for segment in line:
            cells[colours(segment.style)[1]] += segment.cell_length
    return cells.most_common(1)[0][0]


def shapes(line, top, background):
    left = MARGIN
    for segment in line.simplify():
        ink, paper = colours(segment.style)
        width = segment.cell_length * CELL_WIDTH
        if paper != background:
            box = f'x="{left}" y="{top}" width="{width}" height="{CELL_HEIGHT}"'
            yield f'<rect {box} fill="{paper}" shape-rendering="crispEdges"/>'
        if words := segment.text.strip():
            start = left + segment.text.index(words) * CELL_WIDTH
            place = f'x="{start}" y="{top + 19}" textLength="{len(words) * CELL_WIDTH}"'
            weight = ' class="bold"' if segment.style.bold else ""
            unbroken = escape(words).replace(" ", "\N{NO-BREAK SPACE}")
            yield f'<text {place} fill="{ink}"{weight}>{unbroken}</text>'
        left += width
