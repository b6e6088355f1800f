"""What the form keeps between runs, and the scripts that it saves."""

import json
import os
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from cluster_tui.model.errors import InputError
from cluster_tui.services.jobs.folders import state_folder, write_privately

FORMAT = 1


def draft_file(*, demo: bool) -> Path:
    return state_folder() / ("demo-draft.json" if demo else "draft.json")


def load_draft(path: Path) -> dict[str, str]:
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        fields = json.loads(path.read_text(encoding="utf-8"))["fields"]
        return {key: text for key, text in fields.items() if isinstance(text, str)}
    return {}


def save_draft(path: Path, values: Mapping[str, str]) -> None:
    _write(path, json.dumps({"format": FORMAT, "fields": values}, indent=1))


def keep_edited(script: str) -> Path:
    path = state_folder() / "scripts" / f"{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}.sh"
    _write(path, script)
    return path


def save_script(name: str, script: str) -> Path:
    """Writes the script to a new file. It never overwrites another."""
    path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises)
    try:
        with path.open("x", encoding="utf-8", errors="surrogateescape") as file:
            file.write(script)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    return path.absolute()


def _write(path: Path, text: str) -> None:
    try:
        write_privately(path, text)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
