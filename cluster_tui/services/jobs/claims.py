"""Claims that only one process can win, also among login nodes that share a home.

Locks do not hold across the clients of every network file system, but making a name that does not
exist yet is atomic on all. A symbolic link also gets its text in that step, and needs no block of
a full disk.
"""

import os
from contextlib import suppress
from pathlib import Path

from cluster_tui.services.jobs.folders import Folders, make_privately

_KIND = "claims"


class Claims:
    def __init__(self, folders: Folders) -> None:
        self._folders = folders
        self._in_memory: dict[str, str] = {}

    def holder(self, name: str) -> str | None:
        for folder in self._folders.existing(_KIND):
            with suppress(OSError):
                return os.readlink(folder / name)  # noqa: PTH115 (it is text, not a path)
        return self._in_memory.get(name)

    def take(self, name: str, holder: str) -> bool:
        """Tries to take a claim, and says whether this holder has it. It is never given back."""
        if self.holder(name) is None:
            try:
                make_privately(self._folders.main(_KIND))
                _link(self._folders.main(_KIND) / name, holder)
            except OSError:
                self._take_elsewhere(name, holder)
        return self.holder(name) == holder

    def _take_elsewhere(self, name: str, holder: str) -> None:
        try:
            _link(self._folders.make_spare(_KIND) / name, holder)
        except OSError:
            self._in_memory[name] = holder


def _link(path: Path, text: str) -> None:
    with suppress(FileExistsError):
        path.symlink_to(text)
