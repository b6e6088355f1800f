"""The request beside the plan: lines of text, and one input that lies over the field in hand."""

from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Input

from cluster_tui.ui.form import LABEL_WIDTH
from cluster_tui.ui.views.plan import PlanView
from cluster_tui.ui.widgets import Lines

_LONGEST = 4_000


class FormPanel(Widget):
    @dataclass
    class Chosen(Message):
        row: int

    def __init__(self, view: PlanView) -> None:
        super().__init__()
        self._view = view
        self._lines = Lines("fields")
        self._hidden_rows = 0
        self.input = Input(id="field", compact=True, select_on_focus=False, max_length=_LONGEST)
        self.input.cursor_blink = False
        self.input.display = False

    def compose(self) -> ComposeResult:
        yield self._lines
        yield self.input

    def show(self, *, visible: bool, editing: bool) -> None:
        view = self._view
        view.editing = self.input.display = editing
        self.display = visible and bool(view.form_width)
        if self.display:
            self.styles.width = view.form_width
            # On a low screen the fields scroll, so that the one being edited stays in sight.
            self._hidden_rows = max(0, view.form.row + 1 - (self.size.height or 99)) * editing
            self._lines.show(view.form_lines()[self._hidden_rows :])
            self.input.styles.offset = LABEL_WIDTH, view.form.row - self._hidden_rows
            self.input.styles.width = view.form_width - LABEL_WIDTH - 1

    def edit(self, row: int) -> None:
        """What is there is selected, so that typing replaces it."""
        form = self._view.form
        form.go_to(row)
        self.display = self.input.display = True
        self.input.placeholder = form.default(form.field)
        self.input.value = form.texts[form.field.key]
        self.input.select_all()

    def read(self) -> None:
        form = self._view.form
        if self.input.value != form.texts[form.field.key]:
            form.type(self.input.value)
            self._view.request_changed()

    def on_click(self, event: events.Click) -> None:
        row = event.screen_y - self.region.y + self._hidden_rows
        if event.widget is not self.input and 1 <= row <= len(self._view.form.fields):
            self.post_message(self.Chosen(row))
