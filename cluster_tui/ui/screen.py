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
from cluster_tui.services.source import Origin
from cluster_tui.ui import chrome
from cluster_tui.ui.dashboard import Dashboard
from cluster_tui.ui.keyboard.table import KEYS, TYPING, UNFILTERED, Key, Scope
from cluster_tui.ui.terminal import outside
from cluster_tui.ui.terminal.form_panel import FormPanel
from cluster_tui.ui.terminal.prompt import Prompt
from cluster_tui.ui.terminal.widgets import Lines, SheetView, TextInput, caught_up
from cluster_tui.ui.views.base import FormView
from cluster_tui.ui.views.window import Severity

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
        self.run_worker(self.dashboard.planning.run(self.work_done))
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
        keys = self.dashboard.live_keys(self.scope)
        return next((key for key in keys if pressed in key.keys.split()), None)

    async def perform(self, key: Key) -> None:
        try:
            await self._perform(key)
        except ClusterTuiError as error:
            self.tell(str(error), "error")
        self._paint()

    async def _perform(self, key: Key) -> None:
        if self.dashboard.is_changing:  # its outcome must be seen
            self.notify("Wait for the scheduler's answer.", timeout=2)
        elif key.scope is Scope.FILTER:
            await self._leave_filter(keep=key.action == "keep_filter")
        elif key.scope is Scope.PROMPT:
            await caught_up(self._prompt.input)
            if not self._prompt.close(accepted=key.action == "answer"):
                self.set_focus(self._sheet)
        elif key.scope in (Scope.FORM, Scope.JOB_FORM):
            await self._in_form(key.action)
        elif key.action == "edit_request":
            self.edit_form()
        elif key.action == "edit_filter" and self.dashboard.tab.scope in UNFILTERED:
            self.notify("The filter is for the nodes, the jobs and the usage.")
        elif key.action == "edit_filter":
            self.dashboard.pages.clear()
            self.set_focus(self._input)
            self._input.cursor_position = len(self._input.value)
        elif key.action == "poll":
            self._poll_now()
        elif key.action == "log_in":
            self._log_in()
        elif key.action == "palette":
            self.app.action_command_palette()
        elif key.action == "quit":
            self.app.exit()
        else:
            self._act(key.action)

    def _act(self, action: str) -> None:
        self.dashboard.act(action)
        if self._input.value != self.dashboard.filter_text:
            self._input.value = self.dashboard.filter_text

    async def _leave_filter(self, *, keep: bool) -> None:
        await caught_up(self._input)
        if not keep:
            self._input.value = ""
        self.dashboard.set_filter(clean(self._input.value))
        self.set_focus(self._sheet)

    async def _in_form(self, action: str) -> None:
        await caught_up(self._form.input)
        self._form.read()
        step, view = {"next_field": 1, "previous_field": -1}.get(action), self.dashboard.view
        if step and isinstance(view, FormView):
            view.form.step(step)
            self._form.edit(view)
        elif action == "next_choice":
            self._form.offer_next()
        else:
            self.set_focus(self._sheet)
            self._act(action)

    def edit_form(self) -> None:
        if isinstance(view := self.dashboard.view, FormView):
            view.do_edit_request()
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

    def _poll_now(self) -> None:
        self.app.clear_notifications()
        if self.scope is Scope.MINE:
            self.dashboard.job_keys.mine_view()
        feeds = self.dashboard.feeds if self.scope is Scope.CLUSTERS else [self.dashboard.feed]
        delays = [
            f.poller.refresh() for f in feeds if f.collector.source.origin is not Origin.SAVED
        ]
        if not delays:
            self.notify("This is a saved picture; there is nothing to refresh.")
        elif (delay := min(delays)) >= 1:
            self.notify(f"Refreshing in {delay:.0f} s, to spare the scheduler.", timeout=delay)

    def _log_in(self) -> None:
        self.dashboard.follow_overview()
        feed = self.dashboard.feed
        if not (ssh := feed.collector.source.ssh):
            self.notify("This cluster is not reached over SSH.")
            return
        outside.log_in(self.app, ssh)
        feed.poller.refresh()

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
        self.dashboard.set_filter(clean(self._input.value))  # the latest text, not the event's
        self._paint()

    @on(SheetView.Clicked)
    async def _clicked(self, click: SheetView.Clicked) -> None:
        if self.dashboard.view.click(click.x, click.y) and click.twice:
            await self.perform(_OPEN)
        self._paint()

    @on(events.Click, "#tabs")
    def _tab_clicked(self, click: events.Click) -> None:
        edge = 0
        for scope, label in self._tabs().items():
            if (
                edge <= click.x < (edge := edge + width_of(label))
                and not self.dashboard.is_changing
            ):
                self._act(f"show_{scope.name.lower()}")
                self.set_focus(self._sheet)
                self._paint()

    def _tabs(self) -> dict[Scope, Line]:
        dashboard, scope = self.dashboard, self.dashboard.tab.scope
        typed = len(dashboard.filter_text) * (scope not in UNFILTERED)
        several = len(dashboard.feeds) > 1
        crowded = self.focused is self._input or typed > (0 if several else _SHORT_FILTER)
        return chrome.tabs(
            scope,
            dashboard.keymap,
            several=several,
            read_only=dashboard.read_only,
            terse=self.app.size.width < (_ROOM_FOR_BOTH if crowded else _ROOM_FOR_TABS),
        )

    @on(SheetView.Moved)
    @on(events.DescendantFocus)
    def _paint(self) -> None:
        dashboard, width = self.dashboard, self.app.size.width
        dashboard.resize(width - 1, self.app.size.height)  # less the scrollbar
        view, selection = dashboard.view, dashboard.scene.selection
        for feed in dashboard.feeds if selection.filter.needs_memberships else ():
            feed.poller.include_groups()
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
            top = top_line(selection, dashboard.feed.collector.title, width - age_width)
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
