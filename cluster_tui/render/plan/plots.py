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
from cluster_tui.planning.spans import FOREVER, Spans, count_over_time
from cluster_tui.render.plan.timeline import gantt_hosts
from cluster_tui.render.plan.words import request_words

SLOTS_FILE, GANTT_FILE = Path("funk_slots.png"), Path("funk_gantt.png")
_MOST_NAMED = 60
_SLOT = "#2f9e44"
_COLORS = {
    Cause.RUNNING: "#4c7bd1",
    Cause.ENDLESS: "#8f5bc4",
    Cause.PLANNED: "#e8c06a",
    Cause.QUEUED: "#cccccc",
    Cause.RESERVED: "#4fb8c9",
    Cause.MAINTENANCE: "#e8843c",
    Cause.OUT_OF_SERVICE: "#c0262d",
}


def write_plots(plan: Plan) -> list[Path]:
    """Raises OSError."""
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
    """Days since 1970 on the local clock, as Matplotlib counts."""
    return (datetime.fromtimestamp(moment) - datetime(1970, 1, 1)).total_seconds() / 86_400


def _literal(text: str) -> str:
    return text.replace("$", r"\$")  # or it is read as a formula


def _draw_counts(axes: Axes, plan: Plan) -> None:
    request, several = plan.request, len(plan.calendars) > 1
    seen: set[NodeCalendar] = set()
    starts: dict[str, list[Spans]] = defaultdict(list)
    for offer, spans in plan.search.openings():
        if offer.host not in seen:  # under its first partition
            seen.add(offer.host)
            starts[
                f"{offer.calendar.name * several} {offer.partition.name}".strip() or "all"
            ].append(spans)
    layers = {
        name: count_over_time(s for spans in each for s in spans) for name, each in starts.items()
    }
    moments = sorted(
        {request.start, request.end, *(t for steps in layers.values() for t, _ in steps)}
    )
    heights = [
        [[0, *(n for _, n in steps)][bisect_right(steps, (t, FOREVER))] for t in moments]
        for steps in layers.values()
    ]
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
    rises = [t for steps in layers.values() for (_, a), (t, b) in pairwise(steps) if b > a]
    last = max(request.start, *rises, plan.slot.start if plan.slot else request.end)
    axes.set_xlim(
        _x(request.start), _x(min(request.end, last + max(HOUR, (last - request.start) // 4)))
    )
    axes.set_ylabel("nodes that could start it")


def _draw_gantt(axes: Axes, plan: Plan) -> None:
    request, slot = plan.request, plan.slot
    start = request.start
    end = (
        min(request.end, slot.end + max(3 * request.walltime, slot.start - start))
        if slot
        else request.end
    )
    rows = gantt_hosts(plan, slot, plan.ranked[0][1] if slot else None)
    boxes = defaultdict(list)

    def box(color: str, row: int, first: int, last: int, share: float) -> None:
        left, right, low = _x(max(first, start)), _x(min(last, end)), row + 0.4
        boxes[color].append(
            [(left, low), (left, low - 0.8 * share), (right, low - 0.8 * share), (right, low)]
        )

    for row, (host, chosen) in enumerate(rows):
        running = [c for c in host.claims if c.cause in (Cause.RUNNING, Cause.ENDLESS)]
        for claim in host.claims:
            if claim.start < end and start < claim.end:
                # Jobs are stacked, the longest lowest.
                cores = (
                    sum(c.cores for c in running if c.end >= claim.end)
                    if claim in running
                    else claim.cores
                )
                share = min(1, max(0.1, cores / (host.cores or 1)))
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
