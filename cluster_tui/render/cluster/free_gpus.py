"""The list of the nodes with a free GPU."""

from collections import Counter
from collections.abc import Callable, Sequence

from cluster_tui.model.gpu_types import gpu_memory
from cluster_tui.model.hosts import short_name
from cluster_tui.model.node import is_mig_slice
from cluster_tui.model.units import format_duration, format_size
from cluster_tui.planning.free_gpus import Allowed, FreeGpus
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, clip, join, span, width_of
from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.render.layout.table import Column, Table

_LEAST_WIDTH = 12  # to which a column of names may be cut


def gpu_table(rows: Sequence[FreeGpus], width: int, *, is_checked: bool) -> Table[FreeGpus]:
    """`is_checked` says whether the user's accounts and limits have been read yet."""

    def column(
        title: str, cell: Callable[[FreeGpus], Line], *, expendable: int = 0, right: bool = False
    ) -> Column[FreeGpus]:
        widest = max(width_of(cell(row)) for row in rows)
        least = min(widest, _LEAST_WIDTH)
        return Column(title, lambda row, _: cell(row), least, widest, right, expendable)

    columns = [
        column("NODE", lambda row: span(short_name(row.node.name))),
        column("FREE GPUS", _gpus),
        column("VRAM", _gpu_memory, right=True),
        column("CORES", lambda row: span(str(row.cores)), expendable=2, right=True),
        column("MEMORY", _node_memory, expendable=3, right=True),
        column("PARTITION", lambda row: span(row.partition.name)),
        column("TIME", _time_limit, expendable=1, right=True),
        column("ALLOWED", _allowed if is_checked else lambda _: span("…", styles.FAINT)),
    ]
    if not any(gpu_memory(gpus.type, row.node) for row in rows for gpus in row.gpus):
        columns = [each for each in columns if each.title != "VRAM"]
    return Table(columns, rows, _subject, width)


def gpu_summary(rows: Sequence[FreeGpus], width: int) -> list[Line]:
    """Counts the free GPUs of each type, and the MIG slices on a line of their own."""
    whole: Counter[str] = Counter()
    slices: Counter[str] = Counter()
    for row in rows:
        for gpus in row.gpus:
            (slices if is_mig_slice(gpus.type) else whole)[gpus.type] += gpus.idle
    lines = []
    for title, counts in (("Free GPUs:", whole), ("Free MIG slices:", slices)):
        if counts:
            amounts = (_amount(count, name) for name, count in counts.items())
            lines.append(clip(span(f" {title} ", styles.BOLD) + join(amounts), width))
    return lines


def _subject(row: FreeGpus) -> Subject:
    return Subject(SubjectKind.NODE, row.node.name, row.partition.name)


def _amount(count: int, gpu_type: str) -> Line:
    return span(f"{count:,}", styles.FREE) + span(f" × {gpu_type or 'GPU'}")


def _gpus(row: FreeGpus) -> Line:
    if len(row.gpus) > 1 and all(is_mig_slice(gpus.type) for gpus in row.gpus):
        return span("MIG ") + join((_amount(gpus.idle, gpus.type) for gpus in row.gpus), ", ")
    amounts = (
        _amount(gpus.idle, f"MIG {gpus.type}" if is_mig_slice(gpus.type) else gpus.type)
        for gpus in row.gpus
    )
    return join(amounts, ", ")


def _gpu_memory(row: FreeGpus) -> Line:
    sizes = (gpu_memory(gpus.type, row.node) for gpus in row.gpus)
    return span(", ".join(format_size(size) if size else "?" for size in sizes))


def _node_memory(row: FreeGpus) -> Line:
    free = row.node.memory_free
    return span("?" if free is None else format_size(free))


def _time_limit(row: FreeGpus) -> Line:
    limit = row.partition.time_limit
    return span(format_duration(limit) if limit else "-")


def _allowed(row: FreeGpus) -> Line:
    access = row.access
    match access.allowed:
        case Allowed.YES if access.qos or access.account:
            named = filter(None, (access.account, access.qos and f"QOS {access.qos}"))
            return span(f"with {', '.join(named)}", styles.FREE)
        case Allowed.YES:
            return span("yes", styles.FREE)
        case Allowed.UNKNOWN:
            return span("not known", styles.WARNING)
        case Allowed.AT_A_LIMIT:
            return span("at a limit", styles.WARNING)
    return span("no", styles.BAD)
