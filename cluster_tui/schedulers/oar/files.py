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
    def __init__(self, run: Runner, *, is_3: bool) -> None:
        self._run, self._is_3 = run, is_3
        self._last = "", 0, b""
        """The path, floor and data of the last reply are kept to see how far the file has grown."""

    async def read(self, path: str, offset: int, most: int) -> Piece:
        data = await self._tail(path)
        last_path, floor, last_data = self._last
        if data.count(b"\n") < _LINES - 1:
            floor = 0
        elif last_path != path:
            floor = 1
        else:  # the lines that we had show how far the file has grown
            shift = last_data.find(data[:_OVERLAP])
            floor = max(1, floor + (shift if shift >= 0 else len(last_data) + 1))
        self._last = path, floor, data
        return piece_of(data, offset, most, floor)

    async def _tail(self, path: str) -> bytes:
        # The server pastes the path into a shell command.
        if match := _FOR_A_SHELL.search(path.removeprefix("~")):
            letter = "a space" if match[0] == " " else f"a {match[0]}"
            raise OSError(errno.EINVAL, f"OAR's interface cannot read a path with {letter}")
        address = f"media/{quote(path.lstrip('/'))}?tail={_LINES}"
        if self._is_3:  # OAR 3 finds no path with ~, so the one that the job reports is tried next
            if "," in path:
                raise OSError(errno.EINVAL, "OAR's interface cannot read a path with a ,")
            address = f"media?path_filename={quote(path)}&tail={_LINES}"
        try:
            return "".join(await self._run(Command(("GET", address), file=True))).encode()
        except NotFoundError:
            raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT)) from None
        except ForbiddenError:
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES)) from None

    async def folder(self, path: str) -> Folder:
        return Folder.UNKNOWN

    async def names(self, folder: str) -> list[str]:
        return []

    async def places(self) -> tuple[str, str]:
        return "~", "~"
