"""A log's bytes as lines: colours and progress bars are drawn, and all other escapes dropped."""

import re
from itertools import pairwise

from rich.ansi import AnsiDecoder
from rich.segment import Segment
from rich.style import Style

from cluster_tui.model.text import clean
from cluster_tui.render import styles
from cluster_tui.render.line import Line

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,40}m")
_OTHER_ESCAPE = re.compile(
    r"\x1b(?!\[[0-9;]{0,40}m)"
    r"(?:[\]PX^_][^\x07\x1b\n]*(?:\x07|\x1b\\)?|\[[0-?]*[ -/]*[@-~]?|[ -/]*[0-~]?)"
    r"|[\x00\x07\x0b\x0c\x0e\x0f]"
)
_RESET = re.compile(r"^.*\x1b\[0*m")
_MOST_CARRIED = 200


def raw_lines(text: str) -> list[str]:
    """Each as it was last drawn, and with the colours that earlier lines left on."""
    lines, carried = [], ""
    for line in _OTHER_ESCAPE.sub("", text).split("\n"):
        earlier, _, last = line.rstrip("\r").rpartition("\r")
        while earlier and not _COLOUR.sub("", last):  # the bar was only about to be redrawn
            earlier, _, before = earlier.rpartition("\r")
            last = before + last
        carried = _left_on(carried, earlier)
        lines.append(carried + last)
        carried = _left_on(carried, last)
    return lines


def _left_on(carried: str, text: str) -> str:
    if "\x1b" not in text:
        return carried
    return _RESET.sub("", "".join([carried, *_COLOUR.findall(text)]))[-_MOST_CARRIED:].lstrip(
        "[0123456789;m"
    )


def plain_text(raw: str) -> str:
    return _COLOUR.sub("", _OTHER_ESCAPE.sub("", raw))


def drawn(raw: str) -> Line:
    text = AnsiDecoder().decode_line(re.sub(r"[^\x08m]\x08", "", raw))
    text.expand_tabs(8)
    edges = sorted({0, len(text), *(edge for each in text.spans for edge in each[:2])})
    colours = {each.start: each.style for each in text.spans}
    return [
        Segment(clean(text.plain[start:end]), _harmless(colours.get(start)))
        for start, end in pairwise(edges)
    ]


def _harmless(style: Style | str | None) -> Style:
    return style + Style(blink=False, blink2=False) if isinstance(style, Style) else styles.PLAIN
