"""Requests, slots and room, in a few words each."""

from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.text import counted
from cluster_tui.model.units import (
    format_distance,
    format_duration,
    format_zoned,
    spell_duration,
)
from cluster_tui.planning.at_once import Room
from cluster_tui.planning.plan import Plan
from cluster_tui.planning.request import Mode, PlanRequest
from cluster_tui.planning.slot import Slot
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import DOT, Line, join, span

_MOST_STAIRS = 4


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
    now = plan.calendars[0].now
    when = format_zoned(slot.start, now)
    if slot.start <= plan.request.soonest:
        return span("now", styles.FREE) + span(f" ({when})" * distance, styles.FAINT)
    away = f" ({format_distance(slot.start, now)})" * distance
    return span(when, styles.BOLD) + span(away, styles.FAINT)


def place_words(slot: Slot, plan: Plan) -> str:
    """With the number of nodes, unless the request gives it."""
    parts = []
    for cluster, node_shares, extras in slot.cluster_slots:
        partitions = ",".join(
            dict.fromkeys(node_share.partition.name for node_share in node_shares)
        )
        words = [
            compress_hosts(tuple(node_share.node.name for node_share in node_shares)),
            partitions and f"in {partitions}",
            *(f"+ {number} {kind}" for kind, number in extras),
        ]
        parts.append(f"{cluster}: " * (len(plan.calendars) > 1) + " ".join(filter(None, words)))
    count = len(slot.nodes)
    return f"{counted(count, 'node')}: " * (
        not plan.request.nodes or plan.request.ratio < 1
    ) + "; ".join(parts)


def slot_lines(slot: Slot, plan: Plan) -> list[Line]:
    """A longer and a shorter wording."""
    place = span(place_words(slot, plan))
    return [join([start_words(slot, plan, distance=each), place]) for each in (True, False)]


def room_words(room: Room) -> str:
    stairs = room.stairs
    if len(stairs) > _MOST_STAIRS:
        stairs = (*stairs[: _MOST_STAIRS - 1], stairs[-1])
    steps = [
        f"{count:,} " + ("without limit" if length is None else f"for {format_duration(length)}")
        for count, length in stairs
    ]
    if steps:
        return DOT.join(
            [steps[0].replace(" ", " node " if stairs[0][0] == 1 else " nodes ", 1), *steps[1:]]
        )
    cores, gpus = room.scattered or (0, 0)
    amounts = [counted(n, noun) for n, noun in ((cores, "core"), (gpus, "GPU")) if n]
    return f"no node fits; {' and '.join(amounts)} idle" if amounts else "none"
