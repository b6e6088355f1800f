"""A command that keeps running, and answers each line that it is sent."""

import asyncio
import os
import signal
import threading
from contextlib import suppress
from subprocess import STDOUT, Popen, TimeoutExpired

from cluster_tui.model.command import Command
from cluster_tui.transport.local import start_process

_LONGEST_LINE = 2**20
_TIME_TO_END = 20  # seconds


class ProcessChannel:
    def __init__(
        self, process: Popen[bytes], stream: asyncio.StreamReader, pipe: asyncio.BaseTransport
    ) -> None:
        self._process, self._stream, self._pipe = process, stream, pipe

    @classmethod
    async def open(cls, command: Command) -> "ProcessChannel":
        process, stream = start_process(command, stderr=STDOUT), asyncio.StreamReader(_LONGEST_LINE)
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(stream), process.stdout
        )
        return cls(process, stream, pipe)

    def send(self, line: str) -> None:
        assert self._process.stdin
        data = f"{line}\n".encode(errors="surrogateescape")
        with suppress(BrokenPipeError, ValueError):  # `receive` then reports the end
            while data:
                data = data[os.write(self._process.stdin.fileno(), data) :]

    async def receive(self) -> str | None:
        with suppress(ValueError):  # an overlong line
            if line := await self._stream.readline():
                return line.decode(errors="replace").rstrip("\n")
        return None

    def close(self) -> None:
        """Lets the command end by itself, since a scheduler would record a kill as a failure."""
        assert self._process.stdin
        self._process.stdin.close()
        self._pipe.close()
        threading.Thread(target=self._reap, daemon=True).start()

    def _reap(self) -> None:
        try:
            self._process.wait(_TIME_TO_END)
        except TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGTERM)
