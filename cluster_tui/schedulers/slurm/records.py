"""Cutting `scontrol show` output, one-line or multi-line, into records of KEY=VALUE."""

import re
from collections.abc import Iterator

from cluster_tui.model.command import Reply

_EMPTY_LIST = re.compile(r"No \w+ in the system\s*")
_KEY = re.compile(r"(?:^|\s)([A-Z][\w/:]*)=")


def is_filler(line: str) -> bool:
    return line.isspace() or _EMPTY_LIST.fullmatch(line) is not None


def records(reply: Reply) -> Iterator[str]:
    """A record is a line at the margin, with the indented lines that follow it."""
    lines: list[str] = []
    for line in reply:
        if is_filler(line):
            continue
        if lines and not line[0].isspace():
            yield "".join(lines)
            lines = []
        lines.append(line)
    if lines:
        yield "".join(lines)


def pairs(text: str) -> dict[str, str]:
    """Values may hold spaces. Where a key comes again, the first stands."""
    parts = _KEY.split(text)
    return {key: value.strip() for key, value in zip(parts[-2::-2], parts[::-2], strict=False)}
