"""Pages that open over a view, and stay as current as it does."""

from cluster_tui.render.cluster.node_details import node_page
from cluster_tui.render.cluster.notices import notices_page
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View


class NodePage(View):
    scope = Scope.PAGE

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name = name

    def draw(self) -> Sheet:
        selection, now, width, _ = self.scene
        if node := selection.snapshot.node_by_name.get(self.name):
            return node_page(node, selection.snapshot, width, now)
        return message(f"Node {self.name} is no longer listed.", width)


class NoticesView(View):
    scope = Scope.PAGE

    def __init__(self, feed: Feed) -> None:
        super().__init__()
        self._feed = feed

    def draw(self) -> Sheet:
        selection, now, width, _ = self.scene
        return notices_page(selection.snapshot, self._feed.cluster.source, width, now)
