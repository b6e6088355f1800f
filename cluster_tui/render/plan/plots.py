"""funk's two pictures."""

import time
from bisect import bisect_right
from collections import defaultdict
from datetime import datetime
from itertools import pairwise
from pathlib import Path

from matplotlib import colormaps, dates
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cluster_tui.model.hosts import short_name
from cluster_tui.model.units import HOUR
from cluster_tui.planning.node_calendar import Cause, NodeCalendar
from cluster_tui.planning.plan import Plan
from cluster_tui.planning.spans import FOREVER, Span, Steps, count_over_time
from cluster_tui.render.plan.timeline import gantt_nodes
from cluster_tui.render.plan.words import request_words

SLOTS_FILE, GANTT_FILE = Path("funk_slots.png"), Path("funk_gantt.png")
_MOST_NAMED = 60
_SLOT = "#2f9e44"
_COLORS = {
    Cause.RUNNING: "#4c7bd1",
    Cause.ENDLESS: "#8f5bc4",
    Cause.PLANNED: "#e8c06a",
    Cause.KEPT: "#c9a7e8",
    Cause.QUEUED: "#cccccc",
    Cause.RESERVED: "#4fb8c9",
    Cause.MAINTENANCE: "#e8843c",
    Cause.OUT_OF_SERVICE: "#c0262d",
}


def write_plots(plan: Plan) -> list[Path]:
    """Writes both pictures to the working directory, and returns their paths. Raises OSError."""
    for path, draw in ((SLOTS_FILE, _draw_counts), (GANTT_FILE, _draw_gantt)):
        figure = Figure(figsize=(12, 6.5), layout="constrained")
        axes = figure.add_subplot()
        draw(axes, plan)
        locator = dates.AutoDateLocator()  # type: ignore[no-untyped-call]
        axes.xaxis.set_major_locator(locator)
        axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]
        axes.set_xlabel(time.localtime(plan.request.start).tm_zone)
        axes.set_title(_literal(request_words(plan.request)))
        figure.savefig(path, dpi=110)
    return [SLOTS_FILE, GANTT_FILE]


def _x(moment: int) -> float:
    """Converts a moment to days since 1970 on the local clock, as Matplotlib counts."""
    return (datetime.fromtimestamp(moment) - datetime(1970, 1, 1)).total_seconds() / 86_400


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # or it is read as a formula


def _counts_by_partition(plan: Plan) -> dict[str, Steps]:
    """Counts the nodes that could start the request. A node counts in its first partition only."""
    seen: set[NodeCalendar] = set()
    starts: dict[str, list[Span]] = defaultdict(list)
    for offer, spans in plan.search.openings():
        if offer.node_calendar not in seen:
            seen.add(offer.node_calendar)
            cluster = offer.calendar.name if len(plan.calendars) > 1 else ""
            name = f"{cluster} {offer.partition.name}".strip() or "all"
            starts[name] += spans
    return {name: count_over_time(spans) for name, spans in starts.items()}


def _count_at(steps: Steps, moment: int) -> int:
    position = bisect_right(steps, (moment, FOREVER))
    return steps[position - 1][1] if position else 0


def _draw_counts(axes: Axes, plan: Plan) -> None:
    request = plan.request
    layers = _counts_by_partition(plan)
    changes = {moment for steps in layers.values() for moment, _ in steps}
    moments = sorted({request.start, request.end} | changes)
    heights = [[_count_at(steps, moment) for moment in moments] for steps in layers.values()]
    if heights:
        colors = [colormaps["tab20"](index % 20) for index in range(len(layers))]
        labels = list(map(_literal, layers))
        axes.stackplot(list(map(_x, moments)), *heights, labels=labels, colors=colors, step="post")
        peak = max(map(sum, zip(*heights, strict=True)))
        axes.axhline(peak, color="black", linewidth=0.8, linestyle="--", label=f"peak: {peak}")
    if plan.slot:
        axes.axvline(_x(plan.slot.start), color=_SLOT, linewidth=2, label="slot")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1), ncols=1 + len(layers) // 28)
    # Beyond the last rise the picture is flat.
    rises = [
        moment
        for steps in layers.values()
        for (_, before), (moment, count) in pairwise(steps)
        if count > before
    ]
    last = max(request.start, *rises, plan.slot.start if plan.slot else request.end)
    margin = max(HOUR, (last - request.start) // 4)
    axes.set_xlim(_x(request.start), _x(min(request.end, last + margin)))
    axes.set_ylabel("nodes that could start it")


def _draw_gantt(axes: Axes, plan: Plan) -> None:
    request, slot = plan.request, plan.slot
    start, end = request.start, request.end
    if slot:
        end = min(end, slot.end + max(3 * request.walltime, slot.start - start))
    rows = gantt_nodes(plan, slot, plan.ranked[0][1] if slot else None)
    boxes = defaultdict(list)

    def box(color: str, row: int, first: int, last: int, share: float) -> None:
        left, right, low = _x(max(first, start)), _x(min(last, end)), row + 0.4
        boxes[color].append(
            [(left, low), (left, low - 0.8 * share), (right, low - 0.8 * share), (right, low)]
        )

    for row, (node_calendar, chosen) in enumerate(rows):
        running = [
            claim for claim in node_calendar.claims if claim.cause in (Cause.RUNNING, Cause.ENDLESS)
        ]
        for claim in node_calendar.claims:
            if claim.start < end and start < claim.end:
                cores = claim.cores
                if claim in running:  # jobs are stacked, the longest lowest
                    cores = sum(other.cores for other in running if other.end >= claim.end)
                share = min(1, max(0.1, cores / (node_calendar.cores or 1)))
                box(_COLORS[claim.cause], row, claim.start, claim.end, share)
        if chosen and slot:
            box(_SLOT, row, slot.start, slot.end, 1)
    names = {color: cause.value for cause, color in _COLORS.items()} | {_SLOT: "slot"}
    shown = [(color, name) for color, name in names.items() if boxes[color]]
    for color, _ in shown:
        axes.add_collection(PolyCollection(boxes[color], facecolors=color))
    handles = [Patch(color=color, label=name) for color, name in shown]
    axes.legend(handles=handles, loc="upper left", bbox_to_anchor=(1, 1))
    named = range(0, len(rows), 1 + len(rows) // _MOST_NAMED)
    axes.set_yticks(
        named, [_literal(short_name(rows[row][0].node.name)) for row in named], fontsize=7
    )
    axes.set_xlim(_x(start), _x(end))
    axes.set_ylim(max(1, len(rows)) - 0.5, -0.5)
