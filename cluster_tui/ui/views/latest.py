"""Background work of which only the newest request matters."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from cluster_tui.ui.feeds.window import Window

Q = TypeVar("Q")


class Latest(Generic[Q]):
    """Runs the work for one request at a time, and skips those that a newer one has replaced."""

    def __init__(self, window: Window, work: Callable[[Q], Awaitable[None]]) -> None:
        self.request: Q | None = None
        self._window = window
        self._work = work
        self._answered = asyncio.Event()
        self._is_waiting = self._is_running = False

    def ask(self, request: Q) -> None:
        """Makes this the newest request. Its work starts once any running work has ended."""
        self.request, self._is_waiting = request, True
        self._answered.clear()
        if not self._is_running:
            self._is_running = True
            self._window.start(self._run())

    def accept(self, request: Q) -> bool:
        """Says whether the request is still the newest, and if so marks it as answered."""
        is_newest = request is self.request
        if is_newest:
            self._answered.set()
        return is_newest

    @property
    def is_answered(self) -> bool:
        return self._answered.is_set()

    async def answered(self) -> None:
        """Waits until the newest request has been accepted."""
        await self._answered.wait()

    async def _run(self) -> None:
        try:
            while self._is_waiting and self.request is not None:
                self._is_waiting = False
                await self._work(self.request)
        finally:
            self._is_running = False
