"""Single values as Slurm prints them. Each function raises ValueError for anything else."""

import re
import sys
from datetime import datetime
from functools import lru_cache

from cluster_tui.model.hosts import expand_hosts
from cluster_tui.model.text import clean
from cluster_tui.schedulers.numbers import count, epoch, quantity, task_count

ENV = {"SLURM_TIME_FORMAT": "%s", "SLURM_BITSTR_LEN": "0"}
"""With these variables Slurm prints times as epochs, and does not cut lists of tasks."""

_NOTHING = frozenset({"", "(null)", "N/A", "n/a", "n/s", "None", "NONE", "Unknown", "*"})
_ENDLESS = _NOTHING | {"UNLIMITED", "INFINITE", "NOT_SET", "INVALID", "Partition_Limit"}
_DURATION = re.compile(r"(?:(?:(\d+)-)?(\d+):)?(\d+):(\d\d)", re.ASCII)
_AMOUNT = re.compile(r"(\d{1,20}(?:\.\d+)?)([KMGTP]?)", re.ASCII | re.IGNORECASE)


@lru_cache(maxsize=8_192)
def word(text: str) -> str:
    """Cleans a name that many records share. Slurm's words for "no value" become empty."""
    return "" if text in _NOTHING else sys.intern(clean(text))


@lru_cache(maxsize=4_096)
def words(text: str) -> tuple[str, ...]:
    return tuple(filter(None, map(word, text.split(","))))


def hosts(text: str) -> tuple[str, ...]:
    return () if text in _NOTHING else expand_hosts(clean(text))


@lru_cache(maxsize=4_096)
def limit(text: str) -> int | None:
    return None if text in _ENDLESS else count(text)


def load(text: str) -> float | None:
    return None if text in _NOTHING else quantity(text)


def amount(text: str, unit: str = "") -> int:
    """Reads a number with a binary suffix, such as 62.50G. `unit` is the default suffix."""
    if not (match := _AMOUNT.fullmatch(text)):
        raise ValueError(f"{text[:20]!r} is not an amount")
    power = " KMGTP".index((match[2] or unit or " ").upper())
    return round(float(match[1]) * (1 << 10 * power))


@lru_cache(maxsize=4_096)
def duration(text: str) -> int | None:
    """Returns the seconds, or None where there is no finite value."""
    if text in _ENDLESS:
        return None
    if len(text) > 20 or not (match := _DURATION.fullmatch(text)):
        raise ValueError(f"{text[:20]!r} is not a duration")
    days, hours, minutes, seconds = (int(part or 0) for part in match.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


@lru_cache(maxsize=4_096)
def moment(text: str) -> int | None:
    """Reads epoch seconds, as we ask for them, or Slurm's default: local time with no zone."""
    if text in _NOTHING:
        return None
    return epoch(int(text) if text.isdigit() else datetime.fromisoformat(text))


def release(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"\d{1,4}", version)[:2]))


def index_count(text: str) -> int:
    """Counts the devices or CPUs in a list such as 0-2,5."""
    return 0 if text in _NOTHING else task_count(text)
