"""The shades of the 16 colours that the views draw with, on a dark and on a light background."""

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

DARK = Theme(
    name="cluster-dark",
    primary="#5fc4d4",
    accent="#e8c06a",
    foreground="#d5dae3",
    background="#14171d",
    surface="#1b1f27",
    panel="#232935",
)
LIGHT = Theme(
    name="cluster-light",
    primary="#08707f",
    accent="#8f6100",
    foreground="#22272e",
    background="#fbfbf9",
    surface="#f1f2f0",
    panel="#e6e8e8",
    dark=False,
)


def _shades(theme: Theme, normal: str, bright: str) -> TerminalTheme:
    """Black, red, green, yellow, blue, magenta, cyan and white."""

    def triples(colors: str) -> list[tuple[int, int, int]]:
        return [Color.parse(color).rgb for color in colors.split()]

    background, foreground = triples(f"{theme.background} {theme.foreground}")
    return TerminalTheme(background, foreground, triples(normal), triples(bright))


DARK_SHADES = _shades(
    DARK,
    "#14171d #f07178 #7ed491 #e8c06a #6a9ee8 #c792ea #5fc4d4 #d5dae3",
    "#5c6575 #ff9e64 #a6e8b3 #c3d96b #a9b8ff #f59ac9 #4fd6b0 #ffffff",
)
LIGHT_SHADES = _shades(
    LIGHT,
    "#22272e #c0262d #16772f #8f6100 #2458b8 #8339b8 #08707f #6b7280",
    "#6b7280 #bf4d00 #2f9148 #64720a #5a55d6 #b82a7a #0b7d5c #22272e",
)
