"""`cluster-tui` with no command."""

import asyncio
import os
import signal
import sys
from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from cluster_tui.cli.flags.commands import FIRST_WORDS
from cluster_tui.cli.wiring import (
    chosen_configuration,
    chosen_filter,
    chosen_sources,
    gnodes_filter,
    short_headers,
)
from cluster_tui.model.errors import ClusterTuiError, InputError
from cluster_tui.model.text import clean
from cluster_tui.services.logins import logged_in
from cluster_tui.services.source import Source
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.filters.state import FilterState
from cluster_tui.ui.first_frame import draw_first_frame
from cluster_tui.ui.keyboard.keymap import DashboardOptions, Keymap
from cluster_tui.ui.terminal.early import EarlyScreen, is_in_foreground
from cluster_tui.ui.terminal.palettes import PALETTES, chosen_theme

if TYPE_CHECKING:
    from cluster_tui.ui.app import ClusterApp

_FRAME_RATE = "TEXTUAL_FPS"
_HEAD_START = 0.5  # seconds for the first frame, before Textual loads and slows everything else


class Launch(NamedTuple):
    """Holds what the arguments and the settings say about the dashboard."""

    filter_state: FilterState
    options: DashboardOptions

    @classmethod
    def of(cls, arguments: Namespace) -> "Launch":
        """Bad arguments or settings raise here, before any login."""
        configuration, filter_state = chosen_configuration(arguments), _filter_state(arguments)
        filter_state.type(clean(arguments.filter))
        keymap, user_file = Keymap.of(configuration), configuration.paths[-1]
        options = DashboardOptions(configuration.preferences(), keymap, short_headers(), user_file)
        return cls(filter_state, options)

    def app(self, feeds: Sequence[Feed], early: EarlyScreen | None = None) -> "ClusterApp":
        from cluster_tui.ui.app import ClusterApp
        from cluster_tui.ui.dashboard import Dashboard

        return ClusterApp(Dashboard(feeds, self.filter_state, self.options), early)


def run(arguments: Namespace) -> None:
    sources, launch = chosen_sources(arguments), Launch.of(arguments)
    if not (sys.stdin.isatty() and sys.stdout.isatty()):
        raise InputError(
            "the dashboard needs a terminal; to print, use status, nodes, jobs or usage"
        )
    with logged_in(sources), suppress(asyncio.CancelledError):
        asyncio.run(_open(launch, feeds_of(sources)))


async def _open(launch: Launch, feeds: Sequence[Feed]) -> None:
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGTERM, signal.SIGHUP):  # a running query must not outlive us
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    for feed in feeds:
        feed.start()
    with ExitStack() as stack:
        early = None
        if len(feeds) == 1 and is_in_foreground():
            early = EarlyScreen(PALETTES[chosen_theme(launch.options.preferences.theme)])
            stack.enter_context(early.held())
            await _draw_and_load(early, launch, feeds[0])
        else:
            await asyncio.to_thread(load_textual)
        app = launch.app(feeds, early)
        await app.run_async()
    if app.return_code:
        raise ClusterTuiError("the dashboard stopped because of the error above")


async def _draw_and_load(early: EarlyScreen, launch: Launch, feed: Feed) -> None:
    """Loads Textual, and draws the first frame if the nodes come before it has loaded."""
    short = launch.options.short_headers
    drawing = asyncio.create_task(
        draw_first_frame(early, feed, launch.filter_state, short_headers=short)
    )
    try:
        await asyncio.wait([drawing], timeout=_HEAD_START)
        await asyncio.to_thread(load_textual)
        if drawing.done():
            drawing.result()  # raises if it has failed
    finally:
        drawing.cancel()


def load_textual() -> None:
    """Imports Textual with a higher frame rate.

    A change of view takes Textual three frames, and at its usual 60 a second it mostly waits.
    Textual reads the variable once. It is removed afterwards, since jobs inherit our environment.
    """
    is_ours = _FRAME_RATE not in os.environ
    os.environ.setdefault(_FRAME_RATE, "250")
    import_module("cluster_tui.ui.app")
    if is_ours:
        del os.environ[_FRAME_RATE]


def _filter_state(arguments: Namespace) -> FilterState:
    chosen_filter(arguments)  # raises if --filter is not valid
    words = [
        *arguments.search,
        *(f"group {name}" for name in arguments.group),
        *(f"account {name}" for name in arguments.account),
    ]
    typo = get_close_matches(words[0], FIRST_WORDS, n=1, cutoff=0.8) if words else []
    hint = f" (did you mean the command {typo[0]}?)" if typo else ""
    saved = chosen_configuration(arguments).preferences().filters
    return FilterState(gnodes_filter(arguments), clean(" or ".join(words)) + hint, saved=saved)


def feeds_of(sources: Sequence[Source]) -> list[Feed]:
    first = sources[0]
    is_this_machine = len(sources) == 1 and not (first.scheduler or first.ssh or first.named)
    return [Feed(source, or_demo=is_this_machine) for source in sources]
