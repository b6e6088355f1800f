"""The Textual application: themes, the palette, and the ways to leave."""

import asyncio
import signal
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar, cast

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from cluster_tui.ui.dashboard import Dashboard
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.screen import MainScreen
from cluster_tui.ui.terminal.driver import TakingOverDriver, TerminalDriver
from cluster_tui.ui.terminal.early import EarlyScreen
from cluster_tui.ui.terminal.theme import LOOKS, Look, chosen_look

_USER_ACTIVITY = (events.Key, events.MouseDown, events.MouseScrollDown, events.MouseScrollUp)


class ClusterApp(App[None]):
    TITLE = "cluster-tui"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("ctrl+z", "suspend_process", show=False, priority=True),
    ]

    def __init__(self, dashboard: Dashboard, early: EarlyScreen | None = None) -> None:
        driver = partial(TakingOverDriver, early) if early else TerminalDriver
        super().__init__(driver_class=cast(type[TerminalDriver], driver))
        self.main = MainScreen(dashboard)
        self.animation_level = "none"
        for look in LOOKS.values():
            self.register_theme(look.theme)
        self._apply_look(chosen_look(dashboard.options.preferences.theme))

    def _apply_look(self, look: Look) -> None:
        self.ansi_theme_dark = self.ansi_theme_light = look.shades
        self.theme = look.theme.name

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._exit_when_safe)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, _USER_ACTIVITY):
            for feed in self.main.dashboard.feeds:
                feed.cluster.touch()
        # A key is carried out before the next one is routed. Keys that arrive in a burst over a
        # slow link then reach the view, or the filter, that the earlier keys opened.
        if isinstance(event, events.Key) and not event.is_forwarded and self.screen is self.main:
            self.app_focus = True  # gives the keyboard back to the field that had it
            if key := self.main.key_for(event):
                await self.main.perform(key)
                return
        await super().on_event(event)

    def on_unmount(self) -> None:
        self.main.dashboard.job_keys.close()

    async def action_quit(self) -> None:
        if self.main.dashboard.is_changing:
            self.main.ask_to_wait()
        else:
            self.exit()

    def _exit_when_safe(self) -> None:
        """Exits once no change to the cluster is under way, so that none is left half done."""
        if self.main.outside_work and not self.main.outside_work.cancelling():
            self.main.outside_work.cancel()
        if self.main.dashboard.is_changing:
            self.set_timer(0.2, self._exit_when_safe)
        else:
            self.exit()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for key in self.main.dashboard.live_keys():
            if key.scope is not Scope.MOVING and key.action != "palette":
                yield SystemCommand(key.help, f"Key: {key.shown}", partial(self.main.perform, key))
        for name, look in LOOKS.items():
            hint = f'To keep it, add theme = "{name}" at the top of your settings'
            yield SystemCommand(f"Theme: {name}", hint, partial(self._apply_look, look))
