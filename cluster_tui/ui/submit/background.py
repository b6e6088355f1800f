"""Composing the form's job in the background, always for its latest text."""

import asyncio
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.batch.layouts import Estimate
from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.services.forecast.for_plans import wants_forecast, with_forecast
from cluster_tui.services.jobs.composing import compose
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.form_reading import overridden_in_script, read_form
from cluster_tui.services.jobs.own_script import is_job_script, script_words
from cluster_tui.services.jobs.session import FormRules, JobSession
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.plan.background import BackgroundPlanner
from cluster_tui.ui.views.latest import Latest

_LIKE_A_SCRIPT = re.compile(
    r"[^/]+\.(sh|sbatch|slurm|pbs|sge|oar|job|sub)|.*\.(sbatch|slurm|pbs|sge)"
)


class _DraftInput(NamedTuple):
    values: Mapping[str, str]
    monitor: JobMonitor
    snapshot: Snapshot


class BackgroundComposer:
    def __init__(self, window: Window, background_planner: BackgroundPlanner) -> None:
        self.draft: Draft | None = None
        self.form_rules: FormRules | None = None
        self.estimate: Estimate | None = None
        self.failure = ""
        self._window = window
        self._background_planner = background_planner
        self._composing: Latest[_DraftInput] = Latest(window, self._compose)
        self._estimating: Latest[tuple[_DraftInput, Draft]] = Latest(window, self._estimate)
        self._estimated: tuple[object, Snapshot] | None = None
        """`estimate` was made for these sizes of the job, on this snapshot."""
        self._is_script: tuple[str, bool] = "", False
        """Says of the last word that was looked at whether it names a job script."""

    @property
    def is_current(self) -> bool:
        return self._composing.is_answered

    def ask(self, values: Mapping[str, str], monitor: JobMonitor, *, again: bool = False) -> None:
        """Composes the job if the form or the snapshot has changed, or in any case if `again`."""
        draft_input = _DraftInput(values, monitor, monitor.feed.index.snapshot)
        before = self._composing.request
        if NODES in draft_input.snapshot.readings and (again or draft_input != before):
            if before and before.monitor is not monitor:
                self.draft = self.form_rules = self.estimate = None
            if again:
                self._is_script = "", False
            self._composing.ask(draft_input)

    async def answered(self) -> None:
        await self._composing.answered()

    async def _compose(self, draft_input: _DraftInput) -> None:
        try:
            session = await draft_input.monitor.session()
            planner = await self._background_planner.planner_of(draft_input.monitor.feed)
            session.share_planner(planner)
            self.form_rules = await session.form_rules()
            values = await self._with_script(session, draft_input.values)
            request, problems, remarks = await read_form(session, values)
            draft, failure = await compose(session, request, problems), ""
            draft.remarks += [*remarks, *await overridden_in_script(session, draft)]
            if _LIKE_A_SCRIPT.fullmatch(path := script_words(draft.request.command)[0]):
                draft.remarks.append(f"{path} is no job script here, so it runs as a command.")
        except ClusterTuiError as error:
            draft, failure = None, str(error)
        if self._composing.accept(draft_input):
            self.draft, self.failure = draft, failure
            if draft:
                self._estimating.ask((draft_input, draft))

    async def _with_script(
        self, session: JobSession, values: Mapping[str, str]
    ) -> Mapping[str, str]:
        """Takes the command for a script and its arguments, if its first word names one."""
        path, arguments = script_words(values.get("command", ""))
        if not path or "script" in values:
            return values
        if self._is_script[0] != path:
            self._is_script = path, await is_job_script(session, path)
        if not self._is_script[1]:
            return values
        return {**values, "command": "", "script": path, "arguments": arguments}

    async def _estimate(self, composed: tuple[_DraftInput, Draft]) -> None:
        """Estimates the start. That can take seconds, so the script is shown without waiting."""
        draft_input, draft = composed
        job = draft.effective
        sizes = job.components, bool(job.array), bool(job.dependency)
        if (sizes, draft_input.snapshot) == self._estimated:
            return
        if not self._estimated or self._estimated[0] != sizes:
            self.estimate = None
            self._window.work_done()
        self._estimated = sizes, draft_input.snapshot
        with suppress(ClusterTuiError):  # the draft's doubts already report the error
            if draft_input.snapshot.has(JOBS) and not draft.why_no_estimate:
                session = await draft_input.monitor.session()
                admission = await session.admission()
                estimate = await asyncio.to_thread(admission.layouts.estimate, job)
                if wants_forecast(plan := estimate.plan):
                    forecasts = {plan.calendars[0].name: draft_input.monitor.feed.forecasts()}
                    plan = await asyncio.to_thread(with_forecast, plan, forecasts)
                self.estimate = estimate._replace(plan=plan)
