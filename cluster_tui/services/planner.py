"""One cluster as the planner sees it: its latest snapshot, its rules, and who the user is there."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Booking
from cluster_tui.model.cluster_queries import JOBS, RESERVATIONS
from cluster_tui.model.errors import MissingError, SchedulerError
from cluster_tui.model.limits import ASSOCIATIONS, LIMIT_LISTS, LimitList
from cluster_tui.model.query import ListQuery
from cluster_tui.model.units import DAY
from cluster_tui.model.user_queries import SchedulerIdentity, UnixGroups
from cluster_tui.planning.cluster_calendar import ClusterCalendar, PlanningRules
from cluster_tui.planning.limits.own import holders_of
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.limits.waiting import held_by_limits, sharing_limits
from cluster_tui.planning.request import WINDOW, PlanRequest
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.services.cluster.cluster import Cluster
from cluster_tui.services.local_time import cluster_zone, working_hours
from cluster_tui.services.source import Origin

_CALENDAR_MAX_AGE = 60  # seconds for which a calendar is reused

_MOST_RIVALS = 50


class Planner:
    def __init__(self, cluster: Cluster, reserver: Reserver | None, rules: PlanningRules) -> None:
        self.cluster = cluster
        self.reserver = reserver
        self.rules = rules
        self._calendar: ClusterCalendar | None = None

    @classmethod
    async def open(cls, cluster: Cluster) -> "Planner":
        """Makes a planner, at the cost of a few small commands. Call it after the first poll."""
        scheduler = await cluster.scheduler()
        source, snapshot, user = cluster.source, cluster.snapshot, cluster.user
        zone = cluster_zone(source)
        memberships: dict[str, Sequence[str]] = {}
        if source.origin is Origin.LIVE and scheduler.has_shell and not source.anonymizer:
            memberships["user"] = [user]
            with suppress(SchedulerError):
                if groups := await cluster.need(UnixGroups(user)):
                    memberships["group"] = groups
        identity = Identity(user, memberships)
        if not source.anonymizer:
            identity = await cluster.need(SchedulerIdentity(identity))
        elif cluster.can_answer(ASSOCIATIONS):
            listed = (await cluster.collect([ASSOCIATIONS], needed=())).records(ASSOCIATIONS)
            identity = identity.with_associations(listed)
        timing = await scheduler.timing_rules(cluster, snapshot, zone)
        if source.settings.gap is not None:
            timing = replace(timing, gap=source.settings.gap)
        policy = working_hours(source, snapshot, zone or timing.clock_zone)
        reserver = await scheduler.reserver(cluster, snapshot, zone)
        await cluster.collect(list(filter(cluster.can_answer, LIMIT_LISTS)), needed=())
        await _collect_limits_of_rivals(cluster, identity)
        can_reserve = reserver is not None and reserver.is_open_to(identity)
        return cls(cluster, reserver, PlanningRules(timing, identity, policy, zone, can_reserve))

    @property
    def name(self) -> str:
        return self.cluster.snapshot.name

    @property
    def now(self) -> int:
        return int(self.cluster.now())

    @property
    def lead(self) -> int:
        return self.rules.timing.lead

    def handle(self, booking: Booking) -> str:
        """Returns the name that a job must give to run in the booking."""
        return self.reserver.handle(booking.id) if self.reserver else booking.id

    def check_changeable(self) -> None:
        self.cluster.source.check_changeable(self.name)

    async def refresh(self, *queries: ListQuery[Any]) -> None:
        for query in queries:
            if (error := await self.cluster.fetch(query)) and not isinstance(error, MissingError):
                raise error

    async def refresh_list(self, *, as_job: bool) -> None:
        """Asks again for the list that has such a booking: the jobs, or the reservations."""
        await self.refresh(JOBS if as_job else RESERVATIONS)

    def calendar(self, until: int) -> ClusterCalendar:
        """Returns a calendar that reaches `until`.

        It is slow for a new snapshot, so use a thread.
        """
        calendar, snapshot, now = self._calendar, self.cluster.snapshot, self.now
        if (
            not calendar
            or calendar.snapshot is not snapshot
            or calendar.horizon < until
            or now > calendar.now + _CALENDAR_MAX_AGE
        ):
            calendar = self._calendar = ClusterCalendar.of(
                snapshot, self.rules, now, max(until, now + WINDOW) + DAY
            )
        return calendar


def now_and_lead(planners: Sequence[Planner]) -> tuple[int, int]:
    """Returns the time, and how far ahead a booking on any of these clusters must start."""
    return max(planner.now for planner in planners), max(planner.lead for planner in planners)


def without_absent(request: PlanRequest, absent: Collection[str]) -> PlanRequest:
    """Drops the clusters that have not answered from those that the request avoids.

    Raises SchedulerError if the request asks for one of them.
    """
    absent_names = {name.lower() for name in absent}
    wanted = [element.name for element in request.elements]
    wanted += [name for name, _ in request.subnets]
    for name in wanted:
        if name.lower() in absent_names:
            raise SchedulerError(f"{name} has not answered, so it cannot be planned on")
    avoided = tuple(name for name in request.avoided if name.lower() not in absent_names)
    return replace(request, avoided=avoided)


def calendars_for(planners: Sequence[Planner], request: PlanRequest) -> list[ClusterCalendar]:
    return [planner.calendar(request.end) for planner in planners]


async def _collect_limits_of_rivals(cluster: Cluster, identity: Identity) -> None:
    """Whether a job that waits for a limit of ours goes first depends on its owner's limits too."""
    source, snapshot = cluster.source, cluster.snapshot
    if source.is_saved or source.anonymizer or "limits" not in snapshot.about.enforced:
        return
    use = LimitUse(snapshot, int(cluster.now()))
    held = sharing_limits(use, held_by_limits(use), holders_of(use, identity))
    users = list(dict.fromkeys(each.job.user for each in held if each.job.user != identity.user))
    if users:
        await cluster.collect([LimitList(",".join(users[:_MOST_RIVALS]))], needed=())
