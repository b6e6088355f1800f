"""Finding a job's log, and keeping a bounded window on it."""

from collections.abc import AsyncIterator, Sequence

from cluster_tui.batch.paths import LogPaths, path_of
from cluster_tui.model.errors import SchedulerError
from cluster_tui.model.files import Files, Piece
from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.text import clean
from cluster_tui.services.jobs.log_places import (
    ForbiddenLogError,
    LogPlace,
    NoLogError,
    listed_path,
    log_places,
    scheduler_messages,
)
from cluster_tui.services.jobs.outages import is_permanent
from cluster_tui.services.jobs.statuses import StatusReader

WINDOW = 2**20
_STEP = WINDOW // 2
_OVERLAP = 256  # bytes that are read again, to see that the file has only grown


def task_to_show(tasks: Sequence[Job], typed: str = "") -> Job:
    """Picks the task whose log to show: the named one, else a failed one, else an active one."""
    return min(
        tasks,
        key=lambda task: (
            task.id != typed,
            task.state not in FAILURES,
            not task.active,
            task.start is None,
        ),
    )


class Log:
    def __init__(self, statuses: StatusReader, report: Job, *, error: bool = False) -> None:
        self.job = report
        self.path = ""
        self.joined = False
        """Both streams go to this file."""
        self.window = Piece(b"", 0, 0)
        self.replaced = 0
        """Counts how often the file was found to be rotated, cut or rewritten."""
        self._statuses = statuses
        self.error = error
        self._pacer = statuses.session.cluster.pacer()
        self.is_guess = False
        """Nothing has told us the path, so the file could be another job's."""
        self._places: list[LogPlace] = []
        self._has_all_places = False
        self._found = ""
        """Once the file has been found, this is its path."""
        self._messages: bytes | None = None
        """The scheduler has written these to a file of its own. They are read as the log's end."""

    @property
    def _files(self) -> Files:
        return self._statuses.session.files

    def other_stream(self) -> "Log":
        return Log(self._statuses, self.job, error=not self.error)

    @property
    def settled(self) -> bool:
        return not self.job.active and self.job.state is not JobState.ENDED

    @property
    def at_start(self) -> bool:
        return self.window.offset <= self.window.floor

    @property
    def at_end(self) -> bool:
        return self.window.offset + len(self.window.data) >= self.window.size

    @property
    def whole_lines(self) -> bytes:
        """Returns the window without the partial line that it may begin with."""
        data = self.window.data
        if self.window.offset == self.window.floor:
            return data
        return data[data.find(b"\n") + 1 :] or data

    @property
    def pause(self) -> float:
        """Returns the seconds between reads. Over a web interface, each one loads the scheduler."""
        source = self._statuses.session.cluster.source
        return source.settings.min_interval if source.address and not source.ssh else 1

    async def look_at_job(self) -> None:
        """Asks for the job's state, if that is due. The file is read far more often than that."""
        if self._pacer.seconds_left():
            return
        try:
            self.job = (await self._statuses.look([Ref.of(self.job.id, exact=True)]))[0]
        except SchedulerError as error:
            self._pacer.looked(failed=True)
            if is_permanent(error):
                raise
        else:
            self._pacer.looked()

    async def last(self, most: int = WINDOW) -> None:
        self.window = await self._read(-most, most)

    async def first(self) -> None:
        self.window = await self._read(0, WINDOW)

    async def earlier(self) -> None:
        self.window = await self._read(max(0, self.window.offset - _STEP), WINDOW)

    async def later(self) -> bytes:
        """Returns what is new in the window. A file that was replaced is read from its start."""
        data, offset, *_ = self.window
        known, end = data[-_OVERLAP:], offset + len(data)
        piece = await self._read(end - len(known), _STEP)
        is_same = piece.inode == self.window.inode and piece.offset == end - len(known)
        if not (is_same and piece.data.startswith(known)):
            self.replaced += 1
            self.window = await self._read(0, WINDOW)
            return self.window.data
        new = piece.data[len(known) :]
        kept = (data + new)[-WINDOW:]
        self.window = piece._replace(data=kept, offset=end + len(new) - len(kept))
        return new

    async def _read(self, offset: int, most: int) -> Piece:
        try:
            if self._found:
                piece = await self._files.read(self._found, offset, most)
            else:
                piece = await self._find(offset, most)
        except FileNotFoundError:
            raise NoLogError(self._why_absent()) from None
        except PermissionError as error:
            raise ForbiddenLogError(f"Cannot read {self.path}: {error.strerror}.") from None
        except OSError as error:
            raise NoLogError(f"Cannot read {self.path}: {error.strerror}.") from None
        if self._messages is None and not self.job.active and (self.joined or self.error):
            self._messages = await scheduler_messages(self._statuses, self.job, self._found)
        return _followed_by(piece, self._messages, offset) if self._messages else piece

    async def _find(self, offset: int, most: int) -> Piece:
        """Reads from the first place that has the log. If none has, `path` is the likeliest."""
        tried = []
        async for place in self._each_place():
            self.joined, self.is_guess = not place.paths.error, place.is_guess
            try:
                return await self._read_at(place.paths, offset, most)
            except FileNotFoundError:
                tried.append((self.path, self.joined, self.is_guess))
        if not tried:
            raise NoLogError(
                f"Where the log of {self.job.id} lies is not known: the scheduler does not tell, "
                "and there is no record of the job."
            )
        self.path, self.joined, self.is_guess = tried[0]
        raise FileNotFoundError

    async def _each_place(self) -> AsyncIterator[LogPlace]:
        """The scheduler is asked for more places only once, and not while the job waits."""
        is_waiting = self.job.state is JobState.PENDING
        if self._has_all_places or (is_waiting and self._places):
            for place in self._places:
                yield place
            return
        self._places = []
        async for place in log_places(self._statuses, self.job):
            self._places.append(place)
            yield place
            if is_waiting:
                return
        self._has_all_places = True

    async def _read_at(self, paths: LogPaths, offset: int, most: int) -> Piece:
        session, is_error_file = self._statuses.session, self.error and not self.joined
        pattern = paths.error if is_error_file else paths.output
        if pattern == "/dev/null":
            raise ForbiddenLogError("Its output is thrown away (/dev/null).")
        try:
            return await self._open(path_of(pattern, self.job, session.user), offset, most)
        except IsADirectoryError:
            if not (name := session.tracker.log_in_folder(self.job, error=is_error_file)):
                raise
            path = path_of(f"{pattern}/{name}", self.job, session.user)
        except FileNotFoundError:
            if not (path := await listed_path(session, pattern, self.job)):
                raise
        return await self._open(path, offset, most)

    async def _open(self, path: str, offset: int, most: int) -> Piece:
        self.path = clean(path)
        piece = await self._files.read(path, offset, most)
        self._found = path
        return piece

    def _why_absent(self) -> str:
        job = self.job
        if job.state is JobState.PENDING:
            return f"The log does not exist yet: the job is {job.state_word}."
        if job.start is None and job.state is JobState.CANCELLED:
            return "There is no log: the job never ran."
        if self.is_guess:
            return (
                "The log was not found. The scheduler no longer knows its path, "
                f"and our best guess, {self.path}, does not exist."
            )
        if job.active:
            node = f"the node {job.host}" if job.host else "its node"
            return f"{self.path} does not exist yet; it may stay on {node} until the job ends."
        return f"{self.path} does not exist: it was removed, left on the node, or never written."


def _followed_by(piece: Piece, more: bytes, offset: int) -> Piece:
    """Returns what a read at the offset would have given, had the file ended with `more`."""
    size = piece.size + len(more)
    if piece.offset + len(piece.data) < piece.size:
        return piece._replace(size=size)
    if offset > piece.size:
        return piece._replace(data=more[offset - piece.size :], offset=offset, size=size)
    return piece._replace(data=piece.data + more, size=size)
