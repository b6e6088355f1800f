"""What the site lets the user have, and how much of that is in use."""

from cluster_tui.model.access import Identity
from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.limits import LIMITS
from cluster_tui.model.text import clean
from cluster_tui.planning.limits.own import own_limits
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.render.limits.page import limits_page
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.plan.background import BackgroundPlanner, is_ready
from cluster_tui.ui.views.base import View


class LimitsView(View):
    scope = Scope.LIMITS

    def __init__(self, window: Window, background_planner: BackgroundPlanner) -> None:
        super().__init__()
        self._window, self._background_planner = window, background_planner
        self._feed: Feed | None = None
        self._identities: dict[Feed, Identity | None] = {}
        self._failures: dict[Feed, str] = {}

    def start_work(self, feed: Feed) -> None:
        self._feed = feed
        if feed not in self._identities and is_ready(feed):
            self._identities[feed] = None
            self._window.start(self._open(feed))

    async def _open(self, feed: Feed) -> None:
        try:
            self._identities[feed] = (await self._background_planner.rules_of(feed)).identity
        except ClusterTuiError as error:
            self._failures[feed] = clean(f"The limits could not be read: {error}.")
        self.outdate()

    def closed(self) -> None:
        """What has failed is tried again when the user comes back."""
        while self._failures:
            del self._identities[self._failures.popitem()[0]]

    def draw(self) -> Sheet:
        snapshot, width = self.scene.selection.snapshot, self.scene.width
        identity = self._identities.get(self._feed) if self._feed else None
        if self._feed and (failure := self._failures.get(self._feed)):
            return message(failure, width)
        if not (identity and LIMITS in snapshot.readings and JOBS in snapshot.readings):
            return message("Reading the limits…", width)
        found = own_limits(LimitUse(snapshot, int(self.scene.now)), identity)
        return limits_page(snapshot, found, width)

    def offers(self, action: str) -> bool:
        return action not in ("mine", "edit_filter", "open")
