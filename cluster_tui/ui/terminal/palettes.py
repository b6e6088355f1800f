"""The colours of each theme: a background, and the shades of the 16 that the views draw with."""

import os
from typing import NamedTuple

from rich.color import parse_rgb_hex
from rich.color_triplet import ColorTriplet
from rich.terminal_theme import TerminalTheme


class Base(NamedTuple):
    primary: str
    accent: str
    foreground: str
    background: str
    surface: str
    panel: str
    dark: bool


class Palette(NamedTuple):
    base: Base
    normal: str
    """Lists black, red, green, yellow, blue, magenta, cyan and white, as `bright` does."""
    bright: str

    @property
    def shades(self) -> TerminalTheme:
        def triples(colors: str) -> list[tuple[int, int, int]]:
            return [rgb(color) for color in colors.split()]

        background, foreground = rgb(self.base.background), rgb(self.base.foreground)
        return TerminalTheme(background, foreground, triples(self.normal), triples(self.bright))


def rgb(color: str) -> ColorTriplet:
    return parse_rgb_hex(color.removeprefix("#"))


_DARK = Base("#5fc4d4", "#e8c06a", "#d5dae3", "#14171d", "#1b1f27", "#232935", dark=True)
_LIGHT = Base("#08707f", "#8f6100", "#22272e", "#fbfbf9", "#f1f2f0", "#e6e8e8", dark=False)
PALETTES = {
    "dark": Palette(
        _DARK,
        "#14171d #f07178 #7ed491 #e8c06a #6a9ee8 #c792ea #5fc4d4 #d5dae3",
        "#5c6575 #ff9e64 #a6e8b3 #c3d96b #a9b8ff #f59ac9 #4fd6b0 #ffffff",
    ),
    "light": Palette(
        _LIGHT,
        "#22272e #c0262d #16772f #8f6100 #2458b8 #8339b8 #08707f #6b7280",
        "#6b7280 #bf4d00 #2f9148 #64720a #5a55d6 #b82a7a #0b7d5c #22272e",
    ),
    # Free, allocated, waiting and bad differ in lightness and from blue to yellow.
    "colorblind": Palette(
        _DARK,
        "#14171d #f0662e #8ae6ff #f7ee8a #6f7fe8 #d892b8 #5fc4d4 #d5dae3",
        "#5c6575 #ffb070 #c4f2ff #b8a83a #b4bcff #ffd0e8 #3fae96 #ffffff",
    ),
    "colorblind-light": Palette(
        _LIGHT,
        "#22272e #7d1200 #0057e0 #9a7300 #4a4a66 #a03a80 #08707f #6b7280",
        "#6b7280 #c24a00 #2a78e8 #54480a #2a2a8a #5e1a48 #0b7d5c #22272e",
    ),
}


def chosen_theme(name: str) -> str:
    if name in PALETTES:
        return name
    # Some terminals report their background as the last field of this variable.
    is_light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
    return "light" if is_light else "dark"
