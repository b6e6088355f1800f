"""The occurrences of a reservation that repeats."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import islice, takewhile

from cluster_tui.model.node import Reservation
from cluster_tui.planning.spans import FOREVER, Span

_MOST = 20_000  # over two years of an hourly one


def occurrences(booking: Reservation, horizon: int, zone: tzinfo | None) -> list[Span]:
    """They keep their time of day when the clocks change. `zone` None is this machine's."""
    first = booking.start, FOREVER if booking.end is None else booking.end
    if not booking.rule or booking.end is None:
        return [first]
    try:
        starts = list(takewhile(horizon.__gt__, islice(_starts(booking, zone), _MOST)))
    except (ValueError, TypeError, OverflowError):  # it does repeat, and nobody can tell when
        return [(booking.start, FOREVER)]
    length = booking.end - booking.start
    return [first, *((start, start + length) for start in starts if start > booking.start)]


def _starts(booking: Reservation, zone: tzinfo | None) -> Iterator[int]:
    from dateutil import rrule, tz

    if "INTERVAL=0" in booking.rule:  # the library would never return
        raise ValueError(booking.rule)
    zone = (tz.gettz(booking.zone) if booking.zone else None) or zone
    on_the_clock = datetime.fromtimestamp(booking.start, zone).replace(tzinfo=None)
    for each in rrule.rrulestr(booking.rule, dtstart=on_the_clock, ignoretz=True):
        yield int(each.replace(tzinfo=zone).timestamp())
