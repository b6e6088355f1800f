"""The lines of a workload's text file, in bounded time and memory."""

import gzip
import math
import os
import zlib
from collections.abc import Iterator
from pathlib import Path

from cluster_tui.model.errors import InputError

_LONGEST_LINE = 16 * 2**20  # all of a job's work items are on one line
_MOST_LINES = 6_000_000
_MOST_CHARACTERS = 512 * 2**20


def numbered_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, stripped and with its number.

    Bytes that are not UTF-8 are escaped, so that they can be written back.
    """
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    number = size = 0
    try:
        with opener(path, "rt", encoding="utf-8-sig", errors="surrogateescape") as file:
            while line := file.readline(_LONGEST_LINE):
                number, size = number + 1, size + len(line)
                if "\0" in line:
                    raise InputError(f"{path} is neither UTF-8 text nor gzip with a name in .gz")
                if len(line) == _LONGEST_LINE:
                    raise InputError(f"{path}:{number}: it is over {_LONGEST_LINE:,} characters")
                if number > _MOST_LINES or size > _MOST_CHARACTERS:
                    raise InputError(f"{path} is over {_MOST_LINES:,} lines or 512 MB")
                if line := line.strip():
                    yield number, line
    except (OSError, EOFError, ValueError, zlib.error) as error:
        cause = getattr(error, "strerror", None) or error
        raise InputError(f"cannot read {path}: {cause}") from error


def beside(file: Path, name: str) -> Path:
    """Resolves a path that the file names, relative to the file's folder."""
    return file.parent / os.path.expanduser(name)  # noqa: PTH111 (Path.expanduser raises)


def number_in(text: str, least: float, most: float) -> float:
    """Parses a number within limits. The text of the ValueError is made to follow a location."""
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not least <= value <= most:
        raise ValueError(f"{text[:40]!r} is not a number from {least:,} to {most:,}")
    return value
