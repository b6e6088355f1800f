"""The one screen: it passes keys to the dashboard, and the dashboard's lines to the widgets."""

import asyncio
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Input

from cluster_tui.model.errors import ClusterTuiError, RefusedError
from cluster_tui.model.pattern import MAX_LENGTH
from cluster_tui.model.text import clean
from cluster_tui.ui.dashboard import Dashboard
from cluster_tui.ui.feeds.window import Severity
from cluster_tui.ui.frame import Frame
from cluster_tui.ui.keyboard.keymap import handler_for
from cluster_tui.ui.keyboard.table import KEYS, TYPING, UNFILTERED, Key, Scope
from cluster_tui.ui.terminal import outside
from cluster_tui.ui.terminal.form_panel import FormPanel
from cluster_tui.ui.terminal.messages import Messages
from cluster_tui.ui.terminal.prompt import Prompt
from cluster_tui.ui.terminal.widgets import SheetView, TextInput, caught_up
from cluster_tui.ui.views.base import FormView

T = TypeVar("T")
_MESSAGE_SECONDS = 8
_OPEN = next(key for key in KEYS if key.action == "open")


class MainScreen(Screen[None], inherit_bindings=False):
    """Handles the keys that need Textual, and is the `Window` that views use."""

    AUTO_FOCUS = "SheetView"

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__()
        self.dashboard = dashboard
        self._sheet = SheetView()
        self._filter_input = TextInput("filter", MAX_LENGTH, "filter")
        self._frame = Frame(dashboard)
        self._form = FormPanel()
        self._prompt = Prompt()
        self.messages = Messages()
        self.outside_work: asyncio.Task[Any] | None = None
        """This is the last work that had the terminal to itself."""
        dashboard.attach(self)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._frame.totals, self._frame.age, id="top")
        yield Horizontal(self._frame.tabs, self._filter_input, id="bar")
        yield self._frame.above
        yield Horizontal(self._form, self._sheet, id="middle")
        yield self.messages
        yield self._prompt
        yield self._frame.below

    def on_mount(self) -> None:
        self._filter_input.value = self.dashboard.filter_text
        for feed in self.dashboard.feeds:
            self.run_worker(feed.run(self._snapshot_arrived))
        self.set_interval(1, self._tick)
        self._paint()

    @property
    def scope(self) -> Scope:
        """Returns the scope whose keys apply: that of the focused input, or else of the view."""
        view = self.dashboard.view
        if self.focused is self._form.input and isinstance(view, FormView):
            return view.editing_scope
        if self.focused is self._filter_input:
            return Scope.FILTER
        if self.focused is self._prompt.input:
            return Scope.PROMPT
        return view.scope

    def key_for(self, event: events.Key) -> Key | None:
        # A burst of esc and y arrives as alt+y, whose character is y. It must not count as y.
        is_character = event.is_printable and event.key != "space" and "+" not in event.key
        pressed = event.character if is_character else event.key
        keys = self.dashboard.bound_keys(self.scope)
        return next((key for key in keys if pressed in key.keys.split()), None)

    async def perform(self, key: Key) -> None:
        """Carries out a key. Every key, click and palette command comes through here."""
        dashboard = self.dashboard
        if dashboard.is_changing:  # the user must see how the change ends
            self.ask_to_wait()
            return
        try:
            if key.scope in TYPING:
                await self._read_what_was_typed()
            dashboard.prepare_for(key)
            if subject := handler_for(key.action, self, *dashboard.key_handlers)():
                dashboard.open(subject)
        except ClusterTuiError as error:
            self.show_message(str(error), "error")
        if self.focused is not self._filter_input:
            self._filter_input.value = dashboard.filter_text
        self._paint()

    async def _read_what_was_typed(self) -> None:
        """Reads the focused input, including characters that came in one burst with the key."""
        if self.focused:
            await caught_up(self.focused)
        if self.focused is self._form.input:
            self._form.read()
        elif self.focused is self._filter_input:
            self.dashboard.set_filter(clean(self._filter_input.value))

    def do_edit_filter(self) -> None:
        if self.dashboard.tab.scope in UNFILTERED:
            self.show_message("The filter is for the nodes, the jobs and the usage.")
            return
        self.dashboard.pages.clear()
        self.set_focus(self._filter_input)
        self._filter_input.cursor_position = len(self._filter_input.value)

    def do_keep_filter(self) -> None:
        self.set_focus(self._sheet)

    def do_clear_filter(self) -> None:
        self.dashboard.set_filter("")
        self.set_focus(self._sheet)

    def do_answer(self) -> None:
        if not self._prompt.close(accepted=True):
            self.set_focus(self._sheet)

    def do_back_out(self) -> None:
        self._prompt.close(accepted=False)
        self.set_focus(self._sheet)

    def do_edit_request(self) -> None:
        self.edit_form()

    def do_leave_form(self) -> None:
        self.leave_form()

    def do_next_field(self, step: int = 1) -> None:
        if isinstance(view := self.dashboard.view, FormView):
            view.form.step(step)
            self._form.edit(view)

    def do_previous_field(self) -> None:
        self.do_next_field(-1)

    def do_next_choice(self) -> None:
        self._form.offer_next()

    def do_palette(self) -> None:
        self.app.action_command_palette()

    def do_quit(self) -> None:
        self.app.exit()

    def leave_form(self) -> None:
        self.set_focus(self._sheet)

    def edit_form(self) -> None:
        if isinstance(view := self.dashboard.view, FormView):
            view.start_editing()
            self._form.edit(view)
            self.set_focus(self._form.input)

    def start(self, work: Coroutine[Any, Any, None]) -> None:
        async def then_paint() -> None:
            try:
                await work
            except ClusterTuiError as error:
                self.show_message(str(error), "error")
            self.work_done()

        self.run_worker(then_paint())

    def show_message(self, text: str, severity: Severity = "information") -> None:
        self.messages.add(clean(text[:1].upper() + text[1:]), severity, _MESSAGE_SECONDS)

    def ask_to_wait(self) -> None:
        self.messages.add("Wait for the scheduler's answer.", "information", 2)

    def ask(self, label: str, text: str, accept: Callable[[str], None]) -> None:
        self._prompt.open(label, text, accept)
        self.set_focus(self._prompt.input)

    def edit_text(self, text: str) -> str:
        return outside.edit(self.app, text)

    async def hand_over(self, work: Coroutine[Any, Any, T]) -> T:
        with outside.suspended(self.app):  # first, since a task may begin as soon as it is made
            self.outside_work = task = asyncio.ensure_future(work)
            await asyncio.wait([task])
        if task.cancelled():
            raise RefusedError("it was stopped")
        return task.result()

    def copy(self, text: str) -> None:
        """Copies the text through the terminal, so that it also works over SSH."""
        self.app.copy_to_clipboard(text)
        self.show_message(f"Copied {text}")

    def work_done(self) -> None:
        self.dashboard.work_done()
        self._paint()

    def do_poll(self) -> None:
        self.messages.clear()
        feeds = self.dashboard.feeds if self.scope is Scope.CLUSTERS else [self.dashboard.feed]
        delays = [feed.cluster.refresh() for feed in feeds if not feed.cluster.source.is_saved]
        if not delays:
            self.show_message("This is a saved picture; there is nothing to refresh.")
        elif (delay := min(delays)) >= 1:
            words = f"Refreshing in {delay:.0f} s, to spare the scheduler."
            self.messages.add(words, "information", delay)

    def do_log_in(self) -> None:
        feed = self.dashboard.feed
        if not (ssh := feed.cluster.source.ssh):
            self.show_message("This cluster is not reached over SSH.")
            return
        outside.log_in(self.app, ssh)
        feed.cluster.refresh()

    def _snapshot_arrived(self) -> None:
        self.dashboard.update()
        self.dashboard.job_keys.announce_changes()
        self._paint()

    @on(Input.Changed, "#field")
    def _field_typed(self) -> None:
        if self.focused is self._form.input:
            self._form.read()
            self._paint()

    @on(FormPanel.Chosen)
    def _field_chosen(self, chosen: FormPanel.Chosen) -> None:
        if isinstance(view := self.dashboard.view, FormView):
            view.form.go_to(chosen.key)
            self.edit_form()
        self._paint()

    @on(Input.Changed, "#filter")
    def _filter_typed(self) -> None:
        if self.focused is self._filter_input:
            # The input's text can be newer than the event's.
            self.dashboard.set_filter(clean(self._filter_input.value))
            self._paint()

    @on(SheetView.Clicked)
    async def _clicked(self, click: SheetView.Clicked) -> None:
        if self.dashboard.view.click(click.x, click.y) and click.twice:
            await self.perform(_OPEN)
        self._paint()

    @on(events.Click, "#tabs")
    async def _tab_clicked(self, click: events.Click) -> None:
        if key := self._frame.tab_at(click.x, self.scope, self.app.size):
            self.set_focus(self._sheet)
            await self.perform(key)

    def on_resize(self) -> None:
        self.messages.rewrap()

    @on(SheetView.Moved)
    @on(events.DescendantFocus)
    def _paint(self) -> None:
        """Brings the view in front up to date, and passes its lines to the widgets."""
        dashboard, size = self.dashboard, self.app.size
        dashboard.resize(size.width - 1, size.height)  # the scrollbar takes one column
        dashboard.settle()
        view = dashboard.view
        self._sheet.show(view.viewport)
        if isinstance(view, FormView):
            self._form.show(view, editing=self.focused is self._form.input)
        else:
            self._form.show(None, editing=False)
        self._prompt.display = self.focused is self._prompt.input
        self._filter_input.display = dashboard.tab.scope not in UNFILTERED
        self._frame.show(self.scope, size)

    def _tick(self) -> None:
        if self.dashboard.tick():
            self._paint()
        else:
            self._frame.show_age(self.app.size)
