"""Nodes grouped by partition and hardware, and the header over each group."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from cluster_tui.model.free import ANY_PARTITION, free_total, whole_and_slices
from cluster_tui.model.hosts import short_name
from cluster_tui.model.node import Node, Partition
from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import counted
from cluster_tui.model.units import GIB, format_duration, format_size
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import DOT, Line, clip, join, number, span, width_of

NO_PARTITION = Partition("no partition", state="")


@dataclass(frozen=True, eq=False)
class Section:
    """A section is the nodes of one partition that have the same hardware."""

    partition: Partition
    nodes: Sequence[Node]

    @cached_property
    def name_width(self) -> int:
        return max(len(short_name(node.name)) for node in self.nodes)


def sections(selection: Selection, nodes: Sequence[Node]) -> list[Section]:
    groups: dict[str, dict[tuple[object, ...], list[Node]]] = defaultdict(lambda: defaultdict(list))
    named = selection.filter.partitions
    for node in nodes:
        gpus = tuple((gpus.total, gpus.type) for gpus in node.gpus) if node.gpus else ()
        # Identical machines report a few MB more or less, so memory is compared in GiB.
        hardware = node.cores_total, (node.memory_total or 0) // GIB, gpus, node.gpu_total_known
        names = node.partitions or (NO_PARTITION.name,)
        if node.pooled and not named:
            names = (ANY_PARTITION.name,)
        for name in names:
            groups[name][hardware].append(node)
    partitions = (
        selection.partitions if named else [ANY_PARTITION, *selection.partitions, NO_PARTITION]
    )
    return [
        Section(partition, members)
        for partition in partitions
        for _, members in sorted(groups[partition.name].items())
    ]


def gpu_models(node: Node) -> str:
    if not node.gpu_total_known:
        return "? GPUs"
    return " + ".join(
        f"{gpus.total} × {gpus.type}" if gpus.type else counted(gpus.total, "GPU")
        for gpus in node.gpus
    )


def partition_marks(partition: Partition) -> list[str]:
    marks = []
    if partition.default:
        marks.append("default")
    if partition.restricted:
        marks.append("restricted")
    return marks


def header(section: Section, snapshot: Snapshot, width: int, *, short: bool) -> Line:
    """Returns the fullest header that fits the width."""
    partition, node = section.partition, section.nodes[0]
    name = span(partition.name, styles.TITLE if partition.default else styles.ACCENT)
    if partition.state not in ("up", ""):
        name += span(f" {partition.state.upper()}", styles.BAD)
    cap = partition.max_cores_per_node
    cap_words = f" (max {cap} here)" if cap is not None and cap < node.cores_total else ""
    memory = "" if node.memory_total is None else format_size(node.memory_total)
    limit = "" if partition.time_limit is None else format_duration(partition.time_limit)
    cores = counted(node.cores_total, "core") + cap_words
    full = [cores, memory, gpu_models(node), f"max {limit}" if limit else ""]
    gpus = counted(node.gpus_total, "GPU") if node.gpus else ""
    gpus = gpus if node.gpu_total_known else gpu_models(node)
    compact = [
        f"{node.cores_total}c{cap_words}",
        memory,
        gpu_models(node).replace(" × ", "×"),
        limit,
    ]
    terse = [*compact[:2], gpus, limit]
    marks = ", ".join(partition_marks(partition))
    marked = name + span(f" ({marks})" if marks else "", styles.FAINT)
    long_free, short_free, least_free = _free(section, snapshot)

    def facts(words: list[str], separator: str) -> Line:
        return span("".join(separator + word for word in words if word))

    choices = [
        (marked + facts(full, DOT), long_free),
        (marked + facts(full, DOT), short_free),
        (marked + facts(compact, DOT), short_free),
        (marked + facts(compact, DOT), least_free),
        (name + facts(terse, DOT), short_free),
        (name + facts(terse, " "), short_free),
    ]
    for left, right in choices[-1:] if short else choices:
        if (rule := width - width_of(left) - width_of(right) - 7) >= 1:
            middle = span(f" {'─' * rule} ", styles.FAINT)
            return span(" ─ ", styles.FAINT) + left + middle + right + span(" ─", styles.FAINT)
    return clip(span(" ") + choices[-1][0] + span(DOT) + short_free, width)


def _free(section: Section, snapshot: Snapshot) -> tuple[Line, Line, Line]:
    """Says what is free, in three lengths. The shortest gives only the GPUs, if there are any."""
    nodes = section.nodes
    free = free_total(snapshot, nodes, {section.partition.name})
    amounts: list[tuple[int | None, int, str]] = [
        (free.cores, len(nodes) * nodes[0].cores_total, "cores")
    ]
    if nodes[0].gpus and nodes[0].gpu_total_known:
        counts = whole_and_slices(snapshot, nodes, {section.partition.name})
        for each, noun in zip(counts, ("GPUs", "MIG"), strict=True):
            if each.total:
                amounts.append((each.free, each.total, noun))
    long, short = [], []
    for count, total, noun in amounts:
        style = styles.FREE if count else styles.PLAIN
        figure = span(number(count), style)
        long.append(figure + span(f" of {total:,} {noun}"))
        short.append(figure + span(f" {noun.removesuffix('s') if count == 1 else noun}"))
    ending = span(" free")
    return (
        join(long, ", ") + ending,
        join(short, ", ") + ending,
        join(short[1:] or short, ", ") + ending,
    )
