"""Sizes, durations and times as people read them. Sizes are binary, as schedulers count."""

import re
import time
from functools import lru_cache

MIB = 2**20
GIB = 2**30
TIB = 2**40
MINUTE = 60
HOUR = 3_600
DAY = 86_400
LATEST_TIME = 253_370_000_000
"""This epoch time is in the year 9999. The calendar functions fail soon after."""


@lru_cache(maxsize=4_096)
def format_size(size: int) -> str:
    """Returns at most five characters. It rounds down, so free memory is never overstated."""
    if size >= 10_000 * TIB:
        return f"{size // 2**50}P"
    if size >= 10_000 * GIB:
        return f"{size // TIB}T"
    if 0 < size < GIB:
        return f"{size // MIB}M"
    return f"{10 * size // GIB / 10:g}G" if size < 10 * GIB else f"{size // GIB}G"


def format_duration(seconds: float) -> str:
    """Returns the two largest units, as in 45s, 12m, 3h05m, 2d or 2d4h."""
    days, rest = divmod(max(0, int(seconds)), DAY)
    hours, rest = divmod(rest, HOUR)
    minutes, rest = divmod(rest, MINUTE)
    if days:
        return f"{days}d{hours}h" if hours and days < 100 else f"{days}d"
    if hours:
        return f"{hours}h{minutes:02}m" if minutes else f"{hours}h"
    return f"{minutes}m" if minutes else f"{rest}s"


def spell_duration(seconds: int) -> str:
    """Returns the exact duration in a form that can be typed, as in 1d12h or 2h05m."""
    days, rest = divmod(seconds, DAY)
    amounts = zip((days, rest // HOUR, rest % HOUR // MINUTE, rest % MINUTE), "dhms", strict=True)
    text = "".join(f"{amount}{unit}" for amount, unit in amounts if amount) or "0s"
    return re.sub(r"h(\dm)", r"h0\1", text)


def clock_duration(seconds: int) -> str:
    """Returns H:MM:SS, which every scheduler reads alike."""
    return f"{seconds // HOUR}:{seconds % HOUR // MINUTE:02}:{seconds % MINUTE:02}"


def format_time(moment: float, now: float) -> str:
    """Returns the local time, with as much of the date as it takes to be unambiguous."""
    then, today = time.localtime(moment), time.localtime(now)
    if then[:3] == today[:3]:
        return time.strftime("%H:%M", then)
    if 0 < moment - now < 6 * DAY:
        return time.strftime("%a %H:%M", then)
    if abs(moment - now) < 180 * DAY:
        return time.strftime("%d %b %H:%M", then)
    return time.strftime("%Y-%m-%d %H:%M", then)


def format_zoned(moment: float, now: float) -> str:
    return f"{format_time(moment, now)} {time.localtime(moment).tm_zone}"


def format_full(moment: float) -> str:
    return time.strftime("%a %Y-%m-%d %H:%M:%S %Z", time.localtime(moment))


def format_distance(moment: float, now: float) -> str:
    span = format_duration(abs(moment - now))
    return f"in {span}" if moment > now else f"{span} ago"
