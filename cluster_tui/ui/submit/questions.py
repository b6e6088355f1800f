"""The questions before a job is submitted, submitted again, cancelled, held or released."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job import Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.tasks import by_number, named, tally
from cluster_tui.render.jobs.drafts import add_script, estimate_words
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.page import Page
from cluster_tui.render.plan.bookings import Fact
from cluster_tui.services.jobs import actions, editing, rerun
from cluster_tui.services.jobs.arrivals import StillActiveError
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.jobs.sending import Submission
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.submit.view import SubmitView
from cluster_tui.ui.views.confirm import ConfirmView, Stage

_MOST_LISTED = 12


class _SubmittingView(ConfirmView):
    working = "Submitting…"

    def __init__(self, window: Window, monitor: JobMonitor) -> None:
        self._monitor = monitor
        self._script = self._submitted = ""
        super().__init__(window)

    def draw(self) -> Page:
        page = super().draw()
        if self._script:
            page.title("Script")
            add_script(page, self._script)
        return page

    def job_id(self) -> str:
        return self._submitted

    def job_ref(self) -> Ref | None:
        return Ref.of(self._submitted) if self._submitted else None

    def offers(self, action: str) -> bool:
        if action in ("log", "show_mine"):
            return bool(self._submitted)
        return super().offers(action)

    def _add_outcome(self, submission: Submission, draft: Draft) -> None:
        self._submitted = submission.full_id
        tasks = _task_suffix(submission.tasks)
        self._outcome.append(("Submitted", f"job {submission.id}{tasks}", styles.FREE))
        new = (remark for remark in submission.remarks if remark not in draft.remarks)
        self._outcome += (("", remark, styles.WARNING) for remark in new)
        self._monitor.changed(() if submission.cluster else (submission.id,))


def _task_suffix(tasks: Sequence[int]) -> str:
    noun = "task" if len(tasks) == 1 else "tasks"
    return f", {noun} {spell_indexes(tasks)}" if tasks else ""


def _draft_facts(draft: Draft) -> Iterator[Fact]:
    yield "Asks for", draft.totals, styles.BOLD
    yield from (("", remark, styles.WARNING) for remark in draft.remarks)
    yield from (("Runs", command, styles.ACCENT) for command in draft.commands[:_MOST_LISTED])


class ReviewView(_SubmittingView):
    question = "Submit this job? y submits it, esc goes back"

    def __init__(self, window: Window, monitor: JobMonitor, submit_view: SubmitView) -> None:
        self._submit_view = submit_view
        super().__init__(window, monitor)

    async def prepare(self) -> None:
        composer = self._submit_view.composer
        await composer.answered()
        if not (draft := composer.draft):
            raise RefusedError(composer.failure)
        if draft.problems:
            key, words = next(iter(draft.problems.items()))
            raise InputError(f"{key}: {words}".removeprefix(": "))
        if (record := self._submit_view.rerun_of) and bool(draft.job.array) == bool(record.tasks):
            draft = await self._as_rerun(record, draft)
        self._draft, self._script = draft, draft.script
        if draft.refusals:
            self.question = "This job could not run. y submits it anyway, esc goes back"
        self._fixed_facts: list[Fact] = [
            *(("Problem", words, styles.BAD) for words in draft.refusals.values()),
            ("On", self._monitor.feed.index.snapshot.name, styles.PLAIN),
            ("Log", draft.paths.output, styles.PLAIN),
            *_draft_facts(draft),
        ]
        self._facts = self._fixed_facts
        (await self._monitor.session()).check_changeable()

    async def _as_rerun(self, record: Record, draft: Draft) -> Draft:
        try:
            draft = await editing.as_rerun(await self._monitor.statuses(), record, draft)
            remark = f"It counts as a rerun of {record.id}."
        except StillActiveError as error:
            self.question = "Submit a second copy? y submits it, esc goes back"
            remark = f"This is a second copy: {error}."
        return replace(draft, remarks=[*draft.remarks, remark])

    def draw(self) -> Page:
        if self.stage is Stage.ASKING and not self._draft.refusals:
            lines = estimate_words(self._draft, self._submit_view.composer.estimate)
            estimate = [
                ("Could start" if position == 0 else "", words, styles.PLAIN)
                for position, words in enumerate(lines)
            ]
            self._facts = [*estimate, *self._fixed_facts]
        return super().draw()

    async def carry_out(self) -> Stage:
        submission = await rerun.resubmit(await self._monitor.statuses(), self._draft)
        if self._submit_view.rerun_of:  # or that job's fields would override the next script's
            self._submit_view.fill({})
        self._submit_view.form.go_to("command")
        self._add_outcome(submission, self._draft)
        self._facts = [
            (label, submission.output if label == "Log" else words, style)
            for label, words, style in self._fixed_facts
        ]
        return Stage.OVER


class RerunView(_SubmittingView):
    question = "Submit this again? y submits it, esc goes back"

    def __init__(
        self,
        window: Window,
        monitor: JobMonitor,
        refs: Sequence[Ref],
        on_done: Callable[[], None],
        advice_key: str,
    ) -> None:
        self._refs, self._on_done, self._advice_key = refs, on_done, advice_key
        self._reruns: list[rerun.Rerun] = []
        super().__init__(window, monitor)

    async def prepare(self) -> None:
        statuses = await self._monitor.statuses()
        statuses.session.check_changeable()
        self._reruns, skipped = await rerun.prepare_each(statuses, self._refs)
        for record, draft, tasks, offer in self._reruns:
            title = f"{record.id} {record.name}{_task_suffix(tasks)}"
            self._facts.append(("Job", title, styles.BOLD))
            self._facts += _draft_facts(draft)
            if offer.words:
                how = f": {self._advice_key} puts that in the form" if self._advice_key else ""
                words = f"It ended with: {offer.evidence}. Better ask for {offer.words}{how}."
                self._facts.append(("Advice", words, styles.WARNING))
        self._facts += (("Left out", words, styles.WARNING) for words in skipped)
        self._script = self._reruns[0].draft.script if len(self._reruns) == 1 else ""

    def chosen_jobs(self) -> list[Ref]:
        return list(self._refs) if self.stage is Stage.ASKING else super().chosen_jobs()

    def offers(self, action: str) -> bool:
        if action == "take_advice":
            return self.stage is Stage.ASKING and any(each.offer.words for each in self._reruns)
        return super().offers(action)

    async def carry_out(self) -> Stage:
        statuses = await self._monitor.statuses()
        self._on_done()
        self._facts = [fact for fact in self._facts if fact[0] != "Advice"]
        for draft in (each.draft for each in self._reruns):
            self._add_outcome(await rerun.resubmit(statuses, draft), draft)
        return Stage.OVER


class ActionView(ConfirmView):
    """Asks before jobs are cancelled, held or released."""

    working = "Waiting to see it done…"

    def __init__(
        self,
        window: Window,
        monitor: JobMonitor,
        verb: Verb,
        refs: Sequence[Ref],
        on_done: Callable[[], None],
    ) -> None:
        self._monitor, self._verb, self._refs, self._on_done = monitor, verb, refs, on_done
        self.question = f"{verb.capitalize()} this? y does, esc goes back"
        super().__init__(window)

    async def prepare(self) -> None:
        statuses = await self._monitor.statuses()
        action = self._action = await actions.prepare(statuses, self._verb, self._refs)
        self._facts = [
            ("Job", f"{named(tasks)} {tasks[0].name}: {tally(tasks)}", styles.BOLD)
            for tasks in by_number(action.targets).values()
        ]
        shown = map(statuses.session.tracker.shown, action.commands[:_MOST_LISTED])
        self._facts += (("Runs", command, styles.ACCENT) for command in shown)
        self._facts += (("Left out", words, styles.WARNING) for words in action.skipped)
        started = {job.number for job in action.targets if job.start}
        records = statuses.session.store.find(started).values()
        if any("scratch" in record.settled for record in records):
            words = "Results that are not copied back in time stay on the node; its log says where."
            self._facts.append(("Scratch", words, styles.WARNING))

    async def carry_out(self) -> Stage:
        try:
            result = await actions.carry_out(await self._monitor.statuses(), self._action)
        finally:
            self._monitor.changed()
        self._on_done()
        if self._verb is Verb.CANCEL:
            self._monitor.skip_announcing(job.id for job in result.done)
        done = actions.DONE[self._verb].capitalize()
        self._outcome, self._facts = [(done, named(result.done), styles.FREE)], []
        self._outcome += (("Not done", words, styles.BAD) for words in result.missed)
        return Stage.OVER
