"""Keeping the replies that pass through a runner, and answering from a folder of saved ones."""

import gzip
import zlib
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from cluster_tui.model.command import MAX_REPLY, Command, Reply, Runner
from cluster_tui.model.errors import InputError, MissingError

MOST_LINES = 20_000_000
_CHUNK = 2**20


class SavedFolder:
    """This runner answers each command from the file that its reply was saved in."""

    def __init__(self, folder: Path, max_reply: int = MAX_REPLY) -> None:
        self._max_reply = max_reply
        try:
            files = sorted((path for path in folder.iterdir() if path.is_file()), reverse=True)
        except OSError as error:
            raise InputError(f"cannot open the folder {folder}: {error.strerror}") from error
        self.files = {path.name.lower().removesuffix(".gz"): path for path in files}

    async def __call__(self, command: Command) -> Reply:
        for name in (command.saved_as, *command.also_saved_as):
            if name.lower() in self.files:
                return self.lines(self.files[name.lower()])
        raise MissingError(f"the saved folder has no {command.saved_as}")

    def lines(self, path: Path) -> Iterator[str]:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        try:
            with opener(path, "rb") as packed:
                self._check_size(path, iter(partial(packed.read, _CHUNK), b""))
            empty = True
            with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
                for line in file:
                    empty = False
                    yield line
            # An empty text can be an empty list; an empty document is a failed export.
            if empty and not {".json", ".xml"}.isdisjoint(path.suffixes):
                raise InputError(f"{path} is empty")
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {path}: {cause}") from error

    def _check_size(self, path: Path, chunks: Iterator[bytes]) -> None:
        """Checks the size before anything is parsed, since a small file can unpack to any size."""
        size = lines = 0
        for chunk in chunks:
            size += len(chunk)
            lines += max(chunk.count(b"\n"), chunk.count(b"\r"))
            if size > self._max_reply:
                raise InputError(f"{path} holds more than {self._max_reply:,} bytes")
            if lines > MOST_LINES:
                raise InputError(f"{path} holds more than {MOST_LINES:,} lines")


class Recorder:
    """This runner keeps a censored copy of each reply."""

    def __init__(self, run: Runner) -> None:
        self._run = run
        self.replies: dict[str, tuple[Command, list[str]]] = {}
        """Maps the name under which each reply is saved to its command and its lines."""

    async def __call__(self, command: Command) -> Reply:
        lines = list(await self._run(replace(command, early=None)))
        censored = list(command.censor(lines)) if command.censor else lines
        if command.saved_as:
            self.replies[command.saved_as] = command, censored
        return lines
