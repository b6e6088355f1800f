"""The question before a shell is started, or opened inside a job."""

from collections.abc import Awaitable, Callable, Mapping

from cluster_tui.model.errors import RefusedError
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.shells import FIELDS
from cluster_tui.render.jobs.drafts import estimate_sentences
from cluster_tui.render.layout import styles
from cluster_tui.services.shells import preparing
from cluster_tui.services.shells.keeping import HOW_TO_DETACH
from cluster_tui.services.shells.preparing import NewShell, ShellInJob
from cluster_tui.services.shells.running import run_shell
from cluster_tui.services.source import Origin
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.views.confirm import ConfirmView, Stage

Fields = Callable[[], Awaitable[Mapping[str, str]]]
_GREETING = "starting the shell; leaving it returns to the dashboard"


class _ShellView(ConfirmView):
    working = "In the shell…"
    _shell: NewShell | ShellInJob

    def __init__(self, window: Window, monitor: JobMonitor, close: Callable[[], None]) -> None:
        self._monitor, self._close = monitor, close
        super().__init__(window)

    async def carry_out(self) -> Stage:
        statuses = await self._monitor.statuses()
        if statuses.session.cluster.source.origin is Origin.DEMO:
            words = "nothing; a real cluster would run the command below."
            self._outcome.append(("The demo runs", words, styles.WARNING))
            return Stage.OVER
        try:
            ending = await self._window.hand_over(run_shell(statuses, self._shell, (), _GREETING))
        finally:
            self._monitor.changed()
        if ending.complaint and ending.exit_code:
            self._outcome.append(("It ended", ending.complaint, styles.BAD))
            return Stage.OVER
        self._close()
        if ending.remark:
            self._window.show_message(ending.remark)
        return Stage.OVER


class NewShellView(_ShellView):
    question = ""

    def __init__(
        self, window: Window, monitor: JobMonitor, close: Callable[[], None], fields: Fields
    ) -> None:
        self._fields, self._keeps = fields, False
        super().__init__(window, monitor, close)

    async def prepare(self) -> None:
        session = await self._monitor.session()
        session.check_changeable()
        values = {key: text for key, text in (await self._fields()).items() if key in FIELDS}
        how = await preparing.plain_shell(session)
        shell = self._shell = await preparing.new_shell(session, values, how, keep=self._keeps)
        draft, kind = shell.draft, "kept shell" if self._keeps else "shell"
        self.question = f"Start this {kind}? y starts it, esc goes back"
        if draft.refusals:
            self.question = f"This {kind} could not start. y asks for it anyway, esc goes back"
        estimate = estimate_sentences(draft, await preparing.estimate_of(session, draft))
        ends = "when you leave it, or lose the connection"
        if self._keeps:
            ends = f"only when you exit it; to leave it running, {HOW_TO_DETACH}"
        self._facts = [
            *(("Problem", words, styles.BAD) for words in draft.refusals.values()),
            ("Asks for", draft.totals, styles.BOLD),
            *(("", remark, styles.WARNING) for remark in draft.remarks),
            ("Could start", estimate, styles.PLAIN),
            ("Ends", ends, styles.PLAIN),
            ("Runs", "; ".join(shell.shown), styles.ACCENT),
        ]

    def offers(self, action: str) -> bool:
        return self.stage is Stage.ASKING if action == "keep_shell" else super().offers(action)

    def do_keep_shell(self) -> None:
        if self.stage is Stage.ASKING:
            self._keeps = not self._keeps
            self.prepare_again()


class EnterView(_ShellView):
    question = "Open a shell inside this job? y opens it, esc goes back"

    def __init__(
        self, window: Window, monitor: JobMonitor, close: Callable[[], None], ref: Ref, node: str
    ) -> None:
        self._ref, self._node = ref, node
        super().__init__(window, monitor, close)

    async def prepare(self) -> None:
        statuses = await self._monitor.statuses()
        session = statuses.session
        session.check_changeable()
        job = await preparing.active_job(statuses, self._ref)
        if job.wait:
            raise RefusedError(f"job {job.id} has not started")
        shell = self._shell = ShellInJob(job, await preparing.plain_shell(session), self._node)
        node = self._node or job.nodes[0]
        if len(job.nodes) > 1:
            node += "; for another, put the cursor on it in the job's page"
        leaving = "The job goes on."
        if shell.joins_kept_shell:
            self.question = "Return to this shell? y does, esc goes back"
            leaving = f"exit ends it; to leave it running, {HOW_TO_DETACH}."
        self._facts = [
            ("Job", f"{job.id} {job.name}", styles.BOLD),
            ("Node", node, styles.PLAIN),
            ("Leaving", leaving, styles.PLAIN),
            ("Runs", shell.command(await preparing.shells_of(session)).as_typed(), styles.ACCENT),
        ]
