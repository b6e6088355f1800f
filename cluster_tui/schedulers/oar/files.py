"""Reading logs through OAR's web interface, which gives a file's last lines and nothing else."""

import errno
import os
import re
from urllib.parse import quote

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import ForbiddenError, NotFoundError
from cluster_tui.model.files import Folder, Piece, piece_of

_LINES = 5_000
_OVERLAP = 4_096
_FOR_A_SHELL = re.compile(r"[^\w./+=,@:%-]")


class OarFiles:
    def __init__(self, run: Runner) -> None:
        self._run = run
        self._last = "", 0, b""
        """The path, floor and data of the last reply."""

    async def read(self, path: str, offset: int, most: int) -> Piece:
        data = await self._tail(path)
        known, floor, before = self._last
        if data.count(b"\n") < _LINES - 1:
            floor = 0
        elif known != path:
            floor = 1
        else:  # the lines that we had tell how far the file has grown
            shift = before.find(data[:_OVERLAP])
            floor = max(1, floor + (shift if shift >= 0 else len(before) + 1))
        self._last = path, floor, data
        return piece_of(data, offset, most, floor)

    async def _tail(self, path: str) -> bytes:
        if found := _FOR_A_SHELL.search(path.removeprefix("~")):  # the server pastes it into one
            letter = "a space" if found[0] == " " else f"a {found[0]}"
            raise OSError(errno.EINVAL, f"OAR's interface cannot read a path with {letter}")
        address = f"media/{quote(path.lstrip('/'))}?tail={_LINES}"
        try:
            return "".join(await self._run(Command(("GET", address), file=True))).encode()
        except NotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from None
        except ForbiddenError:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES)) from None

    async def folder(self, path: str) -> Folder:
        return Folder.UNKNOWN

    async def places(self) -> tuple[str, str]:
        return "~", "~"
