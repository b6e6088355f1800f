"""Numbers and times that every scheduler writes the same way. Anything else is a ValueError."""

import math
import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

from cluster_tui.model.units import LATEST_TIME

MAX_CORES_PER_NODE = 65_535
MAX_GPUS_PER_NODE = 4_096
_DATE = re.compile(r"\w{3} (\w{3}) +(\d+) (\d+):(\d+):(\d+) (\d{4})", re.ASCII)
_MONTHS = "JanFebMarAprMayJunJulAugSepOctNovDec"
_TASK_RANGE = re.compile(r"(\d{1,10})(?:-(\d{1,10})(?::([1-9]\d*))?)?", re.ASCII)


@lru_cache(maxsize=4_096)
def count(text: str, most: int = 2**63) -> int:
    if not (text.isascii() and text.isdigit()) or int(text) > most:
        raise ValueError(f"{text[:20]!r} is not a count up to {most:,}")
    return int(text)


def quantity(text: str) -> float:
    if not math.isfinite(value := float(text)) or value < 0:
        raise ValueError(f"{text[:20]!r} is not a quantity")
    return value


def task_count(text: str) -> int:
    """Counts the tasks in a list such as 1,5-9,100-200:10%3.

    If the list is cut short, only the tasks that it names are counted.
    """
    listed = text.partition("%")[0]
    ranges = listed.split(",")
    if listed.endswith("..."):
        ranges.pop()
    total = 0
    for part in ranges:
        if not (match := _TASK_RANGE.fullmatch(part)):
            raise ValueError(f"{text[:20]!r} is not a list of array tasks")
        first, last, step = int(match[1]), int(match[2] or match[1]), int(match[3] or 1)
        total += len(range(first, last + 1, step))
    return total


def clock_seconds(text: str) -> int:
    """Parses [[[D:]H:]M:]S, where the first number may be of any size."""
    parts = text.split(":")
    if len(parts) > 4:
        raise ValueError(f"{text[:20]!r} is not a duration")
    units = zip(reversed(parts), (1, 60, 3_600, 86_400), strict=False)
    return sum(count(part or "0", 2**32) * unit for part, unit in units)


def epoch(moment: datetime | float, zone: tzinfo | None = None) -> int | None:
    """Returns the seconds since the epoch, or None for 0, which stands for "not yet"."""
    seconds = moment.replace(tzinfo=zone).timestamp() if isinstance(moment, datetime) else moment
    if not 0 <= seconds < LATEST_TIME:
        raise ValueError(f"{moment} is not a time")
    return int(seconds) or None


def calendar_time(text: str, zone: tzinfo | None) -> int | None:
    """Parses a date such as Fri Dec 25 11:41:45 2026.

    strptime would not do, since its month names follow the locale.
    """
    if not (match := _DATE.fullmatch(text)) or match[1] not in _MONTHS:
        raise ValueError(f"{text[:30]!r} is not a date")
    day, hour, minute, second, year = map(int, match.groups()[1:])
    month = _MONTHS.index(match[1]) // 3 + 1
    return epoch(datetime(year, month, day, hour, minute, second), zone)


IN_UTC = {"TZ": "UTC"}
"""Commands get their times in UTC, since in a client's zone an hour can come twice."""


def in_utc(moment: int, form: str) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime(form)
