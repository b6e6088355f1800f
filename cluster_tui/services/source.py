"""Where snapshots come from: a scheduler, the means to reach it, and a clock."""

import asyncio
import getpass
import socket
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from enum import Enum, auto
from pathlib import Path

from cluster_tui.model.command import Runner
from cluster_tui.model.errors import InputError, NotInstalledError, SchedulerError
from cluster_tui.model.text import clean
from cluster_tui.schedulers.base import Scheduler
from cluster_tui.schedulers.registry import SCHEDULERS
from cluster_tui.services.settings import Settings
from cluster_tui.transport.local import LocalRunner
from cluster_tui.transport.saved import SavedFolder

_PROBE_TIMEOUT = 3
_DEMO_SETTINGS = Settings(interval=3, min_interval=1)


class Origin(Enum):
    LIVE = auto()
    SAVED = auto()
    DEMO = auto()


@dataclass(frozen=True)
class Source:
    origin: Origin
    name: str
    """Stands until the scheduler tells the cluster's own."""
    scheduler_name: str
    scheduler: Scheduler
    run: Runner
    user: str
    settings: Settings
    fixed_time: float | None = None
    saved_at: float | None = None
    """For saved replies that do not give their time away."""


@dataclass(frozen=True)
class SourceChoice:
    settings: Settings
    scheduler: str | None = None
    replay: Path | None = None
    demo: bool = False
    now: float | None = None

    def named(self) -> Source | None:
        """The source that the user asked for, if any. Runs no command."""
        if self.demo:
            return self.demo_source()
        if self.replay:
            return self._saved(self.replay)
        return self._local(self.scheduler) if self.scheduler else None

    async def detect(self) -> Source:
        """A scheduler that is set up here, even if it is slow or down at the moment."""
        causes = []
        for name in SCHEDULERS:
            source = self._local(name)
            try:
                async with asyncio.timeout(_PROBE_TIMEOUT):
                    await source.scheduler.probe(source.run)
            except NotInstalledError as error:
                causes.append(str(error))
                continue
            except (SchedulerError, TimeoutError):
                pass  # the first poll will say what is wrong
            return source
        raise NotInstalledError(f"no scheduler found ({'; '.join(causes)})")

    def demo_source(self) -> Source:
        from cluster_tui.schedulers.demo import adapter, scenario

        demo = adapter.Demo(time.time if (now := self.now) is None else lambda: now)
        run = LocalRunner(self.settings.timeout)
        return Source(Origin.DEMO, "demo", "demo", demo, run, scenario.USER, _DEMO_SETTINGS, now)

    def _local(self, scheduler: str) -> Source:
        host = socket.gethostname().partition(".")[0]
        run = LocalRunner(self.settings.timeout)
        adapter = SCHEDULERS[scheduler].load()
        return Source(Origin.LIVE, host, scheduler, adapter, run, _user(), self.settings)

    def _saved(self, path: Path) -> Source:
        folder = SavedFolder(path)
        names = [self.scheduler] if self.scheduler else list(SCHEDULERS)
        for name in names:
            if files := [
                folder.files[f] for f in SCHEDULERS[name].saved_files if f in folder.files
            ]:
                return replace(
                    self._local(name),
                    origin=Origin.SAVED,
                    name=clean(path.resolve().name),
                    run=folder,
                    fixed_time=self.now,
                    saved_at=max(file.stat().st_mtime for file in files),
                )
        expected = ", ".join(file for name in names for file in SCHEDULERS[name].saved_files)
        raise InputError(f"{path} holds no saved replies; expected any of {expected}")


def _user() -> str:
    with suppress(KeyError, OSError):  # a container's user may have no name
        return getpass.getuser()
    return ""
