"""Which past jobs to show: of what period, and whose."""

import re
import time
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.model.errors import InputError
from cluster_tui.model.job import Job
from cluster_tui.model.units import DAY, format_time
from cluster_tui.planning.typed_values import parse_duration, parse_moment

USUAL_DAYS = 7
_LONGEST = 3_660 * DAY
_LONG_UNITS = {"w|weeks?": 7, "mo|months?": 30, "y|years?": 365}
_EVERYONE = ("all", "everyone")


class Period(NamedTuple):
    since: int
    until: int | None = None
    """Without an end, it has the jobs that are still active too."""
    users: tuple[str, ...] = ()
    accounts: tuple[str, ...] = ()
    """An empty list of users or of accounts stands for all."""

    @classmethod
    def read(
        cls, since: str, until: str, now: int, users: tuple[str, ...], accounts: tuple[str, ...]
    ) -> "Period":
        """Without a start, it is the usual number of days before the end."""
        end = past_moment(until, now) if until else None
        start = past_moment(since, now) if since else (end or now) - USUAL_DAYS * DAY
        if start >= (end or now + 1):
            raise InputError("the period starts at or after its end; a bare date means its 00:00")
        if now - start > _LONGEST:
            raise InputError("a period can reach back ten years at most")
        for name in (*users, *accounts):
            if not re.fullmatch(r"\w[\w.@$+-]*", name):
                raise InputError(f"{name!r} is not the name of a user or an account")
        accounts = tuple(name.lower() for name in accounts)
        return cls(start, end if end and end < now else None, users, accounts)

    @classmethod
    def typed(cls, text: str, now: int, user: str) -> "Period":
        """Reads `30d`, or `DATE..DATE`, beside `user:NAME`, `account:NAME` or `all`."""
        named: dict[str, tuple[str, ...]] = {"user": (), "account": ()}
        times = []
        for word in text.split():
            kind, _, names = word.partition(":")
            if kind.lower() in named:
                named[kind.lower()] += tuple(names.split(","))
            elif word.lower() not in _EVERYONE:
                times.append(word)
        is_for_others = len(times) < len(text.split()) or not user
        since, _, until = map(str.strip, " ".join(times).partition(".."))
        users = named["user"] if is_for_others else (user,)
        return cls.read(since, until, now, users, named["account"])

    def has(self, job: Job) -> bool:
        """A job belongs to the period in which it ended. An empty name is not known, and fits."""
        if job.user and self.users and job.user not in self.users:
            return False
        if self.accounts and job.account.lower() not in self.accounts:
            return False
        if job.active:
            return self.until is None
        return self.since <= (job.end or job.submit or self.since) < (self.until or 2**62)

    def words(self, now: float) -> str:
        since = format_time(self.since, now)
        if not self.until:
            return f"since {since}"
        until = format_time(self.until, now)
        return f"from {since} to {until if ' ' in until else f'{until} today'}"


def past_moment(text: str, now: int) -> int:
    """Reads a time ago, such as 2d, or a date. A time of day or a weekday is the last one."""
    words = " ".join(text.lower().split())
    if words.startswith("yesterday"):
        return parse_moment(words.replace("yesterday", "today"), now - DAY, now - DAY)
    if re.fullmatch(r"\d{4}-\d\d?", words):  # a month, and not Slurm's days and hours
        return parse_moment(f"{words}-01", now, now)
    ago = re.sub(r"^(now ?)?-| ago$", "", words)
    for unit, days in _LONG_UNITS.items():
        if count := re.fullmatch(rf"(\d{{1,4}}) ?(?:{unit})", ago):
            return now - int(count[1]) * days * DAY
    this_year = time.localtime(now).tm_year
    for year in (this_year, this_year - 1):  # "30 Dec", as we print it
        with suppress(ValueError):
            if (day := int(time.mktime(time.strptime(f"{words} {year}", "%d %b %Y")))) <= now:
                return day
    if ":" not in ago:
        with suppress(InputError):
            return now - parse_duration(ago)
    days = 7 if re.match("[a-z]", words) else 1
    try:
        return parse_moment(text, now, now - days * DAY + 60)
    except InputError:
        raise InputError(
            f"{text.strip()!r} is neither a time ago, such as 2d, nor a date, such as 2027-01-04"
        ) from None
