"""Settings: flags over CLUSTER_TUI_* variables over the user's file over the site's file."""

import os
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Annotated

from platformdirs import user_config_path

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.units import DAY

SITE_FILE = Path("/etc/cluster-tui/config.toml")
MAX_FILE_SIZE = 2**20


@dataclass(frozen=True)
class Settings:
    interval: float = 30
    """Seconds between polls of the nodes and jobs."""
    min_interval: float = 5
    """Seconds before any query is repeated, also with `r`. Nothing lowers the site's."""
    timeout: float = 60
    """Seconds that one command may take."""


def load_settings(file: Path | None, flags: Mapping[str, object]) -> Settings:
    site = _read(SITE_FILE, required=False)
    own = _read(file or user_config_path("cluster-tui") / "config.toml", required=bool(file))
    variables = {
        name: _seconds(os.environ[variable], variable)
        for name in _names()
        if os.environ.get(variable := f"CLUSTER_TUI_{name.upper()}")
    }
    given = {
        name: _seconds(flags[name], f"--{name}") for name in _names() if flags.get(name) is not None
    }
    chosen = site | own | variables | given
    settings = Settings(**chosen)
    # The default minimum guards `r`; it does not overrule an interval that somebody chose.
    floor = chosen.get("min_interval", min(settings.min_interval, settings.interval))
    floor = max(floor, site.get("min_interval", 0))
    return replace(settings, min_interval=floor, interval=max(settings.interval, floor))


def _names() -> list[str]:
    return [field.name for field in fields(Settings)]


def _read(path: Path, *, required: bool) -> dict[str, float]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_SIZE + 1)
        if len(text) > MAX_FILE_SIZE:
            raise InputError(f"{path} is over {MAX_FILE_SIZE:,} characters: not a settings file")
        table = tomllib.loads(text)
    except OSError as error:
        if required or not isinstance(error, FileNotFoundError | NotADirectoryError):
            raise InputError(f"cannot read {path}: {error.strerror}") from error
        return {}
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from error
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    found = {}
    for key, value in table.items():
        name = key.lower().replace("-", "_")
        if name not in _names():
            raise InputError(f"{path}: {key} is not a setting; {suggestion(key, _names())}")
        if name in found:
            raise InputError(f"{path}: {name} is set twice")
        found[name] = _seconds(value, f"{path}: {key}")
    return found


def _seconds(value: object, where: str) -> float:
    # Imported here: pydantic takes longer to load than a small cluster takes to answer.
    from pydantic import Field, TypeAdapter, ValidationError

    seconds: TypeAdapter[float] = TypeAdapter(Annotated[float, Field(ge=1, le=DAY)])
    try:
        return seconds.validate_python(str(value))  # as text, or true would pass for 1
    except ValidationError as error:
        raise InputError(
            f"{where}: {str(value)!r} is not a number of seconds from 1 to {DAY}"
        ) from error
