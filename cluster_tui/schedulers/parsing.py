"""Reading a reply into records, as all adapters do it."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from queue import SimpleQueue
from typing import TypeVar

from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, UnreadableError
from cluster_tui.model.hosts import one_reply
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean, counted

T = TypeVar("T")
R = TypeVar("R")

RECOGNISED = "\0recognised"
"""Among records: the reply is of the right kind, even if it holds none."""


@one_reply()
def parse_each(
    records: Iterable[R], parse: Callable[[R], T], noun: str, excerpt: Callable[[R], str] = str
) -> Parsed[T]:
    """A record that cannot be read costs that row and a notice; if none can, the reply is wrong."""
    good = []
    bad = 0
    first = ""
    recognised = False
    for record in records:
        if record == RECOGNISED:
            recognised = True
            continue
        try:
            good.append(parse(record))
        except BAD_RECORD as error:
            cause = f"no {error.args[0]}" if isinstance(error, KeyError) else str(error)[:80]
            first = first or clean(f'{cause}, in "{" ".join(excerpt(record)[:200].split())[:40]}"')
            bad += 1
    if bad and not good and not recognised:
        raise UnreadableError(f"not a list of {noun}s: {first}")
    notices = (f"skipped {counted(bad, f'unreadable {noun} record')}: {first}",) if bad else ()
    return Parsed(tuple(good), notices)


async def run_and_parse(run: Runner, command: Command, parse: Callable[[Reply], T]) -> T:
    """Parses in a thread, so that keys still work, and starts while a long reply is arriving."""
    pieces: SimpleQueue[Reply | None] = SimpleQueue()
    abandoned = threading.Event()
    parsing: list[asyncio.Future[T]] = []

    def lines() -> Iterator[str]:
        while (piece := pieces.get()) is not None:
            for line in piece:
                if abandoned.is_set():  # or quitting would wait for the parser
                    return
                yield line

    def hand_over(piece: Reply) -> None:
        pieces.put(piece)
        if not parsing:  # not before: commands that hang must not use up the threads
            parsing.append(asyncio.ensure_future(asyncio.to_thread(parse, lines())))

    try:
        hand_over(await run(replace(command, early=hand_over)))
        pieces.put(None)
        try:
            return await parsing[0]
        except BAD_RECORD as error:  # outside any one record
            raise UnreadableError(f"the reply is damaged: {clean(str(error)[:80])}") from error
    finally:
        abandoned.set()
        pieces.put(None)
        for task in parsing:  # what it made of a failed command's first lines is of no interest
            task.cancel()
