"""A port of a job, on this machine's loopback.

All connections share one command on the job's node, so no port is opened on the way there. Each
line, either way, is a connection's number and then its next bytes in base64, or nothing for their
end. To the far end, a first line connects, `ack` asks for one more line, and `bye` disconnects.
"""

import asyncio
import os
from base64 import b64decode, b64encode
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from itertools import count
from typing import Any

from cluster_tui.model.command import Channel
from cluster_tui.model.errors import ClusterTuiError, InputError, SchedulerError

_CHUNK = 2**15
_WINDOW = 32  # chunks under way, so that a slow reader holds up only itself
_READY = "tunnel ready"
FAR_END = f"""\
import base64, socket, sys, threading
lock, peers = threading.Lock(), {{}}
def send(number, data):
    with lock:
        print("@", number, base64.b64encode(data).decode(), flush=True)
def connect():
    for host in ("localhost", socket.gethostname()):
        try:
            return socket.create_connection((host, int(sys.argv[1])))
        except OSError:
            pass
def pump(number, peer, window):
    try:
        for data in iter(lambda: peer.recv({_CHUNK}), b""):
            send(number, data)
            window.acquire()
    except (AttributeError, OSError):
        pass
    send(number, b"")
print("{_READY}", flush=True)
for line in sys.stdin:
    number, _, text = line.strip().partition(" ")
    if number not in peers:
        peers[number] = peer, window = connect(), threading.Semaphore({_WINDOW})
        threading.Thread(target=pump, args=(number, peer, window), daemon=True).start()
        continue
    peer, window = peers.pop(number) if text == "bye" else peers[number]
    try:
        if text == "ack":
            window.release()
        elif text == "bye":
            window.release()
            peer.close()
        elif text:
            peer.sendall(base64.b64decode(text))
        else:
            peer.shutdown(socket.SHUT_WR)
    except (AttributeError, OSError):
        pass
"""
"""Any Python 3 runs this, with the port as its argument."""


class Tunnel:
    def __init__(self, open_far_end: Callable[[], Awaitable[Channel]], say: Callable[[str], None]):
        """The far end is started for the first connection, and again if it has ended."""
        self._open_far_end, self._say = open_far_end, say
        self._channel: Channel | None = None
        self._arrivals: dict[str, asyncio.Queue[str]] = {}
        self._numbers = map(str, count())
        self._lock = asyncio.Lock()
        self._tasks: set[asyncio.Task[None]] = set()
        self._server: asyncio.Server | None = None
        self._last_failure = ""

    async def listen(self, port: int) -> None:
        try:
            self._server = await asyncio.start_server(self._accept, "127.0.0.1", port)
        except OSError as error:
            cause = os.strerror(error.errno or 0).lower()
            raise InputError(f"port {port} on this machine: {cause}; write HERE:THERE") from None

    async def close(self) -> None:
        if self._server:
            self._server.close()
        self._hang_up()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)
        return task

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._start(self._serve(reader, writer)).add_done_callback(lambda _: writer.close())

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        number = next(self._numbers)
        try:
            channel = await self._far_end()
        except ClusterTuiError as error:
            if str(error) != self._last_failure:  # a browser tries many times
                self._say(f"the port cannot be forwarded: {error}")
            self._last_failure = str(error)
            return
        arrivals = self._arrivals[number] = asyncio.Queue()
        await self._send(channel, number)
        sending = self._start(self._pass_on(reader, channel, number))
        with suppress(OSError, ValueError):
            while text := await arrivals.get():
                writer.write(b64decode(text, validate=True))
                await writer.drain()
                await self._send(channel, f"{number} ack")
        self._arrivals.pop(number, None)
        async with self._lock:  # so that no line of it is cut, or comes after the last
            sending.cancel()
        await self._send(channel, f"{number} bye")

    async def _pass_on(self, reader: asyncio.StreamReader, channel: Channel, number: str) -> None:
        with suppress(OSError):
            while data := await reader.read(_CHUNK):
                await self._send(channel, f"{number} {b64encode(data).decode()}")
        await self._send(channel, number)

    async def _send(self, channel: Channel, line: str) -> None:
        async with self._lock:
            await asyncio.to_thread(channel.send, line)

    async def _far_end(self) -> Channel:
        async with self._lock:
            if self._channel is None:
                channel, complaints = await self._open_far_end(), []
                while (line := await channel.receive()) not in (None, _READY):
                    complaints.append(line or "")
                if line is None:
                    channel.close()
                    raise SchedulerError("; ".join(complaints[-2:]) or "its step has ended")
                self._channel = channel
                self._start(self._receive(channel))
            return self._channel

    async def _receive(self, channel: Channel) -> None:
        while (line := await channel.receive()) is not None:
            mark, _, rest = line.partition(" ")
            number, _, text = rest.partition(" ")
            if mark == "@" and number in self._arrivals:
                self._arrivals[number].put_nowait(text)
        self._hang_up()

    def _hang_up(self) -> None:
        if self._channel:
            self._channel.close()
        self._channel = None
        for arrivals in self._arrivals.values():
            arrivals.put_nowait("")
