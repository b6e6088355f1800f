"""Who holds how much, with bars."""

from collections.abc import Callable, Sequence

from rich.style import Style

from cluster_tui.model.units import format_size
from cluster_tui.model.usage import Grouping, Holder, Usage
from cluster_tui.render.cluster.node_details import partition_limits
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, number, span
from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.render.layout.table import Column, Table

_KINDS = {
    Grouping.USER: SubjectKind.USER,
    Grouping.ACCOUNT: SubjectKind.ACCOUNT,
    Grouping.PARTITION: SubjectKind.PARTITION,
}


SORTS = {
    "cores": "cores",
    "gpus": "gpus",
    "memory": "memory",
    "running": "jobs_running",
    "pending": "jobs_pending",
}
"""Each order is named after its column, and goes by this field."""


def in_order(rows: Sequence[Usage], sort: str) -> list[Usage]:
    """Puts the largest first. The rows that are no holder of the chosen kind stay last."""
    holders = [row for row in rows if row.holder is Holder.GROUP]
    holders.sort(key=lambda row: getattr(row, SORTS[sort]) or 0, reverse=True)
    return holders + [row for row in rows if row.holder is not Holder.GROUP]


def usage_table(
    rows: Sequence[Usage], by: Grouping, width: int, sort: str = "cores"
) -> Table[Usage]:
    def subject(row: Usage) -> Subject:
        kinds = {Holder.GROUP: _KINDS[by], Holder.OVERLAP: SubjectKind.PARTITION}
        return Subject(kinds.get(row.holder, SubjectKind.OTHER), row.name)

    def figure(title: str, text: Callable[[Usage], str], expendable: int = 0) -> Column[Usage]:
        def cell(row: Usage, _: int) -> Line:
            if row.holder is not Holder.GROUP and text(row) == "?":
                return []
            return span(text(row), styles.FAINT if text(row) in ("0", "?") else styles.PLAIN)

        longest = max((len(text(row)) for row in rows), default=0)
        return Column(title, cell, longest, right=True, expendable=expendable)

    name_width = max((len(_label(row)) for row in rows), default=0)
    columns = [
        Column(by.upper(), _name, min(name_width, 18), name_width),
        figure("CORES", lambda row: number(row.cores)),
        figure("SHARE", _percent, expendable=1),
        _bar(lambda row: (row.cores, row.capacity.cores), styles.ALLOCATED, 12, expendable=2),
    ]
    if any(row.capacity.gpus or row.gpus for row in rows):
        columns += [
            figure("GPUS", lambda row: number(row.gpus)),
            _bar(lambda row: (row.gpus, row.capacity.gpus), styles.GPU, 6, expendable=3),
        ]
    columns += [
        figure("MEMORY", lambda row: "?" if row.memory is None else format_size(row.memory)),
        _bar(lambda row: (row.memory, row.capacity.memory), styles.MEMORY, 6, expendable=4),
        figure("RUNNING", lambda row: number(row.jobs_running)),
        figure("PENDING", lambda row: number(row.jobs_pending)),
        figure("CORES WANTED", lambda row: number(row.cores_pending), expendable=5),
    ]
    if by is Grouping.PARTITION:
        longest = max((len(_limits(row)) for row in rows), default=0)
        columns.append(
            Column("LIMITS", lambda row, _: span(_limits(row)), min(longest, 14), longest)
        )
    return Table(columns, in_order(rows, sort), subject, width, (sort.upper(), True))


def _limits(row: Usage) -> str:
    return partition_limits(row.partition) if row.partition else ""


def _label(row: Usage) -> str:
    if row.holder is Holder.UNLISTED:
        return "(hidden jobs)"
    if row.holder is Holder.OVERLAP:
        return f"(via {row.name})"
    return row.name or "(none)"


def _name(row: Usage, _: int) -> Line:
    return span(_label(row), styles.PLAIN if row.holder is Holder.GROUP else styles.FAINT)


def _percent(row: Usage) -> str:
    if not row.capacity.cores or row.cores is None:
        return "?"
    share = row.cores / row.capacity.cores
    return "<1%" if 0 < share < 0.005 else f"{share:.0%}"


def _bar(
    amounts: Callable[[Usage], tuple[int | None, int]], style: Style, least: int, expendable: int
) -> Column[Usage]:
    def cell(row: Usage, width: int) -> Line:
        held, capacity = amounts(row)
        return bar(held / capacity, width, style) if capacity and held is not None else []

    return Column("", cell, least, 4 * least, expendable=expendable)
