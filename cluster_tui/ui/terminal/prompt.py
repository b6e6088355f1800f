"""A question at the foot of the screen, answered with one line."""

from collections.abc import Callable

from textual.containers import Horizontal

from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import span, width_of
from cluster_tui.ui.terminal.widgets import Lines, TextInput

_LONGEST = 1_000


class Prompt(Horizontal):
    def __init__(self) -> None:
        self._label, self.input = Lines("question"), TextInput("answer", _LONGEST)
        super().__init__(self._label, self.input, id="asking")
        self._accept: Callable[[str], None] = lambda _: None

    def open(self, label: str, text: str, accept: Callable[[str], None]) -> None:
        line = span(f" {label}: ", styles.TITLE)
        self._label.styles.width = width_of(line)
        self._label.show([line])
        self.display, self._accept, self.input.value = True, accept, text
        self.input.select_all()

    def close(self, *, accepted: bool) -> bool:
        """Passes on an accepted answer, and says whether that opened another question.

        If the answer raises, this question stays open.
        """
        accept = self._accept
        if accepted and self.input.value.strip():
            accept(self.input.value.strip())
        return self._accept is not accept
