"""A form of text fields, one of which is the current field."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cluster_tui.model.text import clean
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, clip, fit, span

LABEL_WIDTH = 12
NEWLINE = "⏎"
"""This symbol stands for a line break in a field."""


class FormField(NamedTuple):
    key: str
    label: str
    default: str
    hint: str


class Form:
    title = ""

    def __init__(self, fields: Sequence[FormField]) -> None:
        self.texts = {field.key: "" for field in fields}
        self.field = fields[0]
        self.fields = list(fields)
        """The form shows these fields and hides the others."""
        self.rows: list[FormField | None] = []
        """Each line of the last drawing has its field here; the title has None."""

    def go_to(self, key: str) -> None:
        self.field = next((field for field in self.fields if field.key == key), self.fields[0])

    def step(self, fields: int) -> None:
        self.field = self.fields[(self.fields.index(self.field) + fields) % len(self.fields)]

    def type(self, text: str) -> None:
        self.texts[self.field.key] = clean(text)

    def default(self, field: FormField) -> str:
        """Returns the placeholder that is shown while the field is empty."""
        return field.default

    def choices(self) -> Sequence[str]:
        """Returns the values that are suggested for the current field."""
        return ()

    def lines(self, width: int, faults: Mapping[str, str], *, editing: bool) -> list[Line]:
        """Draws the form. A field in `faults` is flagged, with its message, if any, under it."""
        hint = span("" if editing else "  tab edits", styles.FAINT)
        lines, self.rows = [span(f" {self.title}", styles.TITLE) + hint], [None]
        for field in self.fields:
            style = styles.TITLE if editing and field is self.field else styles.PLAIN
            if field.key in faults:
                label = span(f"!{field.label}", styles.BAD)
            else:
                label = span(" ") + span(field.label, style)
            text = self.texts[field.key]
            value = span(text, styles.MATCH) if text else span(self.default(field), styles.FAINT)
            lines.append(clip(fit(label, LABEL_WIDTH) + value, width - 1))
            fault = clean(faults.get(field.key, ""))
            for part in textwrap.wrap(fault, max(1, width - 4), break_on_hyphens=False):
                lines.append(span(f"   {part}", styles.BAD))
            self.rows += [field] * (len(lines) - len(self.rows))
        return lines
