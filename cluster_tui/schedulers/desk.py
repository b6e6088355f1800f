"""What an adapter provides for booking. The caller reads every result back from a poll."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Holding, Order, Terms, Want
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import (
    ClusterTuiError,
    InputError,
    RefusedError,
    SchedulerError,
    UnreachedError,
)
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import clean

if TYPE_CHECKING:  # it loads pydantic, so each adapter imports its own only when it is needed
    from cluster_tui.schedulers.submitter import Submitter

IN_UTC = {"TZ": "UTC"}
"""Times are typed in the client's zone, where an hour can come twice."""
SECRETS = ("CLUSTER_TUI_PASSWORD", "CLUSTER_TUI_TOKEN")
"""A job's environment is stored, and on some schedulers shown to all."""
_UNREACHED = re.compile(r"(?i)connect failure|cannot connect to server|connection refused")
_UNDECIDED = re.compile(
    r"UNCONFIRMED|(?i:timed? ?out|commlib|communicat|zero bytes|end of file|contact)"
)
"""The client gave up, but the server may have the order."""
_PLAIN_NAME = re.compile(r"[A-Za-z][\w.+-]{0,63}", re.ASCII)


class Desk(ABC):
    terms = Terms()
    granted: re.Pattern[str]
    """Finds the new id in the reply to an order."""
    unset: tuple[str, ...] = SECRETS
    """The user's variables that must not reach an order."""

    async def open(self, run: Runner, user: Identity) -> Identity:
        """Learns what orders depend on, and returns what more the scheduler knows of the user."""
        return user

    @abstractmethod
    def orders(self, want: Want, user: Identity) -> list[Order]: ...

    @abstractmethod
    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]: ...

    @abstractmethod
    def submitter(self, snapshot: Snapshot) -> "Submitter": ...

    async def place(self, run: Runner, command: Command) -> str:
        """The id. Exit codes are no guide: some refusals exit 0."""
        unset = (*command.unset, *self.unset)
        text = "".join(await run(replace(command, lenient=True, unset=unset)))
        if found := self.granted.search(text):
            return clean(found[found.lastindex or 0])
        raise failure(command, text)

    async def release(self, run: Runner, command: Command) -> None:
        await run(command)

    def shown(self, command: Command) -> str:
        return command.as_typed()

    def handle(self, new_id: str) -> str:
        """What a job names to run in the reservation."""
        return new_id


def failure(command: Command, reply: str) -> ClusterTuiError:
    """Of a command that was to make something, and named no id."""
    if _UNREACHED.search(reply):
        return UnreachedError(quoted(reply))
    if not reply.strip() or _UNDECIDED.search(reply):
        return SchedulerError(quoted(reply) or f"{command.argv[0]} gave no answer")
    return RefusedError(quoted(reply.partition("usage:")[0] or reply))


def quoted(reply: str) -> str:
    return clean("; ".join(filter(None, map(str.strip, reply.splitlines()))))[:400]


def in_utc(moment: int, form: str) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime(form)


def plain_name(want: Want, default: str = "slot") -> str:
    if not _PLAIN_NAME.fullmatch(name := want.details.name or default):
        raise InputError(
            f"{name!r} cannot be a name here: start with a letter, then up to 63 letters, digits "
            "or _ . + -"
        )
    return name


def script(want: Want) -> str:
    """Without a program, a job only holds its nodes."""
    return want.details.program or f"sleep {want.walltime}"
