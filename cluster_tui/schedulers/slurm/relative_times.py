"""Times in a listing that was saved by hand with SLURM_TIME_FORMAT=relative."""

import re
from contextlib import suppress
from datetime import date, datetime, time, timedelta

from cluster_tui.model.command import Reply

_MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
_WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
_NEAR = {None: 0, "Ystday": -1, "Tomorr": 1}
_TIME = re.compile(
    r"(?P<key>\b(?:Start|End|Submit|Eligible)Time=|\[[\w.-]+@)"
    rf"(?:(?P<word>Ystday|Tomorr|{'|'.join(_WEEKDAYS)}) "
    rf"|(?P<day>\d\d?) (?P<month>{'|'.join(_MONTHS)}) )?"
    r"(?:(?P<clock>\d\d:\d\d(?::\d\d)?)|(?P<year>\d{4}))(?![^\s\]])"
)


def with_dates(reply: Reply, saved_at: float) -> Reply:
    """Rewrites the times in Slurm's usual form. `saved_at` says which day was today."""
    today = date.fromtimestamp(saved_at)

    def spelled(match: re.Match[str]) -> str:
        with suppress(ValueError):  # a job's name can look like a time
            if match["day"] or not match["year"]:
                clock = time.fromisoformat(match["clock"] or "00:00")
                return match["key"] + datetime.combine(_day(match, today), clock).isoformat()
        return match[0]

    return (_TIME.sub(spelled, line) for line in reply)


def _day(match: re.Match[str], today: date) -> date:
    """A weekday is one of the next six days, and a date without a year is in this year."""
    if match["day"]:
        year, month = int(match["year"] or today.year), _MONTHS.index(match["month"]) + 1
        return date(year, month, int(match["day"]))
    if match["word"] in _WEEKDAYS:
        return today + timedelta((_WEEKDAYS.index(match["word"]) - today.weekday()) % 7)
    return today + timedelta(_NEAR[match["word"]])
