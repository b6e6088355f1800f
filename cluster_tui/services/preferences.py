"""The settings for the theme, columns, keys and filters, which hold for all clusters alike."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.filter import parse_filter

THEMES = ("auto", "dark", "light", "colorblind", "colorblind-light")
USUAL_JOB_COLUMNS = (
    *("id", "name", "user", "account", "partition", "state", "nodes", "cores", "gpus", "memory"),
    *("time", "progress", "start", "where"),
)
JOB_COLUMNS = (*USUAL_JOB_COLUMNS, "group", "qos", "priority", "submitted", "end")


@dataclass(frozen=True)
class Preferences:
    """The settings that hold for all clusters. docs/settings.md explains each."""

    theme: str = "auto"
    job_columns: tuple[str, ...] = USUAL_JOB_COLUMNS
    keys: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    """The keys are kept as they were written, since only the dashboard knows its actions."""
    filters: Mapping[str, str] = field(default_factory=dict)


def checked_preference(name: str, value: object, where: str) -> Any:
    """Returns the checked value. An error names a table's entry as `where.entry`."""
    if name in _ENTRIES:
        if not isinstance(value, dict):
            raise InputError(f"{where}: this must be a table, under the line [{name}]")
        return {key: _at(f"{where}.{key}", _ENTRIES[name], key, value[key]) for key in value}
    return _at(where, {"theme": _theme, "job_columns": _job_columns}[name], value)


def _at(where: str, check: Callable[..., Any], *values: object) -> Any:
    try:
        return check(*values)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def _theme(value: object) -> str:
    name = re.sub(
        r"colou?r-?blind", "colorblind", re.sub(r"[\s_]+", "-", str(value).strip().lower())
    )
    if name not in THEMES:
        raise InputError(f"{value} is not a theme; {suggestion(name, THEMES)}")
    return name


def _job_columns(value: object) -> tuple[str, ...]:
    names = " ".join(_texts(value)).replace(",", " ").lower().split()
    for name in names:
        if name not in JOB_COLUMNS:
            raise InputError(f"{name} is not a column; {suggestion(name, JOB_COLUMNS)}")
    if not names:
        raise InputError(f"name at least one of {', '.join(JOB_COLUMNS)}")
    return tuple(dict.fromkeys(names))


def _filter(name: str, text: object) -> str:
    if not re.fullmatch(r"\w+", name):
        raise InputError("the name of a filter has only letters, digits, _ and -")
    if not isinstance(text, str) or not parse_filter(text):
        raise InputError('write a filter in quotes, such as "free:gpus"')
    return " ".join(text.split())


def _texts(value: object) -> tuple[str, ...]:
    """Returns a list of texts. A single text counts as a list of one."""
    values = value if isinstance(value, list) else [value]
    if not all(type(each) in (str, int) for each in values):
        raise InputError("write a text in quotes, or a list of them")
    return tuple(map(str, values))


_ENTRIES: dict[str, Callable[[str, object], object]] = {
    "keys": lambda _, value: _texts(value),
    "filters": _filter,
}
TABLES = tuple(_ENTRIES)
