"""How many nodes could start over time, and a Gantt chart of nodes against time."""

import time
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter, itemgetter

from rich.style import Style

from cluster_tui.model.booking import node_names
from cluster_tui.model.hosts import short_name
from cluster_tui.model.job import Job
from cluster_tui.planning.node_calendar import Cause, Claim, NodeCalendar
from cluster_tui.planning.plan import Plan
from cluster_tui.planning.search import Option
from cluster_tui.planning.slot import Slot
from cluster_tui.planning.spans import Steps
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, fit, join, span
from cluster_tui.render.plan.axis import Axis

_BLOCKS = " ▁▂▃▄▅▆▇█"
_FULLEST = 6  # of eight, so that the rows stay apart
_LONGEST_NAME = 16
_DEPTHS = {cause: depth for depth, cause in enumerate(Cause)}
_BY_NAME = attrgetter("rank")
_Cell = tuple[str, Style]
_FREE: _Cell = "·", styles.FAINT
_SLOT: _Cell = "■", styles.FREE
_LOOKS: dict[Cause, _Cell] = {
    Cause.RUNNING: ("▆", styles.ALLOCATED),
    Cause.ENDLESS: ("▆", styles.GPU),
    Cause.PLANNED: ("░", styles.WARNING),
    Cause.QUEUED: ("░", styles.FAINT),
    Cause.RESERVED: ("▒", styles.ACCENT),
    Cause.MAINTENANCE: ("/", styles.WARNING),
    Cause.OUT_OF_SERVICE: ("x", styles.BAD),
}


def gantt_hosts(
    plan: Plan, slot: Slot | None, option: Option | None
) -> list[tuple[NodeCalendar, bool]]:
    """Those of the slot, marked, and then the others that could serve."""
    options = [option] if option else plan.search.options
    offers = (offer for each in options for offers in each.offers for offer in offers)
    hosts = {offer.host: offer.calendar for offer in offers}
    if not option:  # an alternative's nodes may be of another size
        groups = plan.search.scope.groups
        others = {host: calendar for group in groups for calendar, host, _ in group.members}
        hosts = others if slot or not hosts else hosts
    cluster_slots = {
        cluster_slot.cluster: set(node_names(cluster_slot.node_shares))
        for cluster_slot in (slot.cluster_slots if slot else ())
    }
    names = {calendar: cluster_slots.get(calendar.name, set()) for calendar in set(hosts.values())}
    rows = [(host, host.node.name in names[hosts[host]]) for host in sorted(hosts, key=_BY_NAME)]
    return sorted(rows, key=itemgetter(1), reverse=True)


def name_width(plan: Plan) -> int:
    return min(_LONGEST_NAME, max(5, *(calendar.longest_name for calendar in plan.calendars))) + 2


def first_axis(plan: Plan, slot: Slot | None, width: int) -> Axis:
    """From the window's start to beyond the slot, unless the slot would then be a speck."""
    request = plan.request
    if slot is None:
        return Axis.over(request.start, request.end, width)
    length = slot.end - slot.start
    start = max(request.start, slot.start - length * width // 2)
    return Axis.over(start, slot.end + max(length, (slot.start - start) // 3), width)


class Timeline:
    """Lines: a title, the chart, the axis, and one for each node."""

    def __init__(
        self,
        plan: Plan,
        chosen: tuple[Slot | None, Option | None],
        hosts: Sequence[tuple[NodeCalendar, bool]],
        axis: Axis,
        margin: int,
        chart_height: int,
    ) -> None:
        self._slot, option = chosen
        self._by_gpus = bool(plan.request.need.gpus)
        self._hosts = hosts
        self._axis = axis
        self._margin = margin
        options = [option] if option else plan.search.options
        counts = [
            max(each)
            for each in zip([0] * axis.width, *(_most(o.steps, axis) for o in options), strict=True)
        ]
        where = option.demands[0].group.name if option and plan.request.nodes else ""
        title = span(" Nodes that could start it", styles.TITLE) + span(where and f" in {where}")
        zone = fit(span(f" {time.localtime(axis.start).tm_zone}", styles.FAINT), margin)
        self.head = [
            title,
            *self._chart(counts, plan.request.total or 1, chart_height),
            zone + axis.line(),
        ]
        self.height = len(self.head) + len(hosts)

    def _chart(self, counts: Sequence[int], wanted: int, height: int) -> list[Line]:
        top = max(*counts, wanted)
        eighths = [count and max(1, round(8 * height * count / top)) for count in counts]
        lines = []
        for row in reversed(range(height)):
            cells = [
                (
                    _BLOCKS[min(8, max(0, level - 8 * row))],
                    styles.GOOD if count >= wanted else styles.FAINT,
                )
                for level, count in zip(eighths, counts, strict=True)
            ]
            label = f"{top:,}" if row == height - 1 else "0" if row == 0 else ""
            lines.append(
                fit(span(f"{label} ", styles.FAINT), self._margin, right=True) + _runs(cells)
            )
        return lines

    def line(self, y: int) -> Line:
        if y < len(self.head):
            return self.head[y]
        host, chosen = self._hosts[y - len(self.head)]
        slot = self._slot if chosen else None
        cells = self._cells(host, self._axis.columns(slot.start, slot.end) if slot else range(0))
        name = span(f" {short_name(host.node.name)}", styles.FREE if chosen else styles.PLAIN)
        return fit(name, self._margin - 1) + span(" ") + _runs(cells)

    def _cells(self, host: NodeCalendar, slot: range) -> list[_Cell]:
        cells = [_FREE] * self._axis.width
        load = [0.0] * self._axis.width
        on_top: list[Claim | None] = [None] * self._axis.width
        for claim in sorted(host.claims, key=lambda claim: _DEPTHS[claim.cause]):
            symbol, style = _LOOKS[claim.cause]
            share = self._share(host, claim)
            for column in self._axis.columns(claim.start, claim.end):
                if claim.cause in (Cause.RUNNING, Cause.ENDLESS):
                    load[column] += share
                    symbol = _BLOCKS[max(1, min(_FULLEST, int(load[column] * _FULLEST + 1e-9)))]
                cells[column], on_top[column] = (symbol, style), claim if share >= 1 else None
        for column in slot:
            cells[column], on_top[column] = _SLOT, None
        for _, run in groupby(range(len(cells)), key=lambda column: id(on_top[column])):
            first, *rest = run
            if (named := on_top[first]) and (label := _label(named, len(rest))):
                style = cells[first][1] + styles.CURSOR
                cells[first : first + len(label)] = [(each, style) for each in label]
        return cells

    def _share(self, host: NodeCalendar, claim: Claim) -> float:
        cores = claim.cores / (host.cores or 1)
        return claim.gpus / (sum(host.gpus.values()) or 1) if self._by_gpus and cores < 1 else cores

    def legend(self, first: int, last: int) -> Line:
        """Of these lines."""
        rows = self._hosts[max(0, first - len(self.head)) : max(0, last - len(self.head))]
        shown = {
            claim.cause
            for host, _ in rows
            for claim in host.claims
            if self._axis.columns(claim.start, claim.end)
        }
        looks = [(*_SLOT, "slot"), *((*_LOOKS[c], c.value) for c in _LOOKS if c in shown)]
        entries = (
            span(symbol, style) + span(f" {words}", styles.FAINT) for symbol, style, words in looks
        )
        return join(entries, "  ") if rows else []


def _most(steps: Steps, axis: Axis) -> list[int]:
    """In each column."""
    moments = [moment for moment, _ in steps]
    counts = [0, *(count for _, count in steps)]
    edges = range(axis.start, axis.end, axis.scale)
    return [
        max(counts[bisect_right(moments, edge) : bisect_right(moments, edge + axis.scale - 1) + 1])
        for edge in edges
    ]


def _label(claim: Claim, room: int) -> str:
    """Only letters of one cell's width."""
    holder = claim.holder
    if holder is None:
        return ""
    names = (
        [f"{holder.short_id} {holder.user}", holder.short_id]
        if isinstance(holder, Job)
        else [holder.name]
    )
    return next((name for name in names if len(name) < room and name.isascii()), "")


def _runs(cells: Sequence[_Cell]) -> Line:
    return [
        segment
        for style, run in groupby(cells, key=lambda cell: cell[1])
        for segment in span("".join(symbol for symbol, _ in run), style)
    ]
