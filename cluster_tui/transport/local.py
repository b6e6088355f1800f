"""Running a command on this machine."""

import asyncio
import fcntl
import io
import os
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from subprocess import PIPE, Popen, TimeoutExpired
from typing import IO, Any, NamedTuple

from cluster_tui.model.command import MAX_REPLY, Command, Printed, Reply
from cluster_tui.model.errors import (
    ForbiddenError,
    InputError,
    NotInstalledError,
    SchedulerError,
    SlowError,
    UnreachedError,
)
from cluster_tui.model.text import clean

_CHUNK = 2**20
_WORTH_HANDING_OVER = 2**18


class FinishedProcess(NamedTuple):
    status: int | None
    """The status is None if the process ran out of time."""
    output: io.BytesIO
    errors: io.BytesIO

    def reply(self, command: Command, timeout: float, where: str = "") -> Reply:
        """Returns what the process printed, or raises if the command cannot accept how it ended."""
        program, status, failure = command.argv[0], self.status, ""
        if status is None:
            failure = f"{program} gave no answer{where} in {timeout:g} s"
        elif status < 0:
            failure = f"{program} was killed by signal {-status}"
            status = None
        if command.changes:
            output, errors = ("".join(_as_text(stream)) for stream in (self.output, self.errors))
            return Printed(output, errors, status, failure)
        if failure:
            raise SlowError(failure) if self.status is None else SchedulerError(failure)
        if command.lenient:
            return _as_text(io.BytesIO(self.output.getvalue() + self.errors.getvalue()))
        if status:
            # Some complaints go to stdout.
            complaints = (
                last_line(stream.getvalue(), program) for stream in (self.errors, self.output)
            )
            cause = next(filter(None, complaints), f"exit code {status}")
            raise SchedulerError(f"{program} failed: {cause}")
        if command.file:
            return [self.output.getvalue().decode(errors="surrogateescape")]
        return _as_text(self.output)


class LocalRunner:
    """This runner starts each command as a process, with limits on its time and its output."""

    def __init__(self, timeout: float, max_reply: int = MAX_REPLY) -> None:
        self._timeout = timeout
        self._max_reply = max_reply

    async def __call__(self, command: Command) -> Reply:
        stdin = command.stdin.encode(errors="surrogateescape")
        return (await self.execute(command, stdin)).reply(command, self._timeout)

    async def execute(self, command: Command, stdin: bytes = b"") -> FinishedProcess:
        program, output, errors = command.argv[0], io.BytesIO(), io.BytesIO()
        process = start_process(command)
        try:
            async with asyncio.timeout(self._timeout):
                await asyncio.gather(
                    self._read(process.stdout, output, program, command.early),
                    self._read(process.stderr, errors, program),
                    asyncio.to_thread(_feed, process.stdin, stdin),
                )
                return FinishedProcess(await asyncio.to_thread(process.wait), output, errors)
        except TimeoutError:
            return FinishedProcess(None, output, errors)
        finally:
            _end(process)

    async def _read(
        self,
        pipe: IO[bytes] | None,
        buffer: io.BytesIO,
        program: str,
        early: Callable[[Reply], None] | None = None,
    ) -> None:
        _widen(pipe)  # so that the command need not wait for us
        stream = asyncio.StreamReader(limit=_CHUNK)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(stream), pipe
        )
        size = 0
        with closing(transport):
            while chunk := await stream.read(_CHUNK):
                size += len(chunk)
                if size > self._max_reply:
                    raise SchedulerError(f"{program} printed more than {self._max_reply:,} bytes")
                if early and buffer.tell() >= _WORTH_HANDING_OVER and b"\n" in chunk:
                    line_end, _, chunk = chunk.partition(b"\n")
                    early(_as_text(io.BytesIO(buffer.getvalue() + line_end + b"\n")))
                    buffer.seek(0)
                    buffer.truncate()
                buffer.write(chunk)


def _widen(pipe: IO[bytes] | None) -> None:
    with suppress(OSError, AttributeError):  # Linux only
        fcntl.fcntl(pipe or -1, fcntl.F_SETPIPE_SZ, _CHUNK)


def _as_text(printed: io.BytesIO) -> Reply:
    printed.seek(0)
    return io.TextIOWrapper(printed, encoding="utf-8", errors="replace")


def start_process(command: Command, **options: Any) -> Popen[bytes]:
    """Starts the process with Popen, by default with pipes and in a session of its own.

    If asyncio's own way is cancelled while it starts, it leaves a wrapper's children running.
    """
    program = command.argv[0]
    env = {key: value for key, value in os.environ.items() if not command.unsets(key)}
    env.update(command.env)
    if command.cwd:
        env["PWD"] = command.cwd
    # In its own session, a site's wrapper script can be ended with its children.
    options = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE, "start_new_session": True} | options
    try:
        return Popen(
            command.argv, pass_fds=command.inherits, cwd=command.cwd or None, env=env, **options
        )
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!r} cannot be written in this locale; use UTF-8") from None
    except OSError as error:
        if command.cwd and error.filename == command.cwd:
            raise InputError(f"cannot enter {command.cwd}: {error.strerror}") from None
        if isinstance(error, FileNotFoundError):
            raise NotInstalledError(f"{program} is not on the PATH") from None
        kind = ForbiddenError if isinstance(error, PermissionError) else UnreachedError
        raise kind(f"cannot run {program}: {error.strerror}") from error


def _feed(pipe: IO[bytes] | None, data: bytes) -> None:
    if pipe:
        if data:  # in one piece, so that a command never gets half a script if we are killed
            _widen(pipe)
        with suppress(BrokenPipeError), pipe:
            pipe.write(data)


def _end(process: Popen[bytes]) -> None:
    if process.returncode is None:
        # A process stuck on a dead file system outlives SIGKILL; it must not hold us too.
        with suppress(ProcessLookupError, PermissionError, TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait(0.2)


def last_line(printed: bytes, program: str = "") -> str:
    """Returns the program's last error, or else the last line. A site's wrapper may print more."""
    lines = printed[-100_000:].decode(errors="replace").strip().splitlines()
    errors = [line for line in lines if program and _is_an_error_of(program, line)]
    return clean((errors or lines)[-1].strip())[:200] if lines else ""


def _is_an_error_of(program: str, line: str) -> bool:
    return line.startswith(f"{program}:") or " error: " in line
