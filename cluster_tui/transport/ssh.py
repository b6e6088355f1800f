"""Running commands on another host, through the system's ssh and one shared connection."""

import io
import re
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime, tzinfo
from pathlib import Path
from zoneinfo import ZoneInfo

from cluster_tui.model.command import Command, Reply
from cluster_tui.model.errors import InputError, LoginError, NotInstalledError, SchedulerError
from cluster_tui.model.text import clean
from cluster_tui.transport.local import LocalRunner, Outcome, last_line

_SSH_FAILED, _NOT_FOUND = 255, 127
_OPTIONS = (
    "ControlMaster=auto",
    "ControlPersist=1800",  # only matters if we are killed before we can close it
    "ConnectTimeout=10",
    "ServerAliveInterval=10",
    "ServerAliveCountMax=3",
    # What the user's configuration sets up for their own sessions is not for ours.
    "ClearAllForwardings=yes",
    "RemoteCommand=none",
)
_TELL_THE_ZONE = 'echo; echo "_ZONE_FILE=$(readlink /etc/localtime)"; date +_OFFSET=%z'
_VARIABLE = re.compile(r"^(\w+)=(.*)$", re.MULTILINE | re.ASCII)
_NEEDS_THE_USER = re.compile(rb".*(?:Permission denied \(|Host key verification failed).*")


class SshRunner:
    def __init__(self, host: str, timeout: float, prefixes: tuple[str, ...]) -> None:
        """`prefixes` are those of the login variables that commands need, besides the paths."""
        if not re.fullmatch(r"[^\s-]\S*", host) or not host.isprintable():
            raise InputError(f"{host!r} is not a host for ssh")
        self.host = host
        self._prefixes = ("PATH", "LD_LIBRARY_PATH", *prefixes)
        self.user = ""
        """On the other side, once a command has run."""
        self.zone: tzinfo | None = None
        """The time zone of a login there, once a command has run."""
        self._local = LocalRunner(timeout)
        self._folder: Path | None = None
        self._login_env: dict[str, str] | None = None

    def log_in(self) -> None:
        """Open the connection in the foreground, where ssh may ask the user questions."""
        try:
            with tempfile.TemporaryFile() as errors:
                # On a terminal ssh speaks for itself; its instructions must not be swallowed.
                sink = None if sys.stderr.isatty() else errors
                argv = self._ssh("--", self.host, "exit")
                status = subprocess.call(
                    argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=sink
                )
                errors.seek(0)
                words = last_line(errors.read())
        except FileNotFoundError:
            raise NotInstalledError("ssh is not on the PATH") from None
        if status == _SSH_FAILED:
            raise SchedulerError(f"cannot log in to {self.host}: {words}".removesuffix(": "))

    async def connect(self) -> None:
        """Without questions. Login scripts can be slow, so they run once, not for each poll."""
        if self._login_env is None:
            mark = secrets.token_hex(8)
            inner = shlex.quote(f"echo; echo {mark}; env")
            script = f'id -un; echo {inner} | "${{SHELL:-sh}}" -l; {_TELL_THE_ZONE}'
            outcome = await self._execute(script, "the login shell")
            text = outcome.output.getvalue().decode(errors="replace")
            self.user = clean(text.partition("\n")[0])
            found = _VARIABLE.findall(text.rpartition(f"{mark}\n")[2])
            self.zone = _zone(dict(found))
            self._login_env = {key: value for key, value in found if key.startswith(self._prefixes)}

    async def __call__(self, command: Command) -> Reply:
        await self.connect()
        program = command.argv[0]
        outcome = await self._execute(_script(command, self._login_env or {}), program)
        if outcome.status == _NOT_FOUND:
            raise NotInstalledError(f"{program} is not on the PATH of {self.host}")
        return outcome.reply(command)

    def close(self) -> None:
        if self._folder:
            with suppress(OSError, subprocess.TimeoutExpired):
                subprocess.run(
                    self._ssh("-O", "exit", "--", self.host), capture_output=True, timeout=3
                )
            shutil.rmtree(self._folder, ignore_errors=True)
            self._folder = None

    async def _execute(self, script: str, what: str) -> Outcome:
        """The script goes in on stdin, so that the user's shell, csh or fish, never parses it.

        Marks around its output leave out banners and the chatter of start-up files.
        """
        mark = secrets.token_hex(8)
        marked = f"echo {mark}; echo {mark} >&2\n( {script}\n) </dev/null\necho {mark}=$?\n"
        ssh = Command(self._ssh("-o", "BatchMode=yes", "--", self.host, "sh -s"), "")
        try:
            raw = await self._local.execute(ssh, marked.encode(errors="surrogateescape"))
        except SchedulerError as error:
            if isinstance(error, NotInstalledError):
                raise
            raise type(error)(f"{what} on {self.host}: {error}") from error
        token, printed, errors = mark.encode(), raw.output.getvalue(), raw.errors.getvalue()
        begin, end = printed.find(token + b"\n"), printed.rfind(token + b"=")
        status = re.match(rb"\d+", printed[end + len(token) + 1 :])
        if begin < 0 or end < 0 or not status:
            words = last_line(errors.replace(token, b"")) or "the connection was lost"
            if refusal := _NEEDS_THE_USER.search(errors):  # a jump host's is not the last line
                words = last_line(refusal[0])
                raise LoginError(f"not logged in to {self.host} (L logs in): {words}")
            raise SchedulerError(f"cannot reach {self.host}: {words}")
        output = io.BytesIO(printed[begin + len(token) + 1 : end])
        return Outcome(int(status[0]), output, io.BytesIO(errors.rpartition(token + b"\n")[2]))

    def _ssh(self, *arguments: str) -> tuple[str, ...]:
        # Private, and short: a socket's path can have some 100 characters.
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="cluster-tui-", dir="/tmp"))
        options = (word for option in _OPTIONS for word in ("-o", option))
        return ("ssh", "-T", "-x", "-S", str(self._folder / "ssh"), *options, *arguments)


def _script(command: Command, login_env: Mapping[str, str]) -> str:
    names = "$(env | sed -n 's/^\\({}[A-Za-z0-9_]*\\)=.*/\\1/p')"
    lines = [f"for v in {names.format(prefix)}; do unset $v; done" for prefix in command.unset]
    lines += [
        f"export {key}={shlex.quote(value)}" for key, value in {**login_env, **command.env}.items()
    ]
    lines += [f"cd -- {shlex.quote(command.cwd)} || exit"] * bool(command.cwd)
    piped = f"printf %s {shlex.quote(command.stdin)} | " if command.stdin else ""
    return "\n".join([*lines, f"{piped}exec {shlex.join(command.argv)}"])


def _zone(variables: Mapping[str, str]) -> tzinfo | None:
    """By its name where it has one, since today's offset ends with the next clock change."""
    for key in ("TZ", "_ZONE_FILE"):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(variables[key].removeprefix(":").rpartition("zoneinfo/")[2])
    with suppress(KeyError, ValueError):
        return datetime.strptime(variables["_OFFSET"], "%z").tzinfo
    return None
