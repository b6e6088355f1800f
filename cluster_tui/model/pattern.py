"""Regular expressions typed by a user, which may be half-written or may never finish."""

import gc
import re
import signal
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from types import FrameType

from cluster_tui.model.errors import InputError

MAX_LENGTH = 2_000
_SECONDS_PER_PATTERN = 0.1  # of CPU time
_SECONDS_PER_STRING = 1e-5  # more for each string tried; ordinary patterns need a twentieth
_BATCH = 1_000
_ESCAPE = re.compile(r"\\.")
_PLAIN_WORD = re.compile(r"[\w-]+", re.ASCII)


class PatternError(InputError):
    pass


class Pattern:
    """A regular expression that ignores case unless it holds a capital.

    It uses signals, so it works in the main thread only.
    """

    def __init__(self, text: str, *, whole: bool = False, exact_case: bool = False) -> None:
        self.text = text
        self.word = text.lower() if _PLAIN_WORD.fullmatch(text) else ""
        """Every match contains this lower-case text. It is empty unless the pattern is a word."""
        if len(text) > MAX_LENGTH:
            raise PatternError(f"a pattern can have at most {MAX_LENGTH:,} characters")
        letters = _ESCAPE.sub("", text)
        flags = re.NOFLAG if exact_case or letters != letters.lower() else re.IGNORECASE
        try:
            with warnings.catch_warnings(action="ignore"), _cpu_budget(text):
                compiled = re.compile(text, flags)
        except re.error as error:
            raise PatternError(f"{text} is not a valid pattern: {error.msg}") from error
        except (OverflowError, RecursionError, ValueError) as error:
            raise PatternError(f"{text} is not a valid pattern: {error}") from error
        self._key = text, whole, flags
        self.is_substring = bool(self.word and flags and not whole)
        """It matches just those ASCII strings that contain `word` once they are in lower case."""
        self._test = compiled.fullmatch if whole else compiled.search

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pattern) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key)

    def matching(self, strings: Sequence[str]) -> set[str]:
        matches: set[str] = set()
        with _cpu_budget(self.text) as budget:
            for start in range(0, len(strings), _BATCH):
                matches.update(filter(self._test, strings[start : start + _BATCH]))
                budget.deadline += _BATCH * _SECONDS_PER_STRING
        return matches


@dataclass(frozen=True)
class Names:
    """Matches exactly these strings."""

    names: frozenset[str]

    def matching(self, strings: Sequence[str]) -> set[str]:
        return set(self.names.intersection(strings))


@dataclass(frozen=True)
class AtLeast:
    """Matches NAME=COUNT, where the pattern matches the name and the count is high enough."""

    pattern: Pattern
    least: int

    def matching(self, strings: Sequence[str]) -> set[str]:
        parts = {text: text.rpartition("=") for text in strings}
        names = self.pattern.matching(list({name for name, _, _ in parts.values()}))
        return {
            text
            for text, (name, _, count) in parts.items()
            if name in names and int(count) >= self.least
        }


Matcher = Pattern | Names | AtLeast


class _Budget:
    def __init__(self) -> None:
        self.deadline = time.thread_time() + _SECONDS_PER_PATTERN


@contextmanager
def _cpu_budget(text: str) -> Iterator[_Budget]:
    """Interrupts `re`, which holds the interpreter while it matches but does heed signals."""
    budget = _Budget()

    def check(_signal: int, _frame: FrameType | None) -> None:
        # The timer counts every thread; a poll being parsed must not be charged to the pattern.
        if time.thread_time() > budget.deadline:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            raise PatternError(f"{text} takes too long to match; avoid a repeat inside a repeat")

    was_collecting = gc.isenabled()
    gc.disable()  # a full collection can take longer than the whole budget
    previous = signal.signal(signal.SIGVTALRM, check)
    signal.setitimer(signal.ITIMER_VIRTUAL, 0.02, 0.02)
    try:
        yield budget
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        # Never back to the default, under which a last tick on its way would end the process.
        signal.signal(signal.SIGVTALRM, previous or signal.SIG_IGN)
        if was_collecting:
            gc.enable()
