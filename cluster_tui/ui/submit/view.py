"""The job form, and beside it what would be submitted."""

import asyncio
import textwrap
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cluster_tui.batch.slots import spec_for_the_form
from cluster_tui.model.cluster_queries import NODES
from cluster_tui.model.errors import ClusterTuiError, InputError, RefusedError
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.text import clean
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.jobs.drafts import add_commands, add_script, estimate_words
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.render.layout.page import Page, message
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.services.jobs import drafts, editing, presets
from cluster_tui.services.jobs.draft import Draft
from cluster_tui.services.jobs.records import Record
from cluster_tui.services.source import Origin
from cluster_tui.transport.files import LocalFiles
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.plan.background import BackgroundPlanner
from cluster_tui.ui.submit.background import BackgroundComposer
from cluster_tui.ui.submit.form import JobForm
from cluster_tui.ui.submit.paths import PathCompleter
from cluster_tui.ui.views.base import FormView, Scene

_WIDE = 120
_SAVE_AFTER = 2  # seconds
_OUTSIDE_THE_SCRIPT = ("directory", "start", "dependency")


class SubmitView(FormView):
    scope, editing_scope = Scope.SUBMIT, Scope.JOB_FORM
    form: JobForm

    def __init__(
        self,
        window: Window,
        background_planner: BackgroundPlanner,
        monitor: Callable[[], JobMonitor],
    ) -> None:
        super().__init__(JobForm())
        self.composer = BackgroundComposer(window, background_planner)
        self.rerun_of: Record | None = None
        """The form was filled from this job, or from its failed tasks."""
        self._window, self._background_planner, self._monitor = window, background_planner, monitor
        self._file = drafts.draft_file(demo=monitor().feed.cluster.source.origin is Origin.DEMO)
        self.form.replace(drafts.load_draft(self._file))
        self._saved, self._saving = self.form.values, False
        self._review_tried = False
        self._paths, self._local_files = PathCompleter(), LocalFiles()

    @property
    def form_width(self) -> int:
        return 56 if self.scene.width >= _WIDE else min(38, self.scene.width // 2)

    def start_work(self, feed: Feed) -> None:
        self.composer.ask(self.form.values, self._monitor())
        if self.form.values != self._saved and not self._saving:
            self._saving = True
            self._window.start(self._save_soon())

    def show(self, scene: Scene) -> None:
        self.form.draft = self.composer.draft
        self.form.fit_to(self.composer.form_rules, scene.selection.snapshot)
        super().show(scene)

    def draw(self) -> Sheet:
        width, selection = self.scene.width - self.form_width, self.scene.selection
        if NODES not in selection.snapshot.readings:
            return message(why_empty(selection, NODES), width)
        if not (draft := self.composer.draft):
            return message(clean(self.composer.failure) or "One moment…", width)
        page = Page(width)
        if "" in draft.problems:
            page.text(clean(draft.problems[""]), styles.BAD)
        if draft.submit_commands:
            page.title("Asks for")
            page.text(draft.totals)
        page.title("Could start")
        for words in estimate_words(draft, self.composer.estimate):
            page.text(words, styles.BAD if draft.refusals else styles.PLAIN)
        for remark in draft.remarks:
            page.text(remark, styles.WARNING)
        page.title("Script")
        add_script(page, draft.script)
        page.title("Submitted with")
        add_commands(page, draft)
        return page

    def faults(self) -> dict[str, str]:
        """Returns the message for each field that is wrong or doubtful."""
        draft = self.composer.draft
        faults = draft.refusals | draft.problems if draft else {}
        of_script = faults.get("script") or faults.get("arguments")
        if of_script and not self.form.texts["script"]:  # they were typed in the first field
            faults["command"] = of_script
        if not (self._review_tried or self.form.texts["command"]):  # not a mistake yet
            faults.pop("command", None)
        return faults

    def form_lines(self) -> list[Line]:
        return self.form.lines(self.form_width, self.faults(), editing=self.editing)

    def below(self) -> list[Line]:
        hint = textwrap.shorten(self.form.hint(), max(20, self.scene.width), placeholder="…")
        return [span(f" {hint}" if self.editing else "", styles.FAINT)]

    async def completed(self, text: str) -> str | None:
        """A script is sought on this machine first, and any other file on the cluster."""
        if not self.form.takes_a_path:
            return await super().completed(text)
        is_script = self.form.field.key in ("command", "script") and " " not in text
        with suppress(ClusterTuiError):
            files = (await self._monitor().session()).files
            return await self._paths.completed(
                text, [self._local_files, files] if is_script else [files]
            )
        return None

    def offers(self, action: str) -> bool:
        return action not in ("mine", "edit_filter")

    def may_be_reviewed(self) -> bool:
        """Says whether the review may open, and if not, goes to the first wrong field.

        If the key came with the last letters typed, the draft is not ready, and the review checks
        it.
        """
        self._review_tried = True
        self.composer.ask(self.form.values, self._monitor())
        draft = self.composer.draft
        if self.composer.is_current and draft and draft.problems:
            wrong = (
                field.key
                for field in self.form.fields
                if field.key in self.faults().keys() - draft.refusals.keys()
            )
            self.form.go_to(next(wrong, ""))
            self._window.edit_form()
            return False
        self.composer.ask(self.form.values, self._monitor(), again=True)  # files may have changed
        return True

    def do_fold(self) -> None:
        self.form.unfolded = not self.form.unfolded
        self.form.go_to("")

    def do_clear(self) -> None:
        self.fill({})

    def do_undo(self) -> None:
        self.form.undo()
        self.rerun_of = None

    def fill(self, values: Mapping[str, str]) -> None:
        self.form.replace(values)
        self.form.go_to("command")
        self.rerun_of, self._review_tried = None, False

    def do_editor(self) -> None:
        """Opens the script in the editor. Once edited, it is submitted as the user's own script.

        Fields that the script already expresses are then cleared.
        """
        draft, values = self._current_draft(), self.form.values
        edited = self._window.edit_text(draft.script)
        if edited == draft.script:
            return
        if draft.request.script:
            values |= {"command": "", "arguments": draft.request.arguments}
        else:
            kept = list(_OUTSIDE_THE_SCRIPT)
            if not draft.array_in_script:
                kept.append("array")
            values = {key: text for key, text in values.items() if key in kept}
        self.form.replace(values | {"script": str(drafts.keep_edited(edited))})
        self._window.show_message("The form now submits the edited script; u goes back.")

    def do_save_script(self) -> None:
        def save(name: str) -> None:
            self._window.show_message(f"Saved as {drafts.save_script(name, draft.script)}")
            if not draft.array_in_script:
                self._window.show_message(
                    "No directive can name just these tasks; it has none.", "warning"
                )

        draft = self._current_draft()
        self._window.ask("Save the script as", f"{Path(draft.name or 'job').name}.sh", save)

    def _current_draft(self) -> Draft:
        """Returns the draft for the form's text. Raises if it has no complete script."""
        draft = self.composer.draft
        if not (self.composer.is_current and draft and draft.script):
            raise InputError("there is no script yet")
        for key, words in self.faults().items():  # the script would lack that field
            if key in draft.problems and self.form.texts.get(key):
                raise InputError(f"mend {key} first: {words}")
        return draft

    def do_save_preset(self) -> None:
        def named(name: str) -> None:
            def save(answer: str = "y") -> None:
                if answer.lower() in ("y", "yes"):
                    presets.save_preset(path, self._values_as_read())
                    self._window.show_message(f"Saved as {path}")

            if (path := presets.own_preset_file(name)).exists():
                self._window.ask(f"Replace the preset {path.stem}? (yes or no)", "", save)
            else:
                save()

        self._window.ask("Save the fields as the preset", "", named)

    def _values_as_read(self) -> Mapping[str, str]:
        """A preset serves any scheduler, so it has no value in one scheduler's own units."""
        draft = self.composer.draft
        is_read = draft and self.composer.is_current and draft.problems.keys() <= {"command"}
        return draft.request.texts() if draft and is_read else self.form.values

    async def take_slot(self, name: str, typed: Mapping[str, str]) -> None:
        await self.composer.answered()
        values = await self.fields_of_slot(name, typed)
        self.form.place(values)
        if self.editing and self.form.field.key in values:
            self._window.edit_form()

    async def fields_for_a_shell(self) -> dict[str, str]:
        """Returns the form's fields, with the size and the place that its script names."""
        texts = {key: text for key, text in self.form.texts.items() if text.strip()}
        await self.composer.answered()
        if not ((draft := self.composer.draft) and draft.job.script):
            return texts
        if draft.problems or draft.why_no_estimate:
            raise RefusedError("what the script asks for is not known; clear it from the form")
        layouts = (await (await self._monitor().session()).admission()).layouts
        component, spec = await asyncio.to_thread(layouts.deciding, draft.effective.components)
        return spec.texts() | {"constraint": component.constraint}

    async def fields_of_slot(self, name: str, typed: Mapping[str, str]) -> dict[str, str]:
        """Returns the fields for a slot of the plan. `typed` holds those of the plan's form."""
        background_planner = self._background_planner
        await background_planner.answered()
        if background_planner.problem:
            raise background_planner.problem
        plan = background_planner.plan
        slot = plan.slot_named(name) if plan else None
        if not (plan and slot):
            raise RefusedError("there is no slot")
        if (cluster := slot.cluster_slots[0].cluster) != self._monitor().feed.index.snapshot.name:
            raise RefusedError(f"this slot is on {cluster}; switch to that cluster first")
        rules = await (await self._monitor().session()).form_rules()
        offered, timed = rules.fields, bool(typed["start"].strip() or plan.request.charter)
        values = spec_for_the_form(
            slot, plan.request, rules.identity, timed=timed, can_be_exclusive=rules.whole_nodes
        ).texts()
        if not values["account"]:  # an account that the user has typed is kept
            del values["account"]
        details = {"command": plan.request.details.program, "name": plan.request.details.name}
        chosen = {**typed, **plan.changes_of(name)}
        details |= {key: chosen[key].strip() for key in ("qos", "account", "reservation")}
        values |= {key: text for key, text in details.items() if text}
        return {key: text for key, text in values.items() if key in offered}

    async def take_job(
        self, refs: Sequence[Ref], show: Callable[[], object], changes: Mapping[str, str]
    ) -> None:
        """Fills the form from an earlier job. Of an array with failures it takes those tasks."""
        statuses = await self._monitor().statuses()
        values, record, remarks = await editing.form_values(statuses, refs, changes)
        self.fill(values)
        self.rerun_of = record
        show()
        for remark in remarks:
            self._window.show_message(remark, "warning")

    async def _save_soon(self) -> None:
        await asyncio.sleep(_SAVE_AFTER)
        self._saved, self._saving = self.form.values, False
        await asyncio.to_thread(drafts.save_draft, self._file, self._saved)

    def save_draft(self) -> None:
        if self._saving or self.form.values != self._saved:
            with suppress(ClusterTuiError):  # the screen is gone
                drafts.save_draft(self._file, self.form.values)
