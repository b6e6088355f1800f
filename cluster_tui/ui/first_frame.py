"""The grid, drawn once before Textual has loaded. The tabs and the footer follow with the keys."""

import os

from cluster_tui.render.cluster.summary import top_line
from cluster_tui.render.layout.line import Line, fit
from cluster_tui.ui import chrome
from cluster_tui.ui.cluster.nodes import NodesView
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.filters.selections import Selections
from cluster_tui.ui.filters.state import FilterState
from cluster_tui.ui.terminal.early import EarlyScreen
from cluster_tui.ui.views.base import Scene

_LEAST_WIDTH = 40
_LINES_BELOW = 3  # the node, the legend and the footer


async def draw_first_frame(
    screen: EarlyScreen, feed: Feed, filter_state: FilterState, *, short_headers: bool
) -> None:
    """Waits for the nodes. It draws nothing if they fail, or on a tiny screen."""
    await feed.first_nodes.wait()
    width, height = os.get_terminal_size(0)
    if feed.index.snapshot.nodes and height >= chrome.HEIGHT_FOR_DETAILS and width >= _LEAST_WIDTH:
        view = NodesView(short_headers=short_headers)
        selection = Selections(filter_state).of(feed)
        # The scrollbar takes one column.
        view.show(Scene(selection, feed.cluster.now(), width - 1, height >= chrome.TALL))
        screen.draw(_rows(screen, view, feed, filter_state, height), width)
        feed.note_on_screen()


def _rows(
    screen: EarlyScreen, view: NodesView, feed: Feed, filter_state: FilterState, height: int
) -> list[tuple[Line, str]]:
    base, width = screen.base, view.scene.width + 1
    room = width - chrome.age_width(width)
    totals = fit(top_line(view.scene.selection, feed.cluster.title, room), room)
    banners = chrome.banners(feed, filter_state, width, overview=False)
    above = [(totals + chrome.age(feed, width), base.panel), ([], base.surface)]
    above += [(line, base.background) for line in banners]
    view.viewport.resize(height - len(above) - _LINES_BELOW)
    grid = [(view.viewport.line(y), base.background) for y in range(view.viewport.height)]
    below = [(line, base.surface) for line in [*view.below(), []]]
    return [*above, *grid, *below]
