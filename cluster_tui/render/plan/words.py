"""Requests, slots and room, in a few words each."""

from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.limits import SUBMITTED
from cluster_tui.model.text import counted
from cluster_tui.model.units import (
    format_distance,
    format_duration,
    format_zoned,
    spell_duration,
)
from cluster_tui.planning.answer import Answer, Verdict
from cluster_tui.planning.at_once import Room
from cluster_tui.planning.limits.words import freeing_words, rule_words, use_words
from cluster_tui.planning.plan import Plan
from cluster_tui.planning.request import Mode, PlanRequest
from cluster_tui.planning.slot import Slot
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import DOT, Line, join, span

_MOST_JOB_SIZES = 4


def request_words(request: PlanRequest) -> str:
    noun = "whole node" if request.need.whole else "node"
    if request.mode is Mode.MAX:
        what = f"The most {noun}s"
    elif request.total and all(each.wanted or request.nodes for each in request.elements):
        what = counted(request.total, noun)
    else:
        what = f"All free {noun}s"
    size = "" if request.need.whole else f" with {request.need.words}"
    each = " each" if size and request.total != 1 else ""
    share = f", of which {request.ratio:.0%} are taken" if request.ratio < 1 else ""
    return f"{what}{size}{each} for {spell_duration(request.walltime)}{share}"


def start_words(slot: Slot, plan: Plan, *, distance: bool) -> Line:
    """Says when the slot starts. `distance` adds how far off that is, or the time of "now"."""
    now = plan.calendars[0].now
    when = format_zoned(slot.start, now)
    if slot.start <= plan.request.soonest:
        return span("now", styles.FREE) + span(f" ({when})" if distance else "", styles.FAINT)
    away = f" ({format_distance(slot.start, now)})" if distance else ""
    return span(when, styles.BOLD) + span(away, styles.FAINT)


def why_then(answer: Answer, plan: Plan) -> str:
    """Says what a job with a slot waits for. It is empty if that is just busy nodes."""
    if breach := answer.breach:
        freeing = freeing_words(breach, breach.holder.user)
        if breach.limit.resource == SUBMITTED:
            until = f" until {freeing}" if freeing else " now"
            return f"it cannot be submitted{until} ({use_words(breach)})"
        if freeing and breach.frees_at == answer.start:
            return f"when {freeing} ({use_words(breach)})"
        return f"held by a limit for now ({use_words(breach)})"
    if plan.request.particulars.is_held_back:
        return "once its hold or its dependency is over"
    if answer.verdict is Verdict.UNKNOWN:
        return "the queue is too long to tell whether it leaves room"
    preempts = any(calendar.snapshot.about.preemption for calendar in plan.calendars)
    if preempts and (plan.slot is None or answer.start < plan.slot.start):
        return "ahead of other jobs, which it may preempt"
    is_behind = plan.slot is not None and plan.slot.start < answer.start
    return "behind the jobs that go first" if is_behind else ""


def why_no_start(answer: Answer) -> str:
    if answer.verdict is Verdict.NEVER and answer.breach:
        return f"never: {rule_words(answer.breach.limit, answer.breach.holder)}"
    lead = {Verdict.NEVER: "never", Verdict.LATER: "later, at no known time"}
    return f"{lead.get(answer.verdict, 'not known')}. {answer.cause}"


def place_words(slot: Slot, plan: Plan) -> str:
    """Says where the slot is, and how many nodes it has unless the request gives that number."""
    parts = []
    for cluster, node_shares, extras in slot.cluster_slots:
        partitions = ",".join(dict.fromkeys(share.partition.name for share in node_shares))
        words = [
            compress_hosts(tuple(share.node.name for share in node_shares)),
            f"in {partitions}" if partitions else "",
            *(f"+ {number} {kind}" for kind, number in extras),
        ]
        prefix = f"{cluster}: " if len(plan.calendars) > 1 else ""
        parts.append(prefix + " ".join(filter(None, words)))
    places = "; ".join(parts)
    if not plan.request.nodes or plan.request.ratio < 1:
        return f"{counted(len(slot.nodes), 'node')}: {places}"
    return places


def slot_lines(slot: Slot, plan: Plan) -> list[Line]:
    """Returns a longer and a shorter line for the slot."""
    place = span(place_words(slot, plan))
    return [join([start_words(slot, plan, distance=distance), place]) for distance in (True, False)]


def room_words(room: Room) -> str:
    if room.at_limit:
        return "none within your limits"
    job_sizes = room.job_sizes
    if len(job_sizes) > _MOST_JOB_SIZES:
        job_sizes = (*job_sizes[: _MOST_JOB_SIZES - 1], job_sizes[-1])
    phrases = []
    for position, (count, walltime) in enumerate(job_sizes):
        nodes = counted(count, "node") if position == 0 else f"{count:,}"
        limit = "without limit" if walltime is None else f"for {format_duration(walltime)}"
        phrases.append(f"{nodes} {limit}")
    if phrases:
        return DOT.join(phrases)
    cores, gpus = room.scattered or (0, 0)
    amounts = [counted(count, noun) for count, noun in ((cores, "core"), (gpus, "GPU")) if count]
    return f"no node fits; {' and '.join(amounts)} idle" if amounts else "none"
