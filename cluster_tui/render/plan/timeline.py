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
_FULLEST = 6  # eighths of a cell, so that the rows stay apart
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
    Cause.KEPT: ("░", styles.GPU),
    Cause.QUEUED: ("░", styles.FAINT),
    Cause.RESERVED: ("▒", styles.ACCENT),
    Cause.MAINTENANCE: ("/", styles.WARNING),
    Cause.OUT_OF_SERVICE: ("x", styles.BAD),
}


def gantt_nodes(
    plan: Plan, slot: Slot | None, option: Option | None
) -> list[tuple[NodeCalendar, bool]]:
    """Returns the chart's rows: the slot's nodes with True, then the others that could serve."""
    options = [option] if option else plan.search.options
    offers = (offer for option in options for offers in option.offers for offer in offers)
    cluster_of = {offer.node_calendar: offer.calendar for offer in offers}
    if not option and (slot or not cluster_of):  # an alternative's nodes may be of another size
        cluster_of = {
            member.node_calendar: member.calendar
            for group in plan.search.candidates.groups
            for member in group.members
        }
    slot_nodes = {
        cluster_slot.cluster: set(node_names(cluster_slot.node_shares))
        for cluster_slot in (slot.cluster_slots if slot else ())
    }
    chosen = {
        calendar: slot_nodes.get(calendar.name, set()) for calendar in set(cluster_of.values())
    }
    rows = [
        (node_calendar, node_calendar.node.name in chosen[cluster_of[node_calendar]])
        for node_calendar in sorted(cluster_of, key=_BY_NAME)
    ]
    return sorted(rows, key=itemgetter(1), reverse=True)


def name_width(plan: Plan) -> int:
    return min(_LONGEST_NAME, max(5, *(calendar.longest_name for calendar in plan.calendars))) + 2


def first_axis(plan: Plan, slot: Slot | None, width: int) -> Axis:
    """Returns an axis that ends beyond the slot.

    It begins at the window's start, unless the slot would then be too narrow to see.
    """
    request = plan.request
    if slot is None:
        return Axis.over(request.start, request.end, width)
    length = slot.end - slot.start
    start = max(request.start, slot.start - length * width // 2)
    return Axis.over(start, slot.end + max(length, (slot.start - start) // 3), width)


class Timeline:
    """A timeline has a title, the chart of counts, the axis, and then one line for each node."""

    def __init__(
        self,
        plan: Plan,
        chosen: tuple[Slot | None, Option | None],
        gantt_rows: Sequence[tuple[NodeCalendar, bool]],
        axis: Axis,
        margin: int,
        chart_height: int,
    ) -> None:
        self._slot, option = chosen
        self._by_gpus = bool(plan.request.need.gpus)
        self._gantt_rows = gantt_rows
        self._axis = axis
        self._margin = margin
        options = [option] if option else plan.search.options
        peaks = [_column_peaks(each.steps, axis) for each in options]
        counts = [max(column) for column in zip([0] * axis.width, *peaks, strict=True)]
        where = option.demands[0].group.name if option and plan.request.nodes else ""
        title = span(" Nodes that could start it", styles.TITLE)
        title += span(f" in {where}" if where else "")
        zone = fit(span(f" {time.localtime(axis.start).tm_zone}", styles.FAINT), margin)
        self.head = [
            title,
            *self._chart(counts, plan.request.total or 1, chart_height),
            zone + axis.line(),
        ]
        self.height = len(self.head) + len(gantt_rows)

    def _chart(self, counts: Sequence[int], wanted: int, height: int) -> list[Line]:
        top = max(*counts, wanted)
        eighths = [max(1, round(8 * height * count / top)) if count else 0 for count in counts]
        labels = {0: "0", height - 1: f"{top:,}"}
        lines = []
        for row in reversed(range(height)):
            cells = [
                (
                    _BLOCKS[min(8, max(0, level - 8 * row))],
                    styles.GOOD if count >= wanted else styles.FAINT,
                )
                for level, count in zip(eighths, counts, strict=True)
            ]
            label = span(f"{labels.get(row, '')} ", styles.FAINT)
            lines.append(fit(label, self._margin, right=True) + _runs(cells))
        return lines

    def line(self, y: int) -> Line:
        if y < len(self.head):
            return self.head[y]
        node_calendar, chosen = self._gantt_rows[y - len(self.head)]
        slot = self._slot if chosen else None
        cells = self._cells(
            node_calendar, self._axis.columns(slot.start, slot.end) if slot else range(0)
        )
        name = span(
            f" {short_name(node_calendar.node.name)}", styles.FREE if chosen else styles.PLAIN
        )
        return fit(name, self._margin - 1) + span(" ") + _runs(cells)

    def _cells(self, node_calendar: NodeCalendar, slot: range) -> list[_Cell]:
        cells = [_FREE] * self._axis.width
        load = [0.0] * self._axis.width
        on_top: list[Claim | None] = [None] * self._axis.width
        for claim in sorted(node_calendar.claims, key=lambda claim: _DEPTHS[claim.cause]):
            symbol, style = _LOOKS[claim.cause]
            share = self._share(node_calendar, claim)
            for column in self._axis.columns(claim.start, claim.end):
                if claim.cause in (Cause.RUNNING, Cause.ENDLESS):
                    load[column] += share
                    symbol = _BLOCKS[max(1, min(_FULLEST, int(load[column] * _FULLEST + 1e-9)))]
                cells[column] = symbol, style
                on_top[column] = claim if share >= 1 else None
        for column in slot:
            cells[column], on_top[column] = _SLOT, None
        # A claim on the whole node is labelled with its holder, if it is wide enough.
        for _, run in groupby(range(len(cells)), key=lambda column: id(on_top[column])):
            first, *rest = run
            if (named := on_top[first]) and (label := _label(named, len(rest))):
                style = cells[first][1] + styles.CURSOR
                cells[first : first + len(label)] = [(letter, style) for letter in label]
        return cells

    def _share(self, node_calendar: NodeCalendar, claim: Claim) -> float:
        """Returns how much of the node the claim takes, in GPUs if the request is for GPUs."""
        core_share = claim.cores / (node_calendar.cores or 1)
        if self._by_gpus and core_share < 1:
            return claim.gpus / (sum(node_calendar.gpus.values()) or 1)
        return core_share

    def legend(self, first: int, last: int) -> Line:
        """Returns the legend for the symbols in the lines from `first` to `last`."""
        rows = self._gantt_rows[max(0, first - len(self.head)) : max(0, last - len(self.head))]
        shown = {
            claim.cause
            for node_calendar, _ in rows
            for claim in node_calendar.claims
            if self._axis.columns(claim.start, claim.end)
        }
        looks = [
            (*_SLOT, "slot"),
            *((*_LOOKS[cause], cause.value) for cause in _LOOKS if cause in shown),
        ]
        entries = (
            span(symbol, style) + span(f" {words}", styles.FAINT) for symbol, style, words in looks
        )
        return join(entries, "  ") if rows else []


def _column_peaks(steps: Steps, axis: Axis) -> list[int]:
    """Returns the highest count within each column."""
    moments = [moment for moment, _ in steps]
    counts = [0, *(count for _, count in steps)]
    peaks = []
    for start in range(axis.start, axis.end, axis.scale):
        first = bisect_right(moments, start)
        last = bisect_right(moments, start + axis.scale - 1)
        peaks.append(max(counts[first : last + 1]))
    return peaks


def _label(claim: Claim, room: int) -> str:
    """Returns a name for the claim's holder that fits, in ASCII so that a letter fills one cell."""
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
