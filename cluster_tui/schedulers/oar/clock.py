"""The zone in which an OAR server takes start times."""

from contextlib import suppress
from datetime import datetime, tzinfo
from typing import NamedTuple
from zoneinfo import ZoneInfo

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import SchedulerError
from cluster_tui.schedulers.answers import quoted
from cluster_tui.schedulers.documents import read_json

_ZONES = ("UTC", "Europe/Paris", "Europe/Athens", "Europe/Lisbon")


class Clock(NamedTuple):
    zone: tzinfo | None
    problem: str = ""
    """Why no start time can be given, if the zone is not known."""

    def spell(self, moment: int) -> str:
        return f"{datetime.fromtimestamp(moment, self.zone):%Y-%m-%d %H:%M:%S}"


async def ask_clock(run: Runner) -> Clock:
    """OAR names its zone only by an abbreviation; a wrong guess shows when a job is read back."""
    from dateutil.tz import tzlocal

    told = "a zone that it does not tell"
    with suppress(SchedulerError):
        document = read_json(await run(Command(("GET", "timezone.json"), "timezone.json")))
        told = str(document.get("timezone", told))
    for zone in (tzlocal(), *map(ZoneInfo, _ZONES)):
        if datetime.now(zone).tzname() == told:
            return Clock(zone)
    return Clock(
        None,
        f"OAR takes starts in its own time, {quoted(told)}; name that zone with "
        "--server-tz or the setting server_tz, as in Europe/Paris",
    )
