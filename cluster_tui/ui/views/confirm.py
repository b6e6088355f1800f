"""A page that asks before the cluster is changed."""

from abc import abstractmethod
from collections.abc import Coroutine, Iterable
from enum import Enum, auto
from typing import Any

from cluster_tui.model.errors import ClusterTuiError, UndecidedError
from cluster_tui.model.text import clean
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.page import Page
from cluster_tui.render.plan.bookings import Fact
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View


class Stage(Enum):
    PREPARING = auto()
    ASKING = auto()
    WORKING = auto()
    OVER = auto()


class ConfirmView(View):
    """Prepares a change and shows it. One key then carries it out, at most once."""

    scope = Scope.CONFIRM
    question: str
    working: str

    def __init__(self, window: Window) -> None:
        super().__init__()
        self.stage = Stage.PREPARING
        self._window = window
        self._facts: list[Fact] = []
        self._outcome: list[Fact] = []
        window.start(self._step(self.prepare()))

    @abstractmethod
    async def prepare(self) -> None:
        """Works out the change, and collects the facts that are shown with the question."""

    @abstractmethod
    async def carry_out(self) -> Stage:
        """Makes the change, and returns the stage that follows."""

    def prepare_again(self) -> None:
        self.stage = Stage.PREPARING
        self.redraw()
        self._window.start(self._step(self.prepare()))

    async def _step(self, work: Coroutine[Any, Any, Stage | None]) -> None:
        try:
            self.stage = await work or Stage.ASKING
        except ClusterTuiError as error:
            label = "Not known" if isinstance(error, UndecidedError) else "Not done"
            self._outcome.append((label, clean(str(error)), styles.BAD))
            self.stage = Stage.OVER

    def draw(self) -> Page:
        page = Page(self.scene.width)
        titles = {Stage.PREPARING: "One moment…", Stage.ASKING: self.question}
        if self.stage is Stage.OVER:
            _add_facts(page, self._outcome)
            page.add([])
        else:
            page.title(titles.get(self.stage, self.working))
        _add_facts(page, self._facts)
        return page

    def offers(self, action: str) -> bool:
        if self.stage is Stage.WORKING:
            return False
        if action == "confirm":
            return self.stage is Stage.ASKING
        if action in ("mine", "edit_filter", "bookings", "show_mine", "keep_shell"):
            return False
        return super().offers(action)

    def do_keep_shell(self) -> None:
        """Only the question before a new shell has a use for this key."""

    def do_confirm(self) -> None:
        if self.stage is Stage.PREPARING:
            self._window.show_message("Not yet: read the question, then press y again.", "warning")
        elif self.stage is Stage.ASKING:
            self.stage = Stage.WORKING
            self.redraw()
            self._window.start(self._step(self.carry_out()))


def _add_facts(page: Page, facts: Iterable[Fact]) -> None:
    for label, value, style in facts:
        page.fact(label, clean(value), style)
