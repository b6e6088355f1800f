"""Running commands on another host, through the system's ssh and one shared connection."""

import io
import os
import re
import secrets
import shlex
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from cluster_tui.model.command import Channel, Command, Reply
from cluster_tui.model.errors import (
    InputError,
    LoginError,
    NotInstalledError,
    SchedulerError,
    SlowError,
    UnreachedError,
)
from cluster_tui.model.text import clean
from cluster_tui.transport import ssh_login
from cluster_tui.transport.channel import ProcessChannel
from cluster_tui.transport.local import FinishedProcess, LocalRunner, last_line
from cluster_tui.transport.ssh_link import SshLink

_KILLED = 137
_SLACK = 2  # seconds that we wait for a command beyond the limit that it has over there
_PRINT_THE_ZONE = 'echo; echo "_ZONE_FILE=$(readlink /etc/localtime)"; date +_OFFSET=%z'
_VARIABLE = re.compile(r"^(\w+)=(.*)$", re.MULTILINE | re.ASCII)
_NEEDS_THE_USER = re.compile(rb".*(?:Permission denied \(|Host key verification failed).*")
_OF_ONE_SESSION = ("TERM", "DISPLAY", "XAUTHORITY", "COLUMNS", "LINES", "SSH_TTY", "SSH_AUTH_SOCK")
_STORE = 'file=$(mktemp /tmp/cluster-tui-XXXXXXXX) && cat >"$file" && echo "$file"'
_END_AND_REMOVE = (
    'read -r pid <"$1"; rm -f -- "$1"; '
    '[ "$(cat "/proc/$pid/comm" 2>/dev/null)" != "$2" ] || kill "$pid"'
)
_NO_CONNECTION = re.compile(rb"^ssh: (connect to host|Could not resolve)", re.MULTILINE)


class SshRunner:
    """This runner runs each command on another host, in the environment of a login there."""

    def __init__(self, host: str, timeout: float, prefixes: tuple[str, ...]) -> None:
        """Takes the `prefixes` of the login variables that commands need, besides the paths."""
        if not re.fullmatch(r"[^\s-]\S*", host) or not host.isprintable():
            raise InputError(f"{host!r} is not a host for ssh")
        self.host = host
        self._prefixes = ("PATH", "LD_LIBRARY_PATH", *prefixes)
        self.user = ""
        """This is the user's name on the other host, once a command has run."""
        self.zone: tzinfo | None = None
        """This is the time zone of a login on the other host, once a command has run."""
        self._timeout = timeout
        self._local = LocalRunner(timeout + _SLACK)
        self._link = SshLink(host)
        self._login_env: dict[str, str] | None = None
        """Holds only the variables that the scheduler's clients need."""
        self._environment: dict[str, str] | None = None

    def log_in(self) -> None:
        self._link.log_in()

    def close(self) -> None:
        self._link.close()

    async def connect(self) -> None:
        """Reads the environment of a login, without prompting the user.

        Login scripts can be slow, so they run once and not for each poll.
        """
        if self._login_env is None:
            mark = secrets.token_hex(8)
            inner = shlex.quote(f"echo; echo {mark}; env")
            script = f'id -un; echo {inner} | "${{SHELL:-sh}}" -l; {_PRINT_THE_ZONE}'
            process = await self._execute(script, "the login shell")
            text = process.output.getvalue().decode(errors="replace")
            self.user = clean(text.partition("\n")[0])
            variables = _VARIABLE.findall(text.rpartition(f"{mark}\n")[2])
            self.zone = _zone(dict(variables))
            self._login_env = self._needed(dict(variables))

    async def environment(self) -> Mapping[str, str]:
        """Returns all variables and exported functions of an interactive login.

        Such a login can be much slower, so it is made only when something needs it.
        """
        if self._environment is None:
            await self.connect()
            mark = secrets.token_hex(8)
            process = await self._execute(ssh_login.printing_script(mark), "the login shell")
            self._environment = ssh_login.printed_variables(process.output.getvalue(), mark)
        return self._environment or self._login_env or {}

    def _needed(self, variables: Mapping[str, str]) -> dict[str, str]:
        return {key: value for key, value in variables.items() if key.startswith(self._prefixes)}

    async def __call__(self, command: Command) -> Reply:
        variables = await self._connected(as_login=command.as_login)
        try:
            return await self._run(command, variables)
        except NotInstalledError:
            # Some users have the scheduler on the PATH of interactive shells only.
            needed = self._needed(await self.environment())
            if command.as_login or needed == variables:
                raise
            self._login_env = needed
        return await self._run(command, needed)

    async def channel(self, command: Command) -> Channel:
        """The command inherits the input of ssh, so it also ends if the connection is lost."""
        variables = await self._connected(as_login=command.as_login)
        ssh = Command(self._link.argv("-o", "BatchMode=yes", "--", self.host, "sh -s"))
        channel = await ProcessChannel.open(ssh)
        channel.send(_script(command, variables, None, f"{command.argv[0]}: error:"))
        return channel

    def allow_x11(self) -> None:
        self._link.allows_x11 = True

    @asynccontextmanager
    async def attached(self, command: Command, *, has_terminal: bool) -> AsyncIterator[Command]:
        """Yields an ssh command that runs the command over there, with the streams that it gets.

        The script travels as a private file: the input is the user's, and arguments are public.
        """
        login = await self._connected(as_login=True)
        variables = {key: value for key, value in login.items() if key not in _OF_ONE_SESSION}
        if colours := os.environ.get("COLORTERM"):
            variables["COLORTERM"] = colours
        script = _script(command, variables, None, f"{command.argv[0]}: error:", failure=127)
        # Without a terminal nothing hangs up on the command, so the file then keeps its process.
        mark = "" if has_terminal else secrets.token_hex(8)  # start-up files may print before it
        first = 'rm -f -- "$0"' if has_terminal else f'echo $$ >"$0"; echo {mark}'
        store = Command(("sh", "-c", _STORE), stdin=f"{{ {first}\n{script}\n}}\n")
        path = "".join(await self(store)).strip()
        if not re.fullmatch(r"/[\w./-]+", path):
            raise UnreachedError(f"cannot write a temporary file on {self.host}")
        options = ["-tt", "-q"] if has_terminal else []
        options += ["-X"] if self._link.allows_x11 else []
        ssh = self._link.argv(*options, "-o", "BatchMode=yes", "--", self.host, f"exec sh {path}")
        try:
            yield Command(ssh, output_after=mark)
        finally:
            if not has_terminal:
                with suppress(SchedulerError):
                    await self(Command(("sh", "-c", _END_AND_REMOVE, "sh", path, command.argv[0])))

    async def _connected(self, *, as_login: bool) -> Mapping[str, str]:
        """Returns the variables for a command. If that fails, the command was never sent."""
        try:
            await self.connect()
            return await self.environment() if as_login else self._login_env or {}
        except (LoginError, NotInstalledError):
            raise
        except SchedulerError as error:
            raise UnreachedError(str(error)) from error

    async def _run(self, command: Command, variables: Mapping[str, str]) -> Reply:
        program, mark, began = command.argv[0], secrets.token_hex(8), time.monotonic()
        script = _script(command, variables, self._timeout, mark)
        process = await self._execute(script, program)
        # Only we print these words. Any exit code could be that of a wrapper that did its work.
        first_bytes = process.output.getvalue()[:40]
        if first_bytes == f"{mark} absent\n".encode():
            raise NotInstalledError(f"{program} is not on the PATH of {self.host}")
        if first_bytes == f"{mark} nowhere\n".encode():
            raise InputError(f"cannot enter {command.cwd} on {self.host}")
        if process.status == _KILLED and time.monotonic() - began >= self._timeout:
            process = process._replace(status=None)
        return process.reply(command, self._timeout, f" on {self.host}")

    async def _execute(self, script: str, what: str) -> FinishedProcess:
        """Runs a script over stdin, so that the user's shell, maybe csh or fish, never parses it.

        Marks around its output leave out banners and the chatter of start-up files.
        """
        mark = secrets.token_hex(8)
        marked = f"echo {mark}; echo {mark} >&2\n( {script}\n) </dev/null\necho {mark}=$?\n"
        ssh = Command(self._link.argv("-o", "BatchMode=yes", "--", self.host, "sh -s"))
        raw = await self._local.execute(ssh, marked.encode(errors="surrogateescape"))
        token, printed, errors = mark.encode(), raw.output.getvalue(), raw.errors.getvalue()
        begin, end = printed.find(token + b"\n"), printed.rfind(token + b"=")
        status = re.match(rb"\d+", printed[end + len(token) + 1 :])
        if begin >= 0 and end >= 0 and status:
            output = io.BytesIO(printed[begin + len(token) + 1 : end])
            return FinishedProcess(
                int(status[0]), output, io.BytesIO(errors.rpartition(token + b"\n")[2])
            )
        self._link.reconsider()
        if raw.status is None:
            raise SlowError(f"{what} gave no answer on {self.host} in {self._timeout:g} s")
        if begin < 0 and (refusal := _NEEDS_THE_USER.search(errors)):
            cause = last_line(refusal[0])  # a jump host's refusal is not the last line of all
            raise LoginError(f"not logged in to {self.host} (L logs in): {cause}")
        cause = last_line(errors.replace(token, b"")) or "the connection was lost"
        kind = UnreachedError if begin < 0 and _NO_CONNECTION.search(errors) else SchedulerError
        raise kind(f"cannot reach {self.host}: {cause}")


def _script(
    command: Command,
    login_env: Mapping[str, str],
    timeout: float | None,
    mark: str,
    failure: int = 0,
) -> str:
    """Wraps the command in its environment, and in a time limit of its own.

    Closing the connection would leave the command running.
    """
    lines = ssh_login.exports(login_env)
    names = "$(env | sed -n 's/^\\({}[A-Za-z0-9_]*\\)=.*/\\1/p')"
    for name in command.unset:
        listed = names.format(name) if name.endswith("_") else name
        lines.append(f"for v in {listed}; do unset $v; done")
    lines += ssh_login.exports(command.env)
    if command.cwd:
        lines.append(
            f"cd -- {shlex.quote(command.cwd)} || {{ echo {mark} nowhere; exit {failure}; }}"
        )
    lines += [
        f"command -v {shlex.quote(command.argv[0])} >/dev/null ||",
        f"    {{ echo {mark} absent; exit {failure}; }}",
        f"set -- {shlex.join(command.argv)}",
        *ssh_login.function_exports(login_env),
    ]
    if timeout:
        lines.append(f'command -v timeout >/dev/null && set -- timeout -s KILL {timeout:g} "$@"')
    piped = f"printf %s {shlex.quote(command.stdin)} | " if command.stdin else ""
    return "\n".join([*lines, f'{piped}exec "$@"'])


def _zone(variables: Mapping[str, str]) -> tzinfo | None:
    """Returns the zone by name if possible, since today's offset ends at the next clock change."""
    for key in ("TZ", "_ZONE_FILE"):
        with suppress(KeyError, ValueError, OSError):
            return ZoneInfo(variables[key].removeprefix(":").rpartition("zoneinfo/")[2])
    with suppress(KeyError, ValueError):
        return datetime.strptime(variables["_OFFSET"], "%z").tzinfo
    return None
