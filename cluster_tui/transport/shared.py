"""Replies that the dashboards of one user lend to each other, through a private folder.

Sharing only ever saves a query: whatever goes wrong with it, the scheduler is asked.
"""

import asyncio
import fcntl
import gzip
import hashlib
import io
import json
import os
import tempfile
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile, ZipFile

from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.transport.files import check_private

_LOCK_TIMEOUT = 20  # seconds; a dashboard that is suspended in mid-query keeps its lock
_LOCK_RETRY = 0.1


class Bundle(NamedTuple):
    """A bundle holds the replies to all commands of one query, which belong to one moment."""

    asked_at: float
    cost: float
    replies: dict[str, bytes]
    """Maps the name of each command to its compressed reply."""


class Borrower:
    """This runner answers from a bundle, and runs only the commands that the bundle lacks."""

    def __init__(self, run: Runner, bundle: Bundle) -> None:
        self._run = run
        self.bundle = bundle
        self.answered: list[Command] = []

    async def __call__(self, command: Command) -> Reply:
        if (packed := self.bundle.replies.get(_name_of(command))) is None:
            return await self._run(command)
        self.answered.append(command)
        return gzip.open(io.BytesIO(packed), "rt", encoding="utf-8")


class _Copier:
    """This runner compresses a copy of each reply as it is read."""

    def __init__(self, run: Runner) -> None:
        self._run = run
        self.replies: dict[str, bytes] = {}

    async def __call__(self, command: Command) -> Reply:
        # If `copied` referred to the command, that cycle would keep each poll's jobs in memory.
        name, packed = _name_of(command), io.BytesIO()
        copy = io.TextIOWrapper(gzip.GzipFile(None, "wb", 1, packed), encoding="utf-8")

        def copied(lines: Reply, *, last: bool = False) -> Iterator[str]:
            for line in lines:
                copy.write(line)
                yield line
            if last:
                copy.close()
                self.replies[name] = packed.getvalue()

        if command.censor:  # it needs the reply in one piece
            return copied(command.censor(await self._run(replace(command, early=None))), last=True)
        if early := command.early:
            command = replace(command, early=lambda lines: early(copied(lines)))
        return copied(await self._run(command), last=True)


class SharedReplies:
    def __init__(self, identity: object) -> None:
        """Takes as `identity` everything that decides which cluster answers, and to whom."""
        place = os.environ.get("XDG_RUNTIME_DIR") or _temporary_folder()
        self._folder = Path(place, f"cluster-tui-{os.getuid()}")
        self._prefix = hashlib.sha256(ascii(identity).encode()).hexdigest()[:24]
        self._lent: dict[Path, float] = {}
        self.problem = ""
        """Says why the latest replies were not shared."""

    @asynccontextmanager
    async def turn(self, query_key: str, run: Runner, since: float) -> AsyncIterator[Runner]:
        """Yields a Borrower if another dashboard has asked after `since`.

        Otherwise it yields a runner whose replies are lent to the other dashboards.
        """
        path = self._folder / f"{self._prefix}-{query_key}.zip"
        since = max(since, self._lent.get(path, 0))
        with ExitStack() as stack:
            try:
                self._make_folder()
                await _lock(stack.enter_context(path.with_suffix(".lock").open("ab")))
            except OSError as error:
                self._failed(error)
                usable = False
            else:
                self.problem, usable = "", True
            if not usable:
                yield run
            elif (bundle := _read(path)) and since < bundle.asked_at <= time.time():
                yield Borrower(run, bundle)
            else:
                asked_at, copier = time.time(), _Copier(run)
                yield copier
                self._lend(path, Bundle(asked_at, time.time() - asked_at, copier.replies))

    def close(self) -> None:
        """Removes what we lent, so that other people's jobs are not left lying about.

        A dashboard that stays open then asks for itself.
        """
        for path in self._lent:
            for file in (path, path.with_suffix(".lock")):
                with suppress(OSError):
                    file.unlink()

    def _make_folder(self) -> None:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        check_private(self._folder)

    def _lend(self, path: Path, bundle: Bundle) -> None:
        self._lent[path] = bundle.asked_at
        draft = path.with_suffix(f".{os.getpid()}")
        try:
            with ZipFile(draft, "w", strict_timestamps=False) as archive:
                archive.comment = json.dumps([os.getpid(), bundle.asked_at, bundle.cost]).encode()
                for name, packed in bundle.replies.items():
                    archive.writestr(name, packed)
            draft.replace(path)
        except OSError as error:
            self._failed(error)
            with suppress(OSError):
                draft.unlink()

    def _failed(self, error: OSError) -> None:
        self.problem = f"cannot use {self._folder}: {error.strerror}"


def _name_of(command: Command) -> str:
    """Prefers the name of the saved reply, since arguments can hold a random delimiter."""
    return command.saved_as or hashlib.sha256(ascii(command.argv).encode()).hexdigest()[:24]


def _temporary_folder() -> str:
    with suppress(OSError):  # none can be written to; `turn` will say so
        return tempfile.gettempdir()
    return "/tmp"


async def _lock(file: io.BufferedWriter) -> None:
    """Waits while another dashboard asks the same query. Closing the file releases the lock."""
    for _ in range(round(_LOCK_TIMEOUT / _LOCK_RETRY)):
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        await asyncio.sleep(_LOCK_RETRY)
    return None


def _read(path: Path) -> Bundle | None:
    with suppress(OSError, BadZipFile, ValueError, TypeError), ZipFile(path) as archive:
        lender, asked_at, cost = json.loads(archive.comment)
        os.kill(lender, 0)  # raises if the lender was killed, whose replies are not to be used
        return Bundle(asked_at, cost, {name: archive.read(name) for name in archive.namelist()})
    return None
