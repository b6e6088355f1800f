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
"""A parser yields this among its records if the reply is of the right kind, even if empty."""


@one_reply()
def parse_each(
    records: Iterable[R], parse: Callable[[R], T], noun: str, excerpt: Callable[[R], str] = str
) -> Parsed[T]:
    """Parses the records, and skips those that cannot be read, with a notice.

    If none can be read, the reply is of the wrong kind and UnreadableError is raised.
    """
    parsed = []
    skipped = 0
    first_problem = ""
    recognised = False
    for record in records:
        if record == RECOGNISED:
            recognised = True
            continue
        try:
            parsed.append(parse(record))
        except BAD_RECORD as error:
            cause = f"no {error.args[0]}" if isinstance(error, KeyError) else str(error)[:80]
            if not first_problem:
                sample = " ".join(excerpt(record)[:200].split())[:40]
                first_problem = clean(f'{cause}, in "{sample}"')
            skipped += 1
    if skipped and not parsed and not recognised:
        raise UnreadableError(f"not a list of {noun}s: {first_problem}")
    if not skipped:
        return Parsed(tuple(parsed))
    notice = f"skipped {counted(skipped, f'unreadable {noun} record')}: {first_problem}"
    return Parsed(tuple(parsed), (notice,))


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
        for task in parsing:  # the first lines of a command that failed are of no interest
            task.cancel()
