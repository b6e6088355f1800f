"""Composing the form's job in the background, always for its latest text."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.admission import SIZING
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.plan import Plan
from cluster_tui.services.jobs.composing import Draft, compose
from cluster_tui.services.jobs.session import FormRules
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.plan.background import BackgroundPlanner
from cluster_tui.ui.views.latest import Latest


class _DraftInput(NamedTuple):
    values: Mapping[str, str]
    monitor: JobMonitor
    snapshot: Snapshot


class BackgroundComposer:
    def __init__(self, window: Window, planning: BackgroundPlanner) -> None:
        self.draft: Draft | None = None
        self.dialect: FormRules | None = None
        self.estimate: Plan | None = None
        self.failure = ""
        self._window = window
        self._planning = planning
        self._composing: Latest[_DraftInput] = Latest(window, self._compose)
        self._estimating: Latest[tuple[_DraftInput, Draft]] = Latest(window, self._estimate)
        self._estimated: tuple[object, Snapshot] | None = None
        """The sizes of the job, and the snapshot, that `estimate` is for."""

    @property
    def is_current(self) -> bool:
        return self._composing.is_answered

    def ask(self, values: Mapping[str, str], monitor: JobMonitor, *, again: bool = False) -> None:
        question = _DraftInput(values, monitor, monitor.feed.index.snapshot)
        before = self._composing.request
        if NODES in question.snapshot.readings and (again or question != before):
            if before and before.monitor is not monitor:
                self.draft = self.dialect = self.estimate = None
            self._composing.ask(question)

    async def answered(self) -> None:
        await self._composing.answered()

    async def _compose(self, question: _DraftInput) -> None:
        try:
            session = await question.monitor.session()
            session.share_planner(await self._planning.planner_of(question.monitor.feed))
            self.dialect = await session.dialect()
            draft, failure = await compose(session, *JobRequest.read(question.values)), ""
        except ClusterTuiError as error:
            draft, failure = None, str(error)
        if self._composing.accept(question):
            self.draft, self.failure = draft, failure
            if draft:
                self._estimating.ask((question, draft))

    async def _estimate(self, composed: tuple[_DraftInput, Draft]) -> None:
        """Estimating can take seconds, so the script is shown without waiting for it."""
        question, draft = composed
        sizes = draft.job.model_dump(include=SIZING)
        if (sizes, question.snapshot) == self._estimated:
            return
        if not self._estimated or self._estimated[0] != sizes:
            self.estimate = None
            self._window.work_done()
        self._estimated = sizes, question.snapshot
        with suppress(ClusterTuiError):  # the draft has that among its doubts
            if question.snapshot.has(JOBS):
                admission = await (await question.monitor.session()).admission()
                self.estimate = await asyncio.to_thread(admission.estimate, draft.job)
