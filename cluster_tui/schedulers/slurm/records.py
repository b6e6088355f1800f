"""Cutting `scontrol show` output, one-line or multi-line, into records of KEY=VALUE."""

import re
from collections.abc import Iterator

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.schedulers.parsing import RECOGNISED

_EMPTY_LIST = re.compile(r"No \w+ in the system\s*")
_KEY = re.compile(r"(?:^|\s)([A-Z][\w/:]*)=")


def filled_lines(reply: Reply) -> Iterator[str]:
    """An empty list is a sentence; no output at all means that something failed."""
    said_anything = False
    for line in reply:
        if not line.isspace():
            said_anything = True
            yield RECOGNISED if _EMPTY_LIST.fullmatch(line) else line
    if not said_anything:
        raise UnreadableError("scontrol's output is empty")


def records(reply: Reply) -> Iterator[str]:
    """A record is a line at the margin, with the indented lines that follow it."""
    lines: list[str] = []
    for line in filled_lines(reply):
        if lines and not line[0].isspace():
            yield "".join(lines)
            lines = []
        lines.append(line)
    if lines:
        yield "".join(lines)


def pairs(text: str) -> dict[str, str]:
    """Values may hold spaces. Where a key comes again, the first wins."""
    parts = _KEY.split(text)
    return {key: value.strip() for key, value in zip(parts[-2::-2], parts[::-2], strict=False)}
