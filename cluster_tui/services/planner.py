"""One cluster as the planner sees it: its latest snapshot, its terms, and who the user is there."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Holding
from cluster_tui.model.errors import MissingError, SchedulerError
from cluster_tui.model.snapshot import Part
from cluster_tui.model.units import DAY
from cluster_tui.planning.request import WINDOW, Request
from cluster_tui.planning.site import Customs, Site
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.services.collector import Collector
from cluster_tui.services.groups import look_up_groups
from cluster_tui.services.local_time import cluster_zone, working_hours
from cluster_tui.services.source import Origin

PARTS = (Part.PARTITIONS, Part.NODES, Part.ABOUT, Part.RESERVATIONS, Part.JOBS)
_FRESH = 60  # seconds for which a site's "now" will do


class Planner:
    def __init__(self, collector: Collector, reserver: Reserver | None, customs: Customs) -> None:
        self.collector = collector
        self.reserver = reserver
        self.customs = customs
        self._site: Site | None = None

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
        terms = await scheduler.terms(run, snapshot, zone)
        if source.settings.gap is not None:
            terms = replace(terms, gap=source.settings.gap)
        policy = working_hours(source, snapshot, zone or terms.clock_zone)
        reserver = await scheduler.reserver(run, snapshot, zone)
        return cls(collector, reserver, Customs(terms, identity, policy, zone))

    @property
    def name(self) -> str:
        return self.collector.snapshot.name

    @property
    def now(self) -> int:
        return int(self.collector.now())

    @property
    def lead(self) -> int:
        return self.customs.terms.lead

    def handle(self, holding: Holding) -> str:
        """What a job names to run in a booking."""
        return self.reserver.handle(holding.id) if self.reserver else holding.id

    def check_live(self) -> None:
        self.collector.source.check_changeable(self.name)

    async def refresh(self, *parts: Part) -> None:
        for part in parts:
            if (error := await self.collector.fetch(part)) and not isinstance(error, MissingError):
                raise error

    async def refresh_list(self, *, as_job: bool) -> None:
        """The one in which such a booking appears."""
        await self.refresh(Part.JOBS if as_job else Part.RESERVATIONS)

    def site(self, until: int) -> Site:
        """Slow for a new snapshot, so call it in a thread."""
        site, snapshot, now = self._site, self.collector.snapshot, self.now
        if (
            not site
            or site.snapshot is not snapshot
            or site.horizon < until
            or now > site.now + _FRESH
        ):
            site = self._site = Site.of(snapshot, self.customs, now, max(until, now + WINDOW) + DAY)
        return site


def clock(planners: Sequence[Planner]) -> tuple[int, int]:
    """The time, and how far ahead a booking on any of them must start."""
    return max(each.now for each in planners), max(each.lead for each in planners)


def without_absent(request: Request, absent: Collection[str]) -> Request:
    """Of clusters that have not answered: they cannot be asked for, and need not be avoided."""
    lower = {name.lower() for name in absent}
    for name in (*(each.name for each in request.elements), *(name for name, _ in request.subnets)):
        if name.lower() in lower:
            raise SchedulerError(f"{name} has not answered, so it cannot be planned on")
    return replace(request, avoided=tuple(n for n in request.avoided if n.lower() not in lower))


def sites_for(planners: Sequence[Planner], request: Request) -> list[Site]:
    return [planner.site(request.end) for planner in planners]
