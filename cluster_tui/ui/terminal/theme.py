"""The palettes as Textual's themes."""

from typing import NamedTuple

from rich.terminal_theme import TerminalTheme
from textual.theme import Theme

from cluster_tui.ui.terminal.palettes import PALETTES, Palette, chosen_theme


class Look(NamedTuple):
    theme: Theme
    shades: TerminalTheme


def _look(name: str, palette: Palette) -> Look:
    _, red, green, yellow, *_ = palette.normal.split()
    base = palette.base._asdict()
    theme = Theme(f"cluster-{name}", **base, error=red, success=green, warning=yellow)
    return Look(theme, palette.shades)


LOOKS = {name: _look(name, palette) for name, palette in PALETTES.items()}


def chosen_look(name: str) -> Look:
    return LOOKS[chosen_theme(name)]
