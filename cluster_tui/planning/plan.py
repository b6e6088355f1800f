"""The plan, which is everything that the planner has to say about one request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS, RESERVATIONS
from cluster_tui.model.hosts import compress_hosts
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
    """This is the answer once the waiting jobs have had their turn."""

    slot: Slot | None
    complete: bool
    """If false, some jobs were hidden or not placed, and the true start may be later."""
    option: Option | None


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A plan holds a request's slots, the best first, or the cause why there is none."""

    search: SlotSearch
    ranked: Sequence[tuple[Slot, Option]]
    remarks: Sequence[str]
    rooms: Sequence[Room] = ()
    cause: str = ""
    behind: Behind | None = None
    """The answer behind the queue is None until it is worked out."""
    alternatives: Sequence[Alternative] = ()
    finished: bool = False

    @property
    def request(self) -> PlanRequest:
        return self.search.request

    @property
    def calendars(self) -> Sequence[ClusterCalendar]:
        return self.search.candidates.calendars

    @property
    def slot(self) -> Slot | None:
        return self.ranked[0][0] if self.ranked else None

    def slot_named(self, name: str) -> Slot | None:
        """Returns the slot with this name, which is its rank or BEHIND."""
        if name == BEHIND:
            return self.behind.slot if self.behind else None
        return {str(rank): slot for rank, (slot, _) in enumerate(self.ranked)}.get(name)


def plans(calendars: Sequence[ClusterCalendar], request: PlanRequest) -> Iterator[Plan]:
    """Yields the plan several times, each time with more in it. The quick parts come first."""
    candidates = Candidates(calendars, request)
    search = SlotSearch(candidates, request)
    plan = Plan(search, list(islice(search.ranked(), MOST_SLOTS)), list(_remarks(search)))
    if not plan.slot:
        plan = replace(plan, cause=why_not(search))
    yield plan
    plan = replace(plan, rooms=rooms(candidates, request))
    yield plan
    if slot := plan.slot:
        plan = replace(plan, behind=_behind(search))
        yield plan
        tries = iter(()) if request.mode is Mode.MAX else trade_offs(candidates, request, slot)
    else:
        tries = nearest(candidates, request)
    for alternative in tries:
        if alternative:
            plan = replace(plan, alternatives=[*plan.alternatives, alternative])
        yield plan
    yield replace(plan, finished=True)


def _behind(search: SlotSearch) -> Behind:
    """Searches again, after placing the waiting jobs that compete for the same nodes."""
    used: dict[ClusterCalendar, set[str]] = {}
    for offer, _ in search.openings():
        used.setdefault(offer.calendar, set()).add(offer.partition.name)
    placed = {calendar: behind_queue(calendar, partitions) for calendar, partitions in used.items()}
    seen = all(
        calendar.snapshot.has(JOBS) and not calendar.snapshot.jobs_hidden for calendar in used
    )
    calendars = [
        placed[calendar][0] if calendar in placed else calendar
        for calendar in search.candidates.calendars
    ]
    second_search = SlotSearch(Candidates(calendars, search.request), search.request)
    slot, option = next(second_search.ranked(), (None, None))
    all_placed = all(complete for _, complete in placed.values())
    return Behind(slot, seen and all_placed, option)


def _remarks(search: SlotSearch) -> Iterator[str]:
    """Yields the assumptions that the user should know of."""
    offers = (offer for offer, _ in search.openings())
    endless = {
        offer.node_calendar
        for offer in offers
        for claim in offer.node_calendar.claims
        if claim.cause is Cause.ENDLESS
    }
    if endless:
        names = compress_hosts(tuple(sorted(each.node.name for each in endless)))
        where = names if len(names) <= _MOST_LETTERS else counted(len(endless), "node")
        yield f"Jobs with no known end, on {where}, are assumed to keep running."
    if any(
        RESERVATIONS.name in (calendar.snapshot.about.hidden or ())
        for calendar in search.candidates.calendars
    ):
        yield "Other users' reservations are hidden, and may be in the way."
    candidates = search.candidates
    if search.request.charter:
        yield from _working_hours(candidates.calendars)
    skipped = [
        partition.name
        for calendar in candidates.calendars
        for partition in calendar.snapshot.partitions
        if calendar.rules.identity.admitted_to(partition) is None
        and not candidates.named_partitions
    ]
    if skipped:
        yield f"Left out, as your access is not known: {', '.join(skipped)}. Name one to use it."


def _working_hours(calendars: Sequence[ClusterCalendar]) -> Iterator[str]:
    """Yields the working hours that were assumed, as no scheduler reports them."""
    policies = {calendar.name: str(calendar.rules.policy) for calendar in calendars}
    for policy in dict.fromkeys(policies.values()):
        names = [name for name in policies if policies[name] == policy]
        where = "" if len(names) == len(policies) else f" on {', '.join(names)}"
        yield f"Working hours{where} are taken to be {policy} (the settings policy_*)."


def funk_slots(search: SlotSearch, most: int = MOST_SLOTS) -> Iterator[tuple[int, Counter[str]]]:
    """Yields the window's start and the first moments at which a node comes free, as funk does.

    Each moment comes with the number of nodes of each element that could start then.
    """
    request = search.request
    openings = list(search.openings())
    elements = list(EVERYTHING)
    for offer, _ in openings:
        elements += [offer.calendar.name, offer.partition.name]
    freed_at = {start for _, spans in openings for start, _ in spans}
    for moment in sorted({request.start} | freed_at)[:most]:
        if moment + request.walltime <= request.end:
            ready = {
                (name, offer.node_calendar)
                for offer, spans in openings
                if covers(spans, moment)
                for name in (*EVERYTHING, offer.calendar.name, offer.partition.name)
            }
            counts = Counter({name: 0 for name in elements if name})
            counts.update(name for name, _ in ready if name)
            yield moment, counts
