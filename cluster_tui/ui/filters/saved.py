"""The page that lists the filters saved in the settings, and applies one."""

from collections.abc import Callable

import tomli_w

from cluster_tui.model.text import clean
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.ui.keyboard.keymap import DashboardOptions
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View


class FiltersView(View):
    scope = Scope.SAVED

    def __init__(self, options: DashboardOptions, typed: str, apply: Callable[[str], None]) -> None:
        super().__init__()
        self._saved, self._file = options.preferences.filters, options.file
        self._typed, self._apply = typed, apply

    def draw(self) -> Sheet:
        page = Page(self.scene.width)
        page.title("Saved filters")
        if self._saved:
            rows = [(name, clean(text)) for name, text in self._saved.items()]
            page.table(
                ("NAME", "FILTER"), rows, [Subject(SubjectKind.OTHER, row[0]) for row in rows]
            )
        else:
            page.text("None yet.")
        page.add([])
        advice = f"To save one, add it under the line [filters] in {self._file}:"
        page.text(clean(advice), styles.FAINT)
        page.add([])
        is_new = self._typed and "saved:" not in self._typed.lower()
        example = {"mine": self._typed} if is_new else {"gpus": "free:gpus"}
        page.text(tomli_w.dumps(example), indent=2)
        return page

    def offers(self, action: str) -> bool:
        return action != "mine" and super().offers(action)

    def do_open(self) -> None:
        if subject := self.viewport.subject:
            self._apply(self._saved[subject.name])
