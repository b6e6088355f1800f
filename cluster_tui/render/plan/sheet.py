"""The summary, and under it the charts for the slot that the cursor is on."""

from cluster_tui.planning.plan import Plan
from cluster_tui.planning.search import Option
from cluster_tui.planning.slot import Slot
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line
from cluster_tui.render.layout.sheet import Spot
from cluster_tui.render.plan.axis import Axis
from cluster_tui.render.plan.summary import Summary
from cluster_tui.render.plan.timeline import Timeline, first_axis, gantt_nodes, name_width


class PlanSheet(Summary):
    def __init__(
        self, plan: Plan, width: int, window: tuple[int, int] | None, *, tall: bool, brief: bool
    ) -> None:
        """`window` is the start and scale of the axis. `brief` leaves more room for the charts."""
        list_rows = 5 if tall else 2
        super().__init__(plan, width, most=0 if brief else list_rows)
        if tall:
            if not brief:
                for remark in plan.remarks:
                    self.text(remark, styles.FAINT)
            self.add([])
        self._window = window
        self._chart_height = 5 if tall else 2
        self._margin = name_width(plan)
        self._top = self.height
        self._timelines: dict[int, Timeline] = {}
        self._first_timeline = self._timeline(Spot(0) if self.tops else None)

    def chosen(self, cursor: Spot | None) -> tuple[Slot | None, Option | None]:
        return self.slots[self.subject(cursor)] if cursor else (None, None)

    def axis(self, cursor: Spot | None) -> Axis:
        width = max(4, self.width - self._margin)
        if self._window:
            return Axis.at(*self._window, width)
        return first_axis(self.plan, self.chosen(cursor)[0], width)

    def _timeline(self, cursor: Spot | None) -> Timeline:
        row = cursor.row if cursor else -1
        if row not in self._timelines:
            chosen = self.chosen(cursor)
            gantt_rows = gantt_nodes(self.plan, *chosen)
            self._timelines[row] = Timeline(
                self.plan, chosen, gantt_rows, self.axis(cursor), self._margin, self._chart_height
            )
        self.height = self._top + self._timelines[row].height
        return self._timelines[row]

    def line(self, y: int, cursor: Spot | None = None) -> Line:
        if y < self._top:
            return super().line(y, cursor)
        timeline = self._timeline(cursor)
        return timeline.line(y - self._top) if y < self.height else []

    def heading(self, y: int) -> int | None:
        axis = self._top + len(self._first_timeline.head) - 1
        return axis if y > axis else None

    def legend(self, cursor: Spot | None, first: int, last: int) -> Line:
        return self._timeline(cursor).legend(first - self._top, last - self._top)
