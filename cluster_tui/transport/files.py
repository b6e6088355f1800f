"""Reading parts of files, on this machine or through a shell on another."""

import asyncio
import base64
import errno
import os
import stat
from contextlib import suppress
from pathlib import Path

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError
from cluster_tui.model.files import Folder, Piece

_NOT_A_FILE = "it is not a regular file"
_HOME = 'f=$1; case $f in "~" | "~/"*) f=$HOME${f#"~"};; esac\n'
_READ = """\
if [ -d "$f" ]; then echo EISDIR
elif [ ! -e "$f" ]; then
    while f=$(dirname "$f"); [ ! -e "$f" ]; do :; done
    if [ -x "$f" ]; then echo ENOENT; else echo EACCES; fi
elif [ ! -f "$f" ]; then echo EINVAL
elif [ ! -r "$f" ]; then echo EACCES
else
    size=$(($(wc -c <"$f"))) first=$2
    [ "$first" -ge 0 ] || first=$((size + first > 0 ? size + first : 0))
    inode=$(ls -iL -- "$f" 2>/dev/null | sed -n '1s/^ *\\([0-9]*\\).*/\\1/p')
    modified=$(date -r "$f" +%s 2>/dev/null)
    echo "$size $first ${inode:-0} ${modified:-0}"
    tail -c "+$((first + 1))" <"$f" | head -c "$3" | base64
fi"""
_FOLDER = """\
if [ ! -d "$f" ]; then echo ABSENT; elif [ -w "$f" ]; then echo WRITABLE; else echo READ_ONLY; fi"""


class LocalFiles:
    async def read(self, path: str, offset: int, most: int) -> Piece:
        return await asyncio.to_thread(_read, _expanded(path), offset, most)

    async def folder(self, path: str) -> Folder:
        return await asyncio.to_thread(_folder, _expanded(path))

    async def names(self, folder: str) -> list[str]:
        return await asyncio.to_thread(_names, _expanded(folder))

    async def places(self) -> tuple[str, str]:
        try:
            return str(Path.cwd()), str(Path.home())
        except FileNotFoundError:
            raise InputError("the working folder no longer exists") from None


class NoFiles:
    """Refuses every file, for where paths must not show."""

    async def read(self, path: str, offset: int, most: int) -> Piece:
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    async def folder(self, path: str) -> Folder:
        return Folder.UNKNOWN

    async def names(self, folder: str) -> list[str]:
        return []

    async def places(self) -> tuple[str, str]:
        return "~", "~"


def check_private(folder: Path) -> None:
    """Raises OSError unless the folder is the user's alone. Anyone can make one under /tmp."""
    status = folder.lstat()
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(0, "it is not a folder of yours alone")


def _expanded(path: str) -> Path:
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises)


def _folder(path: Path) -> Folder:
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises)
        return Folder.ABSENT
    return Folder.WRITABLE if os.access(path, os.W_OK) else Folder.READ_ONLY


def _names(folder: Path) -> list[str]:
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        return [f"{entry.name}/" if entry.is_dir() else entry.name for entry in entries]
    return []


def _read(path: Path, offset: int, most: int) -> Piece:
    status = path.stat()
    if not (stat.S_ISREG(status.st_mode) or stat.S_ISDIR(status.st_mode)):  # a pipe would block
        raise OSError(errno.EINVAL, _NOT_A_FILE)
    with path.open("rb") as file:
        size = file.seek(0, os.SEEK_END)  # NFS reports the true size only of an open file
        status = os.fstat(file.fileno())
        first = file.seek(max(0, size + offset) if offset < 0 else offset)
        data = file.read(min(most, max(0, size - first)))
        return Piece(data, first, size, inode=status.st_ino, modified=int(status.st_mtime))


class ShellFiles:
    """Reads files through shell commands, on whichever machine the runner reaches."""

    def __init__(self, run: Runner) -> None:
        self._run = run

    async def read(self, path: str, offset: int, most: int) -> Piece:
        head, _, encoded = (await self._shell(_READ, path, str(offset), str(most))).partition("\n")
        if code := getattr(errno, head, 0):
            raise OSError(code, _NOT_A_FILE if code == errno.EINVAL else os.strerror(code))
        size, first, inode, modified = map(int, head.split())
        data = base64.b64decode(encoded)[: max(0, size - first)]
        return Piece(data, first, size, inode=inode, modified=modified or None)

    async def folder(self, path: str) -> Folder:
        return Folder[(await self._shell(_FOLDER, path)).strip()]

    async def names(self, folder: str) -> list[str]:
        return (await self._shell('ls -ALp -- "$f/" 2>/dev/null; true', folder)).splitlines()

    async def places(self) -> tuple[str, str]:
        home = await self._shell('printf %s "$f"', "~")
        return home, home

    async def _shell(self, script: str, *arguments: str) -> str:
        return "".join(await self._run(Command(("sh", "-c", _HOME + script, "sh", *arguments))))
