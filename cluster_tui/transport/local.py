"""Running a command on this machine."""

import asyncio
import io
import os
import signal
from contextlib import suppress
from subprocess import DEVNULL, PIPE

from cluster_tui.model.command import MAX_REPLY, Command, Reply
from cluster_tui.model.errors import NotInstalledError, SchedulerError
from cluster_tui.model.text import clean

_CHUNK = 2**20


class LocalRunner:
    def __init__(self, timeout: float, max_reply: int = MAX_REPLY) -> None:
        self._timeout = timeout
        self._max_reply = max_reply

    async def __call__(self, command: Command) -> Reply:
        program = command.argv[0]
        process = await _start(command)
        try:
            async with asyncio.timeout(self._timeout):
                output, errors = await asyncio.gather(
                    self._read(process.stdout, program), self._read(process.stderr, program)
                )
                status = await process.wait()
        except TimeoutError:
            raise SchedulerError(f"{program} gave no answer in {self._timeout:g} s") from None
        finally:
            await _end(process)
        if status:
            # Some complaints go to stdout.
            words = _last_line(errors) or _last_line(output)
            ending = f"was killed by signal {-status}" if status < 0 else f"exited with {status}"
            raise SchedulerError(f"{program} {ending}: {words}".removesuffix(": "))
        return io.TextIOWrapper(output, encoding="utf-8", errors="replace")

    async def _read(self, stream: asyncio.StreamReader | None, program: str) -> io.BytesIO:
        buffer = io.BytesIO()
        while stream and (chunk := await stream.read(_CHUNK)):
            if buffer.tell() + len(chunk) > self._max_reply:
                raise SchedulerError(f"{program} printed more than {self._max_reply:,} bytes")
            buffer.write(chunk)
        buffer.seek(0)
        return buffer


async def _start(command: Command) -> asyncio.subprocess.Process:
    program = command.argv[0]
    inherited = {
        key: value for key, value in os.environ.items() if not key.startswith(command.unset)
    }
    try:
        return await asyncio.create_subprocess_exec(
            *command.argv,
            stdin=DEVNULL,
            stdout=PIPE,
            stderr=PIPE,
            env={**inherited, **command.env},
            limit=_CHUNK,
            start_new_session=True,  # so that a site's wrapper script is ended with its children
        )
    except FileNotFoundError:
        raise NotInstalledError(f"{program} is not on the PATH") from None
    except OSError as error:
        raise SchedulerError(f"cannot run {program}: {error.strerror}") from error


async def _end(process: asyncio.subprocess.Process) -> None:
    streams = [stream for stream in (process.stdout, process.stderr) if stream]
    if process.returncode is not None and all(stream.at_eof() for stream in streams):
        return
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    # A process stuck on a dead file system outlives SIGKILL; it must not hold us too.
    with suppress(TimeoutError, RuntimeError):
        await asyncio.wait_for(process.communicate(), 1)


def _last_line(buffer: io.BytesIO) -> str:
    lines = buffer.getvalue()[-2_000:].decode(errors="replace").strip().splitlines()
    return clean(lines[-1].strip())[:200] if lines else ""
