"""A log's bytes as lines: colours and progress bars are drawn, and all other escapes dropped."""

import re
from itertools import pairwise

from rich.ansi import AnsiDecoder
from rich.segment import Segment
from rich.style import Style

from cluster_tui.model.text import clean
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_OTHER_ESCAPE = re.compile(
    r"\x1b(?!\[[0-9;]{0,40}m)"
    r"(?:[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\[[0-?]*[ -/]*[@-~]?|[ -/]*[0-~]?)"
    r"|[\x00\x07\x0b\x0c\x0e\x0f]"
)
_LETTER_OR_COLOUR = re.compile(f"{_COLOUR.pattern}|.")
_RESET = re.compile(r"^.*\x1b\[0*m")
_MOST_CARRIED = 200


def raw_lines(text: str) -> list[str]:
    """Returns each line as it was last drawn, with the colours that earlier lines left on."""
    lines, carried = [], ""
    for line in _OTHER_ESCAPE.sub("", text).split("\n"):
        earlier, last = _last_drawing(line)
        carried = _left_on(carried, earlier)
        lines.append(carried + _overtyped(last))
        carried = _left_on(carried, last)
    return lines


def _last_drawing(line: str) -> tuple[str, str]:
    """Splits a line into what carriage returns have drawn over, and what is left to see."""
    if "\r" not in line:
        return "", line
    drawings = line.split("\r")
    last = len(drawings) - 1
    while last and not _COLOUR.sub("", drawings[last]):  # the bar was only about to be redrawn
        last -= 1
    return "".join(drawings[:last]), "".join(drawings[last:])


def _overtyped(text: str) -> str:
    """Applies backspaces as a terminal does: each moves left, and the next letter overwrites."""
    if "\b" not in text:
        return text
    cells: list[str] = []
    cursor, colours = 0, ""
    for token in _LETTER_OR_COLOUR.findall(text):
        if token == "\b":
            cursor = max(0, cursor - 1)
        elif len(token) > 1:
            colours += token
        else:
            kept = cells[cursor][:-1] if cursor < len(cells) else ""
            cells[cursor : cursor + 1] = [(colours or kept) + token]
            cursor, colours = cursor + 1, ""
    return "".join(cells) + colours


def _left_on(carried: str, text: str) -> str:
    """Returns the colour escapes that are still in effect after the text."""
    if "\x1b" not in text:
        return carried
    escapes = _RESET.sub("", "".join([carried, *_COLOUR.findall(text)]))
    return escapes[-_MOST_CARRIED:].lstrip("[0123456789;m")  # the cut may fall inside an escape


def plain_text(raw: str) -> str:
    return _COLOUR.sub("", _OTHER_ESCAPE.sub("", raw))


def drawn(raw: str) -> Line:
    text = AnsiDecoder().decode_line(raw)
    text.expand_tabs(8)
    edges = sorted({0, len(text), *(edge for span in text.spans for edge in span[:2])})
    colours = {span.start: span.style for span in text.spans}
    return [
        Segment(clean(text.plain[start:end]), _without_blink(colours.get(start)))
        for start, end in pairwise(edges)
    ]


def _without_blink(style: Style | str | None) -> Style:
    return style + Style(blink=False, blink2=False) if isinstance(style, Style) else styles.PLAIN
