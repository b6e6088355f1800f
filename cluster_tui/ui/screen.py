"""The one screen: it passes keys to the dashboard, and the dashboard's lines to the widgets."""

import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, ClassVar

from textual import events, on
from textual.app import ComposeResult, SuspendNotSupported
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.screen import Screen
from textual.widgets import Input

from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.pattern import MAX_LENGTH
from cluster_tui.model.text import clean, counted
from cluster_tui.render import styles
from cluster_tui.render.line import Line, span, width_of
from cluster_tui.render.summary import top_line
from cluster_tui.services.source import Origin
from cluster_tui.ui import chrome
from cluster_tui.ui.dashboard import Dashboard
from cluster_tui.ui.form_panel import FormPanel
from cluster_tui.ui.keys import KEYS, Key, Scope, active_keys
from cluster_tui.ui.widgets import Lines, SheetView, caught_up

_FILTER_HINT = "user: account: group: partition: state: node: name: gpu:  ! negates"


class MainScreen(Screen[None], inherit_bindings=False):
    AUTO_FOCUS = "SheetView"
    # Priority bindings act before the next key is routed, so keys that arrive in a burst over a
    # slow link still reach the view, or the filter, that the keys before them opened.
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding(key.keys, f"press({index})", key.help, show=False, priority=True)
        for index, key in enumerate(KEYS)
    ]

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__()
        self.dashboard = dashboard
        self._sheet = SheetView()
        self._input = Input(
            id="filter",
            placeholder="filter",
            compact=True,
            select_on_focus=False,
            max_length=MAX_LENGTH,
        )
        self._input.cursor_blink = False  # a blinking cursor is 3 kB a second
        names = ("totals", "age", "tabs", "above", "below")
        self._lines = {name: Lines(name) for name in names}
        self._form = FormPanel(dashboard.plan_view)
        dashboard.start = self._start

    def compose(self) -> ComposeResult:
        yield Horizontal(self._lines["totals"], self._lines["age"], id="top")
        yield Horizontal(self._lines["tabs"], self._input, id="bar")
        yield self._lines["above"]
        yield Horizontal(self._form, self._sheet, id="middle")
        yield self._lines["below"]

    def on_mount(self) -> None:
        self._input.value = self.dashboard.filter_text
        for feed in self.dashboard.feeds:
            self.run_worker(feed.run(self._arrived))
        self.run_worker(self.dashboard.planning.run(self._work_done))
        self.set_interval(1, self._tick)

    @property
    def scope(self) -> Scope:
        if self.focused is self._form.input:
            return Scope.FORM
        return Scope.FILTER if self.focused is self._input else self.dashboard.view.scope

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        index = parameters[0] if action == "press" else None
        return not isinstance(index, int) or KEYS[index] in active_keys(self.scope)

    async def action_press(self, index: int) -> None:
        await self.perform(KEYS[index])

    async def perform(self, key: Key) -> None:
        if self.dashboard.is_changing:  # its outcome must be seen
            self.notify("Wait for the scheduler's answer.")
        elif key.scope is Scope.FILTER:
            await self._leave_filter(keep=key.action == "keep_filter")
        elif key.scope is Scope.FORM:
            await self._in_form(key.action)
        elif key.action == "edit_request":
            self._edit_request(self.dashboard.plan_view.form.row)
        elif key.action == "edit_filter" and self.dashboard.tab.scope is Scope.PLAN:
            pass
        elif key.action == "edit_filter":
            self.dashboard.pages.clear()
            self.set_focus(self._input)
            self._input.cursor_position = len(self._input.value)
        elif key.action == "poll":
            self._poll_now()
        elif key.action == "log_in":
            self._log_in()
        elif key.action == "quit":
            self.app.exit()
        else:
            self._act(key.action)
        self._paint()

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

    def _edit_request(self, row: int) -> None:
        self._act("edit_request")
        self._form.edit(row)
        self.set_focus(self._form.input)

    async def _in_form(self, action: str) -> None:
        await caught_up(self._form.input)
        self._form.read()
        if step := {"next_field": 1, "previous_field": -1}.get(action):
            self._form.edit(self.dashboard.plan_view.form.row + step)
        else:
            self.set_focus(self._sheet)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        async def then_paint() -> None:
            await work
            self._work_done()

        self.run_worker(then_paint())

    def _work_done(self) -> None:
        self.dashboard.work_done()
        self._paint()

    def _poll_now(self) -> None:
        self.app.clear_notifications()
        feeds = self.dashboard.feeds if self.scope is Scope.CLUSTERS else [self.dashboard.feed]
        delays = [
            f.poller.refresh() for f in feeds if f.collector.source.origin is not Origin.SAVED
        ]
        if not delays:
            self.notify("This is a saved picture; there is nothing to refresh.")
        elif (delay := min(delays)) >= 1:
            self.notify(f"Refreshing in {delay:.0f} s, to spare the scheduler.", timeout=delay)

    def _log_in(self) -> None:
        """ssh gets the terminal, for its prompts."""
        self.dashboard.follow_overview()
        feed = self.dashboard.feed
        if not (ssh := feed.collector.source.ssh):
            self.notify("This cluster is not reached over SSH.")
            return
        # A failure shows in the next poll; Ctrl-C at a prompt only gives up the login.
        with suppress(SuspendNotSupported), self.app.suspend(), suppress(SchedulerError):
            handler = signal.signal(signal.SIGINT, lambda *_: None)
            try:
                ssh.log_in()
            finally:
                signal.signal(signal.SIGINT, handler)
        feed.poller.refresh()

    def _arrived(self) -> None:
        self.dashboard.update()
        self._paint()

    @on(Input.Changed, "#field")
    def _field_typed(self) -> None:
        if self.scope is Scope.FORM:
            self._form.read()
            self._paint()

    @on(FormPanel.Chosen)
    def _field_chosen(self, chosen: FormPanel.Chosen) -> None:
        self._edit_request(chosen.row)
        self._paint()

    @on(Input.Changed, "#filter")
    def _typed(self) -> None:
        self.dashboard.set_filter(clean(self._input.value))  # the latest text, not the event's
        self._paint()

    @on(SheetView.Clicked)
    def _clicked(self, click: SheetView.Clicked) -> None:
        if self.dashboard.view.click(click.x, click.y) and click.twice:
            self._act("open")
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
        return chrome.tabs(self.dashboard.tab.scope, several=len(self.dashboard.feeds) > 1)

    @on(SheetView.Moved)
    @on(events.DescendantFocus)
    def _paint(self) -> None:
        dashboard, width = self.dashboard, self.app.size.width
        dashboard.resize(width - 1, self.app.size.height)  # less the scrollbar
        view, selection = dashboard.view, dashboard.scene.selection
        for feed in dashboard.feeds if selection.query.needs_memberships else ():
            feed.poller.include_groups()
        self._sheet.show(view.viewport)
        self._form.show(visible=view.scope is Scope.PLAN, editing=self.scope is Scope.FORM)
        planning = dashboard.tab.scope is Scope.PLAN  # where the filter does not apply
        self._input.display = not planning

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
        tabs += span(" / " * (not planning), styles.TITLE)
        self._lines["tabs"].styles.width = width_of(tabs)
        self._lines["tabs"].show([tabs])
        banners = chrome.banners(dashboard.feed, dashboard.narrowing, width, overview=overview)
        self._lines["above"].show(banners + view.above())
        if self.scope is Scope.FILTER:
            footer = chrome.footer(active_keys(Scope.FILTER), width)
            footer += span(f"   {_FILTER_HINT}", styles.FAINT)
        elif self.scope is Scope.FORM:
            footer = chrome.footer(active_keys(Scope.FORM), width)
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
