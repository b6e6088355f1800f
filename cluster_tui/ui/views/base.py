"""What every view has: a viewport, and the keys that move in it."""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple

from cluster_tui.model.job_ids import Ref
from cluster_tui.model.selection import Selection
from cluster_tui.render.layout.line import Line
from cluster_tui.render.layout.sheet import Sheet, Subject
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.keyboard.table import JOB_ACTIONS, Scope
from cluster_tui.ui.views.form import Form
from cluster_tui.ui.views.viewport import Viewport

_ALL_THE_WAY = 10**9


class Scene(NamedTuple):
    """All that a view is drawn from, besides its own options."""

    selection: Selection
    now: float
    width: int
    tall: bool = False


class View(ABC):
    """A key's action is the method `do_ACTION`. If that returns a subject, the screen opens it."""

    scope: ClassVar[Scope]
    scene: Scene
    user = ""
    """Whose jobs are "mine"; set before it is shown."""

    def __init__(self) -> None:
        self.viewport = Viewport()
        self.marks: set[str] = set()
        """The ids of the rows that are marked, whether or not the list shows them now."""
        self._drawn = self._outdated = False

    def opened(self) -> None:  # noqa: B027
        """Is called when the view comes to the front. It subscribes here to what it shows."""

    def closed(self) -> None:  # noqa: B027
        """Is called when the view leaves the front."""

    def start_work(self, feed: Feed) -> None:  # noqa: B027
        """Starts the background work that the latest key or poll calls for. Drawing starts none."""

    def show(self, scene: Scene) -> None:
        before = self.scene if self._drawn else None
        self.scene, self._drawn = scene, True
        if scene != before or self._outdated:
            self._outdated = False
            self.redraw()
        if before and before.selection.filter != scene.selection.filter:
            self.filter_changed()

    def outdate(self) -> None:
        """Something that it shows has changed, other than the scene."""
        self._outdated = True

    def redraw(self) -> None:
        self.viewport.replace(self.draw())

    @abstractmethod
    def draw(self) -> Sheet: ...

    def filter_changed(self) -> None:  # noqa: B027
        """Called once the sheet for a new filter is in place."""

    def above(self) -> list[Line]:
        return []

    def below(self) -> list[Line]:
        return []

    def offers(self, action: str) -> bool:
        """Whether the footer should mention the key now."""
        if action in JOB_ACTIONS:
            return bool(self.marks_in_sight()) or self.is_own()
        return action != "open" or self.viewport.cursor is not None

    @property
    def narrowed(self) -> bool:
        """Whether esc has something to undo within the view; `widen` does that."""
        return bool(self.marks)

    def widen(self) -> None:
        self.marks.clear()

    def job_id(self) -> str:
        """Of the job that keys would act on."""
        return ""

    def job_in_hand(self) -> Ref | None:
        return Ref.of(job_id, exact=True) if (job_id := self.job_id()) else None

    def marks_in_sight(self) -> list[str]:
        return []

    def chosen_jobs(self) -> list[Ref]:
        """The jobs that a key would change."""
        return [ref] if (ref := self.job_in_hand()) else []

    def is_own(self) -> bool:
        """Whether that job is the user's."""
        return False

    def click(self, x: int, y: int) -> bool:
        """Whether the click was on something that can be opened."""
        self.viewport.put(spot := self.viewport.spot_at(x, y))
        return spot is not None

    def do_open(self) -> Subject | None:
        self.viewport.hold()
        return self.viewport.subject

    def do_up(self) -> None:
        self.viewport.step(-1)

    def do_down(self) -> None:
        self.viewport.step(1)

    def do_left(self) -> None:
        self.viewport.step_across(-1)

    def do_right(self) -> None:
        self.viewport.step_across(1)

    def do_page_up(self) -> None:
        self.viewport.page(-1)

    def do_page_down(self) -> None:
        self.viewport.page(1)

    def do_first(self) -> None:
        self.viewport.rewind()

    def do_last(self) -> None:
        self.viewport.jump(_ALL_THE_WAY)


class FormView(View):
    """It has a form beside it."""

    editing_scope: ClassVar[Scope]

    def __init__(self, form: Form) -> None:
        super().__init__()
        self.form = form
        self.editing = False

    @property
    @abstractmethod
    def form_width(self) -> int: ...

    @abstractmethod
    def form_lines(self) -> list[Line]: ...

    def request_changed(self) -> None:
        """By a key in the form."""

    def start_editing(self) -> None:
        self.editing = True
