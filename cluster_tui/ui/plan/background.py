"""Planning in a thread, always for the latest request, so that typing never waits."""

import asyncio
import re
import time
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.plan import Plan, plans
from cluster_tui.planning.request import EVERYTHING
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.services.planner import Planner, calendars_for, clock, without_absent
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.views.latest import Latest

_UNNOTICED = 0.15  # seconds; what is finished by then is shown at once, not part by part


class _PlanInput(NamedTuple):
    typed_request: TypedRequest
    feeds: tuple[Feed, ...]
    snapshots: tuple[Snapshot, ...]
    absent: tuple[str, ...]
    """The clusters that it is also about, but that have not answered."""


class BackgroundPlanner:
    def __init__(self, window: Window, feeds: Sequence[Feed]) -> None:
        self.plan: Plan | None = None
        """The latest that could be made."""
        self.problem: ClusterTuiError | None = None
        """Why that is not for the latest request."""
        self.planners: list[Planner] = []
        self._feeds = feeds
        self._known: dict[Feed, Planner] = {}
        self._window = window
        self._latest: Latest[_PlanInput] = Latest(window, self._work)
        self._typed_request: TypedRequest | None = None  # that `plan` answers

    def ask(self, typed_request: TypedRequest, here: Feed) -> None:
        """About this cluster, unless the request names others."""
        names = set(
            re.split(r"[,:\s]+", f"{typed_request.resources},{typed_request.subnet}".lower())
        )
        others = {feed.index.snapshot.name.lower() for feed in self._feeds if feed is not here}
        among = self._feeds if names & {*EVERYTHING, *others} else [here]
        feeds = tuple(filter(is_ready, among))
        absent = tuple(feed.index.snapshot.name for feed in among if feed not in feeds)
        question = _PlanInput(
            typed_request, feeds, tuple(feed.index.snapshot for feed in feeds), absent
        )
        before = self._latest.request
        if question != before:
            if not (before and set(feeds) & set(before.feeds)):
                self.plan = self.problem = None
            self._latest.ask(question)

    def ask_again(self) -> None:
        if question := self._latest.request:
            self._latest.ask(question._replace())  # a copy, so that the old one is abandoned

    @property
    def absent(self) -> tuple[str, ...]:
        question = self._latest.request
        return question.absent if question and question.feeds else ()

    @property
    def is_current(self) -> bool:
        return self._latest.is_answered

    async def answered(self) -> None:
        await self._latest.answered()

    async def planner_of(self, feed: Feed) -> Planner:
        if feed not in self._known:
            self._known.setdefault(feed, await Planner.open(feed.cluster))
        return self._known[feed]

    async def publish(self) -> None:
        """A booking polls by itself; the views must learn of it."""
        for feed, planner in list(self._known.items()):
            if planner.cluster.snapshot is not feed.index.snapshot:
                await feed.publish(planner.cluster.snapshot)

    async def _work(self, question: _PlanInput) -> None:
        try:
            if question.feeds:
                await self._answer(question)
        except ClusterTuiError as error:
            if self._latest.accept(question):
                self.problem = error

    async def _answer(self, question: _PlanInput) -> None:
        planners = [await self.planner_of(feed) for feed in question.feeds]
        shown_at = time.monotonic()

        def stages() -> Iterator[Plan]:
            request = without_absent(
                question.typed_request.request(*clock(planners)), question.absent
            )
            yield from plans(calendars_for(planners, request), request)

        each = stages()
        # After a poll the old answer, which is whole, stays until the new one is.
        again = self.plan and self.plan.finished and self._typed_request == question.typed_request
        while plan := await asyncio.to_thread(next, each, None):
            if question is not self._latest.request:
                return
            if plan.finished or (not again and time.monotonic() - shown_at > _UNNOTICED):
                self._latest.accept(question)
                self.plan, self.problem, self.planners = plan, None, planners
                self._typed_request, shown_at = question.typed_request, time.monotonic()
                self._window.work_done()


def is_ready(feed: Feed) -> bool:
    snapshot = feed.index.snapshot
    return snapshot.has(NODES) and JOBS in snapshot.readings
