"""Answering commands from a folder of saved replies."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from cluster_tui.model.command import MAX_REPLY, Command, Reply
from cluster_tui.model.errors import InputError, MissingError


class SavedFolder:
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
        left = self._max_reply
        try:
            with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
                while line := file.readline(left + 1):
                    left -= len(line)
                    if left < 0:
                        raise InputError(f"{path} holds more than {self._max_reply:,} characters")
                    yield line
            # An empty text can be an empty list; an empty document is a failed export.
            if left == self._max_reply and not {".json", ".xml"}.isdisjoint(path.suffixes):
                raise InputError(f"{path} is empty")
        except (OSError, EOFError, zlib.error) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"cannot read {path}: {cause}") from error
