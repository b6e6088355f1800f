"""All clusters side by side."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.style import Style

from cluster_tui.model.selection import Selection
from cluster_tui.render.cluster.summary import scheduler_words
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, number, span, width_of
from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.render.layout.table import Column, Table


class ClusterRow(NamedTuple):
    selection: Selection
    scheduler_title: str
    age: Line
    position: int


def overview_table(rows: Sequence[ClusterRow], width: int) -> Table[ClusterRow]:
    def column(
        title: str, cell: Callable[[ClusterRow], Line], expendable: int = 0, *, right: bool = True
    ) -> Column[ClusterRow]:
        longest = max(width_of(cell(row)) for row in rows)
        return Column(title, lambda row, _: cell(row), longest, right=right, expendable=expendable)

    def figure(title: str, field: str, expendable: int = 0) -> Column[ClusterRow]:
        return column(
            title, lambda row: span(number(getattr(row.selection.totals, field))), expendable
        )

    def free(row: ClusterRow, noun: str) -> Line:
        totals = row.selection.totals
        count, total = getattr(totals, f"{noun}_free"), getattr(totals, f"{noun}_total")
        if not total:
            return span("?" if total is None else "-", styles.FAINT)
        return span(number(count), styles.FREE if count else styles.PLAIN) + span(f"/{total:,}")

    def used(noun: str, style: Style, expendable: int) -> Column[ClusterRow]:
        def cell(row: ClusterRow, width: int) -> Line:
            totals = row.selection.totals
            count, total = getattr(totals, f"{noun}_allocated"), getattr(totals, f"{noun}_total")
            return bar(count / total, width, style) if total and count is not None else []

        return Column("IN USE", cell, 10, 20, expendable=expendable)

    def scheduler(row: ClusterRow) -> Line:
        return span(scheduler_words(row.selection.snapshot, row.scheduler_title))

    columns = [
        column("CLUSTER", lambda row: span(row.selection.snapshot.name, styles.BOLD), right=False),
        column("SCHEDULER", scheduler, 3, right=False),
        figure("NODES", "nodes", 2),
        column("FREE CORES", lambda row: free(row, "cores")),
        used("cores", styles.ALLOCATED, 4),
        column("FREE GPUS", lambda row: free(row, "gpus")),
        used("gpus", styles.GPU, 5),
        figure("RUNNING", "jobs_running", 1),
        figure("PENDING", "jobs_pending", 1),
        Column("DATA", lambda row, _: row.age, 9, 24),
    ]
    return Table(columns, rows, lambda row: Subject(SubjectKind.CLUSTER, str(row.position)), width)
