"""The table of keys with the user's changes, which of them act where, and their handlers."""

import re
from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from string import ascii_lowercase
from typing import Any, NamedTuple

from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.services.preferences import Preferences
from cluster_tui.services.settings import Configuration
from cluster_tui.ui.keyboard.table import KEYS, TYPING, Key, Scope

_WITH_JOBS = (Scope.JOBS, Scope.MINE, Scope.PAGE)
_COMMON = (Scope.EVERYWHERE, Scope.MOVING)
# Settings that are older than these actions may use their keys, and must keep working.
_GIVING_WAY = (
    "book_slot",
    "show_limits",
    "details",
    "take_advice",
    "only_failed",
    "period",
    "sort_usage",
    "shell",
    "keep_shell",
    "free_gpus",
)
_SHOWN = {
    "up": "↑",
    "down": "↓",
    "left": "←",
    "right": "→",
    "pageup": "pgup",
    "pagedown": "pgdn",
    "delete": "del",
    "escape": "esc",
}
_SPELLINGS = {shown: name for name, shown in _SHOWN.items()} | {"": "space"}
_TAKEN_WITH_CTRL = "chijmpqz"  # taken by the terminal, or for leaving and the palette
_NAMED = (
    *("space", "backspace", "insert", "delete", "home", "end", "pageup", "pagedown"),
    *("up", "down", "left", "right", "enter", "tab", "escape"),
    *(f"f{number}" for number in range(1, 13)),
    *(f"ctrl+{letter}" for letter in ascii_lowercase if letter not in _TAKEN_WITH_CTRL),
)


class Keymap:
    def __init__(self, keys: Sequence[Key] = KEYS) -> None:
        self.keys = keys
        self.active = cache(self._active)

    @classmethod
    def of(cls, configuration: Configuration) -> "Keymap":
        """Returns the table of keys with the user's changes. Raises if one of those is wrong."""
        chosen: dict[str, tuple[str, ...]] = {}
        try:
            for name, words in configuration.preferences().keys.items():
                if name not in (names := cls().movable()):
                    raise InputError(f"there is no such action; {suggestion(name, names)}")
                chosen[name] = tuple(dict.fromkeys(map(_key_name, words)))
            words_by_name = _without_taken_keys(chosen) | chosen
            keymap = cls([_rebound(key, words_by_name.get(key.name)) for key in KEYS])
            for name in chosen:
                if clash := next(keymap._clashes(name), None):
                    raise InputError(clash)
        except InputError as error:
            setting = f"keys.{name}"
            raise InputError(f"{configuration.origins[setting]}: {setting}: {error}") from None
        return keymap

    def movable(self) -> dict[str, Key]:
        """Returns the keys that the user can rebind, by the names that the settings use."""
        by_name: dict[str, Key] = {}
        for key in sorted(self.keys, key=lambda key: key.scope not in _COMMON):
            if key.name:
                by_name.setdefault(key.name, key)
        return by_name

    def key_for(self, action: str) -> Key:
        """Returns the key that has this action in every view."""
        return next(key for key in self.keys if key.action == action and key.scope in _COMMON)

    def _active(self, scope: Scope, *, read_only: bool = False) -> Sequence[Key]:
        """Returns the keys that act in a scope. A view's own keys override the common ones."""
        keys = [key for key in self._keys_in(scope) if key.keys and not (read_only and key.changes)]
        specific = [key for key in keys if key.scope not in _COMMON]
        taken = {name for key in specific for name in key.keys.split()}
        return specific + [key for key in keys if taken.isdisjoint(key.keys.split())]

    def _keys_in(self, scope: Scope) -> list[Key]:
        """Returns the scope's own keys and those that it inherits."""
        scopes = [scope]
        if scope in _WITH_JOBS:
            scopes.append(Scope.JOB)
        if scope not in TYPING:
            scopes += _COMMON
        keys = [key for key in self.keys if key.scope in scopes]
        if scope is Scope.PAGE:  # only the rows of a list can be marked
            return [key for key in keys if key.action != "mark"]
        return keys

    def is_key_taken(self, name: str, by: Container[str]) -> bool:
        for keys in map(self._keys_in, Scope):
            taken = {word for key in keys if key.name in by for word in key.keys.split()}
            if any(key.name == name and key.keys in taken for key in keys):
                return True
        return False

    def _clashes(self, name: str) -> Iterator[str]:
        """Yields a message for each new key of this action that already has another meaning."""
        for scope in Scope:
            keys = self._keys_in(scope)
            usual = {word for key in KEYS if key.name == name for word in key.keys.split()}
            chosen = {word for key in keys if key.name == name for word in key.keys.split()}
            for other in (key for key in keys if key.name != name):
                for word in sorted((chosen - usual).intersection(other.keys.split())):
                    way_out = (
                        f"give {other.name} another key" if other.name else "that one is fixed"
                    )
                    yield f'{word} already means "{other.help}" ({other.scope.value}); {way_out}'


class DashboardOptions(NamedTuple):
    """Holds what the user's settings say about the dashboard."""

    preferences: Preferences
    keymap: Keymap
    short_headers: bool
    file: Path
    """The user would change the options in this settings file."""


def _without_taken_keys(chosen: Mapping[str, Sequence[str]]) -> dict[str, Sequence[str]]:
    """Unbinds each newer action whose key the user has given a meaning in the same view."""
    keymap = Keymap([_rebound(key, chosen.get(key.name)) for key in KEYS])
    return {name: () for name in _GIVING_WAY if keymap.is_key_taken(name, chosen)}


def _rebound(key: Key, words: Sequence[str] | None) -> Key:
    if words is None or list(words) == key.keys.split():
        return key
    shown = " ".join(_SHOWN.get(word, word) for word in words)
    return key._replace(keys=" ".join(words), shown=shown)


def _key_name(word: str) -> str:
    """Returns Textual's name for a key as the user spelt it. Raises if it cannot be bound."""
    name = word.strip()
    if len(name) > 1:
        name = re.sub(r"^(?:ctrl|control|c)[-+]|^\^", "ctrl+", name.lower().replace(" ", ""))
    if word:  # a blank means the space key, but an empty text does not
        name = _SPELLINGS.get(name, name)
    if (len(name) == 1 and name.isprintable()) or name in _NAMED:
        return name
    if re.fullmatch(rf"ctrl\+[{_TAKEN_WITH_CTRL}]", name):
        raise InputError(f"{name} is taken by the terminal or the program")
    candidates = (known for known in _NAMED if "+" not in known or known[-1] == name[-1:])
    hint = suggestion(name, candidates)
    if not hint.endswith("?"):
        hint = "write one character, or a name such as f5, ctrl+r or pagedown"
    raise InputError(f'"{word}" is not a key; {hint}')


def handler_for(action: str, *targets: object) -> Callable[..., Any]:
    """Returns the method `do_ACTION` of the first target that has one."""
    for target in targets:
        handler: Callable[..., Any] | None = getattr(target, f"do_{action}", None)
        if handler:
            return handler
    raise LookupError(f"the action {action} has no handler")
