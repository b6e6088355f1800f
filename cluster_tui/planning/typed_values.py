"""Parses walltimes, dates and sizes as people type them. Bad text raises InputError."""

import re
import shlex
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from zoneinfo import ZoneInfo, available_timezones

from cluster_tui.model.errors import InputError
from cluster_tui.model.units import DAY, HOUR, LATEST_TIME, MIB, MINUTE
from cluster_tui.planning.policy import WEEKDAYS

LONGEST_WINDOW = 366 * DAY
_YES, _NO = ("y", "ye", "yes", "true"), ("n", "no", "false")
_UNITS = {
    **dict.fromkeys(("w", "week"), 7 * DAY),
    **dict.fromkeys(("d", "day"), DAY),
    **dict.fromkeys(("h", "hr", "hour"), HOUR),
    **dict.fromkeys(("m", "min", "minute"), MINUTE),
    **dict.fromkeys(("s", "sec", "second"), 1),
}
_PART = r"(\d{1,9}(?:\.\d{1,9})?) *([a-z]+) *"
_CLOCK = re.compile(r"(?:(\d{1,6})-)?(\d{1,6})(?::(\d\d?))?(?::(\d\d?))?", re.ASCII)
_DAY_AND_TIME = re.compile(r"([a-z]+)? *(?:at +)?(?:(\d\d?):(\d\d)(?::(\d\d))?)?", re.ASCII)
_LOOSE_DATE = re.compile(r"(\d{4})[-/](\d\d?)[-/](\d\d?)(?:[ t_]+(\d\d?)(?=:))?", re.ASCII)
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) *(?:([kmgt])(?:i?b)?)?", re.ASCII)
_NAME = re.compile(r"(?:[^,\s\[]|\[[^\]]*\]?)+")  # a host list has commas inside its brackets
_MOST_NAMES = 1_000
_DAY_NAMES = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")


def parse_duration(text: str) -> int:
    """Returns the seconds. A spelling that schedulers read differently is refused."""
    text = " ".join(text.lower().split())
    if clock := _CLOCK.fullmatch(text):
        days, hours, minutes, seconds = clock.groups()
        if days is None and minutes is None:
            raise InputError(
                f"{text} is hours on OAR, minutes on Slurm and seconds on PBS; "
                f"write {text}h, {text}m or {text}s"
            )
        if days is None and seconds is None:
            raise InputError(
                f"{text} is hours and minutes on OAR, but minutes and seconds elsewhere; "
                f"write {int(hours)}h{minutes}m ({text}:00) or {int(hours)}m{minutes}s"
            )
        amounts = zip((days, hours, minutes, seconds), (DAY, HOUR, MINUTE, 1), strict=True)
        return sum(int(amount or 0) * unit for amount, unit in amounts)
    spelt = re.sub(r"(?<=\dh)(\d\d)$", r"\1m", text)  # 1h30
    if re.fullmatch(f"(?:{_PART})+", spelt, re.ASCII):
        parts = [(float(amount), _unit_seconds(unit)) for amount, unit in re.findall(_PART, spelt)]
        if all(unit for _, unit in parts):
            return round(sum(amount * unit for amount, unit in parts))
    raise InputError(f"{text!r} is not a duration, such as 90m, 1d12h, 2:00:00 or 1-12:00:00")


def _unit_seconds(name: str) -> int:
    """Returns the seconds in a unit such as "h" or "hours", or 0 if there is no such unit."""
    singular = name.removesuffix("s") if len(name) > 2 else name
    return _UNITS.get(singular, 0)


def parse_moment(text: str, now: int, after: int) -> int:
    """Returns the epoch time. A time of day or a weekday means the first one from `after` on."""
    typed, text = text.strip(), " ".join(text.lower().split())
    if text == "now":
        return now
    if text.removeprefix("now").lstrip().startswith("+"):
        return now + parse_duration(text.partition("+")[2])
    if re.fullmatch(r"@?\d{9,12}(\.\d*)?", text, re.ASCII):
        return min(int(float(text.lstrip("@"))), LATEST_TIME)
    text, zone = _split_zone(text)
    try:
        if text and (match := _DAY_AND_TIME.fullmatch(text)):
            clock = time(*(int(part or 0) for part in match.groups()[1:4]))  # type: ignore[arg-type]
            moment = datetime.combine(_day(match[1], clock, now, after, zone), clock)
        else:
            moment = datetime.fromisoformat(_LOOSE_DATE.sub(_padded, text, count=1).upper())
        return int(moment.timestamp()) if moment.tzinfo else _local_to_epoch(moment, zone)
    except (ValueError, OverflowError, OSError):
        raise InputError(
            f"{typed!r} is not a date, such as 2027-01-04 19:00, 19:00, tomorrow 9:00 or +2h"
        ) from None


def _split_zone(text: str) -> tuple[str, tzinfo | None]:
    """Splits a trailing time zone, if there is one, from the text."""
    rest, _, last = text.rpartition(" ")
    if rest and last in ("utc", "gmt"):
        return rest, UTC
    if rest and "/" in last and last[0].isalpha():
        names = (name for name in available_timezones() if name.lower() == last)
        if name := next(names, None):
            return rest, ZoneInfo(name)
    return text, None


def _padded(match: re.Match[str]) -> str:
    year, month, day, hour = match.groups()
    return f"{year}-{month:0>2}-{day:0>2}" + (f" {hour:0>2}" if hour else "")


def _day(name: str | None, clock: time, now: int, after: int, zone: tzinfo | None) -> date:
    if name in ("today", "tomorrow"):
        today = datetime.fromtimestamp(now, zone).date()
        return today if name == "today" else today + timedelta(days=1)
    first = datetime.fromtimestamp(after, zone)
    day = first.date()
    if clock < first.time().replace(second=0):
        day += timedelta(days=1)
    if name is None:
        return day
    weekday = (WEEKDAYS if name in WEEKDAYS else _DAY_NAMES).index(name)
    return day + timedelta(days=(weekday - day.weekday()) % 7)


def _local_to_epoch(moment: datetime, zone: tzinfo | None) -> int:
    """Converts a local time, and refuses one that a clock change skips or repeats."""
    first, second = (int(moment.replace(tzinfo=zone, fold=fold).timestamp()) for fold in (0, 1))
    if first > second:
        raise InputError(f"there is no {moment:%Y-%m-%d %H:%M}: the clocks skip it")
    if first < second:
        both = (
            datetime.fromtimestamp(t, UTC).astimezone(zone).isoformat() for t in (first, second)
        )
        raise InputError(f"{moment:%Y-%m-%d %H:%M} comes twice; write {' or '.join(both)}")
    return first


def parse_size(text: str) -> int:
    if not (match := _SIZE.fullmatch(text.strip().lower())):
        raise InputError(f"{text!r} is not a size, such as 500M or 64G")
    if not match[2]:
        raise InputError(f"{match[1]} has no unit; write {match[1]}M or {match[1]}G")
    power = "kmgt".index(match[2]) + 1
    unit: int = 1024**power
    return round(float(match[1]) * unit)


def parse_count(text: str, least: int = 1) -> int:
    if not re.fullmatch(r"\d{1,9}", text.strip(), re.ASCII) or int(text) < least:
        raise InputError(f"{text!r} is not a whole number from {least} on")
    return int(text)


def parse_walltime(text: str) -> int:
    seconds = parse_duration(text) if text.strip("0: ") else 0
    if not 0 < seconds <= LONGEST_WINDOW:
        raise InputError("a walltime is from one second to a year")
    return seconds


def parse_memory(text: str) -> int:
    """Returns the bytes, rounded up to whole megabytes, in which schedulers count."""
    if (size := parse_size(text)) < MIB:
        raise InputError(f"{text} is less than 1M")
    return -(-size // MIB) * MIB


def parse_gpus(text: str) -> tuple[str, int]:
    """Returns the type and the count from a text such as "2", "a100", "a100:2" or "gpu:a100:2"."""
    name, _, count = re.sub("^gpu:", "", text, flags=re.IGNORECASE).rpartition(":")
    if not name and not count.strip("-.0123456789"):
        return "", parse_count(count, 0)
    return (name.strip(), parse_count(count)) if name else (count.strip(), 1)


def parse_yes(text: str) -> bool:
    if text.lower() not in (*_YES, *_NO):
        raise InputError("write yes or no")
    return text.lower() in _YES


def parse_names(text: str) -> tuple[str, ...]:
    if len(names := _NAME.findall(one_line(text))) > _MOST_NAMES:
        raise InputError(f"more than {_MOST_NAMES:,} names; write a range, as in cpu[01-64]")
    return tuple(names)


def parse_features(text: str) -> tuple[tuple[str, ...], ...]:
    """Returns groups of features. A node must have one feature of each group."""
    text = re.sub(r" *\| *", "|", one_line(text))
    groups = (tuple(filter(None, group.split("|"))) for group in re.split(r"[,&\s]+", text))
    return tuple(group for group in groups if group)


def one_line(text: str) -> str:
    if not text.isprintable():
        raise InputError("it holds a line break, or a character that cannot be shown")
    return text


def parse_options(text: str) -> tuple[str, ...]:
    try:
        return tuple(shlex.split(one_line(text)))
    except ValueError as error:
        raise InputError(str(error).lower()) from None
