"""Noting the latest commands that pass through a runner, for the user to see."""

import time
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass

from cluster_tui.model.command import Command, Reply, Runner
from cluster_tui.model.errors import ClusterTuiError

_KEPT = 40


@dataclass
class JournalEntry:
    argv: tuple[str, ...]
    started_at: float
    seconds: float | None = None
    """The duration is None while the command runs."""
    error: str = ""
    shared: bool = False
    """Another dashboard ran the command."""


class Journal:
    def __init__(self, run: Runner) -> None:
        self._run = run
        self.entries: deque[JournalEntry] = deque(maxlen=_KEPT)

    async def __call__(self, command: Command) -> Reply:
        self.entries.append(entry := JournalEntry(command.argv, time.time()))
        began = time.monotonic()
        try:
            return await self._run(command)
        except BaseException as error:
            entry.error = str(error) if isinstance(error, ClusterTuiError) else "given up"
            raise
        finally:
            entry.seconds = time.monotonic() - began

    def borrowed(self, commands: Iterable[Command], asked_at: float, seconds: float) -> None:
        """Notes the commands whose replies came from another dashboard."""
        self.entries += (
            JournalEntry(command.argv, asked_at, seconds, shared=True) for command in commands
        )
