"""Planning in a thread, always for the latest request, so that typing never waits."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.cluster_calendar import PlanningRules
from cluster_tui.planning.plan import Plan, plans
from cluster_tui.planning.request import EVERYTHING
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.services.planner import Planner, calendars_for, now_and_lead, without_absent
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.views.latest import Latest

_PARTIAL_AFTER = 0.15  # seconds; a plan that is finished sooner is shown whole, not in stages


class _PlanInput(NamedTuple):
    typed_request: TypedRequest
    feeds: tuple[Feed, ...]
    snapshots: tuple[Snapshot, ...]
    absent: tuple[str, ...]
    """The request is also about these clusters, but they have not answered."""


class BackgroundPlanner:
    def __init__(self, window: Window, feeds: Sequence[Feed]) -> None:
        self.plan: Plan | None = None
        """This is the latest plan that could be made."""
        self.problem: ClusterTuiError | None = None
        """This says why `plan` does not answer the latest request."""
        self.planners: list[Planner] = []
        self._feeds = feeds
        self._planner_by_feed: dict[Feed, Planner] = {}
        self._window = window
        self._latest: Latest[_PlanInput] = Latest(window, self._work)
        self._typed_request: TypedRequest | None = None  # the request that `plan` answers

    def ask(self, typed_request: TypedRequest, current: Feed) -> None:
        """Plans on the current cluster, or on all if the request names another or all of them."""
        names = set(
            re.split(r"[,:\s]+", f"{typed_request.resources},{typed_request.subnet}".lower())
        )
        others = {feed.index.snapshot.name.lower() for feed in self._feeds if feed is not current}
        wanted = self._feeds if names & {*EVERYTHING, *others} else [current]
        feeds = tuple(filter(is_ready, wanted))
        absent = tuple(feed.index.snapshot.name for feed in wanted if feed not in feeds)
        plan_input = _PlanInput(
            typed_request, feeds, tuple(feed.index.snapshot for feed in feeds), absent
        )
        before = self._latest.request
        if plan_input != before:
            if not (before and set(feeds) & set(before.feeds)):
                self.plan = self.problem = None
            self._latest.ask(plan_input)

    def ask_again(self) -> None:
        if plan_input := self._latest.request:
            self._latest.ask(plan_input._replace())  # a copy, so that the old one is abandoned

    @property
    def absent(self) -> tuple[str, ...]:
        plan_input = self._latest.request
        return plan_input.absent if plan_input and plan_input.feeds else ()

    @property
    def is_current(self) -> bool:
        return self._latest.is_answered

    async def answered(self) -> None:
        await self._latest.answered()

    async def planner_of(self, feed: Feed) -> Planner:
        if feed not in self._planner_by_feed:
            self._planner_by_feed.setdefault(feed, await Planner.open(feed.cluster))
            feed.want_limits()
        return self._planner_by_feed[feed]

    async def rules_of(self, feed: Feed) -> PlanningRules:
        """Returns the cluster's rules, once the views have the limits that were read with them."""
        planner = await self.planner_of(feed)
        await self.publish()
        return planner.rules

    async def publish(self) -> None:
        """Passes on to the views the snapshots that a booking has polled by itself."""
        for feed, planner in list(self._planner_by_feed.items()):
            if planner.cluster.snapshot is not feed.index.snapshot:
                await feed.publish(planner.cluster.snapshot)

    async def _work(self, plan_input: _PlanInput) -> None:
        try:
            if plan_input.feeds:
                await self._answer(plan_input)
        except ClusterTuiError as error:
            if self._latest.accept(plan_input):
                self.problem = error

    async def _answer(self, plan_input: _PlanInput) -> None:
        from cluster_tui.services.forecast.for_plans import wants_forecast, with_forecast

        planners = [await self.planner_of(feed) for feed in plan_input.feeds]
        shown_at = time.monotonic()

        def stages() -> Iterator[Plan]:
            request = without_absent(
                plan_input.typed_request.request(*now_and_lead(planners)), plan_input.absent
            )
            yield from plans(calendars_for(planners, request), request)

        remaining_stages = stages()
        # After a poll, the finished plan for the same request stays until the new one is finished.
        keeps_old = (
            self.plan and self.plan.finished and self._typed_request == plan_input.typed_request
        )
        while plan := await asyncio.to_thread(next, remaining_stages, None):
            if plan.finished and wants_forecast(plan):
                forecasts = {
                    feed.index.snapshot.name: feed.forecasts() for feed in plan_input.feeds
                }
                plan = await asyncio.to_thread(with_forecast, plan, forecasts)
            if plan_input is not self._latest.request:
                return
            if plan.finished or (not keeps_old and time.monotonic() - shown_at > _PARTIAL_AFTER):
                self._latest.accept(plan_input)
                self.plan, self.problem, self.planners = plan, None, planners
                self._typed_request, shown_at = plan_input.typed_request, time.monotonic()
                self._window.work_done()


def is_ready(feed: Feed) -> bool:
    snapshot = feed.index.snapshot
    return snapshot.has(NODES) and JOBS in snapshot.readings
