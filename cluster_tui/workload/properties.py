"""DUCC's `key = value` files."""

import re
from pathlib import Path

from cluster_tui.model.errors import InputError
from cluster_tui.workload.lines import number_in, numbered_lines

_MOST_LINES = 10_000


class Properties:
    """Reads one file, and keeps its keys in lower case. Each error names the file and the key."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.values: dict[str, str] = {}
        self.heading: list[str] = []
        """The heading is the comments before the first key, which may be a licence."""
        for number, line in numbered_lines(path):
            if number > _MOST_LINES:
                raise InputError(f"{path} is over {_MOST_LINES:,} lines: too long for its kind")
            if not line.startswith("#"):
                self._add(number, line)
            elif not self.values:
                self.heading.append(line)

    def _add(self, number: int, line: str) -> None:
        key, equals, value = (part.strip() for part in line.partition("#")[0].partition("="))
        if not (equals and re.fullmatch(r"\S+", key)):
            raise InputError(f"{self.path}:{number}: {line[:40]!r} is not key = value")
        if self.values.setdefault(key.lower(), value) != value:
            raise InputError(f"{self.path}:{number}: {key} is set twice, to different values")

    def fault(self, key: str, message: str) -> InputError:
        return InputError(f"{self.path}: {key}: {message}")

    def get(self, key: str) -> str:
        return self.values.get(key.lower(), "")

    def text(self, key: str) -> str:
        """Returns the value of a key that must have one."""
        if not (value := self.get(key)):
            raise self.fault(key, "it has no value" if key.lower() in self.values else "missing")
        return value

    def words(self, key: str) -> list[str]:
        if not (words := self.text(key).replace(",", " ").split()):
            raise self.fault(key, "it has no value")
        return words

    def number(self, key: str, least: float, most: float) -> float:
        return self.checked(key, self.text(key), least, most)

    def count(self, key: str, most: int) -> int:
        if not (value := self.number(key, 1, most)).is_integer():
            raise self.fault(key, f"{value:g} is not a whole number")
        return int(value)

    def checked(self, key: str, text: str, least: float, most: float) -> float:
        """Parses `text` as a number within limits, and blames `key` if it is not one."""
        try:
            return number_in(text, least, most)
        except ValueError as error:
            raise self.fault(key, str(error)) from None
