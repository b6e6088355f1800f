"""All that is said about one request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.snapshot import Part
from cluster_tui.model.text import counted
from cluster_tui.planning.alternatives import Alternative, nearest, trade_offs
from cluster_tui.planning.at_once import Room, rooms
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.diagnosis import why_not
from cluster_tui.planning.node_calendar import Cause
from cluster_tui.planning.queue import behind_queue
from cluster_tui.planning.request import EVERYTHING, Mode, PlanRequest
from cluster_tui.planning.search import Option, SlotSearch
from cluster_tui.planning.slot import Slot
from cluster_tui.planning.spans import covers

MOST_SLOTS = 10
BEHIND = "behind"
_MOST_LETTERS = 40


class Behind(NamedTuple):
    """The answer once the jobs that wait have had their turn."""

    slot: Slot | None
    complete: bool
    """All of them were seen and placed. Otherwise the true start is not before this one."""
    option: Option | None


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    search: SlotSearch
    ranked: Sequence[tuple[Slot, Option]]
    remarks: Sequence[str]
    rooms: Sequence[Room] = ()
    cause: str = ""
    behind: Behind | None = None
    """None until it is worked out."""
    alternatives: Sequence[Alternative] = ()
    finished: bool = False

    @property
    def request(self) -> PlanRequest:
        return self.search.request

    @property
    def calendars(self) -> Sequence[ClusterCalendar]:
        return self.search.scope.calendars

    @property
    def slot(self) -> Slot | None:
        return self.ranked[0][0] if self.ranked else None

    def slot_named(self, name: str) -> Slot | None:
        """By its rank, or BEHIND."""
        if name == BEHIND:
            return self.behind.slot if self.behind else None
        return {str(rank): slot for rank, (slot, _) in enumerate(self.ranked)}.get(name)


def plans(calendars: Sequence[ClusterCalendar], request: PlanRequest) -> Iterator[Plan]:
    """The same plan again and again, each time with more in it; the quick parts come first."""
    scope = Candidates(calendars, request)
    search = SlotSearch(scope, request)
    plan = Plan(search, list(islice(search.ranked(), MOST_SLOTS)), list(_remarks(search)))
    yield (plan := replace(plan, cause="" if plan.slot else why_not(search)))
    yield (plan := replace(plan, rooms=rooms(scope, request)))
    if slot := plan.slot:
        yield (plan := replace(plan, behind=_behind(search)))
        tries = trade_offs(scope, request, slot) if request.mode is not Mode.MAX else iter(())
    else:
        tries = nearest(scope, request)
    for alternative in tries:
        if alternative:
            plan = replace(plan, alternatives=[*plan.alternatives, alternative])
        yield plan
    yield replace(plan, finished=True)


def _behind(search: SlotSearch) -> Behind:
    used: dict[ClusterCalendar, set[str]] = {}
    for offer, _ in search.openings():
        used.setdefault(offer.calendar, set()).add(offer.partition.name)
    placed = {calendar: behind_queue(calendar, partitions) for calendar, partitions in used.items()}
    seen = all(
        calendar.snapshot.has(Part.JOBS) and not calendar.snapshot.jobs_hidden for calendar in used
    )
    calendars = [
        placed[calendar][0] if calendar in placed else calendar
        for calendar in search.scope.calendars
    ]
    best = next(
        SlotSearch(Candidates(calendars, search.request), search.request).ranked(), (None, None)
    )
    return Behind(best[0], seen and all(complete for _, complete in placed.values()), best[1])


def _remarks(search: SlotSearch) -> Iterator[str]:
    offers = (offer for offer, _ in search.openings())
    endless = {o.host for o in offers for claim in o.host.claims if claim.cause is Cause.ENDLESS}
    if endless:
        names = compress_hosts(tuple(sorted(host.node.name for host in endless)))
        where = names if len(names) <= _MOST_LETTERS else counted(len(endless), "node")
        yield f"Jobs with no known end, on {where}, are assumed to keep running."
    if any(
        Part.RESERVATIONS in (calendar.snapshot.about.hidden or ())
        for calendar in search.scope.calendars
    ):
        yield "Other users' reservations are hidden, and may be in the way."
    scope = search.scope
    if search.request.charter:
        yield from _working_hours(scope.calendars)
    skipped = [
        partition.name
        for calendar in scope.calendars
        for partition in calendar.snapshot.partitions
        if calendar.rules.identity.admitted_to(partition) is None and not scope.named
    ]
    if skipped:
        yield f"Left out, as your access is not known: {', '.join(skipped)}. Name one to use it."


def _working_hours(calendars: Sequence[ClusterCalendar]) -> Iterator[str]:
    """No scheduler reports them, so the user must see which were assumed."""
    policies = {calendar.name: str(calendar.rules.policy) for calendar in calendars}
    for policy in dict.fromkeys(policies.values()):
        names = [name for name in policies if policies[name] == policy]
        where = "" if len(names) == len(policies) else f" on {', '.join(names)}"
        yield f"Working hours{where} are taken to be {policy} (the settings policy_*)."


def candidates(search: SlotSearch, most: int = MOST_SLOTS) -> Iterator[tuple[int, Counter[str]]]:
    """The first moments at which a node comes free, and how many of each element could start."""
    request = search.request
    rows = list(search.openings())
    changes = {start for _, spans in rows for start, _ in spans}
    for moment in sorted({request.start} | changes)[:most]:
        if moment + request.walltime <= request.end:
            names = {
                (name, offer.host)
                for offer, spans in rows
                if covers(spans, moment)
                for name in (*EVERYTHING, offer.calendar.name, offer.partition.name)
            }
            zeros = [
                *EVERYTHING,
                *(n for o, _ in rows for n in (o.calendar.name, o.partition.name)),
            ]
            counts = Counter(dict.fromkeys(filter(None, zeros), 0))
            counts.update(name for name, _ in names if name)
            yield moment, counts
