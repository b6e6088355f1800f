"""The one answer for a job of the user's: behind the queue, at its priority, within its limits."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import partial
from typing import NamedTuple

from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.limits import LIMITS, QOS, Measure
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.diagnosis import Obstacle, objection, why_not
from cluster_tui.planning.limits.amounts import is_counted
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import Breach
from cluster_tui.planning.limits.waiting import Turns, held_by_limits, sharing_limits
from cluster_tui.planning.limits.words import breach_sentence, rule_words
from cluster_tui.planning.offers import MAY_PASS, Objection
from cluster_tui.planning.priority import Standing
from cluster_tui.planning.queue import Placer, behind_queue
from cluster_tui.planning.request import PlanRequest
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
    """A job that names no partition goes where `submit` would send it."""
    request = replace(request, as_job=True)
    if request.nodes and len(calendars) == 1 and not (request.partitions or request.details.queue):
        for partitions in _usual_partitions(calendars[0], request):
            search = _search(calendars, replace(request, partitions=partitions))
            if not (found := objection(search)) or found.objection is Objection.OUT_OF_SERVICE:
                return answer_in(search)
    return answer_in(_search(calendars, request))


def answer_in(search: SlotSearch) -> Answer:
    """Answers for the best of the partitions that the search may use."""
    if found := objection(search):
        return _hopeless(search, found)
    calendars, request = search.candidates.calendars, search.request
    by_standing: dict[Standing, list[str]] = defaultdict(list)
    if request.nodes and len(calendars) == 1:
        for name in _used(search)[calendars[0]]:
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
    calendars = search.candidates.calendars
    verdict, unknowns = Verdict.NEVER, []
    if obstacle.objection in MAY_PASS:
        verdict = Verdict.UNKNOWN
    elif any(calendar.snapshot.about.rewrites_jobs for calendar in calendars):
        unknowns.append("A plugin of this site may change the job so that it can run.")
    return Answer(verdict, search, breach=obstacle.breach, cause=obstacle.words, unknowns=unknowns)


def _used(search: SlotSearch) -> dict[ClusterCalendar, list[str]]:
    used: dict[ClusterCalendar, dict[str, None]] = defaultdict(dict)
    for offer, _ in search.openings():
        used[offer.calendar][offer.partition.name] = None
    return {calendar: list(names) for calendar, names in used.items()}


def _standing(calendar: ClusterCalendar, request: PlanRequest, partition: str) -> Standing:
    holder, nodes = calendar.holder(partition, request.account, request.qos), request.total or 1
    return Standing.of_new(calendar.snapshot, holder, nodes, nodes * request.need.cores)


def _behind(search: SlotSearch) -> Answer:
    """Searches again, after placing the waiting jobs that compete for its nodes or its limits."""
    request, calendars = search.request, search.candidates.calendars
    queues = {each: _Queue(each, request, names) for each, names in _used(search).items()}

    def among(placed: Mapping[ClusterCalendar, ClusterCalendar]) -> SlotSearch:
        if all(before is after for before, after in placed.items()):
            return search
        return _search([placed.get(each, each) for each in calendars], request)

    search = among({each: queue.with_limits_played() for each, queue in queues.items()})
    first, complete = search.first(), True
    if first and first.start > request.soonest and any(queue.held for queue in queues.values()):
        # The held jobs that start before ours take nodes too, which can delay it again.
        for _ in range(_MOST_ROUNDS):
            if not (first and sum(queue.play(first.start) for queue in queues.values())):
                break
            search = among({each: queue.played for each, queue in queues.items()})
            first = search.first()
        else:
            complete = False
    complete = complete and all(queue.is_complete for queue in queues.values())
    unknowns = [words for each, queue in queues.items() for words in _unknowns(each, queue.holders)]
    slot, option = next(search.ranked(), (None, None))
    answer = Answer(Verdict.LATER, search, slot, option, complete, unknowns=unknowns)
    if slot and slot.start <= request.soonest:
        is_sure = all(queue.is_all_placed for queue in queues.values())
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
        self._is_ahead = partial(standing.follows, snapshot=snapshot)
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
    snapshot, book = calendar.snapshot, calendar.limit_use.book
    is_enforced = "limits" in snapshot.about.enforced
    if not snapshot.has(LIMITS) and (LIMITS in snapshot.readings or is_enforced):
        yield "Limits of users and accounts could not be read, and are not counted."
    elif is_enforced and not (holders[0].account and holders[0].qos):
        yield "Your account or QOS is not known, so their limits are not counted; name them."
    elif is_enforced and not snapshot.has(QOS):
        yield "The QOS could not be read, so some limits may be missing."
    if is_enforced and snapshot.about.hides_usage:
        yield "This site hides the limits of accounts."
    if snapshot.jobs_hidden:
        yield "Other users' jobs are hidden, so the start may be later."
    uncounted = {
        rule_words(limit, holder): None
        for holder in holders
        for limit in book.binding(holder)
        if not is_counted(limit)
    }
    if uncounted:
        yield f"Not counted: {'; '.join(uncounted)}."
