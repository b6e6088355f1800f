"""Running a command on this machine."""

import asyncio
import fcntl
import io
import os
import signal
from collections.abc import Callable
from contextlib import closing, suppress
from subprocess import PIPE, Popen, TimeoutExpired
from typing import IO, NamedTuple

from cluster_tui.model.command import MAX_REPLY, Command, Reply
from cluster_tui.model.errors import InputError, NotInstalledError, SchedulerError, SlowError
from cluster_tui.model.text import clean

_CHUNK = 2**20
_WORTH_HANDING_OVER = 2**18


class Outcome(NamedTuple):
    status: int
    output: io.BytesIO
    errors: io.BytesIO

    def reply(self, command: Command) -> Reply:
        program = command.argv[0]
        if self.status < 0:
            raise SchedulerError(f"{program} was killed by signal {-self.status}")
        if self.status and not command.lenient:
            # Some complaints go to stdout.
            words = last_line(self.errors.getvalue()) or last_line(self.output.getvalue())
            raise SchedulerError(f"{program} failed: {words or f'exit code {self.status}'}")
        output = self.output
        if command.lenient:
            output = io.BytesIO(output.getvalue() + self.errors.getvalue())
        return _as_text(output)


class LocalRunner:
    def __init__(self, timeout: float, max_reply: int = MAX_REPLY) -> None:
        self._timeout = timeout
        self._max_reply = max_reply

    async def __call__(self, command: Command) -> Reply:
        stdin = command.stdin.encode(errors="surrogateescape")
        return (await self.execute(command, stdin)).reply(command)

    async def execute(self, command: Command, stdin: bytes = b"") -> Outcome:
        program = command.argv[0]
        process = _start(command)
        try:
            async with asyncio.timeout(self._timeout):
                output, errors, _ = await asyncio.gather(
                    self._read(process.stdout, program, command.early),
                    self._read(process.stderr, program),
                    asyncio.to_thread(_feed, process.stdin, stdin),
                )
                return Outcome(await asyncio.to_thread(process.wait), output, errors)
        except TimeoutError:
            raise SlowError(f"{program} gave no answer in {self._timeout:g} s") from None
        finally:
            _end(process)

    async def _read(
        self, pipe: IO[bytes] | None, program: str, early: Callable[[Reply], None] | None = None
    ) -> io.BytesIO:
        with suppress(OSError, AttributeError):  # Linux only; the command need not wait for us
            fcntl.fcntl(pipe or -1, fcntl.F_SETPIPE_SZ, _CHUNK)
        buffer, stream = io.BytesIO(), asyncio.StreamReader(limit=_CHUNK)
        transport, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(stream), pipe
        )
        size = 0
        with closing(transport):
            while chunk := await stream.read(_CHUNK):
                if (size := size + len(chunk)) > self._max_reply:
                    raise SchedulerError(f"{program} printed more than {self._max_reply:,} bytes")
                if early and buffer.tell() >= _WORTH_HANDING_OVER and b"\n" in chunk:
                    line_end, _, chunk = chunk.partition(b"\n")
                    buffer.write(line_end + b"\n")
                    early(_as_text(buffer))
                    buffer = io.BytesIO()
                buffer.write(chunk)
        return buffer


def _as_text(printed: io.BytesIO) -> Reply:
    printed.seek(0)
    return io.TextIOWrapper(printed, encoding="utf-8", errors="replace")


def _start(command: Command) -> Popen[bytes]:
    """Not asyncio's own: cancelled while it starts, that leaves a wrapper's children running."""
    program = command.argv[0]
    kept = {key: value for key, value in os.environ.items() if not key.startswith(command.unset)}
    try:
        return Popen(
            command.argv,
            stdin=PIPE,
            stdout=PIPE,
            stderr=PIPE,
            cwd=command.cwd or None,
            env={**kept, **command.env, **({"PWD": command.cwd} if command.cwd else {})},
            start_new_session=True,  # so that a site's wrapper script is ended with its children
        )
    except UnicodeEncodeError as error:
        raise InputError(f"{error.object!r} cannot be written in this locale; use UTF-8") from None
    except OSError as error:
        if command.cwd and error.filename == command.cwd:
            raise InputError(f"cannot enter {command.cwd}: {error.strerror}") from None
        if isinstance(error, FileNotFoundError):
            raise NotInstalledError(f"{program} is not on the PATH") from None
        raise SchedulerError(f"cannot run {program}: {error.strerror}") from error


def _feed(pipe: IO[bytes] | None, data: bytes) -> None:
    if pipe:
        with suppress(BrokenPipeError), pipe:
            pipe.write(data)


def _end(process: Popen[bytes]) -> None:
    if process.returncode is None:
        # A process stuck on a dead file system outlives SIGKILL; it must not hold us too.
        with suppress(ProcessLookupError, PermissionError, TimeoutExpired):
            os.killpg(process.pid, signal.SIGKILL)
            process.wait(0.2)


def last_line(printed: bytes) -> str:
    lines = printed[-2_000:].decode(errors="replace").strip().splitlines()
    return clean(lines[-1].strip())[:200] if lines else ""
