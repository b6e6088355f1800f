"""The log view. It follows the end of a job's log, or moves a window over a file of any size."""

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
from cluster_tui.services.jobs.logs import Log, task_to_show
from cluster_tui.ui.feeds.monitor import JobMonitor
from cluster_tui.ui.feeds.window import Window
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View

_MOST_SEARCHED = 64 * 2**20  # bytes that one key press searches
_PAST_THE_END = 2**63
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
        self._wanted_top: int | None = None
        """The line at this offset is scrolled to the top at the next redraw."""
        self._left_margin = 0
        self._search_text, self._match_offset, self._searching = "", -1, False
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
    def _top_offset(self) -> int:
        """Returns the offset of the first line in sight."""
        starts = self._lines.starts
        return starts[min(self.viewport.top, len(starts) - 1)] if starts else 0

    async def _run(self) -> None:
        """Reads the log and carries out the requested moves, for as long as the view is open."""
        try:
            statuses = await self._monitor.statuses()
            self._log = Log(statuses, task_to_show(await statuses.look([self._ref])))
        except ClusterTuiError as error:
            self._problem = str(error)
            return
        while self._is_open(self):
            log, move, self._move = self._log, self._move, None
            self._woken.clear()
            # The state is taken before the read, so that the last lines are not missed.
            has_ended = not log.job.active
            if move is None:
                move = Log.last if self._problem else self._keep_up
            await self._step(log, move)
            with suppress(TimeoutError):
                async with asyncio.timeout(log.pause * (10 if has_ended else 1)):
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
        """Splits the log's window into lines, if it has changed."""
        data, offset, *_ = log.window
        if not self._is_indexed(log):
            cut = not log.at_start, not log.at_end
            lines = await asyncio.to_thread(LogLines.of, data, offset, cut)
            if self._wanted_top is None:
                self._wanted_top = self._top_offset
            self._lines = lines

    def _is_indexed(self, log: Log) -> bool:
        return log.window[:2] == self._lines.source

    def _request_move(self, move: _Move) -> None:
        self._move = move
        self._woken.set()

    def draw(self) -> Sheet:
        if not self._lines.starts:
            return message(clean(self._problem) or "The log is empty.", self.scene.width)
        return LogSheet(
            self._lines, self.scene.width, self._left_margin, self._search_text, self._match_offset
        )

    def redraw(self) -> None:
        super().redraw()
        if self._log and not self._is_indexed(self._log):  # the wanted line is not indexed yet
            return
        if self._wanted_top is not None and not self._following:
            self.viewport.scroll_to(bisect_right(self._lines.starts, self._wanted_top) - 1)
        self._wanted_top = None

    def above(self) -> list[Line]:
        if not (log := self._log):
            return []
        job = log.job
        if log.joined:
            stream = "output and errors"
        elif log.error:
            stream = "errors"
        else:
            stream = "output"
        title = [
            span(f" {job.short_id} {job.name}", styles.BOLD),
            span(job.state_word, styles.of_job(job)),
            span(stream),
        ]
        position = span(f"{self._position(log)} ", styles.FAINT)
        return [apart(join(title), position, self.scene.width + 1)]

    def _position(self, log: Log) -> str:
        """Says where in the file the view is, or what it is doing."""
        if self._searching:
            return "searching…"
        position = "following" if self._following and log.job.active else ""
        is_whole = log.at_start and log.at_end
        if is_whole or log.window.floor or not self._lines.starts:
            return position
        position = position or f"at {self._top_offset / log.window.size:.0%}"
        return f"{position} of {format_size(log.window.size)}"

    def below(self) -> list[Line]:
        if self._problem and self._lines.starts:
            return [span(f" {clean(self._problem)}", styles.BAD)]
        path, width = self._log.path if self._log else "", self.scene.width
        if self._log and self._log.is_guess:
            path += " (a guess)"
        return [span(f" {path}" if len(path) < width else f" …{path[2 - width :]}", styles.FAINT)]

    def offers(self, action: str) -> bool:
        if action == "stream":
            return bool(self._log and not self._log.joined)
        if action in ("next_match", "previous_match"):
            return bool(self._search_text)
        if action == "resubmit":
            return bool(self._log and self._log.settled)
        return action not in ("mine", "log")

    def job_id(self) -> str:
        return self._log.job.id if self._log else ""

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
            self._search_text = text
            self._match_offset = starts[bottom] if bottom < len(starts) else _PAST_THE_END
            self.do_previous_match()

        self._window.ask("Search upwards for", "", accept)

    def do_next_match(self) -> None:
        self._request_move(partial(self._search, backwards=False))

    def do_previous_match(self) -> None:
        self._request_move(partial(self._search, backwards=True))

    async def _search(self, log: Log, *, backwards: bool) -> None:
        """Reads window after window until the text is found, the log ends or the user moves."""
        first_window, self._searching = log.window, True
        self._window.work_done()
        try:
            while self._search_text and self._move is None and self._is_open(self):
                if await self._shows_match(log, backwards=backwards):
                    return
                direction = "above" if backwards else "below"
                is_at_edge = log.at_start if backwards else log.at_end
                if is_at_edge:
                    self._window.show_message(f"No {self._search_text} {direction}.")
                    break
                if abs(log.window.offset - first_window.offset) >= _MOST_SEARCHED:
                    self._following, self._wanted_top = False, log.window.offset
                    searched = format_size(_MOST_SEARCHED)
                    self._window.show_message(
                        f"Not in the next {searched}; the key for {direction} goes on."
                    )
                    return
                await (log.earlier() if backwards else log.later())
            log.window = first_window
        finally:
            self._searching = False

    async def _shows_match(self, log: Log, *, backwards: bool) -> bool:
        """Goes to the next match within the log's window, and says whether there is one."""
        if not await asyncio.to_thread(may_hold, log.window.data, self._search_text):
            return False
        await self._index(log)
        row = self._lines.find(self._search_text, self._match_offset, backwards=backwards)
        if row < 0:
            return False
        starts = self._lines.starts
        self._match_offset, self._following = starts[row], False
        self._wanted_top = starts[max(0, row - self.viewport.height // 2)]
        self._left_margin = self._lines.margin_for(row, self._search_text, self.scene.width)
        return True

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
            self._request_move(Log.earlier)
        elif log and lines > 0 and viewport.at_bottom and not log.at_end:
            self._request_move(Log.later)

    def do_left(self, half_screens: int = -1) -> None:
        self._left_margin = max(0, self._left_margin + half_screens * (self.scene.width // 2))
        self.redraw()

    def do_right(self) -> None:
        in_sight = self._lines.raw[self.viewport.top :][: self.viewport.height]
        if any(
            cell_len(plain_text(line).expandtabs()) >= self._left_margin + self.scene.width
            for line in in_sight
        ):
            self.do_left(1)

    def do_first(self) -> None:
        async def first(log: Log) -> None:
            await log.first()
            self._wanted_top = 0

        self._following = False
        self._request_move(first)

    def do_last(self) -> None:
        self._following, self._left_margin = True, 0
        self._request_move(Log.last)
