"""The page that lists the presets, and fills the form with one."""

from collections.abc import Callable

from cluster_tui.model.errors import InputError
from cluster_tui.model.text import clean
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.services.jobs.presets import load_preset, preset_files
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.submit.view import SubmitView
from cluster_tui.ui.views.base import View


class PresetsView(View):
    scope = Scope.PRESETS

    def __init__(self, window: Window, submit_view: SubmitView, close: Callable[[], None]) -> None:
        super().__init__()
        self._window, self._submit_view, self._close = window, submit_view, close
        self._rows = [
            (name, owner, _description(name)) for name, (_, owner) in preset_files().items()
        ]

    def draw(self) -> Sheet:
        page = Page(self.scene.width)
        page.title("Presets")
        subjects = [Subject(SubjectKind.OTHER, row[0]) for row in self._rows]
        page.table(("NAME", "WHOSE", ""), self._rows, subjects)
        page.add([])
        page.text("In the form, P saves its fields as a preset of yours.", styles.FAINT)
        return page

    def offers(self, action: str) -> bool:
        return action not in ("mine", "edit_filter") and super().offers(action)

    def do_open(self) -> None:
        if subject := self.viewport.subject:
            self._submit_view.fill(load_preset(subject.name).request.texts())
            self._close()
            self._window.show_message(f"The form now holds {subject.name}; u goes back.")


def _description(name: str) -> str:
    try:
        description, request = load_preset(name)
    except InputError as error:
        return clean(str(error).partition(": ")[2] or str(error))
    return description or clean(request.command or request.script)
