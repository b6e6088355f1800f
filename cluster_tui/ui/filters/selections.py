"""What the filter selects on each cluster."""

from cluster_tui.model.selection import Selection
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.filters.state import FilterState


class Selections:
    """Keeps each cluster's selection until its snapshot or the filter changes."""

    def __init__(self, filter_state: FilterState) -> None:
        self._filter_state = filter_state
        self._cached: dict[Feed, Selection] = {}

    def of(self, feed: Feed) -> Selection:
        user, cached = feed.cluster.user, self._cached.get(feed)
        if (
            not cached
            or cached.snapshot is not feed.index.snapshot
            or cached.filter != self._filter_state.filter(user)
        ):
            self._cached[feed] = self._filter_state.apply(feed.index, user)
        return self._cached[feed]
