"""A job's log: it follows the end, and moves its window over a file of any size."""

import asyncio
from bisect import bisect_right
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

from rich.cells import cell_len

from cluster_tui.model.errors import ClusterTuiError
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.text import clean
from cluster_tui.model.units import format_size
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, apart, join, span
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet
from cluster_tui.render.logs.sheet import LogLines, LogSheet, may_hold
from cluster_tui.render.logs.text import plain_text
from cluster_tui.services.jobs.logs import Log, most_telling
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View

_MOST_SEARCHED = 64 * 2**20  # for one key
_Move = Callable[[Log], Awaitable[object]]


class LogView(View):
    scope = Scope.LOG

    def __init__(
        self, window: Window, monitor: JobMonitor, ref: Ref, is_open: Callable[[View], bool]
    ) -> None:
        super().__init__()
        self._window, self._monitor, self._ref, self._is_open = window, monitor, ref, is_open
        self._log: Log | None = None
        self._lines = LogLines.of(b"", 0)
        self._problem = "One moment…"
        self.viewport.sticks_to_end = True
        self._top_at: int | None = None
        """The offset of the line that is to be at the top, once it is drawn."""
        self._left = 0
        self._sought, self._found_at, self._searching = "", -1, False
        self._move: _Move | None = None
        self._woken = asyncio.Event()
        window.start(self._run())

    @property
    def _following(self) -> bool:
        return self.viewport.sticks_to_end

    @_following.setter
    def _following(self, following: bool) -> None:
        self.viewport.sticks_to_end = following

    @property
    def _top(self) -> int:
        """The offset of the first line in sight."""
        starts = self._lines.starts
        return starts[min(self.viewport.top, len(starts) - 1)] if starts else 0

    async def _run(self) -> None:
        try:
            statuses = await self._monitor.statuses()
            self._log = Log(statuses, most_telling(await statuses.look([self._ref])))
        except ClusterTuiError as error:
            self._problem = str(error)
            return
        while self._is_open(self):
            log, move, self._move = self._log, self._move, None
            self._woken.clear()
            over = not log.report.active  # before the read, so that the last lines are not missed
            await self._step(log, move or (Log.last if self._problem else self._keep_up))
            with suppress(TimeoutError):
                async with asyncio.timeout(log.pause * (10 if over else 1)):
                    await self._woken.wait()
            if not log.settled:
                with suppress(ClusterTuiError):  # the file may still be readable
                    await log.look_at_job()

    async def _keep_up(self, log: Log) -> None:
        if self._following:
            await log.later()
            if not log.at_end:
                await log.last()

    async def _step(self, log: Log, move: _Move) -> None:
        try:
            await move(log)
            await self._index(log)
            self._problem = ""
        except ClusterTuiError as error:
            self._problem = str(error)
        self._window.work_done()

    async def _index(self, log: Log) -> None:
        data, offset, *_ = log.window
        if not self._is_indexed(log):
            cut = not log.at_start, not log.at_end
            lines = await asyncio.to_thread(LogLines.of, data, offset, cut)
            self._top_at = self._top if self._top_at is None else self._top_at
            self._lines = lines

    def _is_indexed(self, log: Log) -> bool:
        return log.window[:2] == self._lines.source

    def _ask(self, move: _Move) -> None:
        self._move = move
        self._woken.set()

    def draw(self) -> Sheet:
        if not self._lines.starts:
            return message(clean(self._problem) or "The log is empty.", self.scene.width)
        return LogSheet(self._lines, self.scene.width, self._left, self._sought, self._found_at)

    def redraw(self) -> None:
        super().redraw()
        if self._log and not self._is_indexed(self._log):  # the place is in lines still to come
            return
        if self._top_at is not None and not self._following:
            self.viewport.scroll_to(bisect_right(self._lines.starts, self._top_at) - 1)
        self._top_at = None

    def above(self) -> list[Line]:
        if not (log := self._log):
            return []
        report, window = log.report, log.window
        stream = "output and errors" if log.joined else "errors" if log.error else "output"
        job = [span(f" {report.short_id} {report.name}", styles.BOLD)]
        job += [span(report.state_word, styles.of_job(report)), span(stream)]
        place = "following" if self._following and report.active else ""
        if not (log.at_start and log.at_end) and not window.floor and self._lines.starts:
            place = f"{place or f'at {self._top / window.size:.0%}'} of {format_size(window.size)}"
        place = "searching…" if self._searching else place
        return [apart(join(job), span(f"{place} ", styles.FAINT), self.scene.width + 1)]

    def below(self) -> list[Line]:
        if self._problem and self._lines.starts:
            return [span(f" {clean(self._problem)}", styles.BAD)]
        path, width = self._log.path if self._log else "", self.scene.width
        return [span(f" {path}" if len(path) < width else f" …{path[2 - width :]}", styles.FAINT)]

    def offers(self, action: str) -> bool:
        if action == "stream":
            return bool(self._log and not self._log.joined)
        if action in ("next_match", "previous_match"):
            return bool(self._sought)
        if action == "resubmit":
            return bool(self._log and self._log.settled)
        return action not in ("mine", "log")

    def job_id(self) -> str:
        return self._log.report.id if self._log else ""

    def do_stream(self) -> None:
        if (log := self._log) and not log.joined:
            self._log, self._lines = log.other_stream(), LogLines.of(b"", 0)
            self._problem = "One moment…"
            self.do_last()

    def do_copy_path(self) -> None:
        if self._log and self._log.path:
            self._window.copy(self._log.path)

    def do_search(self) -> None:
        def accept(text: str) -> None:
            starts, bottom = self._lines.starts, self.viewport.top + self.viewport.height
            self._sought, self._found_at = text, starts[bottom] if bottom < len(starts) else 2**63
            self.do_previous_match()

        self._window.ask("Search upwards for", "", accept)

    def do_next_match(self) -> None:
        self._ask(partial(self._search, backwards=False))

    def do_previous_match(self) -> None:
        self._ask(partial(self._search, backwards=True))

    async def _search(self, log: Log, *, backwards: bool) -> None:
        began, self._searching = log.window, True
        self._window.work_done()
        try:
            while self._sought and self._move is None and self._is_open(self):
                if await self._shows_match(log, backwards=backwards):
                    return
                way = "above" if backwards else "below"
                if log.at_start if backwards else log.at_end:
                    self._window.tell(f"No {self._sought} {way}.")
                    break
                if abs(log.window.offset - began.offset) >= _MOST_SEARCHED:
                    self._following, self._top_at = False, log.window.offset
                    searched = format_size(_MOST_SEARCHED)
                    self._window.tell(f"Not in the next {searched}; the key for {way} goes on.")
                    return
                await (log.earlier() if backwards else log.later())
            log.window = began
        finally:
            self._searching = False

    async def _shows_match(self, log: Log, *, backwards: bool) -> bool:
        if not await asyncio.to_thread(may_hold, log.window.data, self._sought):
            return False
        await self._index(log)
        if (found := self._lines.find(self._sought, self._found_at, backwards=backwards)) >= 0:
            starts = self._lines.starts
            self._found_at, self._following = starts[found], False
            self._top_at = starts[max(0, found - self.viewport.height // 2)]
            self._left = self._lines.margin_for(found, self._sought, self.scene.width)
        return found >= 0

    def do_up(self) -> None:
        self._scroll(-1)

    def do_down(self) -> None:
        self._scroll(1)

    def do_page_up(self) -> None:
        self._scroll(1 - self.viewport.height)

    def do_page_down(self) -> None:
        self._scroll(self.viewport.height - 1)

    def _scroll(self, lines: int) -> None:
        viewport, log = self.viewport, self._log
        viewport.scroll_to(viewport.top + lines)
        self._following = viewport.at_bottom and bool(log and log.at_end)
        if log and lines < 0 and not (viewport.top or log.at_start):
            self._following = False
            self._ask(Log.earlier)
        elif log and lines > 0 and viewport.at_bottom and not log.at_end:
            self._ask(Log.later)

    def do_left(self, halves: int = -1) -> None:
        self._left = max(0, self._left + halves * (self.scene.width // 2))
        self.redraw()

    def do_right(self) -> None:
        in_sight = self._lines.raw[self.viewport.top :][: self.viewport.height]
        if any(
            cell_len(plain_text(line).expandtabs()) >= self._left + self.scene.width
            for line in in_sight
        ):
            self.do_left(1)

    def do_first(self) -> None:
        async def first(log: Log) -> None:
            await log.first()
            self._top_at = 0

        self._following = False
        self._ask(first)

    def do_last(self) -> None:
        self._following, self._left = True, 0
        self._ask(Log.last)
