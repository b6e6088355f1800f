"""The Textual application: themes, the palette, and the ways to leave."""

import asyncio
import os
import signal
from collections.abc import Iterable
from functools import partial
from typing import Any, ClassVar

from textual import events
from textual.app import App, SystemCommand
from textual.binding import Binding, BindingType
from textual.screen import Screen

from cluster_tui.ui import theme
from cluster_tui.ui.dashboard import Dashboard
from cluster_tui.ui.driver import TerminalDriver
from cluster_tui.ui.keys import Scope
from cluster_tui.ui.screen import MainScreen

_SIGNS_OF_LIFE = (events.Key, events.MouseDown, events.MouseScrollDown, events.MouseScrollUp)


class ClusterApp(App[None]):
    TITLE = "cluster-tui"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+c", "quit", show=False, priority=True),
        Binding("ctrl+z", "suspend_process", show=False, priority=True),
    ]

    def __init__(self, dashboard: Dashboard) -> None:
        super().__init__(driver_class=TerminalDriver)
        self.main = MainScreen(dashboard)
        self.animation_level = "none"
        self.ansi_theme_dark, self.ansi_theme_light = theme.DARK_SHADES, theme.LIGHT_SHADES
        self.register_theme(theme.DARK)
        self.register_theme(theme.LIGHT)
        # Some terminals tell their background as the last field of this variable.
        light = os.environ.get("COLORFGBG", "").rpartition(";")[2] in ("7", "15")
        self.theme = (theme.LIGHT if light else theme.DARK).name

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        if not self.is_headless:
            for number in (signal.SIGTERM, signal.SIGHUP):
                asyncio.get_running_loop().add_signal_handler(number, self._leave)

    async def on_event(self, event: events.Event) -> None:
        if isinstance(event, _SIGNS_OF_LIFE):
            for feed in self.main.dashboard.feeds:
                feed.poller.touch()
        await super().on_event(event)

    def on_unmount(self) -> None:
        self.main.dashboard.job_keys.close()

    async def action_quit(self) -> None:
        if self.main.dashboard.is_changing:
            self.notify("Wait for the scheduler's answer.")
        else:
            self.exit()

    def _leave(self) -> None:
        """Not in the middle of a change, which would leave a part of it behind."""
        if self.main.dashboard.is_changing:
            self.set_timer(0.2, self._leave)
        else:
            self.exit()

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        for key in self.main.dashboard.live_keys():
            if key.scope is not Scope.MOVING:
                yield SystemCommand(key.help, f"Key: {key.shown}", partial(self.main.perform, key))
        yield SystemCommand("Theme", "Choose dark, light or another", self.action_change_theme)
