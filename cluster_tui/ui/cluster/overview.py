"""All clusters side by side."""

from collections.abc import Callable

from cluster_tui.render.cluster.overview import ClusterRow, overview_table
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View

_MOST_FAULTS = 4


class OverviewView(View):
    scope = Scope.CLUSTERS

    def __init__(self, rows: Callable[[], list[ClusterRow]]) -> None:
        super().__init__()
        self._current_rows = rows
        self._rows: list[ClusterRow] = []

    def draw(self) -> Sheet:
        self._rows = self._current_rows()
        return overview_table(self._rows, self.scene.width)

    def below(self) -> list[Line]:
        snapshots = (row.selection.snapshot for row in self._rows)
        faults = [
            f" {snapshot.name}: {snapshot.notices[0]}" for snapshot in snapshots if snapshot.failing
        ]
        return [span(fault, styles.BAD) for fault in faults[:_MOST_FAULTS]]
