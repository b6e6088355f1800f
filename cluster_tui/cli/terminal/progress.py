"""Progress on stderr. A terminal gets one line that is redrawn; a log gets a line per change."""

import sys

from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import remark
from cluster_tui.render.layout.line import Line, clip, plain


class Progress:
    def __init__(self) -> None:
        self._last = ""

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, *_: object) -> None:
        self._draw("")

    def show(self, line: Line, logged: str = "") -> None:
        """Draws `line` on a terminal. Elsewhere it writes `logged`, if that has changed."""
        self._draw(plain(clip(line, output.screen_width() - 1)))
        if logged and logged != self._last and not sys.stderr.isatty():
            remark(logged)
            self._last = logged

    def remark(self, words: str) -> None:
        self._draw("")
        remark(words)

    def _draw(self, text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
