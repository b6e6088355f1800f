"""What an adapter provides, and the reading of records that all adapters share."""

import asyncio
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from queue import SimpleQueue
from typing import TYPE_CHECKING, Generic, TypeVar

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import BAD_RECORD, NotInstalledError, UnreadableError
from cluster_tui.model.files import Files
from cluster_tui.model.hosts import one_reply
from cluster_tui.model.job import Causes, Job
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.snapshot import About, Part, Snapshot
from cluster_tui.model.text import clean, counted
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.tracker import Tracker

if TYPE_CHECKING:  # it loads pydantic, so each adapter imports its own only when it is needed
    from cluster_tui.schedulers.submitter import Submitter

T = TypeVar("T")
R = TypeVar("R")
RECOGNISED = "\0recognised"
"""Among records: the reply is of the right kind, even if it holds none."""


@dataclass(frozen=True)
class Parsed(Generic[T]):
    records: tuple[T, ...]
    notices: tuple[str, ...] = ()
    written_at: float | None = None
    """When the scheduler wrote the reply, if the reply gives that away."""


@dataclass(frozen=True)
class Options:
    zone: tzinfo | None = UTC
    """Of times printed without one. Commands are run in UTC; None is this machine's zone."""
    gpu_resource: str = ""
    memory_resource: str = ""
    public_scripts: bool = False
    """A script may travel where other users can read it, if there is no private way."""


class Scheduler(ABC):
    name: str
    title: str
    joined: frozenset[Part] = frozenset()
    """Parts that `reconcile` needs, whichever a printout is about."""
    has_shell = True
    """The runner runs programs, on a machine that knows the cluster's users."""

    def __init__(self, options: Options) -> None:
        self.options = options

    async def probe(self, run: Runner) -> None:
        """Raise NotInstalledError unless the machine has a client for a cluster of this kind."""
        raise NotInstalledError(f"{self.title} is not found by itself")

    @abstractmethod
    async def about(self, run: Runner) -> About: ...

    @abstractmethod
    async def nodes(self, run: Runner) -> Parsed[Node]: ...

    @abstractmethod
    async def jobs(self, run: Runner) -> Parsed[Job]: ...

    async def timing(self, run: Runner, snapshot: Snapshot, zone: tzinfo | None) -> TimingRules:
        """How it places jobs in time. `zone` is the cluster's, where that is known."""
        return TimingRules()

    async def identity(self, run: Runner, snapshot: Snapshot, user: Identity) -> Identity:
        """The user, with what more the scheduler knows of them."""
        return user

    async def submitter(
        self, run: Runner, snapshot: Snapshot, zone: tzinfo | None
    ) -> "Submitter | None":
        """None if jobs cannot be submitted."""
        return None

    async def reserver(
        self, run: Runner, snapshot: Snapshot, zone: tzinfo | None
    ) -> Reserver | None:
        """None if the scheduler has no reservations."""
        return None

    async def tracker(self, run: Runner, snapshot: Snapshot) -> Tracker | None:
        """None if jobs cannot be followed or changed."""
        return None

    def files(self, run: Runner) -> Files | None:
        """Where there is no shell: its own way to a job's logs."""
        return None

    async def partitions(self, run: Runner) -> Parsed[Partition]:
        """Those that nodes and jobs name are known without this."""
        return Parsed(())

    async def reservations(self, run: Runner) -> Parsed[Reservation]:
        return Parsed(())

    async def causes(self, run: Runner, job: Job) -> Causes:
        """Where the job list does not tell why a job waits."""
        return Causes()

    def reconcile(self, snapshot: Snapshot) -> Snapshot:
        """Fill in what one part can only learn from another. Runs in a thread."""
        return snapshot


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


async def ask(run: Runner, command: Command, parse: Callable[[Reply], T]) -> T:
    """Parse in a thread, so that keys are still answered; a long reply while it still arrives."""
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
