"""The one screen: it passes keys to the dashboard, and the dashboard's lines to the widgets."""

from collections.abc import Callable, Coroutine
from typing import Any

from textual import events, on
from textual.app import ComposeResult
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Input

from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.pattern import MAX_LENGTH
from cluster_tui.model.text import clean, counted
from cluster_tui.render.cluster.summary import top_line
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span, width_of
from cluster_tui.ui import chrome
from cluster_tui.ui.dashboard import Dashboard
from cluster_tui.ui.feeds.window import Severity
from cluster_tui.ui.keyboard.keymap import handler_for
from cluster_tui.ui.keyboard.table import KEYS, TYPING, UNFILTERED, Key, Scope
from cluster_tui.ui.terminal import outside
from cluster_tui.ui.terminal.form_panel import FormPanel
from cluster_tui.ui.terminal.prompt import Prompt
from cluster_tui.ui.terminal.widgets import Lines, SheetView, TextInput, caught_up
from cluster_tui.ui.views.base import FormView

_FILTER_HINT = "user: account: group: partition: state: node: name: gpu:  ! negates"
_ROOM_FOR_TABS, _ROOM_FOR_BOTH = 80, 110
_SHORT_FILTER = 16  # letters that fit beside the tabs in any case
_OPEN = next(key for key in KEYS if key.action == "open")


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "SheetView"

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__()
        self.dashboard = dashboard
        self._sheet = SheetView()
        self._input = TextInput("filter", MAX_LENGTH, "filter")
        names = ("totals", "age", "tabs", "above", "below")
        self._lines = {name: Lines(name) for name in names}
        self._form = FormPanel()
        self._prompt = Prompt()
        dashboard.attach(self)

    def compose(self) -> ComposeResult:
        yield Horizontal(self._lines["totals"], self._lines["age"], id="top")
        yield Horizontal(self._lines["tabs"], self._input, id="bar")
        yield self._lines["above"]
        yield Horizontal(self._form, self._sheet, id="middle")
        yield self._prompt
        yield self._lines["below"]

    def on_mount(self) -> None:
        self._input.value = self.dashboard.filter_text
        for feed in self.dashboard.feeds:
            self.run_worker(feed.run(self._arrived))
        self.set_interval(1, self._tick)

    @property
    def scope(self) -> Scope:
        view = self.dashboard.view
        if self.focused is self._form.input and isinstance(view, FormView):
            return view.editing_scope
        typing = {self._input: Scope.FILTER, self._prompt.input: Scope.PROMPT}
        return next((scope for field, scope in typing.items() if self.focused is field), view.scope)

    def key_for(self, event: events.Key) -> Key | None:
        # alt+y has the character y too, and is what esc and y look like in one burst.
        plain = event.is_printable and event.key != "space" and "+" not in event.key
        pressed = event.character if plain else event.key
        keys = self.dashboard.bound_keys(self.scope)
        return next((key for key in keys if pressed in key.keys.split()), None)

    async def perform(self, key: Key) -> None:
        """Carries out a key. Every key, click and palette command comes through here."""
        dashboard = self.dashboard
        if dashboard.is_changing:  # its outcome must be seen
            self.notify("Wait for the scheduler's answer.", timeout=2)
            return
        try:
            if key.scope in TYPING:
                await self._read_what_was_typed()
            dashboard.prepare_for(key)
            targets = self, dashboard, dashboard.job_keys, dashboard.view
            if subject := handler_for(key.action, *targets)():
                dashboard.open(subject)
        except ClusterTuiError as error:
            self.tell(str(error), "error")
        if self.focused is not self._input:
            self._input.value = dashboard.filter_text
        self._paint()

    async def _read_what_was_typed(self) -> None:
        if self.focused:
            await caught_up(self.focused)
        if self.focused is self._form.input:
            self._form.read()
        elif self.focused is self._input:
            self.dashboard.set_filter(clean(self._input.value))

    def do_edit_filter(self) -> None:
        if self.dashboard.tab.scope in UNFILTERED:
            self.notify("The filter is for the nodes, the jobs and the usage.")
            return
        self.dashboard.pages.clear()
        self.set_focus(self._input)
        self._input.cursor_position = len(self._input.value)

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
                self.tell(str(error), "error")
            self.work_done()

        self.run_worker(then_paint())

    def tell(self, words: str, severity: Severity = "information") -> None:
        self.notify(
            clean(words[:1].upper() + words[1:]), severity=severity, markup=False, timeout=8
        )

    def ask(self, label: str, text: str, accept: Callable[[str], None]) -> None:
        self._prompt.open(label, text, accept)
        self.set_focus(self._prompt.input)

    def edit_text(self, text: str) -> str:
        return outside.edit(self.app, text)

    def copy(self, text: str) -> None:
        """Through the terminal, so that it also works over SSH."""
        self.app.copy_to_clipboard(text)
        self.tell(f"Copied {text}")

    def work_done(self) -> None:
        self.dashboard.work_done()
        self._paint()

    def do_poll(self) -> None:
        self.app.clear_notifications()
        feeds = self.dashboard.feeds if self.scope is Scope.CLUSTERS else [self.dashboard.feed]
        delays = [f.cluster.refresh() for f in feeds if not f.cluster.source.is_saved]
        if not delays:
            self.notify("This is a saved picture; there is nothing to refresh.")
        elif (delay := min(delays)) >= 1:
            self.notify(f"Refreshing in {delay:.0f} s, to spare the scheduler.", timeout=delay)

    def do_log_in(self) -> None:
        feed = self.dashboard.feed
        if not (ssh := feed.cluster.source.ssh):
            self.notify("This cluster is not reached over SSH.")
            return
        outside.log_in(self.app, ssh)
        feed.cluster.refresh()

    def _arrived(self) -> None:
        self.dashboard.update()
        self.dashboard.job_keys.watch()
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
    def _typed(self) -> None:
        if self.focused is self._input:
            self.dashboard.set_filter(clean(self._input.value))  # the latest text, not the event's
            self._paint()

    @on(SheetView.Clicked)
    async def _clicked(self, click: SheetView.Clicked) -> None:
        if self.dashboard.view.click(click.x, click.y) and click.twice:
            await self.perform(_OPEN)
        self._paint()

    @on(events.Click, "#tabs")
    async def _tab_clicked(self, click: events.Click) -> None:
        edge = 0
        for scope, label in self._tabs().items():
            start, edge = edge, edge + width_of(label)
            if start <= click.x < edge:
                self.set_focus(self._sheet)
                await self.perform(self.dashboard.tab_keys()[scope])

    def _tabs(self) -> dict[Scope, Line]:
        dashboard, scope = self.dashboard, self.dashboard.tab.scope
        typed = 0 if scope in UNFILTERED else len(dashboard.filter_text)
        several = len(dashboard.feeds) > 1
        crowded = self.focused is self._input or typed > (0 if several else _SHORT_FILTER)
        terse = self.app.size.width < (_ROOM_FOR_BOTH if crowded else _ROOM_FOR_TABS)
        return chrome.tabs(scope, dashboard.tab_keys(), terse=terse)

    @on(SheetView.Moved)
    @on(events.DescendantFocus)
    def _paint(self) -> None:
        dashboard, width = self.dashboard, self.app.size.width
        dashboard.resize(width - 1, self.app.size.height)  # less the scrollbar
        dashboard.settle()
        view, selection = dashboard.view, dashboard.scene.selection
        self._sheet.show(view.viewport)
        form = view if isinstance(view, FormView) else None
        self._form.show(form, editing=bool(form) and self.focused is self._form.input)
        self._prompt.display = self.focused is self._prompt.input
        self._input.display = filtered = dashboard.tab.scope not in UNFILTERED

        overview = view.scope is Scope.CLUSTERS
        age_width = chrome.age_width(width)
        self._lines["age"].styles.width = age_width
        if overview:
            top = span(" cluster-tui", styles.TITLE) + span(
                f"  {counted(len(dashboard.feeds), 'cluster')}"
            )
        else:
            top = top_line(selection, dashboard.feed.cluster.title, width - age_width)
        self._lines["totals"].show([top])
        self._show_age()
        tabs = [segment for label in self._tabs().values() for segment in label]
        tabs += span(" / " * filtered, styles.TITLE)
        self._lines["tabs"].styles.width = width_of(tabs)
        self._lines["tabs"].show([tabs])
        banners = chrome.banners(dashboard.feed, dashboard.filter_state, width, overview=overview)
        self._lines["above"].show(banners + view.above())
        if self.scope is Scope.FILTER:
            footer = chrome.footer(dashboard.live_keys(Scope.FILTER), width)
            footer += span(f"   {_FILTER_HINT}", styles.FAINT)
        elif self.scope in TYPING:
            footer = chrome.footer(dashboard.live_keys(self.scope), width)
        else:
            footer = chrome.footer(dashboard.footer_keys(), width)
        self._lines["below"].show([*view.below(), footer] if self.app.size.height > 9 else [footer])

    def _tick(self) -> None:
        if self.dashboard.tick():
            self._paint()
        else:
            self._show_age()

    def _show_age(self) -> None:
        overview = self.dashboard.view.scope is Scope.CLUSTERS
        self._lines["age"].show(
            [[] if overview else chrome.age(self.dashboard.feed, self.app.size.width)]
        )
