"""Checking the value of one setting. This loads pydantic, so it is imported only if one is set."""

import os
from collections.abc import Callable
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any
from zoneinfo import available_timezones

from pydantic import Field, TypeAdapter, ValidationError

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.units import DAY
from cluster_tui.planning import policy
from cluster_tui.schedulers.registry import PRESETS, SCHEDULERS

_CHOICES = {"scheduler": [*SCHEDULERS], "preset": [*PRESETS], "login": ["auto", "netrc", "none"]}


def checked_value(name: str, kind: Any, value: object, folder: Path) -> Any:
    """Returns the value as the type `kind`. A relative path starts at `folder`."""
    if name in _CHOICES:
        return _choice(name, value)
    if kind is float:
        return _seconds(value, float, least=1)
    if name == "gap":
        return _seconds(value, int, least=0)
    try:
        typed = TypeAdapter(kind).validate_python(value)
    except ValidationError as error:
        raise InputError(error.errors()[0]["msg"].replace("Input should", "it should")) from None
    if name in _CHECKS:
        _CHECKS[name](typed)
    if isinstance(typed, Path):
        return folder / os.path.expanduser(typed)  # noqa: PTH111 (Path.expanduser raises)
    return typed


def _choice(name: str, value: object) -> str:
    word = str(value).strip().lower()
    if word not in _CHOICES[name]:
        raise InputError(f"{word} is not a {name}; {suggestion(word, _CHOICES[name])}")
    return word


def _seconds(value: object, kind: Any, *, least: int) -> Any:
    text = str(value)  # or true would pass for 1
    try:
        return TypeAdapter(Annotated[kind, Field(ge=least, le=DAY)]).validate_python(text)
    except ValidationError:
        raise InputError(f"{text!r} is not a number of seconds from {least} to {DAY}") from None


def _check_zone(name: str) -> None:
    zones = available_timezones()
    if name not in zones:
        close = get_close_matches(name.title(), zones, n=1) or ["Europe/Paris"]
        raise InputError(f"{name} is not a time zone; write it like {close[0]}")


_CHECKS: dict[str, Callable[[str], object]] = {
    "server_tz": _check_zone,
    "policy_zone": _check_zone,
    "policy_hours": policy.parse_hours,
    "policy_days": policy.parse_days,
    "policy_holidays": policy.calendar,
}
