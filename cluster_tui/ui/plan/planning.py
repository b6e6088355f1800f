"""Planning in a thread, always for the latest request, so that typing never waits."""

import asyncio
import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.snapshot import Part, Snapshot
from cluster_tui.planning.plan import Plan, plans
from cluster_tui.planning.request import EVERYTHING
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.services.planner import Planner, calendars_for, clock, without_absent
from cluster_tui.ui.feeds.feed import Feed

_UNNOTICED = 0.15  # seconds; what is finished by then is shown at once, not part by part


class _Question(NamedTuple):
    typed_request: TypedRequest
    feeds: tuple[Feed, ...]
    snapshots: tuple[Snapshot, ...]
    absent: tuple[str, ...]
    """The clusters that it is also about, but that have not answered."""


class Planning:
    def __init__(self, feeds: Sequence[Feed]) -> None:
        self.plan: Plan | None = None
        """The latest that could be made."""
        self.problem: ClusterTuiError | None = None
        """Why that is not for the latest request."""
        self.planners: list[Planner] = []
        self._feeds = feeds
        self._known: dict[Feed, Planner] = {}
        self._question: _Question | None = None
        self._typed_request: TypedRequest | None = None  # that `plan` answers
        self._asked = asyncio.Event()
        self._answered = asyncio.Event()

    def ask(self, typed_request: TypedRequest, here: Feed) -> None:
        """About this cluster, unless the request names others."""
        names = set(
            re.split(r"[,:\s]+", f"{typed_request.resources},{typed_request.subnet}".lower())
        )
        others = {feed.index.snapshot.name.lower() for feed in self._feeds if feed is not here}
        among = self._feeds if names & {*EVERYTHING, *others} else [here]
        feeds = tuple(filter(is_ready, among))
        absent = tuple(feed.index.snapshot.name for feed in among if feed not in feeds)
        question = _Question(
            typed_request, feeds, tuple(feed.index.snapshot for feed in feeds), absent
        )
        if question != self._question:
            if not (self._question and set(feeds) & set(self._question.feeds)):
                self.plan = self.problem = None
            self._question = question
            self.ask_again()

    def ask_again(self) -> None:
        self._question = self._question and self._question._replace()  # the old one is abandoned
        self._answered.clear()
        self._asked.set()

    @property
    def absent(self) -> tuple[str, ...]:
        return self._question.absent if self._question and self._question.feeds else ()

    @property
    def is_current(self) -> bool:
        return self._answered.is_set()

    async def answered(self) -> None:
        await self._answered.wait()

    async def planner_of(self, feed: Feed) -> Planner:
        if feed not in self._known:
            self._known.setdefault(feed, await Planner.open(feed.collector))
        return self._known[feed]

    async def publish(self) -> None:
        """A booking polls by itself; the views must learn of it."""
        for feed, planner in list(self._known.items()):
            if planner.collector.snapshot is not feed.index.snapshot:
                await feed.publish(planner.collector.snapshot)

    async def run(self, changed: Callable[[], None]) -> None:
        while await self._asked.wait():
            self._asked.clear()
            if (question := self._question) and question.feeds:
                try:
                    await self._answer(question, changed)
                except ClusterTuiError as error:
                    if question is self._question:
                        self.problem = error
                        self._answered.set()
                        changed()

    async def _answer(self, question: _Question, changed: Callable[[], None]) -> None:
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
        while (plan := await asyncio.to_thread(next, each, None)) and question is self._question:
            if plan.finished or (not again and time.monotonic() - shown_at > _UNNOTICED):
                self.plan, self.problem, self.planners = plan, None, planners
                self._typed_request, shown_at = question.typed_request, time.monotonic()
                self._answered.set()
                changed()


def is_ready(feed: Feed) -> bool:
    snapshot = feed.index.snapshot
    return snapshot.has(Part.NODES) and Part.JOBS in snapshot.readings
