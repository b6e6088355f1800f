"""Passing messages. They have lines of their own under the view, so that they cover nothing."""

from functools import partial
from typing import NamedTuple

from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import wrap
from cluster_tui.ui.feeds.window import Severity
from cluster_tui.ui.terminal.widgets import Lines

_STYLES = {"information": styles.ACCENT, "warning": styles.WARNING, "error": styles.BAD}
_MARK = " ▌ "


class _Message(NamedTuple):
    text: str
    severity: Severity


class Messages(Lines):
    def __init__(self) -> None:
        super().__init__("messages")
        self._messages: list[_Message] = []

    def add(self, text: str, severity: Severity, seconds: float) -> None:
        """A message that is repeated replaces its earlier self."""
        message = _Message(text, severity)
        self._messages = [*(each for each in self._messages if each != message), message]
        self.set_timer(seconds, partial(self._drop, message))
        self.rewrap()

    def clear(self) -> None:
        self._messages = []
        self.rewrap()

    def _drop(self, message: _Message) -> None:
        self._messages = [each for each in self._messages if each is not message]
        self.rewrap()

    def rewrap(self) -> None:
        """Shows the newest messages that fit in a third of the screen."""
        width, height = self.app.size
        most = max(1, height // 3)
        shown: list[Line] = []
        for text, severity in reversed(self._messages):
            parts = wrap(text, width - len(_MARK) - 1)
            if shown and len(shown) + len(parts) > most:
                break
            shown[:0] = (span(_MARK + part, _STYLES[severity]) for part in parts)
        self.show(shown[:most])
