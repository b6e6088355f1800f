"""Times at which a site wants no long jobs, and times that its clock cannot name."""

import re
from bisect import bisect_left
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta, tzinfo
from functools import lru_cache

from cluster_tui.model.errors import InputError
from cluster_tui.model.units import DAY
from cluster_tui.planning.spans import Span, Spans, between

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
_HOURS = re.compile(r"(\d\d?)(?::([0-5]\d))? *- *(\d\d?)(?::([0-5]\d))?", re.ASCII)


@dataclass(frozen=True)
class Policy:
    """A site's working hours."""

    zone: tzinfo | None = None
    """None is this machine's."""
    hours: str = "09:00-19:00"
    days: str = "mon-fri"
    holidays: str = "none"

    def __str__(self) -> str:
        zone = self.zone or f"this machine's time ({datetime.now().astimezone().tzname()})"
        if self.holidays.strip().lower() in ("", "none"):
            return f"{self.days} {self.hours} in {zone}, with no holidays"
        return f"{self.days} {self.hours} in {zone}, except the holidays of {self.holidays}"

    def time_off(self, start: int, end: int) -> Spans:
        return between(self._working_hours(start, end))

    def _working_hours(self, start: int, end: int) -> Iterator[Span]:
        zone, days, holidays = self.zone, parse_days(self.days), calendar(self.holidays)
        opens, closes = parse_hours(self.hours)
        midnight = datetime.fromtimestamp(start - DAY, zone).replace(hour=0, minute=0, second=0)
        while midnight.timestamp() <= end:
            if midnight.weekday() in days and midnight.date() not in holidays:
                yield int((midnight + opens).timestamp()), int((midnight + closes).timestamp())
            midnight += timedelta(days=1)  # on the clock, so a day can have 23 or 25 hours


def parse_hours(text: str) -> tuple[timedelta, timedelta]:
    if match := _HOURS.fullmatch(text.strip()):
        opens, closes = (
            timedelta(hours=int(match[i]), minutes=int(match[i + 1] or 0)) for i in (1, 3)
        )
        if opens < closes <= timedelta(days=1):
            return opens, closes
    raise InputError(f"{text!r} is not a part of one day, such as 09:00-19:00")


def parse_days(text: str) -> set[int]:
    found: set[int] = set()
    for part in text.lower().split(","):
        ends = [name.strip()[:3] for name in part.split("-")]
        if len(ends) > 2 or not set(ends) <= set(WEEKDAYS):
            raise InputError(f"{text!r} is not a list of days, such as mon-fri or sun,tue-thu")
        first, last = WEEKDAYS.index(ends[0]), WEEKDAYS.index(ends[-1])
        found.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return found


@lru_cache(maxsize=16)
def calendar(code: str) -> Container[date]:
    country, _, region = code.strip().upper().partition("-")
    if country in ("", "NONE"):
        return ()
    import holidays

    try:
        return holidays.country_holidays(country, subdiv=region or None)
    except (NotImplementedError, TypeError, ValueError):
        raise InputError(f"{code!r} is not a country, such as FR or DE-BY, or none") from None


def unambiguous_times(zone: tzinfo, start: int, end: int) -> Spans:
    """All but the second of two hours that have the same time of day."""

    def offset(moment: int) -> int:
        return int(
            (datetime.fromtimestamp(moment, zone).utcoffset() or timedelta()).total_seconds()
        )

    repeated = []
    for day in range(start - DAY, end, DAY):
        if (set_back := offset(day) - (later := offset(day + DAY))) > 0:
            change = day + bisect_left(range(day, day + DAY), -later, key=lambda t: -offset(t))
            repeated.append((change, change + set_back))
    return between(repeated)
