"""The occurrences of a reservation that repeats."""

from collections.abc import Iterator
from datetime import datetime, tzinfo
from itertools import islice, takewhile

from cluster_tui.model.node import Reservation
from cluster_tui.planning.spans import FOREVER, Span

_MOST_OCCURRENCES = 20_000  # an hourly reservation takes over two years to reach this


def occurrences(reservation: Reservation, horizon: int, zone: tzinfo | None) -> list[Span]:
    """Returns the reservation's spans: the first, and the repeats that start before the horizon.

    Repeats keep their time of day when the clocks change. A `zone` of None is this machine's.
    """
    first = reservation.start, FOREVER if reservation.end is None else reservation.end
    if not reservation.rule or reservation.end is None:
        return [first]
    try:
        all_starts = islice(_starts(reservation, zone), _MOST_OCCURRENCES)
        starts = list(takewhile(lambda start: start < horizon, all_starts))
    except (ValueError, TypeError, OverflowError):  # it repeats at times that we cannot work out
        return [(reservation.start, FOREVER)]
    length = reservation.end - reservation.start
    return [first, *((start, start + length) for start in starts if start > reservation.start)]


def _starts(reservation: Reservation, zone: tzinfo | None) -> Iterator[int]:
    from dateutil import rrule, tz

    if "INTERVAL=0" in reservation.rule:  # the library would never return
        raise ValueError(reservation.rule)
    if reservation.zone:
        zone = tz.gettz(reservation.zone) or zone
    local_start = datetime.fromtimestamp(reservation.start, zone).replace(tzinfo=None)
    for occurrence in rrule.rrulestr(reservation.rule, dtstart=local_start, ignoretz=True):
        yield int(occurrence.replace(tzinfo=zone).timestamp())
