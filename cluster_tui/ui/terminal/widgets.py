"""Widgets that send little over a slow link: only changed lines, and no blinking."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from rich.segment import Segment
from textual import events
from textual.binding import Binding
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets import Input

from cluster_tui.render.layout.line import Line, fit
from cluster_tui.ui.views.form import NEWLINE
from cluster_tui.ui.views.viewport import Viewport


def _strip(widget: Widget, lines: Sequence[Line], y: int, width: int) -> Strip:
    line = fit(lines[y] if y < len(lines) else [], width)
    return Strip(Segment.apply_style(Segment.simplify(line), widget.rich_style), width)


def _repaint(widget: Widget, before: Sequence[Line], after: Sequence[Line]) -> None:
    for y in range(max(len(before), len(after))):
        if before[y : y + 1] != after[y : y + 1]:
            widget.refresh(Region(0, y, widget.size.width, 1))


async def caught_up(widget: Widget) -> None:
    """Waits until the widget has handled the letters that came in one burst with a key of ours."""
    done = asyncio.Event()
    if widget.call_later(done.set):
        await done.wait()


class TextInput(Input):
    """Keeps the order of keys that come in one burst, and all lines of a paste."""

    def __init__(self, id: str, longest: int, placeholder: str = "") -> None:
        super().__init__(
            id=id, placeholder=placeholder, compact=True, select_on_focus=False, max_length=longest
        )
        self.cursor_blink = False  # a blinking cursor is 3 kB a second

    async def on_key(self, event: events.Key) -> None:
        """Runs an editing key at once, so that later letters cannot overtake it.

        Textual inserts a letter immediately, but routes a key such as backspace through the app.
        """
        for binding in Binding.make_bindings(Input.BINDINGS):
            if binding.key == event.key:
                event.stop()
                await self.run_action(binding.action)
                return

    def on_paste(self, event: events.Paste) -> None:
        event.text = NEWLINE.join(event.text.expandtabs(4).strip("\r\n").splitlines())


class Lines(Widget):
    """Shows some lines, and is as high as they are."""

    ALLOW_SELECT = False

    def __init__(self, id: str) -> None:
        super().__init__(id=id)
        self.lines: list[Line] = []

    def show(self, lines: list[Line]) -> None:
        before, self.lines = self.lines, lines
        if len(lines) != len(before):
            self.styles.height = len(lines)
        _repaint(self, before, lines)

    def render_line(self, y: int) -> Strip:
        return _strip(self, self.lines, y, self.size.width)


class SheetView(ScrollView, can_focus=True, inherit_bindings=False):
    """Shows a viewport, and keeps the scrollbar and the viewport in step."""

    ALLOW_SELECT = False

    @dataclass
    class Clicked(Message):
        x: int
        y: int
        twice: bool

    class Moved(Message):
        """Reports a move by the wheel, the scrollbar or a change of size."""

    def __init__(self) -> None:
        super().__init__()
        self._viewport = Viewport()
        self._lines: list[Line] = []
        self._syncing = self._is_laid_out = False

    def show(self, viewport: Viewport) -> None:
        self._viewport = viewport
        # Before the first layout we have no height, and an empty frame would flicker.
        viewport.resize(self.size.height if self._is_laid_out else self.app.size.height)
        self._syncing = True
        self.virtual_size = Size(0, viewport.sheet.height)
        self.scroll_target_y = self.scroll_y = viewport.top
        self._syncing = False
        before, self._lines = self._lines, [viewport.line(y) for y in range(viewport.height)]
        _repaint(self, before, self._lines)

    def render_line(self, y: int) -> Strip:
        return _strip(self, self._lines, y, self.size.width)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        self.vertical_scrollbar.position = new_value
        if not self._syncing and round(new_value) != self._viewport.top:
            self._viewport.scroll_to(round(new_value))
            self.post_message(self.Moved())

    def on_resize(self) -> None:
        self._is_laid_out = True
        self.post_message(self.Moved())

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.post_message(self.Clicked(event.x, event.y, twice=event.chain > 1))
