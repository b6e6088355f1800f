"""The plan, which is everything that the planner has to say about one request."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice

from cluster_tui.model.cluster_queries import RESERVATIONS
from cluster_tui.model.forecast import Likely
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.node import is_mig_slice
from cluster_tui.model.text import counted
from cluster_tui.planning.alternatives import Alternative, nearest, trade_offs
from cluster_tui.planning.answer import Answer, Verdict, answer_for
from cluster_tui.planning.at_once import Room, rooms
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.diagnosis import why_not
from cluster_tui.planning.in_reservation import calendar_in, named_reservation, request_in
from cluster_tui.planning.node_calendar import Cause, NodeCalendar
from cluster_tui.planning.other_ways import other_ways
from cluster_tui.planning.request import EVERYTHING, Mode, PlanRequest
from cluster_tui.planning.search import Option, SlotSearch
from cluster_tui.planning.slot import Slot
from cluster_tui.planning.spans import covers

MOST_SLOTS = 10
BEHIND, FIRST = "behind", "first"
_MOST_LETTERS = 40
_WITHOUT_END = (Cause.ENDLESS, Cause.KEPT)


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    """A plan holds a request's slots, the best first, or the cause why there is none."""

    search: SlotSearch
    ranked: Sequence[tuple[Slot, Option]]
    remarks: Sequence[str]
    rooms: Sequence[Room] = ()
    cause: str = ""
    answer: Answer | None = None
    """The answer for a job is None until it is worked out."""
    alternatives: Sequence[Alternative] = ()
    finished: bool = False
    likely: Likely = Likely()  # noqa: RUF009 (immutable)

    @property
    def request(self) -> PlanRequest:
        return self.search.request

    @property
    def calendars(self) -> Sequence[ClusterCalendar]:
        return self.search.candidates.calendars

    @property
    def slot(self) -> Slot | None:
        return self.ranked[0][0] if self.ranked else None

    @property
    def can_reserve(self) -> bool:
        return all(calendar.rules.can_reserve for calendar in self.calendars)

    @property
    def is_for_a_job(self) -> bool:
        """Says whether the answer for a job matters more than the slots that could be reserved."""
        is_limited = self.answer is not None and self.answer.breach is not None
        return bool(self.request.nodes) and (is_limited or not self.can_reserve)

    def slot_named(self, name: str) -> Slot | None:
        """Returns the slot with this name, which is its rank, BEHIND, FIRST, or its words."""
        if name == BEHIND:
            return self.answer.slot if self.answer else None
        if name == FIRST:
            return self.slot_named(BEHIND if self.is_for_a_job else "0")
        ranked = {str(rank): slot for rank, (slot, _) in enumerate(self.ranked)}
        return (ranked | {each.words: each.slot for each in self.alternatives}).get(name)

    def changes_of(self, name: str) -> Mapping[str, str]:
        """Returns what the slot of this name changes in the request, if it is an alternative's."""
        return next((each.changes for each in self.alternatives if each.words == name), {})


def plans(calendars: Sequence[ClusterCalendar], request: PlanRequest) -> Iterator[Plan]:
    """Yields the plan several times, each time with more in it. The quick parts come first."""
    remarks = []
    if request.reservation:
        inside = named_reservation(calendars[0], request)
        calendars = [calendar_in(calendars[0], inside)]
        request = request_in(request, inside, must_fit=False)
        if inside.end and max(request.start, inside.start) + request.walltime > inside.end:
            remarks.append(f"The job would be ended early, with the reservation {inside.name}.")
    candidates = Candidates(calendars, request)
    search = SlotSearch(candidates, request)
    plan = Plan(search, list(islice(search.ranked(), MOST_SLOTS)), [*remarks, *_remarks(search)])
    if not plan.slot:
        plan = replace(plan, cause=why_not(search))
    yield plan
    answer = answer_for(calendars, request)
    plan = replace(plan, answer=answer)
    yield plan
    as_job = plan.is_for_a_job or any(calendar.snapshot.limits for calendar in calendars)
    plan = replace(plan, rooms=rooms(candidates, replace(request, as_job=as_job)))
    yield plan
    for alternative in _alternatives(plan, answer):
        if alternative:
            plan = replace(plan, alternatives=[*plan.alternatives, alternative])
        yield plan
    yield replace(plan, finished=True)


def _alternatives(plan: Plan, answer: Answer) -> Iterator[Alternative | None]:
    """Those for a job start sooner behind the queue. Those for a reservation need not wait."""
    search, slot = plan.search, plan.slot
    if plan.is_for_a_job:
        if answer.verdict is not Verdict.NOW and len(plan.calendars) == 1:
            yield from other_ways(plan.calendars[0], plan.request, answer)
        search, slot = answer.search, answer.slot
    if not slot:
        yield from nearest(search.candidates, search.request)
    elif plan.request.mode is not Mode.MAX:
        yield from trade_offs(search.candidates, search.request, slot)


def _named_or_counted(nodes: Collection[NodeCalendar]) -> str:
    names = compress_hosts(tuple(sorted(each.node.name for each in nodes)))
    return names if len(names) <= _MOST_LETTERS else counted(len(nodes), "node")


def _remarks(search: SlotSearch) -> Iterator[str]:
    """Yields the assumptions that the user should know of."""
    claimed: dict[Cause, set[NodeCalendar]] = defaultdict(set)
    for offer, _ in search.openings():
        for claim in offer.node_calendar.claims:
            if claim.cause in _WITHOUT_END:
                claimed[claim.cause].add(offer.node_calendar)
    if endless := claimed[Cause.ENDLESS]:
        where = _named_or_counted(endless)
        yield f"Jobs with no known end, on {where}, are assumed to keep running."
    if kept := claimed[Cause.KEPT]:
        where = _named_or_counted(kept)
        yield f"The scheduler keeps {where} for waiting jobs that it does not name."
    if any(
        RESERVATIONS.name in (calendar.snapshot.about.hidden or ())
        for calendar in search.candidates.calendars
    ):
        yield "Other users' reservations are hidden, and may be in the way."
    candidates = search.candidates
    need, nodes = search.request.need, (each.node_calendar for each in candidates.groups[0].members)
    if need.gpus and not need.gpu_type and any(any(map(is_mig_slice, each.gpus)) for each in nodes):
        yield "MIG slices are left out, but a job that names no type of GPU may be given one."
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
