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
    """Holds all that a view is drawn from, besides the view's own options."""

    selection: Selection
    now: float
    width: int
    tall: bool = False

    def partition_of(self, section: str) -> str:
        """Returns the partition that a section shows. It is empty for one such as "any queue"."""
        return section if section in self.selection.snapshot.partition_by_name else ""


class View(ABC):
    """Draws a sheet from the scene, and handles the keys of its scope.

    A key's action is the method `do_ACTION`. If that returns a subject, the dashboard opens it.
    """

    scope: ClassVar[Scope]
    scene: Scene
    user = ""
    """"Mine" means this user's jobs. The dashboard sets it before it shows the view."""

    def __init__(self) -> None:
        self.viewport = Viewport()
        self.marks: set[str] = set()
        """This holds the ids of the marked rows, even of those that the list does not show."""
        self._drawn = self._outdated = False

    def opened(self) -> None:  # noqa: B027
        """Subscribes to what the view shows, when the view comes to the front."""

    def closed(self) -> None:  # noqa: B027
        """Ends the subscriptions, when the view leaves the front."""

    def start_work(self, feed: Feed) -> None:  # noqa: B027
        """Starts the background work that the latest key or poll calls for. Drawing starts none."""

    def show(self, scene: Scene) -> None:
        """Redraws the view if the scene has changed or the view is outdated."""
        before = self.scene if self._drawn else None
        self.scene, self._drawn = scene, True
        if scene != before or self._outdated:
            self._outdated = False
            self.redraw()
        if before and before.selection.filter != scene.selection.filter:
            self.filter_changed()

    def outdate(self) -> None:
        """Notes that something other than the scene has changed, so that `show` redraws."""
        self._outdated = True

    def redraw(self) -> None:
        self.viewport.replace(self.draw())

    @abstractmethod
    def draw(self) -> Sheet: ...

    def filter_changed(self) -> None:  # noqa: B027
        """Adjusts the cursor once the sheet for a new filter is in place."""

    def above(self) -> list[Line]:
        """Returns the fixed lines above the sheet."""
        return []

    def below(self) -> list[Line]:
        """Returns the fixed lines between the sheet and the footer."""
        return []

    def offers(self, action: str) -> bool:
        """Says whether the footer should mention the action's key at this moment."""
        if action in JOB_ACTIONS:
            return bool(self.visible_marks()) or self.is_own()
        return action != "open" or self.viewport.cursor is not None

    @property
    def has_a_choice(self) -> bool:
        """Says whether the view shows something other than usual, which esc undoes."""
        return False

    def drop_choice(self) -> None:  # noqa: B027
        """Goes back to what the view usually shows."""

    def job_fields(self) -> dict[str, str]:
        """Returns the fields of a job for the row under the cursor, if the row settles them."""
        return {}

    def job_id(self) -> str:
        """Returns the id of the job that keys would act on, or "" if there is none."""
        return ""

    def job_ref(self) -> Ref | None:
        """Returns a reference to the job that `job_id` names."""
        return Ref.of(job_id, exact=True) if (job_id := self.job_id()) else None

    def visible_marks(self) -> list[str]:
        """Returns the ids of the marked rows that the filter lets through."""
        return []

    def chosen_jobs(self) -> list[Ref]:
        """Returns the jobs that a key would change."""
        return [ref] if (ref := self.job_ref()) else []

    def is_own(self) -> bool:
        """Says whether the job that keys would act on is the user's."""
        return False

    def click(self, x: int, y: int) -> bool:
        """Moves the cursor to a click, and says whether something there can be opened."""
        spot = self.viewport.spot_at(x, y)
        self.viewport.put(spot)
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
    """Shows a form beside its sheet."""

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

    async def completed(self, text: str) -> str | None:
        """Returns what the text in the current field may be the start of."""
        choices = self.form.choices()
        return next((each for each in choices if each.lower().startswith(text.lower())), None)

    def request_changed(self) -> None:
        """Reacts to an edit of the form."""

    def start_editing(self) -> None:
        self.editing = True
