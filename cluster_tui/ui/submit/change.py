"""The form that changes waiting jobs, and the question before that is done."""

import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence

from cluster_tui.model.errors import ClusterTuiError, FieldError, InputError, RefusedError
from cluster_tui.model.tasks import named
from cluster_tui.model.text import clean
from cluster_tui.planning.typed_values import parse_count
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.render.plan.bookings import Fact
from cluster_tui.services.jobs import changing
from cluster_tui.services.jobs.altering import Waiting, described
from cluster_tui.services.jobs.changing import JobChange
from cluster_tui.services.jobs.repeating import Changes
from cluster_tui.services.jobs.requests import raise_first, read_request
from cluster_tui.services.jobs.session import FormRules, JobSession
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.submit.form import FIELDS, field_choices
from cluster_tui.ui.views.base import FormView
from cluster_tui.ui.views.confirm import ConfirmView, Stage
from cluster_tui.ui.views.form import Form, FormField
from cluster_tui.ui.views.latest import Latest

_KEYS = (
    "walltime partition qos account gpus cores memory nodes tasks dependency throttle name extra"
)
_OWN_FIELDS = {
    "partition": FormField("partition", "Partition", "default", ""),
    "throttle": FormField("throttle", "At once", "all", "Tasks that may run at once; 0 for all"),
    "dependency": FIELDS["dependency"]._replace(hint="Ids, or afterok:ID; none takes it away"),
}
_MOST_LISTED = 12


class ChangeForm(Form):
    """Its fields start empty, and show the job's values until something is typed."""

    def __init__(
        self, jobs: Sequence[Waiting], now: Mapping[str, str], rules: FormRules, feed: Feed
    ) -> None:
        is_array = all(job.tasks[0].task is not None for job in jobs)
        offered = rules.fields | ({"throttle"} if is_array else set())
        fields = (_OWN_FIELDS.get(key) or FIELDS[key] for key in _KEYS.split() if key in offered)
        super().__init__(
            [each._replace(label=rules.labels.get(each.key, each.label)) for each in fields]
        )
        self.title = f"Change {jobs[0].tasks[0].number if len(jobs) == 1 else 'the marked jobs'}"
        self._now, self._rules, self._feed = now, rules, feed

    @property
    def values(self) -> dict[str, str]:
        return {key: text for key, text in self.texts.items() if text.strip()}

    def default(self, field: FormField) -> str:
        return self._now.get(field.key, field.default) if self._now else "as it is"

    def choices(self) -> Sequence[str]:
        return field_choices(self.field.key, self._feed.index.snapshot, self._rules)


class ChangeView(FormView):
    scope, editing_scope = Scope.CHANGE, Scope.JOB_FORM
    form: ChangeForm

    def __init__(
        self, window: Window, monitor: JobMonitor, jobs: Sequence[Waiting], form: ChangeForm
    ) -> None:
        super().__init__(form)
        self.monitor, self.jobs = monitor, jobs
        self._checking: Latest[Mapping[str, str]] = Latest(window, self._check)
        self._changes: list[JobChange] = []
        self._faults: dict[str, str] = {}

    @classmethod
    async def of(cls, window: Window, monitor: JobMonitor, jobs: Sequence[Waiting]) -> "ChangeView":
        session = await monitor.session()
        session.check_changeable()
        now: dict[str, str] = {}
        if len(jobs) == 1 and (requests := jobs[0].requests):
            now = (await described(session, requests)).texts()
            now |= {"throttle": str(requests[0].throttle)} if requests[0].throttle else {}
        form = ChangeForm(jobs, now, await session.form_rules(), monitor.feed)
        return cls(window, monitor, jobs, form)

    @property
    def form_width(self) -> int:
        return min(44, self.scene.width // 2)

    def start_work(self, feed: Feed) -> None:
        if self.form.values != self._checking.request:
            self._checking.ask(self.form.values)

    async def _check(self, values: Mapping[str, str]) -> None:
        changes, faults = [], {}
        try:
            statuses = await self.monitor.statuses()
            wanted = await read_changes(statuses.session, values)
            changes = [await changing.check(statuses, job, wanted) for job in self.jobs]
        except FieldError as error:
            faults = {error.field: error.words}
        except ClusterTuiError as error:
            faults = {"": str(error)}
        if self._checking.accept(values):
            self._changes, self._faults = changes, faults
            for change in changes:
                self._faults |= change.refusals

    def form_lines(self) -> list[Line]:
        return self.form.lines(self.form_width, self._faults, editing=self.editing)

    def draw(self) -> Sheet:
        page = Page(self.scene.width - self.form_width)
        for key in self._faults.keys() - self.form.texts.keys():
            page.text(clean(self._faults[key]), styles.BAD)
        for change in self._changes[:_MOST_LISTED]:
            first = change.waiting.tasks[0]
            page.title(f"{named(change.waiting.tasks)} {first.name}")
            if not self.form.values:
                page.text(first.explanation, styles.BAD if first.stuck else styles.PLAIN)
                page.text("Type what is to change. An empty field stays as it is.", styles.FAINT)
                continue
            for _, words, style in _facts(change):
                page.text(clean(words), style)
        return page

    def below(self) -> list[Line]:
        choices = ", ".join(self.form.choices()[:_MOST_LISTED]) if self.editing else ""
        hint = f"Here: {choices}. {self.form.field.hint}" if choices else self.form.field.hint
        hint = textwrap.shorten(hint, max(20, self.scene.width), placeholder="…")
        return [span(f" {hint}" if self.editing else "", styles.FAINT)]

    def offers(self, action: str) -> bool:
        return action not in ("mine", "edit_filter")


async def read_changes(session: JobSession, values: Mapping[str, str]) -> Changes:
    fields = dict(values)
    try:
        throttle = parse_count(fields.pop("throttle"), 0) if "throttle" in fields else None
    except InputError as error:
        raise FieldError("throttle", str(error)) from None
    request, problems = await read_request(session, fields)
    raise_first(problems)
    return Changes(request, throttle)


def _facts(change: JobChange) -> Iterator[Fact]:
    for position, difference in enumerate(change.differences):
        yield "" if position else "Changes", str(difference), styles.MATCH
    if change.alteration or change.replacement:
        yield "Asks for", change.totals, styles.PLAIN
    if not change.in_place:
        words = "This change needs a new job, which replaces this one at the end of the queue."
        yield "Replaced", words, styles.WARNING
    yield from (("", remark, styles.WARNING) for remark in change.remarks)
    yield from (("Runs", command, styles.ACCENT) for command in change.commands[:_MOST_LISTED])


class ChangeQuestion(ConfirmView):
    question = "Change this? y does, esc goes back"
    working = "Waiting to see it done…"

    def __init__(self, window: Window, view: ChangeView, on_done: Callable[[], None]) -> None:
        self._view, self._on_done = view, on_done
        self._changes: list[JobChange] = []
        super().__init__(window)

    async def prepare(self) -> None:
        """Looks at the jobs again, since they may have started while the form was open."""
        statuses = await self._view.monitor.statuses()
        if not (values := self._view.form.values):
            raise InputError("no field has a new value")
        wanted = await read_changes(statuses.session, values)
        refs = [ref for job in self._view.jobs for ref in job.refs]
        jobs, skipped = await changing.waiting_jobs(statuses, refs)
        if not jobs:
            raise RefusedError("; ".join(skipped))
        self._changes = [await changing.prepare(statuses, job, wanted) for job in jobs]
        for change in self._changes:
            tasks = change.waiting.tasks
            self._facts.append(("Job", f"{named(tasks)} {tasks[0].name}", styles.BOLD))
            self._facts += (("Problem", words, styles.BAD) for words in change.refusals.values())
            self._facts += _facts(change)
        self._facts += (("Left out", words, styles.WARNING) for words in skipped)
        if any(change.refusals for change in self._changes):
            self.question = "It could then not run. y changes it anyway, esc goes back"
        elif any(change.replacement for change in self._changes):
            self.question = "Replace it? y submits the new job and cancels this one, esc goes back"

    async def carry_out(self) -> Stage:
        monitor = self._view.monitor
        statuses = await monitor.statuses()
        try:
            for change in self._changes:
                tasks = change.waiting.tasks
                if change.replacement:
                    monitor.skip_announcing(task.id for task in tasks)
                ids, made, remarks, missed = await changing.carry_out(statuses, change)
                if change.replacement:
                    self._outcome.append(("Replaced", f"{named(tasks)} with {ids[0]}", styles.FREE))
                else:
                    self._outcome.append(("Changed", named(tasks), styles.FREE))
                self._outcome += (("", str(difference), styles.PLAIN) for difference in made)
                self._outcome += (("Not done", words, styles.BAD) for words in missed)
                self._outcome += (("", words, styles.WARNING) for words in remarks)
        finally:
            monitor.changed()
        self._facts = []
        self._on_done()
        return Stage.OVER
