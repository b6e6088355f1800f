"""The contract for reading a cluster's files: logs, and scripts."""

from enum import Enum, auto
from typing import NamedTuple, Protocol


class Folder(Enum):
    UNKNOWN = auto()
    ABSENT = auto()
    READ_ONLY = auto()
    WRITABLE = auto()


class Piece(NamedTuple):
    """Some consecutive bytes of a file."""

    data: bytes
    offset: int
    size: int
    """This is the size of the whole file."""
    floor: int = 0
    """The lowest offset that can be read.

    It is above 0 if only the end of the file is available. Offsets are then not the file's own.
    """
    inode: int = 0
    """Distinguishes the file from another that takes its name. It is 0 if it is not known."""
    modified: int | None = None


class Files(Protocol):
    """Reads files on a cluster. A path may start with ~, and a bad file raises its OSError."""

    async def read(self, path: str, offset: int, most: int) -> Piece:
        """Reads up to `most` bytes. A negative offset counts from the end."""

    async def folder(self, path: str) -> Folder: ...

    async def names(self, folder: str) -> list[str]:
        """Lists a folder, with a slash after each folder. A fault lists nothing."""

    async def places(self) -> tuple[str, str]:
        """Returns the working folder and the home folder, or ~ for each."""


def piece_of(data: bytes, offset: int, most: int, floor: int = 0) -> Piece:
    """Does what `Files.read` does, for a file whose bytes from `floor` on are `data`."""
    size = floor + len(data)
    first = max(floor, size + offset if offset < 0 else offset)
    return Piece(data[first - floor : first - floor + most], first, size, floor)
