"""The nodes with a free GPU, which one key finds."""

from cluster_tui.model.cluster_queries import NODES
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.text import clean
from cluster_tui.planning.cluster_calendar import ClusterCalendar, PlanningRules
from cluster_tui.planning.free_gpus import Access, Allowed, FreeGpus, free_gpus
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.cluster.free_gpus import gpu_summary, gpu_table
from cluster_tui.render.cluster.node_details import node_line
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.plan.background import BackgroundPlanner, is_ready
from cluster_tui.ui.views.base import View


class GpuView(View):
    scope = Scope.GPUS

    def __init__(self, window: Window, background_planner: BackgroundPlanner) -> None:
        super().__init__()
        self._window, self._background_planner = window, background_planner
        self._rows: list[FreeGpus] = []
        self._summary: list[Line] = []
        self._rules: PlanningRules | None = None
        self._is_asked, self._failure = False, ""

    def start_work(self, feed: Feed) -> None:
        if not self._is_asked and is_ready(feed):
            self._is_asked = True
            self._window.start(self._learn_the_rules(feed))

    async def _learn_the_rules(self, feed: Feed) -> None:
        try:
            self._rules = await self._background_planner.rules_of(feed)
        except ClusterTuiError as error:
            self._failure = clean(f"Your accounts and limits could not be read: {error}.")
        self.outdate()

    def draw(self) -> Sheet:
        selection, now, width, _ = self.scene
        rules = self._rules or PlanningRules()
        calendar = ClusterCalendar.of_limits(selection.snapshot, rules, int(now))
        self._rows = free_gpus(selection, calendar)
        if self._failure:
            unknown = Access(Allowed.UNKNOWN, self._failure)
            self._rows = [row._replace(access=unknown) for row in self._rows]
        self._summary = gpu_summary(self._rows, width)
        if self._rows:
            return gpu_table(self._rows, width, is_checked=self._is_checked)
        return message(self._why_none(), width)

    @property
    def _is_checked(self) -> bool:
        return self._rules is not None or bool(self._failure)

    def _why_none(self) -> str:
        selection = self.scene.selection
        snapshot = selection.snapshot
        if not (snapshot.has(NODES) and selection.nodes):
            return why_empty(selection, NODES)
        which = "of the matching nodes " if selection.filtered else ""
        if selection.totals.gpus_free is None:
            return "It is not known which GPUs are free."
        if not any(node.gpus for node in selection.nodes):
            return f"None {which or 'of the nodes '}has a GPU."
        return f"No GPU {which}is free. The Plan tab finds out when one will be."

    @property
    def chosen(self) -> FreeGpus | None:
        cursor = self.viewport.cursor
        return self._rows[cursor.row] if cursor and self._rows else None

    def job_fields(self) -> dict[str, str]:
        return self.chosen.fields if self.chosen else {}

    def above(self) -> list[Line]:
        return self._summary

    def below(self) -> list[Line]:
        if not (chosen := self.chosen):
            return []
        line = node_line(chosen.node, self.scene.selection.snapshot, self.scene.now)
        cause = chosen.access.cause if self._is_checked else ""
        return [span(" ") + line, span(f" {cause}", styles.WARNING)]

    def offers(self, action: str) -> bool:
        if action in ("shell_here", "submit_here", "plan_here"):
            return self.chosen is not None
        return action != "mine" and super().offers(action)
