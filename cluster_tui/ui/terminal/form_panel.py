"""A form beside a view: lines of text, and one input that lies over the current field."""

from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.message import Message
from textual.suggester import Suggester
from textual.widget import Widget

from cluster_tui.ui.terminal.widgets import Lines, TextInput
from cluster_tui.ui.views.base import FormView
from cluster_tui.ui.views.form import LABEL_WIDTH

_LONGEST = 100_000


class _Completions(Suggester):
    def __init__(self, view: FormView) -> None:
        super().__init__(use_cache=False, case_sensitive=True)
        self._view = view

    async def get_suggestion(self, value: str) -> str | None:
        return await self._view.completed(value)


class FormPanel(Widget):
    @dataclass
    class Chosen(Message):
        key: str

    def __init__(self) -> None:
        super().__init__()
        self._view: FormView | None = None
        self._lines = Lines("fields")
        self._hidden_rows = 0
        self.input = TextInput("field", _LONGEST)
        self.input.display = False

    def compose(self) -> ComposeResult:
        yield self._lines
        yield self.input

    def show(self, view: FormView | None, *, editing: bool) -> None:
        self._view, self.input.display = view, editing
        self.display = bool(view and view.form_width)
        if view is None:
            return
        view.editing = editing
        if self.display:
            form, lines = view.form, view.form_lines()
            field_rows = [row for row, field in enumerate(form.rows) if field is form.field]
            # On a low screen the fields scroll, so that the one being edited stays in sight.
            overflow = field_rows[-1] + 1 - (self.size.height or 99)
            self._hidden_rows = max(0, overflow) if editing else 0
            self._lines.show(lines[self._hidden_rows :])
            self.styles.width = view.form_width
            self.input.styles.offset = LABEL_WIDTH, field_rows[0] - self._hidden_rows
            self.input.styles.width = view.form_width - LABEL_WIDTH - 1
            self.input.placeholder = form.default(form.field)

    def edit(self, view: FormView) -> None:
        """Loads the current field into the input, selected so that typing replaces it."""
        form, self._view = view.form, view
        self.display = self.input.display = True
        self.input.suggester = _Completions(view)
        self.input.value = form.texts[form.field.key]
        self.input.select_all()

    def read(self) -> None:
        """Copies the input's text into the current field."""
        if (view := self._view) and self.input.value != view.form.texts[view.form.field.key]:
            view.form.type(self.input.value)
            view.request_changed()

    def offer_next(self) -> None:
        """Puts the field's next choice into the input. After the last, it empties the input."""
        if self._view and (choices := list(self._view.form.choices())):
            position = choices.index(self.input.value) + 1 if self.input.value in choices else 0
            self.input.value = [*choices, ""][position]
            self.input.select_all()

    def on_click(self, event: events.Click) -> None:
        row = event.screen_y - self.region.y + self._hidden_rows
        rows = self._view.form.rows if self._view and event.widget is not self.input else []
        if field := next(iter(rows[row : row + 1]), None):
            self.post_message(self.Chosen(field.key))
