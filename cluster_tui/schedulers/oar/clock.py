"""The zone in which an OAR server takes start times."""

from contextlib import suppress
from datetime import datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cluster_tui.model.errors import MissingError
from cluster_tui.model.query import Query
from cluster_tui.schedulers.answering import Asker
from cluster_tui.schedulers.responses import quoted

_ZONES = ("UTC", "Europe/Paris", "Europe/Athens", "Europe/Lisbon")


class Clock(NamedTuple):
    zone: tzinfo | None
    problem: str = ""
    """Says why no start time can be given, if the zone is not known."""

    def spell(self, moment: int) -> str:
        return f"{datetime.fromtimestamp(moment, self.zone):%Y-%m-%d %H:%M:%S}"


class ZoneAbbreviation(Query[str]):
    """Asks for the server's time zone, such as CET. It is empty if the server does not say."""

    name = "time zone"


async def server_clock(asker: Asker, zone: tzinfo | None) -> Clock:
    """Guesses the zone from its abbreviation. A wrong guess shows when a job is read back."""
    if zone:
        return Clock(zone)
    from dateutil.tz import tzlocal

    abbreviation = "a zone that it does not tell"
    with suppress(MissingError):
        abbreviation = await asker.need(ZoneAbbreviation()) or abbreviation
    for guess in (tzlocal(), *map(ZoneInfo, _ZONES)):
        if datetime.now(guess).tzname() == abbreviation:
            return Clock(guess)
    return Clock(
        None,
        f"OAR takes starts in its own time, {quoted(abbreviation)}; name that zone with "
        "--server-tz or the setting server_tz, as in Europe/Paris",
    )
