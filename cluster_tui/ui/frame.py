"""The frame around the view: the widgets for the totals, the tabs, the banners and the footer."""

from textual.geometry import Size

from cluster_tui.model.text import counted
from cluster_tui.render.cluster.summary import top_line
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span, width_of
from cluster_tui.ui import chrome
from cluster_tui.ui.dashboard import Dashboard
from cluster_tui.ui.keyboard.table import TYPING, UNFILTERED, Key, Scope
from cluster_tui.ui.terminal.widgets import Lines

_FILTER_HINT = "user: account: group: partition: state: node: name: gpu:  ! negates"
_ROOM_FOR_TYPING = 30
_ROOM_FOR_A_HINT = len("/ filter")


class Frame:
    """Fills the widgets around the view from the dashboard's state. The screen lays them out.

    In each method, `scope` is the scope that has the keyboard and `size` is the terminal's size.
    """

    def __init__(self, dashboard: Dashboard) -> None:
        self._dashboard = dashboard
        self.totals = Lines("totals")
        self.age = Lines("age")
        self.tabs = Lines("tabs")
        self.above = Lines("above")
        self.below = Lines("below")

    def show(self, scope: Scope, size: Size) -> None:
        dashboard, view = self._dashboard, self._dashboard.view
        age_width = chrome.age_width(size.width)
        self.age.styles.width = age_width
        self.totals.show([self._top_line(size.width - age_width)])
        self.show_age(size)
        self._show_tabs(scope, size)
        banners = chrome.banners(
            dashboard.feed, dashboard.filter_state, size.width, overview=self._is_overview
        )
        self.above.show(banners + view.above())
        footer = self._footer(scope, size.width)
        details = view.below() if size.height >= chrome.HEIGHT_FOR_DETAILS else []
        self.below.show([*details, footer])

    def show_age(self, size: Size) -> None:
        self.age.show([[] if self._is_overview else chrome.age(self._dashboard.feed, size.width)])

    def tab_at(self, x: int, scope: Scope, size: Size) -> Key | None:
        """Returns the key of the tab whose label covers column `x`."""
        end = 0
        for tab, label in self._tab_labels(scope, size).items():
            start, end = end, end + width_of(label)
            if start <= x < end:
                return self._dashboard.tab_keys()[tab]
        return None

    @property
    def _is_overview(self) -> bool:
        return self._dashboard.view.scope is Scope.CLUSTERS

    def _top_line(self, width: int) -> Line:
        dashboard = self._dashboard
        if self._is_overview:
            clusters = counted(len(dashboard.feeds), "cluster")
            return span(" cluster-tui", styles.TITLE) + span(f"  {clusters}")
        return top_line(dashboard.counted(), dashboard.feed.cluster.title, width)

    def _show_tabs(self, scope: Scope, size: Size) -> None:
        line = [segment for label in self._tab_labels(scope, size).values() for segment in label]
        if self._dashboard.tab.scope not in UNFILTERED:
            line += span("/ ", styles.TITLE)
        self.tabs.styles.width = width_of(line)
        self.tabs.show([line])

    def _tab_labels(self, scope: Scope, size: Size) -> dict[Scope, Line]:
        """Returns each tab's label, shortened if the filter beside the tabs needs the room."""
        dashboard, current = self._dashboard, self._dashboard.tab.scope
        if current is Scope.GPUS:
            current = Scope.NODES
        room = 0
        if scope is Scope.FILTER:
            room = _ROOM_FOR_TYPING
        elif current not in UNFILTERED:
            room = max(_ROOM_FOR_A_HINT, len(f"/ {dashboard.filter_text} "))
        full = chrome.tabs(current, dashboard.tab_keys(), terse=False)
        if sum(map(width_of, full.values())) + room <= size.width:
            return full
        return chrome.tabs(current, dashboard.tab_keys(), terse=True)

    def _footer(self, scope: Scope, width: int) -> Line:
        if scope in TYPING:
            keys = self._dashboard.live_keys(scope)
        else:
            keys = self._dashboard.footer_keys()
        footer = chrome.footer(keys, width)
        if scope is Scope.FILTER:
            footer += span(f"   {_FILTER_HINT}", styles.FAINT)
        return footer
