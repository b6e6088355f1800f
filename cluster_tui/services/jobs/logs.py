"""Finding a job's log, and keeping a bounded window on it."""

from collections.abc import Sequence

from cluster_tui.batch.paths import LogPaths, path_of
from cluster_tui.model.errors import RefusedError, SchedulerError
from cluster_tui.model.files import Files, Piece
from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import Ref
from cluster_tui.model.text import clean
from cluster_tui.model.user_queries import JobLogPaths
from cluster_tui.services.jobs.outages import is_permanent
from cluster_tui.services.jobs.statuses import StatusReader

WINDOW = 2**20
_STEP = WINDOW // 2
_OVERLAP = 256  # bytes that are read again, to see that the file has only grown


class NoLogError(RefusedError):
    """The log cannot be shown, now or ever. The message says why."""


class ForbiddenLogError(NoLogError):
    """The log will not be readable later either."""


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
        self._paths: LogPaths | None = None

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

    async def last(self) -> None:
        self.window = await self._read(-WINDOW, WINDOW)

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
        pattern = await self._pattern()
        try:
            try:
                return await self._files.read(self._resolve(pattern), offset, most)
            except IsADirectoryError:
                tracker = self._statuses.session.tracker
                if not (name := tracker.log_in_folder(self.job, error=self._reads_error_file)):
                    raise
                return await self._files.read(self._resolve(f"{pattern}/{name}"), offset, most)
        except FileNotFoundError:
            raise NoLogError(self._why_absent()) from None
        except PermissionError as error:
            raise ForbiddenLogError(f"Cannot read {self.path}: {error.strerror}.") from None
        except OSError as error:
            raise NoLogError(f"Cannot read {self.path}: {error.strerror}.") from None

    @property
    def _reads_error_file(self) -> bool:
        return self.error and not self.joined

    async def _pattern(self) -> str:
        session, job = self._statuses.session, self.job
        if self._paths is None:
            if record := self._statuses.record_of(job):
                self._paths = LogPaths(record.output, record.error)
            elif job.state is not JobState.UNKNOWN:
                paths = await session.cluster.ask(JobLogPaths(job))
                self._paths = LogPaths(*paths) if paths else None
        if self._paths is None:
            raise NoLogError(
                f"Where the log of {job.id} lies is not known: the scheduler does not tell, "
                "and there is no record of the job."
            )
        self.joined = not self._paths.error
        pattern = self._paths.error if self._reads_error_file else self._paths.output
        if pattern == "/dev/null":
            raise ForbiddenLogError("Its output is thrown away (/dev/null).")
        return pattern

    def _resolve(self, pattern: str) -> str:
        path = path_of(pattern, self.job, self._statuses.session.user)
        self.path = clean(path)
        return path

    def _why_absent(self) -> str:
        job = self.job
        if job.state is JobState.PENDING:
            return f"The log does not exist yet: the job is {job.state_word}."
        if job.active:
            node = f"the node {job.host}" if job.host else "its node"
            return f"{self.path} does not exist yet; it may stay on {node} until the job ends."
        if job.start is None and job.state is JobState.CANCELLED:
            return "There is no log: the job never ran."
        return f"{self.path} does not exist: it was removed, left on the node, or never written."
