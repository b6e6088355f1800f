"""One cluster as the planner sees it: its latest snapshot, its terms, and who the user is there."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Booking
from cluster_tui.model.errors import MissingError, SchedulerError
from cluster_tui.model.snapshot import Part
from cluster_tui.model.units import DAY
from cluster_tui.planning.cluster_calendar import ClusterCalendar, PlanningRules
from cluster_tui.planning.request import WINDOW, PlanRequest
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.services.collector import Collector
from cluster_tui.services.groups import look_up_groups
from cluster_tui.services.local_time import cluster_zone, working_hours
from cluster_tui.services.source import Origin

PARTS = (Part.PARTITIONS, Part.NODES, Part.ABOUT, Part.RESERVATIONS, Part.JOBS)
_FRESH = 60  # seconds for which a site's "now" will do


class Planner:
    def __init__(
        self, collector: Collector, reserver: Reserver | None, rules: PlanningRules
    ) -> None:
        self.collector = collector
        self.reserver = reserver
        self.rules = rules
        self._calendar: ClusterCalendar | None = None

    @classmethod
    async def open(cls, collector: Collector) -> "Planner":
        """After the first poll. Costs a few small commands, once."""
        source, scheduler, snapshot = (
            collector.source,
            await collector.scheduler(),
            collector.snapshot,
        )
        run, user, zone = source.side_run, collector.user, cluster_zone(source)
        memberships: dict[str, Sequence[str]] = {}
        if source.origin is Origin.LIVE and scheduler.has_shell and not source.anonymizer:
            memberships["user"] = [user]
            with suppress(SchedulerError):
                if groups := (await look_up_groups(run, [user])).get(user):
                    memberships["group"] = groups
        identity = Identity(user, memberships)
        if not source.anonymizer:
            identity = await scheduler.identity(run, snapshot, identity)
        timing = await scheduler.timing(run, snapshot, zone)
        if source.settings.gap is not None:
            timing = replace(timing, gap=source.settings.gap)
        policy = working_hours(source, snapshot, zone or timing.clock_zone)
        reserver = await scheduler.reserver(run, snapshot, zone)
        return cls(collector, reserver, PlanningRules(timing, identity, policy, zone))

    @property
    def name(self) -> str:
        return self.collector.snapshot.name

    @property
    def now(self) -> int:
        return int(self.collector.now())

    @property
    def lead(self) -> int:
        return self.rules.timing.lead

    def handle(self, booking: Booking) -> str:
        """What a job names to run in a booking."""
        return self.reserver.handle(booking.id) if self.reserver else booking.id

    def check_live(self) -> None:
        self.collector.source.check_changeable(self.name)

    async def refresh(self, *parts: Part) -> None:
        for part in parts:
            if (error := await self.collector.fetch(part)) and not isinstance(error, MissingError):
                raise error

    async def refresh_list(self, *, as_job: bool) -> None:
        """The one in which such a booking appears."""
        await self.refresh(Part.JOBS if as_job else Part.RESERVATIONS)

    def calendar(self, until: int) -> ClusterCalendar:
        """Slow for a new snapshot, so call it in a thread."""
        calendar, snapshot, now = self._calendar, self.collector.snapshot, self.now
        if (
            not calendar
            or calendar.snapshot is not snapshot
            or calendar.horizon < until
            or now > calendar.now + _FRESH
        ):
            calendar = self._calendar = ClusterCalendar.of(
                snapshot, self.rules, now, max(until, now + WINDOW) + DAY
            )
        return calendar


def clock(planners: Sequence[Planner]) -> tuple[int, int]:
    """The time, and how far ahead a booking on any of them must start."""
    return max(each.now for each in planners), max(each.lead for each in planners)


def without_absent(request: PlanRequest, absent: Collection[str]) -> PlanRequest:
    """Of clusters that have not answered: they cannot be asked for, and need not be avoided."""
    lower = {name.lower() for name in absent}
    for name in (*(each.name for each in request.elements), *(name for name, _ in request.subnets)):
        if name.lower() in lower:
            raise SchedulerError(f"{name} has not answered, so it cannot be planned on")
    return replace(request, avoided=tuple(n for n in request.avoided if n.lower() not in lower))


def calendars_for(planners: Sequence[Planner], request: PlanRequest) -> list[ClusterCalendar]:
    return [planner.calendar(request.end) for planner in planners]
