"""Composing the form's job in the background, always for its latest text."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.admission import SIZING
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.snapshot import Part, Snapshot
from cluster_tui.planning.plan import Plan
from cluster_tui.services.jobs.composing import Draft, compose
from cluster_tui.services.jobs.session import Dialect
from cluster_tui.ui.feeds.follower import Follower
from cluster_tui.ui.plan.planning import Planning
from cluster_tui.ui.views.window import Window


class _Question(NamedTuple):
    values: Mapping[str, str]
    follower: Follower
    snapshot: Snapshot


class Drafting:
    def __init__(self, window: Window, planning: Planning) -> None:
        self.draft: Draft | None = None
        self.dialect: Dialect | None = None
        self.estimate: Plan | None = None
        self.failure = ""
        self._window = window
        self._planning = planning
        self._question: _Question | None = None
        self._answered = asyncio.Event()
        self._estimated: tuple[object, Snapshot] | None = None
        self._composing = self._estimating = False

    @property
    def is_current(self) -> bool:
        return self._answered.is_set()

    def ask(self, values: Mapping[str, str], follower: Follower, *, again: bool = False) -> None:
        question = _Question(values, follower, follower.feed.index.snapshot)
        if Part.NODES in question.snapshot.readings and (again or question != self._question):
            if self._question and self._question.follower is not follower:
                self.draft = self.dialect = self.estimate = None
            self._question = question
            self._answered.clear()
            if not self._composing:
                self._composing = True
                self._window.start(self._compose())

    async def answered(self) -> None:
        await self._answered.wait()

    async def _compose(self) -> None:
        while (question := self._question) and not self.is_current:
            try:
                session = await question.follower.session()
                session.share_planner(await self._planning.planner_of(question.follower.feed))
                self.dialect = await session.dialect()
                draft, failure = await compose(session, *JobRequest.read(question.values)), ""
            except ClusterTuiError as error:
                draft, failure = None, str(error)
            if question is self._question:
                self.draft, self.failure = draft, failure
                self._answered.set()
        self._composing = False
        if not self._estimating:
            self._estimating = True
            self._window.start(self._estimate())

    async def _estimate(self) -> None:
        """It can take seconds, so the script does not wait for it."""
        while (question := self._question) and (draft := self.draft):
            sizes = draft.job.model_dump(include=SIZING)
            if (subject := (sizes, question.snapshot)) == self._estimated:
                break
            if not self._estimated or self._estimated[0] != sizes:
                self.estimate = None
                self._window.work_done()
            self._estimated = subject
            with suppress(ClusterTuiError):  # the draft has that among its doubts
                if question.snapshot.has(Part.JOBS):
                    admission = await (await question.follower.session()).admission()
                    self.estimate = await asyncio.to_thread(admission.estimate, draft.job)
        self._estimating = False
