"""One shared SSH connection to a host: the user's own if they have one open, else ours."""

import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from cluster_tui.model.errors import NotInstalledError, SchedulerError
from cluster_tui.transport.local import last_line

_SSH_FAILED = 255
_CONTROL_TIMEOUT = 3
# What the user's configuration sets up for their own sessions is not for ours.
_ALWAYS = ("ClearAllForwardings=yes", "RemoteCommand=none")
_FOR_OUR_MASTER = (
    "ControlMaster=auto",
    "ControlPersist=1800",  # only matters if we are killed before we can close it
    # The product of these two also limits the wait for a second factor, so it is longer than the
    # two minutes that sshd allows for a login.
    "ServerAliveInterval=15",
    "ServerAliveCountMax=10",
)


class SshLink:
    def __init__(self, host: str) -> None:
        self._host = host
        self._folder: Path | None = None
        """The socket of our own master is in this folder."""
        self._uses_users_master = False
        self.allows_x11 = False
        """A session can forward X11 only if this was set when the master was opened."""

    def argv(self, *arguments: str) -> tuple[str, ...]:
        """Returns an ssh command that goes through the connection, and opens ours if need be."""
        if not (self._folder or self._uses_users_master):
            self._uses_users_master = b"Master running" in self._control("check")
        if self._uses_users_master:
            return _ssh(("ControlMaster=no",), *arguments)
        # The folder is private, and its path short: a socket's can have some 100 characters.
        self._folder = self._folder or Path(tempfile.mkdtemp(prefix="cluster-tui-", dir="/tmp"))
        return _ssh(_FOR_OUR_MASTER, "-S", str(self._folder / "ssh"), *arguments)

    def log_in(self) -> None:
        """Opens the connection in the foreground, where ssh may ask the user questions."""
        self.reconsider()
        try:
            with tempfile.TemporaryFile() as errors:
                # On a terminal ssh speaks for itself; its instructions must not be swallowed.
                sink = None if sys.stderr.isatty() else errors
                argv = self.argv(*(["-X"] if self.allows_x11 else []), "--", self._host, "exit")
                status = subprocess.call(
                    argv, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=sink
                )
                errors.seek(0)
                cause = last_line(errors.read())
        except FileNotFoundError:
            raise NotInstalledError("ssh is not on the PATH") from None
        if status == _SSH_FAILED:
            raise SchedulerError(f"cannot log in to {self._host}: {cause}".removesuffix(": "))

    def reconsider(self) -> None:
        """Has the next command check whether the user's master is still there."""
        self._uses_users_master = False

    def close(self) -> None:
        """Ends our own master, and leaves the user's."""
        folder, self._folder = self._folder, None
        if folder:
            try:
                self._control("exit", "-S", str(folder / "ssh"))
            finally:
                shutil.rmtree(folder, ignore_errors=True)

    def _control(self, request: str, *options: str) -> bytes:
        """Returns a master's reply to a request. The master is local, so it answers at once."""
        with suppress(OSError, subprocess.TimeoutExpired):
            argv = ("ssh", *options, "-O", request, "--", self._host)
            return subprocess.run(
                argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=_CONTROL_TIMEOUT
            ).stderr
        return b""


def _ssh(options: tuple[str, ...], *arguments: str) -> tuple[str, ...]:
    words = (word for option in (*_ALWAYS, *options) for word in ("-o", option))
    return ("ssh", "-T", "-x", *words, *arguments)
