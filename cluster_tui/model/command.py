"""The contract between adapters, which write commands, and transports, which run them."""

import shlex
from collections.abc import Awaitable, Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

MAX_REPLY = 512 * 2**20
"""The most bytes in a reply: ten times the fullest listing of 50,000 Slurm jobs."""
MAX_FILE_REPLY = 16 * 2**20

Reply = Iterable[str]
"""A reply is its lines, read once. As one string it could take 4 bytes a letter."""


@dataclass(frozen=True)
class Printed:
    """The reply to a command that changes the cluster, however that command ended."""

    output: str
    errors: str = ""
    status: int | None = 0
    """The exit code, or a web service's status. None if the command did not end by itself."""
    failure: str = ""
    """The reason why the command did not end by itself."""

    def __iter__(self) -> Iterator[str]:
        return iter([*self.output.splitlines(True), *self.errors.splitlines(True)])


@dataclass(frozen=True)
class Command:
    argv: tuple[str, ...]
    """A web service takes the method, and a path below its address."""
    saved_as: str = ""
    """The name of the reply in a saved folder."""
    env: Mapping[str, str] = field(default_factory=dict)
    unset: tuple[str, ...] = ()
    """The user's variables that must not reach the command. A name that ends in _ is a prefix."""
    as_login: bool = False
    """The command hands its environment on to a job, so it needs all that a login has."""
    also_saved_as: tuple[str, ...] = ()
    """Other forms of the same facts, which the parser tells apart by their content."""
    lenient: bool = False
    """Whatever the exit code, the reply is all that was printed, on either stream."""
    changes: bool = False
    """The command changes the cluster. Once it has begun, its reply is a `Printed` if possible."""
    inherits: tuple[int, ...] = ()
    """Open files that a process on this machine keeps for as long as it lives."""
    censor: Callable[[Reply], Reply] | None = None
    """A function that removes from the reply what must not be saved."""
    stdin: str = ""
    """A web service gets this as the body, which is JSON unless `file` is set."""
    cwd: str = ""
    file: bool = False
    """The command reads or writes a user's file, which keeps its bytes and may not be huge."""
    output_after: str = ""
    """Of a command that inherits our output, what it prints up to this line is left out."""
    early: Callable[[Reply], None] | None = field(default=None, compare=False)
    """A runner may call this with the first lines while the command runs. The reply is the rest."""

    def unsets(self, variable: str) -> bool:
        prefixes = tuple(name for name in self.unset if name.endswith("_"))
        return variable in self.unset or variable.startswith(prefixes)

    def as_typed(self) -> str:
        variables = [f"{key}={shlex.quote(value)}" for key, value in self.env.items()]
        line = " ".join([*variables, shlex.join(self.argv)])
        if self.stdin:
            text = shlex.quote(self.stdin.removesuffix("\n"))
            line = f"printf '%s\\n' {text} | {line}"
        return f"cd {shlex.quote(self.cwd)} && {line}" if self.cwd else line


class Runner(Protocol):
    """Owns time-outs, limits and killing. Raises a ClusterTuiError that names the cause."""

    async def __call__(self, command: Command) -> Reply: ...


class Channel(Protocol):
    """Talks with a command that runs until its input is closed, or this process has ended."""

    def send(self, line: str) -> None: ...

    async def receive(self) -> str | None:
        """Returns the next line of either of its streams, or None once it has ended."""

    def close(self) -> None: ...


ChannelOpener = Callable[[Command], Awaitable[Channel]]
