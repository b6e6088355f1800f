"""Options as they are typed for `oarsub`, as the keys of OAR's web interface."""

from collections.abc import Collection, Sequence
from typing import Any

from cluster_tui.model.errors import InputError

_SHORT = {"t": "type", "p": "property", "d": "directory", "O": "stdout", "E": "stderr"}
_SHORT |= {"q": "queue", "n": "name", "a": "anterior", "l": "resource"}
JOB_OPTIONS = frozenset(
    {*_SHORT.values(), "project", "notify", "checkpoint", "signal", "array", "hold"}
)
_FOR_A_BOOKING = JOB_OPTIONS - {"resource", "array", "hold"}
_REPEATED = ("type", "anterior", "resource")


def parse_options(
    words: Sequence[str], allowed: Collection[str] = _FOR_A_BOOKING
) -> dict[str, Any]:
    """Returns the options by the interface's keys, or raises InputError for one not allowed."""
    options: dict[str, Any] = {}
    rest = iter(words)
    for word in rest:
        if word.startswith("--"):
            key, _, value = word[2:].partition("=")
        elif word.startswith("-"):
            key, value = _SHORT.get(word[1:2], ""), word[2:]
        else:
            key, value = "", ""
        if key not in allowed:
            choices = ", ".join(f"--{name}" for name in sorted(allowed))
            raise InputError(f"{word} cannot be passed on to OAR; choose from {choices}")
        if key != "hold":
            value = value or next(rest, "")
            if not value:
                raise InputError(f"{word} needs a value")
        options[key] = [*options.get(key, ()), value] if key in _REPEATED else value
    return options
