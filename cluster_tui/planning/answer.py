"""The one answer for a job of the user's: behind the queue, at its priority, within its limits."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.limits import Measure
from cluster_tui.model.node import Reservation
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.diagnosis import Obstacle, objection, why_not
from cluster_tui.planning.in_reservation import calendar_in, request_in, usable_reservations
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import Breach
from cluster_tui.planning.limits.unknowns import unknowns_of
from cluster_tui.planning.limits.waiting import Turns, held_by_limits, sharing_limits
from cluster_tui.planning.limits.words import breach_sentence
from cluster_tui.planning.offers import MAY_PASS, Objection
from cluster_tui.planning.placer import Placer
from cluster_tui.planning.priority import Standing
from cluster_tui.planning.queue import behind_queue
from cluster_tui.planning.request import PlanRequest, RequestError
from cluster_tui.planning.rights import wrong_names
from cluster_tui.planning.search import Option, SlotSearch
from cluster_tui.planning.slot import Slot
from cluster_tui.planning.spans import FOREVER

_MOST_ROUNDS = 6


class Verdict(StrEnum):
    NOW = "now"
    LATER = "later"
    NEVER = "never"
    UNKNOWN = "unknown"


class Answer(NamedTuple):
    verdict: Verdict
    search: SlotSearch
    """This search has the waiting jobs in its calendars."""
    slot: Slot | None = None
    option: Option | None = None
    complete: bool = True
    """If false, some jobs were hidden or not placed, and the true start may be later."""
    breach: Breach | None = None
    """This limit holds the job now."""
    cause: str = ""
    """Says why there is no slot."""
    unknowns: Sequence[str] = ()
    """These sentences say what could not be counted."""

    @property
    def start(self) -> int:
        return self.slot.start if self.slot else FOREVER


def answer_for(calendars: Sequence[ClusterCalendar], request: PlanRequest) -> Answer:
    request = replace(request, as_job=True)
    if len(calendars) > 1:
        return answer_in(_search(calendars, request))
    calendar = calendars[0]
    for _, words in wrong_names(calendar, request.account, request.qos, request.particulars):
        cause = words[0].upper() + words[1:] + ("" if words.endswith("?") else ".")
        return _hopeless(_search(calendars, request), Obstacle(Objection.BARRED, cause))
    answers = [answer_in(search := _in_usual_partitions(calendar, request))]
    holder = calendar.holder("", request.account, request.qos)
    for reservation in usable_reservations(calendar, holder):
        if reservation.magnetic and (
            inside := answer_inside(calendar, search.request, reservation)
        ):
            answers.append(inside)
    return min(answers, key=lambda answer: answer.start)


def _in_usual_partitions(calendar: ClusterCalendar, request: PlanRequest) -> SlotSearch:
    """A job that names no partition goes where `submit` would send it."""
    if request.nodes and not (request.partitions or request.details.queue):
        for partitions in _usual_partitions(calendar, request):
            search = _search([calendar], replace(request, partitions=partitions))
            if not (found := objection(search)) or found.objection is Objection.OUT_OF_SERVICE:
                return search
    return _search([calendar], request)


def answer_inside(
    calendar: ClusterCalendar, request: PlanRequest, reservation: Reservation
) -> Answer | None:
    """Returns None if the reservation lacks the nodes, features or GPUs that the request names."""
    request = request_in(request, reservation, must_fit=True)
    with suppress(RequestError):
        return answer_in(_search([calendar_in(calendar, reservation)], request))
    return None


def answer_in(search: SlotSearch) -> Answer:
    """Answers for the best of the partitions that the search may use."""
    if found := objection(search):
        return _hopeless(search, found)
    calendars, request = search.candidates.calendars, search.request
    by_standing: dict[Standing, list[str]] = defaultdict(list)
    if request.nodes and len(calendars) == 1:
        for name in _usable_partitions(search)[calendars[0]]:
            by_standing[_standing(calendars[0], request, name)].append(name)
    if len(by_standing) < 2:
        return _behind(search)
    requests = (replace(request, partitions=tuple(names)) for names in by_standing.values())
    answers = [_behind(_search(calendars, each)) for each in requests]
    return min(answers, key=lambda answer: answer.start)


def _search(calendars: Sequence[ClusterCalendar], request: PlanRequest) -> SlotSearch:
    return SlotSearch(Candidates(calendars, request), request)


def _usual_partitions(calendar: ClusterCalendar, request: PlanRequest) -> list[tuple[str, ...]]:
    """Returns the default partition, and then those that may be chosen in its place."""
    partitions = calendar.snapshot.partitions
    default = tuple(each.name for each in partitions if each.default)
    user = calendar.rules.identity.for_job(request.account, request.qos)
    plain = (each.name for each in partitions if user.admitted_to(each) and not each.only_if_named)
    has_a_default = default and not calendar.timing.mixes_partitions
    return list(filter(None, [default, tuple(plain)])) if has_a_default else []


def _hopeless(search: SlotSearch, obstacle: Obstacle) -> Answer:
    calendars, breach = search.candidates.calendars, obstacle.breach
    verdict, unknowns = Verdict.NEVER, []
    if obstacle.objection in MAY_PASS:
        verdict = Verdict.UNKNOWN
    elif any(calendar.snapshot.about.rewrites_jobs for calendar in calendars):
        unknowns.append("A plugin of this site may change the job so that it can run.")
    if breach:
        unknowns += unknowns_of(calendars[0].limit_use, [breach.holder])
    return Answer(verdict, search, breach=breach, cause=obstacle.words, unknowns=unknowns)


def _usable_partitions(search: SlotSearch) -> dict[ClusterCalendar, list[str]]:
    used: dict[ClusterCalendar, dict[str, None]] = defaultdict(dict)
    for offer, _ in search.openings():
        used[offer.calendar][offer.partition.name] = None
    return {calendar: list(names) for calendar, names in used.items()}


def _standing(calendar: ClusterCalendar, request: PlanRequest, partition: str) -> Standing:
    holder, nodes = calendar.holder(partition, request.account, request.qos), request.total or 1
    return Standing.of_new(calendar.snapshot, holder, nodes, nodes * request.need.cores)


def _search_behind(
    search: SlotSearch, queues: Mapping[ClusterCalendar, "_Queue"]
) -> tuple[SlotSearch, bool]:
    """Searches again, behind the waiting jobs. Also says whether the start has stopped moving."""
    request, calendars = search.request, search.candidates.calendars

    def among(placed: Mapping[ClusterCalendar, ClusterCalendar]) -> SlotSearch:
        if all(before is after for before, after in placed.items()):
            return search
        return _search([placed.get(each, each) for each in calendars], request)

    search = among({each: queue.with_limits_played() for each, queue in queues.items()})
    if not any(queue.held for queue in queues.values()):
        return search, True
    # The held jobs that start before ours take nodes too, which can delay it again.
    for _ in range(_MOST_ROUNDS):
        first = search.first()
        if not first or first.start <= request.soonest:
            return search, True
        if not sum(queue.play(first.start) for queue in queues.values()):
            return search, True
        search = among({each: queue.played for each, queue in queues.items()})
    return search, False


def _behind(search: SlotSearch) -> Answer:
    request = search.request
    queues = {
        each: _Queue(each, request, names) for each, names in _usable_partitions(search).items()
    }
    search, is_settled = _search_behind(search, queues)
    is_held_back = request.particulars.is_held_back
    complete = is_settled and not is_held_back and all(each.is_complete for each in queues.values())
    unknowns = [words for each, queue in queues.items() for words in _unknowns(each, queue.holders)]
    if rough := sum(queue.played.roughly_placed for queue in queues.values()):
        unknowns.append(f"The queue is long, so its last {rough:,} jobs are placed only roughly.")
    slot, option = next(search.ranked(), (None, None))
    answer = Answer(Verdict.LATER, search, slot, option, complete, unknowns=unknowns)
    if slot and slot.start <= request.soonest:
        is_sure = not is_held_back and all(queue.is_all_placed for queue in queues.values())
        return answer._replace(verdict=Verdict.NOW if is_sure else Verdict.UNKNOWN)
    breach = _holding_limit(search, slot)
    if slot or not breach or breach.frees_at is not None:
        return answer._replace(breach=breach, cause="" if slot else why_not(search))
    verdict = Verdict.UNKNOWN if breach.limit.measure is Measure.BUDGET else Verdict.LATER
    return answer._replace(verdict=verdict, breach=breach, cause=breach_sentence(breach))


class _Queue:
    """The waiting jobs of one cluster, as they stand in the way of a job in these partitions."""

    def __init__(
        self, calendar: ClusterCalendar, request: PlanRequest, partitions: Sequence[str]
    ) -> None:
        snapshot = calendar.snapshot
        standings = {_standing(calendar, request, name) for name in partitions}
        standing = standings.pop() if len(standings) == 1 else Standing()
        self.holders = [calendar.holder(name, request.account, request.qos) for name in partitions]
        placing = behind_queue(calendar, partitions, standing=standing)
        self._placed, self.is_all_placed, held = placing
        self.held = [*held_by_limits(calendar.limit_use), *held]
        self._is_ahead = partial(standing.is_behind, snapshot=snapshot)
        self.is_complete = self.is_all_placed and snapshot.has(JOBS) and not snapshot.jobs_hidden
        self.played = self._placed
        """This calendar has the held jobs on their nodes, as far as `play` has come."""
        self._turns: Turns | None = None

    def with_limits_played(self) -> ClusterCalendar:
        """Returns a calendar in which the held jobs take their limits in turn, but no nodes."""
        if not (rivals := sharing_limits(self._placed.limit_use, self.held, self.holders)):
            return self._placed
        use = self._placed.limit_use.copy()
        turns = Turns(use, rivals, self.holders[0].user, self._is_ahead)
        turns.play()
        self.is_complete = self.is_complete and turns.is_complete
        return replace(self._placed, limit_use=use)

    def play(self, until: int) -> bool:
        if not self._turns:
            played = self.played = self._placed.copy()
            user = self.holders[0].user
            self._turns = Turns(played.limit_use, self.held, user, self._is_ahead, Placer(played))
        has_started_any = self._turns.play(until)
        self.is_complete = self.is_complete and self._turns.is_complete
        return has_started_any


def _holding_limit(search: SlotSearch, slot: Slot | None) -> Breach | None:
    first = next(slot.node_shares) if slot else None
    for offer, _ in search.openings():
        if not first or (offer.node_calendar.node, offer.partition) == first[:2]:
            starts = offer.limits.starts_on(offer.node_calendar.node.name)
            has_room = starts and starts[0][0] <= search.request.soonest
            return None if has_room else next(iter(offer.limits.breaches), None)
    return None


def _unknowns(calendar: ClusterCalendar, holders: Sequence[Holder]) -> Iterator[str]:
    yield from unknowns_of(calendar.limit_use, holders)
    if calendar.snapshot.jobs_hidden:
        yield "Other users' jobs are hidden, so the start may be later."
