"""The themes: a background, and the shades of the 16 colours that the views draw with."""

import os
from typing import NamedTuple

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

_DARK = {
    "primary": "#5fc4d4",
    "accent": "#e8c06a",
    "foreground": "#d5dae3",
    "background": "#14171d",
    "surface": "#1b1f27",
    "panel": "#232935",
}
_LIGHT = {
    "primary": "#08707f",
    "accent": "#8f6100",
    "foreground": "#22272e",
    "background": "#fbfbf9",
    "surface": "#f1f2f0",
    "panel": "#e6e8e8",
}


class Look(NamedTuple):
    theme: Theme
    shades: TerminalTheme


def _look(name: str, base: dict[str, str], normal: str, bright: str) -> Look:
    """Builds a theme from its base colours and its normal and bright shades.

    Each list of shades has black, red, green, yellow, blue, magenta, cyan and white, in that order.
    """

    def triples(colors: str) -> list[tuple[int, int, int]]:
        return [Color.parse(color).rgb for color in colors.split()]

    _, red, green, yellow, *_ = normal.split()
    theme = Theme(
        f"cluster-{name}",
        base["primary"],
        accent=base["accent"],
        foreground=base["foreground"],
        background=base["background"],
        surface=base["surface"],
        panel=base["panel"],
        error=red,
        success=green,
        warning=yellow,
        dark=base is _DARK,
    )
    background, foreground = triples(f"{theme.background} {theme.foreground}")
    return Look(theme, TerminalTheme(background, foreground, triples(normal), triples(bright)))


LOOKS = {
    name: _look(name, *colors)
    for name, colors in {
        "dark": (
            _DARK,
            "#14171d #f07178 #7ed491 #e8c06a #6a9ee8 #c792ea #5fc4d4 #d5dae3",
            "#5c6575 #ff9e64 #a6e8b3 #c3d96b #a9b8ff #f59ac9 #4fd6b0 #ffffff",
        ),
        "light": (
            _LIGHT,
            "#22272e #c0262d #16772f #8f6100 #2458b8 #8339b8 #08707f #6b7280",
            "#6b7280 #bf4d00 #2f9148 #64720a #5a55d6 #b82a7a #0b7d5c #22272e",
        ),
        # Free, allocated, waiting and bad differ in lightness and from blue to yellow.
        "colorblind": (
            _DARK,
            "#14171d #f0662e #8ae6ff #f7ee8a #6f7fe8 #d892b8 #5fc4d4 #d5dae3",
            "#5c6575 #ffb070 #c4f2ff #b8a83a #b4bcff #ffd0e8 #3fae96 #ffffff",
        ),
        "colorblind-light": (
            _LIGHT,
            "#22272e #7d1200 #0057e0 #9a7300 #4a4a66 #a03a80 #08707f #6b7280",
            "#6b7280 #c24a00 #2a78e8 #54480a #2a2a8a #5e1a48 #0b7d5c #22272e",
        ),
    }.items()
}


def chosen_look(name: str) -> Look:
    # Some terminals report their background as the last field of this variable.
    light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return LOOKS.get(name) or LOOKS["light" if light else "dark"]
