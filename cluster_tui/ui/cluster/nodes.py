"""The node grid."""

from dataclasses import replace

from cluster_tui.model.cluster_queries import NODES
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.cluster.node_details import node_line
from cluster_tui.render.grid.legend import legend
from cluster_tui.render.grid.owners import Owners
from cluster_tui.render.grid.sheet import Grid, GridOptions, Zoom
from cluster_tui.render.layout.line import Line, first_fitting, join, span
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet, Subject, SubjectKind
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View


class NodesView(View):
    scope = Scope.NODES

    def __init__(self, *, short_headers: bool) -> None:
        super().__init__()
        self.options = GridOptions(short_headers=short_headers)
        self._grid: Grid | None = None
        self._layout: object = None
        self._legend: tuple[object, Line] = None, []

    def draw(self) -> Sheet:
        selection, width = self.scene.selection, self.scene.width
        if (owners := self.options.owners) and owners.snapshot is not selection.snapshot:
            self.options = replace(self.options, owners=Owners(selection.snapshot, owners))
        options = replace(self.options, spaced=self.scene.tall)
        # Unless the other nodes are hidden, a new filter leaves the layout as it is.
        shown = selection.nodes if options.only_matches else selection.snapshot
        layout = shown, selection.snapshot, selection.partitions, options, width
        if self._grid is None or layout != self._layout:
            self._grid, self._layout = Grid(selection, options, width, self._grid), layout
        grid = self._grid
        grid.highlight(selection.node_names if selection.filtered else None)
        return grid if grid.height else message(why_empty(selection, NODES), width)

    def filter_changed(self) -> None:
        """Brings a match into sight, since the nearest may be thousands of lines away."""
        selection, subject = self.scene.selection, self.viewport.subject
        if selection.filtered and subject and subject.name not in selection.node_names:
            self.do_next_match()

    def below(self) -> list[Line]:
        viewport, snapshot = self.viewport, self.scene.selection.snapshot
        if not isinstance(viewport.sheet, Grid) or not viewport.subject:
            return [[], []]
        line = node_line(snapshot.node_by_name[viewport.subject.name], snapshot, self.scene.now)
        return [span(" ") + line, self._legend_line(viewport.sheet)]

    def _legend_line(self, grid: Grid) -> Line:
        top, height = self.viewport.top, self.viewport.height
        searching = self.scene.selection.filtered
        cache_key = grid, top, height, searching
        if self._legend[0] != cache_key:
            entries = legend(
                self.options, grid.nodes_between(top, top + height - 1), searching=searching
            )
            spacings = [span(" ") + join(entries, gap) for gap in ("   ", "  ", " ")]
            self._legend = cache_key, first_fitting(spacings, self.scene.width + 1)
        return self._legend[1]

    def offers(self, action: str) -> bool:
        if action in ("only_matches", "next_match"):
            return self.scene.selection.filtered
        if action == "free_gpus":
            return any(node.gpus for node in self.scene.selection.snapshot.nodes)
        return super().offers(action)

    def do_zoom(self, step: int = 1) -> None:
        zooms = list(Zoom)
        zoom = zooms[(zooms.index(self.options.zoom) + step) % len(zooms)]
        self._set_options(replace(self.options, zoom=zoom))

    def do_zoom_in(self) -> None:
        self.do_zoom(-1)

    def do_owners(self) -> None:
        owners = None if self.options.owners else Owners(self.scene.selection.snapshot)
        self._set_options(replace(self.options, owners=owners))

    def do_only_matches(self) -> None:
        self._set_options(replace(self.options, only_matches=not self.options.only_matches))

    def do_next_match(self, *, backwards: bool = False) -> None:
        grid, cursor = self.viewport.sheet, self.viewport.cursor
        if isinstance(grid, Grid) and cursor:
            self.viewport.put(grid.next_match(cursor, backwards=backwards))

    def do_previous_match(self) -> None:
        self.do_next_match(backwards=True)

    def do_who(self) -> Subject | None:
        subject = self.viewport.subject
        return Subject(SubjectKind.PARTITION, subject.partition) if subject else None

    def _set_options(self, options: GridOptions) -> None:
        self.options = options
        self.redraw()
