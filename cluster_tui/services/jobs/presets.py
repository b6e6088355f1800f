"""Presets: the fields of a request under a name, in a TOML file."""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import tomli_w

import cluster_tui
from cluster_tui.batch.request import FOR_A_COMMAND, JobRequest
from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.text import clean
from cluster_tui.services.config_files import config_folders, read_table
from cluster_tui.services.jobs.folders import write_privately

_SYNONYMS = {"mem": "memory", "chdir": "directory", "wrap": "command", "queue": "partition"}
_OWNERS = ("yours", "the site's", "an example")


class Preset(NamedTuple):
    description: str
    request: JobRequest


def preset_files() -> dict[str, tuple[Path, str]]:
    """Returns the file and the owner of each preset, by its name.

    The user's preset overrides the site's, which overrides ours.
    """
    folders = [*config_folders(), Path(cluster_tui.__file__).parent]
    files: dict[str, tuple[Path, str]] = {}
    for folder, owner in zip(folders, _OWNERS, strict=True):
        for path in sorted((folder / "presets").glob("*.[tT][oO][mM][lL]")):
            files.setdefault(clean(path.stem.lower()), (path, owner))
    return files


def load_preset(name: str) -> Preset:
    """Loads a preset by its name, or by the path of its file."""
    files = preset_files()
    if "/" in name or name.lower().endswith(".toml"):
        path = Path(os.path.expanduser(name))  # noqa: PTH111 (Path.expanduser raises)
    elif name.lower() in files:
        path = files[name.lower()][0]
    else:
        raise InputError(f"there is no preset {name}; {suggestion(name, files)}")
    table = {_SYNONYMS.get(key, key): value for key, value in read_table(path).items()}
    description = clean(str(table.pop("description", "")))
    if tables := [key for key, value in table.items() if isinstance(value, dict)]:
        raise InputError(f"{path}: a preset has no tables, such as [{tables[0]}]")
    request, problems = JobRequest.read(table)
    if problems:
        field, words = next(iter(problems.items()))
        raise InputError(f"{path}: {field}: {words}")
    return Preset(description, request)


def own_preset_file(name: str) -> Path:
    if not re.fullmatch(r"\w[\w.+-]{0,63}", name):
        raise InputError("the name of a preset has up to 64 letters, digits and _ . + -")
    return config_folders()[0] / "presets" / f"{name.lower().removesuffix('.toml')}.toml"


def save_preset(path: Path, texts: Mapping[str, str]) -> None:
    """Saves the fields, without those that hold for one submission only."""
    kept = {key: text for key, text in texts.items() if key not in ("start", "dependency")}
    try:
        write_privately(path, tomli_w.dumps(kept, multiline_strings=True))
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def with_preset(name: str, values: Mapping[str, object]) -> dict[str, object]:
    """Overrides the preset's fields. A given command or script replaces either in the preset."""
    given = {key: value for key, value in values.items() if value is not None}
    preset = load_preset(name).request.texts() if name else {}
    if given.get("script"):
        preset = {key: text for key, text in preset.items() if key not in FOR_A_COMMAND}
    elif given.get("command"):
        preset.pop("script", None)
    return preset | given
