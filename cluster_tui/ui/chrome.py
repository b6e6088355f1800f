"""The lines around a view: the age of the data, banners, tabs and the footer."""

from collections.abc import Mapping, Sequence

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.errors import suggestion
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import format_duration, format_time
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, apart, clip, fit, join, span, width_of
from cluster_tui.services.source import Origin
from cluster_tui.ui.feeds.feed import Feed
from cluster_tui.ui.filters.state import FilterState
from cluster_tui.ui.keyboard.table import Key, Scope

_WIDE = 110
_HELD_UP = 60
_AGE_STEP = 5  # a line that changed every second would never let a slow link rest
_ALWAYS_IN_FOOTER = ("help", "quit", "back", "edit_filter", "edit_request")


def _stale(snapshot: Snapshot, age: float) -> bool:
    """Another part's failure counts once it has held up the nodes and jobs."""
    shown = [snapshot.reading(query) for query in (NODES, JOBS) if snapshot.has(query)]
    return any(reading.error for reading in shown) or (snapshot.failing and age >= _HELD_UP)


def age_width(screen_width: int) -> int:
    return 24 if screen_width >= _WIDE else 11


def age(feed: Feed, screen_width: int) -> Line:
    words = age_words(feed, terse=screen_width < _WIDE)
    return fit(words, age_width(screen_width) - 1, right=True)


def age_words(feed: Feed, *, terse: bool) -> Line:
    snapshot, origin, now = feed.index.snapshot, feed.cluster.source.origin, feed.cluster.now()
    if origin is Origin.DEMO:
        return span(" DEMO ", styles.WARNING + styles.CURSOR)
    if snapshot.taken_at is None:
        return span("no data", styles.BAD) if snapshot.failing else span("loading", styles.FAINT)
    if origin is Origin.SAVED:
        when = "" if terse else f" {format_time(snapshot.taken_at, now=0)}"
        return span(f"saved{when}", styles.WARNING)
    seconds = (now - snapshot.taken_at) // _AGE_STEP * _AGE_STEP
    if _stale(snapshot, seconds):
        words = f"{'' if terse else 'stale: '}{format_duration(seconds)} old"
        return span(words if seconds > 0 else "stale", styles.BAD)
    words = f"{format_duration(seconds)} ago" if seconds > 0 else "just now"
    return span(words if terse else f"updated {words}", styles.FAINT)


def tabs(current: Scope, keys: Mapping[Scope, Key], *, terse: bool) -> dict[Scope, Line]:
    """`terse` leaves the other tabs only their keys, and the room to the filter."""
    labels = {}
    for scope, key in keys.items():
        shown = key.shown.partition(" ")[0]
        if scope is current:
            labels[scope] = span(f" {shown} {scope.value} ", styles.TITLE + styles.CURSOR) + span(
                " "
            )
        else:
            labels[scope] = span(f" {shown} " if terse else f" {shown} {scope.value}  ")
    return labels


def banners(feed: Feed, filter_state: FilterState, width: int, *, overview: bool) -> list[Line]:
    snapshot, remark = feed.index.snapshot, feed.remark
    lines = [span(f" {remark}", styles.WARNING)] if remark else []
    if progress := feed.cluster.source.progress():
        lines.append(span(f" {progress}", styles.ACCENT))
    if not overview and (notices := snapshot.notices):
        style = styles.BAD if snapshot.failing else styles.WARNING
        first = span(f" {notices[0]}", style)
        more = f"  ! {len(notices) - 1} more " if len(notices) > 1 else "  ! more "
        whole = len(notices) == 1 and width_of(first) <= width
        lines.append(first if whole else apart(first, span(more, styles.BOLD), width))
    named = filter_state.base.partitions
    unknown = [
        name
        for name in named
        if name not in snapshot.partition_by_name and snapshot.nodes and not overview
    ]
    narrowed = [
        ("only my jobs" if overview else f"only {feed.cluster.user}'s jobs") * filter_state.mine,
        filter_state.search_words and f"search: {filter_state.search_words}",
        f"partition: {', '.join(named)}" if named else "",
        *(
            f"there is no {name}; {suggestion(name, snapshot.partition_by_name)}"
            for name in unknown
        ),
    ]
    if any(narrowed):
        lines.append(span(" ") + join(span(words, styles.MATCH) for words in narrowed))
    if filter_state.problem:
        lines.append(span(f" Not applied: {filter_state.problem}", styles.BAD))
    return lines


def footer(keys: Sequence[Key], width: int) -> Line:
    """Where room is short the later keys go, but never help, the filter or the ways out."""
    shown = list(keys)
    while True:
        hints = [span(key.shown, styles.TITLE) + span(f" {key.footer}") for key in shown]
        for gap in ("   ", "  "):
            if width_of(line := span(" ") + join(hints, gap)) <= width:
                return line
        if not (spare := [key for key in shown if key.action not in _ALWAYS_IN_FOOTER]):
            return clip(line, width)
        shown.remove(spare[-1])
