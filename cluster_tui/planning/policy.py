"""A site's working hours, and the hour that a clock change makes ambiguous."""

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
    """A policy gives a site's working hours, which a request can ask to stay out of."""

    zone: tzinfo | None = None
    """The hours are in this zone; None means this machine's zone."""
    hours: str = "09:00-19:00"
    days: str = "mon-fri"
    holidays: str = "none"

    def __str__(self) -> str:
        zone = self.zone or f"this machine's time ({datetime.now().astimezone().tzname()})"
        if self.holidays.strip().lower() in ("", "none"):
            return f"{self.days} {self.hours} in {zone}, with no holidays"
        return f"{self.days} {self.hours} in {zone}, except the holidays of {self.holidays}"

    def time_off(self, start: int, end: int) -> Spans:
        """Returns the spans outside the working hours. They hold only from `start` to `end`."""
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
    """Returns the numbers of the listed weekdays, with Monday as 0."""
    days: set[int] = set()
    for part in text.lower().split(","):
        ends = [name.strip()[:3] for name in part.split("-")]
        if len(ends) > 2 or not set(ends) <= set(WEEKDAYS):
            raise InputError(f"{text!r} is not a list of days, such as mon-fri or sun,tue-thu")
        first, last = WEEKDAYS.index(ends[0]), WEEKDAYS.index(ends[-1])
        days.update((first + step) % 7 for step in range((last - first) % 7 + 1))
    return days


@lru_cache(maxsize=16)
def calendar(code: str) -> Container[date]:
    """Returns the holidays of a country or a region, such as FR or DE-BY."""
    country, _, region = code.strip().upper().partition("-")
    if country in ("", "NONE"):
        return ()
    import holidays

    try:
        return holidays.country_holidays(country, subdiv=region or None)
    except (NotImplementedError, TypeError, ValueError):
        raise InputError(f"{code!r} is not a country, such as FR or DE-BY, or none") from None


def unambiguous_times(zone: tzinfo, start: int, end: int) -> Spans:
    """Returns all times except the hour that is repeated after the clocks go back."""

    def offset(moment: int) -> int:
        utc_offset = datetime.fromtimestamp(moment, zone).utcoffset() or timedelta()
        return int(utc_offset.total_seconds())

    repeated = []
    for day in range(start - DAY, end, DAY):
        new_offset = offset(day + DAY)
        set_back = offset(day) - new_offset
        if set_back > 0:
            # The offset falls, so it is negated for the bisection.
            seconds = bisect_left(range(day, day + DAY), -new_offset, key=lambda t: -offset(t))
            repeated.append((day + seconds, day + seconds + set_back))
    return between(repeated)
