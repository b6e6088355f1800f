"""Many connections through one command, with the real far end in a process of its own."""

import asyncio
import random
import socket
import sys

import pytest

from cluster_tui.model.command import Command
from cluster_tui.model.errors import InputError
from cluster_tui.transport.channel import ProcessChannel
from cluster_tui.transport.tunnel import FAR_END, Tunnel


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


async def exchange(port, data):
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(data)
    writer.write_eof()
    try:
        return await reader.read()
    except ConnectionResetError:
        return b""
    finally:
        writer.close()


async def reverse(reader, writer):
    writer.write((await reader.read())[::-1])
    writer.close()


async def test_connections_side_by_side_share_one_command():
    here, there, starts = free_port(), free_port(), []

    def far_end():
        starts.append(1)
        return ProcessChannel.open(Command((sys.executable, "-c", FAR_END, str(there))))

    tunnel, chance = Tunnel(far_end, print), random.Random(1)
    await tunnel.listen(here)
    sent = [chance.randbytes(size) for size in (0, 1, 70_000, 1_000_000)]
    async with await asyncio.start_server(reverse, "127.0.0.1", there):
        replies = await asyncio.gather(*(exchange(here, data) for data in sent))
    await tunnel.close()
    assert [reply[::-1] for reply in replies] == sent
    assert starts == [1]


async def test_a_far_end_that_cannot_start_is_reported_once():
    here, said = free_port(), []
    command = Command(("sh", "-c", "echo python3: not found >&2"))
    tunnel = Tunnel(lambda: ProcessChannel.open(command), said.append)
    await tunnel.listen(here)
    assert [await exchange(here, b"") for _ in range(2)] == [b"", b""]
    assert said == ["the port cannot be forwarded: python3: not found"]
    with pytest.raises(InputError, match="already in use"):
        await Tunnel(None, print).listen(here)
    await tunnel.close()


async def test_a_reader_that_stalls_holds_up_no_other_and_ends_its_download():
    here, there, has_ended = free_port(), free_port(), asyncio.Event()

    async def endless(reader, writer):
        try:
            while True:
                writer.write(bytes(2**16))
                await writer.drain()
        except OSError:
            has_ended.set()

    command = Command((sys.executable, "-c", FAR_END, str(there)))
    tunnel = Tunnel(lambda: ProcessChannel.open(command), print)
    await tunnel.listen(here)
    async with await asyncio.start_server(endless, "127.0.0.1", there):
        (_, stalled), (reader, _) = [await asyncio.open_connection("127.0.0.1", here) for _ in "12"]
        await reader.readexactly(30_000_000)
        stalled.transport.abort()
        await has_ended.wait()
        await tunnel.close()
