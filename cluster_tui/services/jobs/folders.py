"""Where our state is kept: in the home, or in a spare folder on this machine while that is full."""

import hashlib
import os
import re
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from platformdirs import user_state_path

from cluster_tui.transport.files import check_private


class Folders(NamedTuple):
    """The folders of one cluster. Each `kind` of file has a folder of its own."""

    state: Path
    cluster: str

    def main(self, kind: str) -> Path:
        return self.state / kind / self.cluster

    def existing(self, kind: str) -> list[Path]:
        """Returns the main folder, and the spare one if it is in use and is our own."""
        with suppress(OSError):
            check_private(_spare_root())
            return [self.main(kind), self._spare(kind)]
        return [self.main(kind)]

    def make_spare(self, kind: str) -> Path:
        _spare_root().mkdir(mode=0o700, exist_ok=True)
        check_private(_spare_root())
        make_privately(self._spare(kind))
        return self._spare(kind)

    def _spare(self, kind: str) -> Path:
        return _spare_root() / _digest(str(self.state)) / kind / self.cluster


def state_folder() -> Path:
    return user_state_path("cluster-tui")


def cluster_folders(label: str, *identity: str) -> Folders:
    name = re.sub(r"[^A-Za-z0-9_.-]+", "_", label)[:40]
    return Folders(state_folder(), f"{name}-{_digest(*identity)}")


def make_privately(folder: Path) -> None:
    for level in (*reversed(folder.parents), folder):
        if not level.exists():
            level.mkdir(mode=0o700, exist_ok=True)


def write_privately(path: Path, text: str) -> None:
    """Writes a file that only its owner can read. Readers see the old or the new, never a part."""
    make_privately(path.parent)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=".", suffix=".tmp")
    try:
        with os.fdopen(handle, "w", encoding="utf-8", errors="surrogateescape") as file:
            file.write(text)
            file.flush()
            os.fsync(handle)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def _spare_root() -> Path:
    """The folder is not under XDG_RUNTIME_DIR, which is emptied at logout."""
    return Path(os.environ.get("TMPDIR") or "/tmp", f"cluster-tui-state-{os.getuid()}")


def _digest(*words: str) -> str:
    return hashlib.sha256("\0".join(words).encode(errors="surrogateescape")).hexdigest()[:8]
