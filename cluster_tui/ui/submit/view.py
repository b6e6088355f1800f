"""The job form, and beside it what would be submitted."""

import asyncio
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cluster_tui.batch.slots import spec_for_the_form
from cluster_tui.model.cluster_queries import NODES
from cluster_tui.model.errors import ClusterTuiError, InputError, RefusedError
from cluster_tui.model.indexes import spell_indexes
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.text import clean
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.jobs.drafts import add_commands, add_script, estimate_words
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import Page, message
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.services.jobs import drafts, presets, rerun
from cluster_tui.services.jobs.composing import Draft
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.source import Origin
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.plan.background import BackgroundPlanner
from cluster_tui.ui.submit.background import BackgroundComposer
from cluster_tui.ui.submit.form import JobForm
from cluster_tui.ui.views.base import FormView, Scene

_WIDE = 120
_SAVE_AFTER = 2
_OUTSIDE_THE_SCRIPT = ("directory", "start", "dependency")


class SubmitView(FormView):
    scope, editing_scope = Scope.SUBMIT, Scope.JOB_FORM
    form: JobForm

    def __init__(
        self, window: Window, planning: BackgroundPlanner, monitor: Callable[[], JobMonitor]
    ) -> None:
        super().__init__(JobForm())
        self.drafting = BackgroundComposer(window, planning)
        self.redoes: Record | None = None
        """The array whose failed tasks the form was filled with."""
        self._window, self._planning, self._monitor = window, planning, monitor
        self._file = drafts.draft_file(demo=monitor().feed.cluster.source.origin is Origin.DEMO)
        self.form.replace(drafts.load_draft(self._file))
        self._saved, self._saving = self.form.values, False
        self._tried = False

    @property
    def form_width(self) -> int:
        return 56 if self.scene.width >= _WIDE else min(38, self.scene.width // 2)

    def start_work(self, feed: Feed) -> None:
        self.drafting.ask(self.form.values, self._monitor())
        if self.form.values != self._saved and not self._saving:
            self._saving = True
            self._window.start(self._save_soon())

    def show(self, scene: Scene) -> None:
        self.form.draft = self.drafting.draft
        self.form.fit_to(self.drafting.dialect, scene.selection.snapshot)
        super().show(scene)

    def draw(self) -> Sheet:
        width, selection = self.scene.width - self.form_width, self.scene.selection
        if NODES not in selection.snapshot.readings:
            return message(why_empty(selection, NODES), width)
        if not (draft := self.drafting.draft):
            return message(clean(self.drafting.failure) or "One moment…", width)
        page = Page(width)
        if "" in draft.problems:
            page.text(clean(draft.problems[""]), styles.BAD)
        page.title("Could start")
        for words in estimate_words(draft, self.drafting.estimate):
            page.text(words, styles.BAD if draft.doubts else styles.PLAIN)
        for remark in draft.remarks:
            page.text(remark, styles.WARNING)
        page.title("Script")
        add_script(page, draft.script)
        page.title("Submitted with")
        add_commands(page, draft)
        return page

    def faults(self) -> dict[str, str]:
        draft = self.drafting.draft
        found = draft.doubts | draft.problems if draft else {}
        if not (self._tried or self.form.texts["command"]):  # nobody has done anything wrong yet
            found.pop("command", None)
        return found

    def form_lines(self) -> list[Line]:
        return self.form.lines(self.form_width, self.faults(), editing=self.editing)

    def below(self) -> list[Line]:
        hint = textwrap.shorten(self.form.hint(), max(20, self.scene.width), placeholder="…")
        return [span(f" {hint}" * self.editing, styles.FAINT)]

    def offers(self, action: str) -> bool:
        return action not in ("mine", "edit_filter")

    def may_be_reviewed(self) -> bool:
        """A key that comes with the last letters cannot know yet; the review then does."""
        self._tried = True
        self.drafting.ask(self.form.values, self._monitor())
        draft = self.drafting.draft
        if wrong := self.drafting.is_current and draft and draft.problems:
            self.form.go_to(next((f.key for f in self.form.fields if f.key in wrong), ""))
            self._window.edit_form()
            return False
        self.drafting.ask(self.form.values, self._monitor(), again=True)  # files may have changed
        return True

    def do_fold(self) -> None:
        self.form.unfolded = not self.form.unfolded
        self.form.go_to("")

    def do_clear(self) -> None:
        self.fill({})

    def do_undo(self) -> None:
        self.form.undo()
        self.redoes = None

    def fill(self, values: Mapping[str, str]) -> None:
        self.form.replace(values)
        self.form.go_to("command")
        self.redoes, self._tried = None, False

    def do_editor(self) -> None:
        """From then on it is a script of the user's own, which holds what the fields said."""
        draft, values = self._current(), self.form.values
        if (edited := self._window.edit_text(draft.script)) != draft.script:
            outside = (*_OUTSIDE_THE_SCRIPT, *["array"] * (not draft.array_in_script))
            kept = {k: text for k, text in values.items() if "script" in values or k in outside}
            self.form.replace(kept | {"script": str(drafts.keep_edited(edited))})
            self._window.tell("The form now submits the edited script; u goes back.")

    def do_save_script(self) -> None:
        def save(name: str) -> None:
            self._window.tell(f"Saved as {drafts.save_script(name, draft.script)}")
            if not draft.array_in_script:
                self._window.tell("No directive can name just these tasks; it has none.", "warning")

        draft = self._current()
        self._window.ask("Save the script as", f"{Path(draft.name or 'job').name}.sh", save)

    def _current(self) -> Draft:
        draft = self.drafting.draft
        if not (self.drafting.is_current and draft and draft.script):
            raise InputError("there is no script yet")
        for key, words in self.faults().items():  # the script would lack that field
            if key in draft.problems and self.form.texts.get(key):
                raise InputError(f"mend {key} first: {words}")
        return draft

    def do_save_preset(self) -> None:
        def named(name: str) -> None:
            def save(answer: str = "y") -> None:
                if answer.lower() in ("y", "yes"):
                    presets.save_preset(path, self.form.values)
                    self._window.tell(f"Saved as {path}")

            if (path := presets.own_preset_file(name)).exists():
                self._window.ask(f"Replace the preset {path.stem}? (yes or no)", "", save)
            else:
                save()

        self._window.ask("Save the fields as the preset", "", named)

    async def take_slot(self, name: str, typed: Mapping[str, str]) -> None:
        """`typed` is the request in the plan view."""
        planning = self._planning
        await planning.answered()
        await self.drafting.answered()
        if planning.problem or not (plan := planning.plan) or not (slot := plan.slot_named(name)):
            raise planning.problem or RefusedError("there is no slot")
        if (cluster := slot.cluster_slots[0].cluster) != self._monitor().feed.index.snapshot.name:
            raise RefusedError(f"this slot is on {cluster}; switch to that cluster first")
        if not (dialect := self.drafting.dialect):
            raise RefusedError(self.drafting.failure)
        offered, timed = dialect.fields, bool(typed["start"].strip() or plan.request.charter)
        values = spec_for_the_form(
            slot, plan.request, dialect.identity, timed=timed, can_be_exclusive=dialect.whole_nodes
        ).texts()
        if not values["account"]:  # the one that the user has typed stays
            del values["account"]
        details = {"command": plan.request.details.program, "name": plan.request.details.name}
        values |= {key: text for key, text in details.items() if text}
        self.form.place({key: text for key, text in values.items() if key in offered})
        if self.editing and self.form.field.key in values:
            self._window.edit_form()

    async def take_job(self, refs: Sequence[Ref], show: Callable[[], object]) -> None:
        """Of an array with failures, only those tasks."""
        statuses = await self._monitor().statuses()
        record, reports = await rerun.to_edit(statuses, refs)
        places = {key: record.settled.get(key, "") for key in ("directory", "script")}
        values = record.request | places | {"start": ""}
        if tasks := [report.task for report in reports if report.task is not None]:
            _, percent, throttle = record.settled.get("array", "").partition("%")
            values["array"] = spell_indexes(tasks) + percent + throttle
        self.fill(values | {"dependency": ""} if any(r.start for r in reports) else values)
        self.redoes = record if tasks else None
        show()

    async def _save_soon(self) -> None:
        await asyncio.sleep(_SAVE_AFTER)
        self._saved, self._saving = self.form.values, False
        await asyncio.to_thread(drafts.save_draft, self._file, self._saved)

    def save_draft(self) -> None:
        if self._saving or self.form.values != self._saved:
            with suppress(ClusterTuiError):  # the screen is gone
                drafts.save_draft(self._file, self.form.values)
