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

TALL = 36  # a screen with this many lines has room for blank ones
HEIGHT_FOR_DETAILS = 10  # a lower screen has only the footer under the view
_WIDE = 110
_STALE_AFTER = 60  # seconds
_AGE_STEP = 5  # a line that changed every second would never let a slow link rest
_ALWAYS_IN_FOOTER = ("help", "quit", "back", "edit_filter", "edit_request")


def _is_stale(snapshot: Snapshot, age: float) -> bool:
    """Says whether the lists of nodes and jobs have failed, or another failure has delayed them."""
    shown = [snapshot.reading(query) for query in (NODES, JOBS) if snapshot.has(query)]
    return any(reading.error for reading in shown) or (snapshot.failing and age >= _STALE_AFTER)


def age_width(screen_width: int) -> int:
    return 24 if screen_width >= _WIDE else 11


def age(feed: Feed, screen_width: int) -> Line:
    words = age_words(feed, terse=screen_width < _WIDE)
    return fit(words, age_width(screen_width) - 1, right=True)


def age_words(feed: Feed, *, terse: bool) -> Line:
    """Says how old the data is, or that it is a demo, a saved picture or still missing."""
    snapshot, origin, now = feed.index.snapshot, feed.cluster.source.origin, feed.cluster.now()
    if origin is Origin.DEMO:
        return span(" DEMO ", styles.WARNING + styles.CURSOR)
    if snapshot.taken_at is None:
        return span("no data", styles.BAD) if snapshot.failing else span("loading", styles.FAINT)
    if origin is Origin.SAVED:
        when = "" if terse else f" {format_time(snapshot.taken_at, now=0)}"
        return span(f"saved{when}", styles.WARNING)
    seconds = (now - snapshot.taken_at) // _AGE_STEP * _AGE_STEP
    if _is_stale(snapshot, seconds):
        if seconds <= 0:
            return span("stale", styles.BAD)
        prefix = "" if terse else "stale: "
        return span(f"{prefix}{format_duration(seconds)} old", styles.BAD)
    words = f"{format_duration(seconds)} ago" if seconds > 0 else "just now"
    return span(words if terse else f"updated {words}", styles.FAINT)


def tabs(current: Scope, keys: Mapping[Scope, Key], *, terse: bool) -> dict[Scope, Line]:
    """Returns each tab's label. With `terse`, the other tabs show only their keys."""
    labels = {}
    for scope, key in keys.items():
        shown = key.shown.partition(" ")[0]
        if scope is current:
            label = span(f" {shown} {scope.value} ", styles.TITLE + styles.CURSOR)
            labels[scope] = label + span(" ")
        else:
            labels[scope] = span(f" {shown} " if terse else f" {shown} {scope.value}  ")
    return labels


def banners(feed: Feed, filter_state: FilterState, width: int, *, overview: bool) -> list[Line]:
    snapshot, remark = feed.index.snapshot, feed.remark
    lines = [span(f" {remark}", styles.WARNING)] if remark else []
    if progress := feed.cluster.source.progress():
        lines.append(span(f" {progress}", styles.ACCENT))
    if snapshot.notices and not overview:
        lines.append(_notice_line(snapshot, width))
    if restrictions := _restrictions(feed, filter_state, overview=overview):
        lines.append(span(" ") + join(span(text, styles.MATCH) for text in restrictions))
    if filter_state.problem:
        lines.append(span(f" Not applied: {filter_state.problem}", styles.BAD))
    return lines


def _notice_line(snapshot: Snapshot, width: int) -> Line:
    """Returns the first notice, with a hint at the key for more if that is not all."""
    notices = snapshot.notices
    first = span(f" {notices[0]}", styles.BAD if snapshot.failing else styles.WARNING)
    if len(notices) == 1 and width_of(first) <= width:
        return first
    more = f"  ! {len(notices) - 1} more " if len(notices) > 1 else "  ! more "
    return apart(first, span(more, styles.BOLD), width)


def _restrictions(feed: Feed, filter_state: FilterState, *, overview: bool) -> list[str]:
    """Describes the parts of the filter that the filter bar does not show."""
    snapshot, partitions = feed.index.snapshot, filter_state.base.partitions
    texts = []
    if filter_state.mine:
        texts.append("only my jobs" if overview else f"only {feed.cluster.user}'s jobs")
    if filter_state.search_words:
        texts.append(f"search: {filter_state.search_words}")
    if partitions:
        texts.append(f"partition: {', '.join(partitions)}")
    if snapshot.nodes and not overview:
        for name in partitions:
            if name not in snapshot.partition_by_name:
                texts.append(f"there is no {name}; {suggestion(name, snapshot.partition_by_name)}")
    return texts


def footer(keys: Sequence[Key], width: int) -> Line:
    """Returns the hints that fit. Later keys go first, but never help, filter or the ways out."""
    shown = list(keys)
    while True:
        hints = [span(key.shown, styles.TITLE) + span(f" {key.footer}") for key in shown]
        for gap in ("   ", "  "):
            if width_of(line := span(" ") + join(hints, gap)) <= width:
                return line
        if not (spare := [key for key in shown if key.action not in _ALWAYS_IN_FOOTER]):
            return clip(line, width)
        shown.remove(spare[-1])
