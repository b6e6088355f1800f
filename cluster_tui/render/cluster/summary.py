"""The cluster in figures: the dashboard's top line, and the `status` printout."""

import time
from collections import Counter
from collections.abc import Iterator

from cluster_tui.model.cluster_queries import NODES
from cluster_tui.model.free import free_total, whole_and_slices
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.node import NodeState
from cluster_tui.model.outages import coming_reservations, maintenance_ahead, outages
from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_duration, format_time
from cluster_tui.model.usage import Grouping, usage
from cluster_tui.render.grid.sections import partition_marks
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, first_fitting, fit, join, number, span
from cluster_tui.render.layout.sheet import SubjectKind
from cluster_tui.render.layout.table import text_table

_MOST_ROWS, _LONGEST_HOST_LIST = 12, 24


def scheduler_words(snapshot: Snapshot, scheduler_title: str) -> str:
    return f"{snapshot.about.product or scheduler_title} {snapshot.about.version}".strip()


def identity(snapshot: Snapshot, scheduler_title: str) -> Line:
    scheduler = span(scheduler_words(snapshot, scheduler_title), styles.FAINT)
    return join([span(snapshot.name, styles.BOLD), scheduler])


def top_line(selection: Selection, scheduler_title: str, width: int) -> Line:
    """Returns as much of the summary as fits. The figures are the last to be dropped."""
    snapshot = selection.snapshot
    product = span("cluster-tui", styles.TITLE)
    name_and_scheduler, name = identity(snapshot, scheduler_title), span(snapshot.name, styles.BOLD)
    is_filtered = selection.filtered or selection.filter.partitions
    mark = span("matching:", styles.MATCH) if is_filtered else []
    long, short = _figures(selection, terse=False), _figures(selection, terse=True)
    if maintenance := maintenance_ahead(snapshot, now := snapshot.taken_at or 0):
        away = format_duration(maintenance.start - now)
        long.append(span(f"maintenance in {away}", styles.WARNING))
        short.append(span(f"maint. in {away}", styles.WARNING))
    choices = [
        [product, name_and_scheduler, mark, *long],
        [name_and_scheduler, mark, *long],
        [name, mark, *long],
        [name, mark, *short],
        [mark, *short],
        short,
    ]
    return first_fitting([span(" ") + join(parts, "  ") for parts in choices], width)


def _figures(selection: Selection, *, terse: bool) -> list[Line]:
    totals, (whole, slices) = selection.totals, selection.whole_and_slices

    def free(count: int | None, total: int | None, noun: str) -> Line:
        figure = span(number(count), styles.FREE if count else styles.BOLD)
        return figure + span(f"/{number(total)} {noun}")

    resources = []
    if totals.nodes:
        resources.append(free(totals.cores_free, totals.cores_total, "cores"))
    if totals.gpus_total and whole.total:
        resources.append(free(whole.free, whole.total, "GPUs"))
    if slices.total and not (terse and whole.total):
        resources.append(free(slices.free, slices.total, "MIG"))
    figures = [join(resources, ", ") + span(" free")] if resources else []
    if totals.nodes == 0 and not (totals.jobs_running or totals.jobs_pending):
        figures.append(span("no nodes"))
    if totals.jobs_running is not None:
        words = (" run", " pend") if terse else (" running", " pending")
        counts = zip((totals.jobs_running, totals.jobs_pending), words, strict=True)
        parts = [span(number(count), styles.BOLD) + span(word) for count, word in counts]
        figures.append(join(parts, ", "))
    return figures


def status_lines(selection: Selection, scheduler_title: str, width: int) -> Iterator[Line]:
    snapshot, totals = selection.snapshot, selection.totals
    taken = ""
    if snapshot.taken_at:
        taken = time.strftime("%F %T %Z", time.localtime(snapshot.taken_at))
    yield span(" ") + join([identity(snapshot, scheduler_title), span(taken, styles.FAINT)])
    yield []
    states = Counter(node.state for node in selection.nodes)
    counts = ", ".join(f"{states[state]:,} {state}" for state in NodeState if states[state])
    yield _labelled("nodes", span(number(totals.nodes)) + span(f" ({counts})" if counts else ""))
    whole, slices = selection.whole_and_slices
    resources = (
        ("cores", totals.cores_allocated, totals.cores_free, totals.cores_total, styles.ALLOCATED),
        ("GPUs", whole.allocated, whole.free, totals.gpus_total and whole.total, styles.GPU),
        ("MIG", slices.allocated, slices.free, slices.total, styles.GPU),
    )
    for label, allocated, free, total, style in resources:
        if total:
            words = f"  {number(allocated)} of {total:,} allocated, {number(free)} free"
            yield _labelled(label, bar((allocated or 0) / total, 20, style) + span(words))
    jobs = f"{number(totals.jobs_running)} running, {number(totals.jobs_pending)} pending"
    yield _labelled("jobs", span(jobs))
    if rows := _partition_rows(selection):
        yield []
        titles = ("PARTITION", "MAX TIME", "NODES", "FREE CORES", "FREE GPUS", "RUNNING", "PENDING")
        yield from text_table(titles, rows, SubjectKind.PARTITION, width, right=titles[1:]).lines()
    now = snapshot.taken_at or 0
    for headings, listed in (
        (("OUT OF SERVICE", "STATE", "SINCE", "REASON"), _outage_rows(selection, now)),
        (("RESERVATION", "FROM", "UNTIL", "NODES", "FOR"), _reservation_rows(snapshot, now)),
    ):
        if listed:
            yield []
            yield from text_table(headings, listed[:_MOST_ROWS], SubjectKind.OTHER, width).lines()
        if len(listed) > _MOST_ROWS:
            yield span(f" and {len(listed) - _MOST_ROWS:,} more; --json has all", styles.FAINT)


def _outage_rows(selection: Selection, now: float) -> list[tuple[str, ...]]:
    return [
        (
            _hosts(outage.nodes),
            outage.state.value,
            format_time(outage.since, now) if outage.since else "?",
            outage.reason + (f" ({outage.by})" if outage.by else ""),
        )
        for outage in outages(selection.nodes)
    ]


def _reservation_rows(snapshot: Snapshot, now: float) -> list[tuple[str, ...]]:
    return [
        (
            each.name,
            "now" if each.start <= now else format_time(each.start, now),
            format_time(each.end, now) if each.end else "",
            _hosts(each.nodes),
            ", ".join(
                filter(None, ["maintenance" if each.maintenance else each.access, each.repeats])
            ),
        )
        for each in coming_reservations(snapshot, now)
    ]


def _hosts(names: tuple[str, ...]) -> str:
    listed = compress_hosts(names)
    return listed if len(listed) <= _LONGEST_HOST_LIST else counted(len(names), "node")


def _labelled(label: str, value: Line) -> Line:
    return fit(span(f" {label}", styles.FAINT), 8) + value


def _partition_rows(selection: Selection) -> list[tuple[str, ...]]:
    snapshot = selection.snapshot
    used = {row.name: row for row in usage(selection, Grouping.PARTITION)}
    rows: list[tuple[str, ...]] = []
    for partition in selection.partitions:
        nodes = [node for node in selection.nodes if partition.name in node.partitions]
        row = used.get(partition.name)
        if selection.filtered and not (nodes or row):
            continue
        free = free_total(snapshot, nodes, {partition.name})
        counts = zip(whole_and_slices(snapshot, nodes, {partition.name}), ("", " MIG"), strict=True)
        gpus = [f"{number(each.free)}/{each.total:,}{noun}" for each, noun in counts if each.total]
        node_cells = (
            number(len(nodes)),
            f"{number(free.cores)}/{sum(node.cores_total for node in nodes):,}",
            ", ".join(gpus) or "-",
        )
        limit = format_duration(partition.time_limit) if partition.time_limit else "none"
        marks = partition_marks(partition)
        if partition.routes_to:
            node_cells, limit = ("-", "-", "-"), limit if partition.time_limit else "-"
            marks.append(f"routes to {' or '.join(partition.routes_to)}")
        job_cells = (number(row.jobs_running), number(row.jobs_pending)) if row else ("0", "0")
        if partition.state != "up":
            marks = [*marks, partition.state]
        rows.append(
            (
                partition.name + (f" ({', '.join(marks)})" if marks else ""),
                limit if partition in snapshot.partitions else "?",
                *(node_cells if snapshot.has(NODES) else ("?", "?", "?")),
                *job_cells,
            )
        )
    return rows
