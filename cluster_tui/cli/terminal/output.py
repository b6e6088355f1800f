"""Writing lines to the terminal, or to a pipe."""

import json
import os
import shutil
import sys
from collections.abc import Iterable
from itertools import islice

from cluster_tui.cli.terminal.streams import output_failure
from cluster_tui.model.text import clean
from cluster_tui.render.documents import FORMAT
from cluster_tui.render.layout.line import Line, plain
from cluster_tui.render.layout.table import UNBOUNDED

_LINES_A_WRITE = 500


def screen_width() -> int:
    return max(20, shutil.get_terminal_size().columns)


def table_width() -> int:
    """Returns the width for a table, which is unbounded for a pipe unless COLUMNS is set."""
    return screen_width() if sys.stdout.isatty() or "COLUMNS" in os.environ else UNBOUNDED


def write(lines: Iterable[Line], color: str, end: str = "\n") -> None:
    """Writes lines to standard output. `color` is the value of --color."""
    render = _colored if _wants_color(color) else plain
    texts = (render(line).rstrip() + end for line in lines)
    while batch := list(islice(texts, _LINES_A_WRITE)):  # saves a system call for each line
        sys.stdout.write("".join(batch))
        if output_failure():
            return


def remark(words: str) -> None:
    """Prints a message for the user on standard error."""
    sys.stdout.flush()  # so that output and remarks keep their order in one log
    print(f"cluster-tui: {clean(words)}", file=sys.stderr)


def print_document(**content: object) -> None:
    print(json.dumps({"format": FORMAT, **content}))


def _wants_color(choice: str) -> bool:
    if choice != "auto":
        return choice == "always"
    is_disabled = os.environ.get("NO_COLOR") or os.environ.get("TERM") == "dumb"
    return sys.stdout.isatty() and not is_disabled


def _colored(line: Line) -> str:
    return "".join(style.render(text) if style else text for text, style, _ in line)
