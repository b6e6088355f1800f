"""Where snapshots come from: a scheduler, the means to reach it, and a clock."""

import os
import socket
import time
from collections.abc import Callable, Mapping
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass, replace
from enum import Enum, auto

from cluster_tui import __version__
from cluster_tui.model.anonymous import Anonymizer
from cluster_tui.model.command import Channel, Command, Runner
from cluster_tui.model.errors import InputError
from cluster_tui.schedulers.base import Options, Scheduler
from cluster_tui.schedulers.registry import VARIABLES
from cluster_tui.services.settings import Settings
from cluster_tui.transport.channel import ProcessChannel
from cluster_tui.transport.journal import Journal
from cluster_tui.transport.shared import SharedReplies
from cluster_tui.transport.ssh import SshRunner


class Origin(Enum):
    LIVE = auto()
    SAVED = auto()
    DEMO = auto()


@dataclass(frozen=True)
class Source:
    origin: Origin
    name: str
    scheduler: Scheduler | None
    """The scheduler is None if it is still to be detected."""
    run: Runner
    user: str
    settings: Settings
    named: bool = False
    """The user chose the name. Otherwise it is used until the scheduler reports its own."""
    ssh: SshRunner | None = None
    anonymizer: Anonymizer | None = None
    fixed_time: float | None = None
    saved_at: float | None = None
    """This time is used for saved replies that do not reveal their own."""
    address: str = ""
    """The address is a host or a URL. It is empty for this machine."""
    clock: Callable[[], float] = time.time
    progress: Callable[[], str] = str
    """Describes how far the demo has played its workload."""
    journal: Journal | None = None
    shared: SharedReplies | None = None
    preset: str = ""
    """Names the federation that the cluster belongs to, according to the settings."""
    has_token: bool = False
    """The login is a token, so only the server knows who `user` is."""
    only_own_jobs: bool = False
    """Other users' jobs are of no interest, so the job list may leave them out."""
    notice: str = ""
    """Warns the user about the way that the cluster is reached."""

    @property
    def is_saved(self) -> bool:
        return self.origin is Origin.SAVED

    async def environment(self) -> Mapping[str, str]:
        """Returns the variables that the command which submits a job would have."""
        if self.ssh:
            return await self.ssh.environment()
        return {} if self.origin is Origin.DEMO else os.environ

    async def channel(self, command: Command) -> Channel:
        return await (self.ssh.channel(command) if self.ssh else ProcessChannel.open(command))

    def attached(
        self, command: Command, *, has_terminal: bool
    ) -> AbstractAsyncContextManager[Command]:
        """Yields what runs the command from this machine, with the user's own streams."""
        if self.ssh:
            return self.ssh.attached(command, has_terminal=has_terminal)
        return nullcontext(command)

    def check_changeable(self, name: str) -> None:
        """Raises InputError if nothing may be submitted, booked or cancelled here."""
        if self.origin is Origin.SAVED:
            raise InputError(f"{name} is a saved picture; nothing can be changed in it")
        if self.anonymizer:
            raise InputError("nothing can be changed under --anonymize, whose names are not real")
        if self.settings.read_only:
            raise InputError("nothing can be changed: --read-only or the setting read_only is on")


def for_a_dashboard(source: Source) -> Source:
    """Adds a journal of the commands to a live source, and the sharing of their replies."""
    if source.origin is not Origin.LIVE:
        return source
    journal = Journal(source.run)
    shared = SharedReplies(_identity(source)) if source.settings.share else None
    return replace(source, run=journal, journal=journal, shared=shared)


def _identity(source: Source) -> object:
    """Returns all that decides which cluster answers, and to whom."""
    deciding = ("PATH", "CLUSTER_TUI_TOKEN", "CLUSTER_TUI_LOGIN_HOST", *VARIABLES)
    variables = sorted(item for item in os.environ.items() if item[0].startswith(deciding))
    place = source.name, source.ssh.host if source.ssh else source.address
    return __version__, socket.gethostname(), place, source.user, source.settings.login, variables


def adapter_options(settings: Settings) -> Options:
    return Options(gpu_resource=settings.gpu_resource, memory_resource=settings.memory_resource)
