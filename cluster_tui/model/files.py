"""The contract for reading a cluster's files: logs, and scripts."""

from enum import Enum, auto
from typing import NamedTuple, Protocol


class Folder(Enum):
    UNKNOWN = auto()
    ABSENT = auto()
    READ_ONLY = auto()
    WRITABLE = auto()


class Piece(NamedTuple):
    data: bytes
    offset: int
    size: int
    """Of the whole file."""
    floor: int = 0
    """Above 0 where only the end of the file can be had; offsets are then not the file's own."""
    inode: int = 0
    """It tells the file from another that takes its name. 0 where it is not known."""


class Files(Protocol):
    """A path may start with ~. What is wrong with a file is raised as the OSError for it."""

    async def read(self, path: str, offset: int, most: int) -> Piece:
        """A negative offset counts from the end."""

    async def folder(self, path: str) -> Folder: ...

    async def places(self) -> tuple[str, str]:
        """The working folder and the home, or ~ for each."""


def piece_of(data: bytes, offset: int, most: int, floor: int = 0) -> Piece:
    size = floor + len(data)
    first = max(floor, size + offset if offset < 0 else offset)
    return Piece(data[first - floor : first - floor + most], first, size, floor)
