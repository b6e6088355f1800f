"""The terminal before Textual has it."""

import os
import sys
import termios
import tty
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from rich.color import Color, ColorSystem, blend_rgb
from rich.style import Style

from cluster_tui.render.layout.line import Line, fit
from cluster_tui.ui.terminal.palettes import Palette, rgb

ALTERNATE_SCREEN = "\x1b[?1049h"
_ENTER, _LEAVE = f"{ALTERNATE_SCREEN}\x1b[?25l", "\x1b[?1049l\x1b[?25h"
_DIMMED_TO = 0.66  # as in Textual


class EarlyScreen:
    """Draws in the colours that Textual will use, so that nothing changes when it takes over."""

    def __init__(self, palette: Palette) -> None:
        self.is_drawn = self.is_handed_over = False
        self._modes: list[Any] = []
        self.base, self._shades = palette.base, palette.shades

    @contextmanager
    def held(self) -> Iterator[None]:
        """Keeps typed keys for Textual, unseen. Unless it takes over, the terminal is restored."""
        self._modes, quiet = termios.tcgetattr(0), termios.tcgetattr(0)
        quiet[tty.IFLAG] &= ~(termios.ICRNL | termios.IXON)
        quiet[tty.LFLAG] &= ~(termios.ECHO | termios.ICANON | termios.ISIG | termios.IEXTEN)
        termios.tcsetattr(0, termios.TCSANOW, quiet)
        try:
            yield
        finally:
            if not self.is_handed_over:
                with suppress(OSError, termios.error):  # the terminal may be gone
                    _write(_LEAVE if self.is_drawn else "")
                    termios.tcsetattr(0, termios.TCSANOW, self._modes)

    def hand_over(self) -> list[Any]:
        """Returns the terminal's modes as the user had them, for Textual to restore."""
        self.is_handed_over = True
        return self._modes

    def draw(self, rows: Sequence[tuple[Line, str]], width: int) -> None:
        """Fills the screen. Each row is a line and the colour behind it."""
        system, pieces = _color_system(), [_ENTER]
        for number, (line, background) in enumerate(rows, 1):
            pieces.append(f"\x1b[{number};1H")
            for text, style, _ in fit(line, width):
                shaded = self._shaded(style or Style(), background)
                pieces.append(shaded.render(text, color_system=system))
        self.is_drawn = True
        _write("".join(pieces))

    def _shaded(self, style: Style, background: str) -> Style:
        if os.environ.get("NO_COLOR"):
            return style.without_color
        behind = (
            style.bgcolor.get_truecolor(self._shades, False) if style.bgcolor else rgb(background)
        )
        color = (
            style.color.get_truecolor(self._shades) if style.color else rgb(self.base.foreground)
        )
        if style.dim:
            color = blend_rgb(behind, color, _DIMMED_TO)
        shades = Style(
            color=Color.from_triplet(color), bgcolor=Color.from_triplet(behind), dim=False
        )
        return style + shades


def is_in_foreground() -> bool:
    try:
        return os.tcgetpgrp(0) == os.getpgrp()
    except OSError:  # without a controlling terminal there is no background
        return True


def _color_system() -> ColorSystem:
    """Decides as Rich's console does, which we do not import this early."""
    if os.environ.get("COLORTERM", "").lower() in ("truecolor", "24bit"):
        return ColorSystem.TRUECOLOR
    has_256 = os.environ.get("TERM", "").endswith(("-256color", "-kitty"))
    return ColorSystem.EIGHT_BIT if has_256 else ColorSystem.STANDARD


def _write(text: str) -> None:
    terminal = sys.__stderr__  # where Textual writes
    assert terminal
    terminal.write(text)
    terminal.flush()
