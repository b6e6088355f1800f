"""What an adapter provides, and the reading of records that all adapters share."""

import asyncio
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.job import Job
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.snapshot import About
from cluster_tui.model.text import clean, counted

T = TypeVar("T")
RECOGNISED = "\0recognised"
"""Among records: the reply is of the right kind, even if it holds none."""


@dataclass(frozen=True)
class Parsed(Generic[T]):
    records: tuple[T, ...]
    notices: tuple[str, ...] = ()
    written_at: float | None = None
    """When the scheduler wrote the reply, if the reply gives that away."""


class Scheduler(Protocol):
    title: str

    async def probe(self, run: Runner) -> None:
        """Raise NotInstalledError if the machine has no client for a cluster of this kind."""

    async def about(self, run: Runner) -> About: ...
    async def partitions(self, run: Runner) -> Parsed[Partition]: ...
    async def nodes(self, run: Runner) -> Parsed[Node]: ...
    async def reservations(self, run: Runner) -> Parsed[Reservation]: ...
    async def jobs(self, run: Runner) -> Parsed[Job]: ...


def parse_each(records: Iterable[str], parse: Callable[[str], T], noun: str) -> Parsed[T]:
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
        except (ValueError, KeyError, OverflowError) as error:
            cause = f"no {error.args[0]}" if isinstance(error, KeyError) else str(error)[:80]
            first = first or clean(f'{cause}, in "{" ".join(record[:200].split())[:40]}"')
            bad += 1
    if bad and not good and not recognised:
        raise UnreadableError(f"not a list of {noun}s: {first}")
    notices = (f"skipped {counted(bad, f'unreadable {noun} record')}: {first}",) if bad else ()
    return Parsed(tuple(good), notices)


async def ask(run: Runner, command: Command, parse: Callable[[Reply], T]) -> T:
    """Run the command and parse its reply in a thread, so that keys are still answered."""
    reply = await run(command)
    abandoned = threading.Event()

    def lines() -> Iterator[str]:
        for line in reply:
            if abandoned.is_set():  # or quitting would wait for the parser
                return
            yield line

    try:
        return await asyncio.to_thread(parse, lines())
    finally:
        abandoned.set()
