"""Slots for the request in the form."""

import textwrap
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.units import format_full
from cluster_tui.planning.request import RequestError
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.render.plan.axis import SCALES, Axis
from cluster_tui.render.plan.sheet import PlanSheet
from cluster_tui.render.plan.summary import FIRST_SLOT
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.plan.background import BackgroundPlanner
from cluster_tui.ui.plan.form import PlanForm
from cluster_tui.ui.views.base import FormView, Scene

_WIDE = 120


class _TimeWindow(NamedTuple):
    start: int
    scale: int


class PlanView(FormView):
    scope, editing_scope = Scope.PLAN, Scope.FORM
    form: PlanForm

    def __init__(self, background_planner: BackgroundPlanner) -> None:
        super().__init__(PlanForm())
        self._background_planner = background_planner
        self._time_window: _TimeWindow | None = None  # None follows the slot
        self._charts_only = False

    @property
    def form_width(self) -> int:
        if self._charts_only:
            return 0
        return 36 if self.scene.width >= _WIDE else 24

    def draw(self) -> Sheet:
        width, plan = self.scene.width - self.form_width, self._background_planner.plan
        if plan:
            return PlanSheet(
                plan, width, self._time_window, tall=self.scene.tall, brief=self._charts_only
            )
        selection = self.scene.selection
        if not selection.snapshot.has(NODES):
            return message(why_empty(selection, NODES), width)
        if JOBS not in selection.snapshot.readings:
            return message(why_empty(selection, JOBS), width)
        return message("" if self._problem() else "Working it out…", width)

    def request_changed(self) -> None:
        self._time_window = None
        self.viewport.rewind()

    def form_lines(self) -> list[Line]:
        problem = self._background_planner.problem
        faults = {problem.field: ""} if isinstance(problem, RequestError) else {}
        return self.form.lines(self.form_width, faults, editing=self.editing)

    def _problem(self) -> str:
        problem = self._background_planner.problem
        if isinstance(problem, RequestError):
            return f"{self.form.label_of(problem.field)}: {problem}"
        return str(problem or "")

    def above(self) -> list[Line]:
        if absent := ", ".join(self._background_planner.absent):
            return [span(f" Left out, for want of an answer: {absent}", styles.WARNING)]
        return []

    def below(self) -> list[Line]:
        sheet, viewport = self.viewport.sheet, self.viewport
        if problem := self._problem():
            parts = textwrap.wrap(problem, max(10, self.scene.width - 1))
            return [span(f" {part}", styles.BAD) for part in [*parts, ""][:2]]
        if self.editing:
            return [[], span(f" {self.form.hint(self.scene.selection.snapshot)}", styles.FAINT)]
        if not isinstance(sheet, PlanSheet):
            return [[], []]
        slot = sheet.chosen(viewport.cursor)[0]
        when = f" {format_full(slot.start)} to {format_full(slot.end)}" if slot else ""
        legend = sheet.legend(viewport.cursor, viewport.top, viewport.top + viewport.height)
        return [span(when), span(" ") + legend]

    def offers(self, action: str) -> bool:
        if action in ("open", "submit_slot") and self._problem():
            return False
        return action != "mine" and super().offers(action)

    def do_open(self) -> Subject | None:
        sheet, subject = self.viewport.sheet, super().do_open()
        if self._problem() and self._background_planner.is_current:
            return None
        if isinstance(sheet, PlanSheet) and subject and subject in sheet.alternatives:
            self.form.texts |= sheet.alternatives[subject].changes
            self.request_changed()
            return None
        if self._background_planner.is_current:
            return subject
        return subject or FIRST_SLOT  # the key came with the last letters, so the plan is to come

    def slot_name(self) -> str:
        """Names the slot under the cursor, or the first slot of a plan that is still to come."""
        subject = self.viewport.subject if self._background_planner.is_current else FIRST_SLOT
        return subject.name if subject and subject.kind is SubjectKind.SLOT else ""

    def start_work(self, feed: Feed) -> None:
        self._background_planner.ask(self.form.typed_request(), feed)

    def show(self, scene: Scene) -> None:
        can_reserve = any(each.rules.can_reserve for each in self._background_planner.planners)
        self.form.fit_to(scene.selection.snapshot, can_reserve=can_reserve)
        super().show(scene)

    def do_charts(self) -> None:
        self._charts_only = not self._charts_only
        self.redraw()
        self.viewport.scroll_to(0)

    def start_editing(self) -> None:
        super().start_editing()
        if self._charts_only:
            self.do_charts()

    def do_up(self) -> None:
        """Scrolls the rows of nodes back before it moves the cursor."""
        viewport = self.viewport
        if viewport.cursor and viewport.top > viewport.sheet.tops[0]:
            viewport.scroll_to(viewport.top - 1)
        else:
            super().do_up()

    def do_page_down(self) -> None:
        self.viewport.scroll_to(self.viewport.top + self.viewport.height - 2)

    def do_page_up(self) -> None:
        self.viewport.scroll_to(self.viewport.top - self.viewport.height + 2)

    def do_first(self) -> None:
        self.request_changed()
        self.redraw()

    def do_left(self, quarters: int = -1) -> None:
        if axis := self._axis():
            self._show_window(axis.start + quarters * (axis.width // 4) * axis.scale, axis.scale)

    def do_right(self) -> None:
        self.do_left(1)

    def do_zoom(self, step: int = 1) -> None:
        """Zooms the time axis. A slot that is on the screen keeps its place there."""
        sheet = self.viewport.sheet
        if (axis := self._axis()) and isinstance(sheet, PlanSheet):
            scale = SCALES[min(max(0, SCALES.index(axis.scale) + step), len(SCALES) - 1)]
            slot = sheet.chosen(self.viewport.cursor)[0]
            pivot = slot.start if slot and axis.start <= slot.start < axis.end else axis.start
            self._show_window(pivot - (pivot - axis.start) * scale // axis.scale, scale)

    def do_zoom_in(self) -> None:
        self.do_zoom(-1)

    def _axis(self) -> Axis | None:
        sheet = self.viewport.sheet
        return sheet.axis(self.viewport.cursor) if isinstance(sheet, PlanSheet) else None

    def _show_window(self, start: int, scale: int) -> None:
        if plan := self._background_planner.plan:
            self._time_window = _TimeWindow(
                min(max(start, plan.calendars[0].now), plan.request.end), scale
            )
            self.redraw()
