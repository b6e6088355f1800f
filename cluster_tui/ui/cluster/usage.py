"""Who holds how much, of the whole cluster or of one partition."""

from collections.abc import Sequence
from typing import ClassVar

from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.usage import Grouping, Holder, usage
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.cluster.usage_table import SORTS, usage_table
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, clip, join, span, width_of
from cluster_tui.render.layout.page import message
from cluster_tui.render.layout.sheet import Sheet, Subject
from cluster_tui.render.layout.table import Table
from cluster_tui.ui.keyboard.table import Scope
from cluster_tui.ui.views.base import View


class UsageView(View):
    scope = Scope.USAGE
    sorts: ClassVar[Sequence[str]] = tuple(SORTS)

    def __init__(self, partition: str | None = None) -> None:
        super().__init__()
        self.by = Grouping.USER
        self.partition = partition
        self.sort = self.sorts[0]

    def draw(self) -> Sheet:
        selection, width = self.scene.selection, self.scene.width
        if self.partition not in selection.snapshot.partition_by_name:
            self.partition = None
        if rows := usage(selection, self.by, self.partition):
            return usage_table(rows, self.by, width, self.sort)
        if self.partition and selection.snapshot.has(JOBS) and not selection.filtered:
            return message(f"No jobs are running or waiting in {self.partition}.", width)
        return message(why_empty(selection, JOBS), width)

    def above(self) -> list[Line]:
        choices = self._choices()
        chosen = choices.index(self.partition)
        names = [
            span(f" {name or 'all'} ", styles.CURSOR if name == self.partition else styles.PLAIN)
            for name in choices
        ]
        label = span(" Partition ", styles.FAINT) + span("←→ ", styles.ACCENT)
        # Names are dropped from the left until the chosen partition is in sight.
        width, first = self.scene.width, 0
        while first < chosen and width_of(label + join(names[first : chosen + 1], " ")) + 4 > width:
            first += 1
        if first:
            label += span("… ", styles.FAINT)
        return [clip(label + join(names[first:], " "), width)]

    def below(self) -> list[Line]:
        table = self.viewport.sheet
        if isinstance(table, Table) and any(row.holder is Holder.OVERLAP for row in table.rows):
            hint = " via: another partition's jobs on these nodes; enter shows whose"
            return [span(hint, styles.FAINT)]
        return []

    def do_open(self) -> Subject | None:
        subject = super().do_open()
        return subject._replace(partition=self.partition or "") if subject else None

    def do_group(self) -> None:
        groupings = list(Grouping)
        self._choose(groupings[(groupings.index(self.by) + 1) % len(groupings)], self.partition)

    def do_sort_usage(self) -> None:
        self.sort = self.sorts[(self.sorts.index(self.sort) + 1) % len(self.sorts)]
        self._choose(self.by, self.partition)

    def do_left(self) -> None:
        self._step_partition(-1)

    def do_right(self) -> None:
        self._step_partition(1)

    def _choices(self) -> list[str | None]:
        names = [partition.name for partition in self.scene.selection.partitions]
        extra = [self.partition] if self.partition and self.partition not in names else []
        return [None, *names, *extra]

    def _step_partition(self, step: int) -> None:
        choices = self._choices()
        self._choose(self.by, choices[(choices.index(self.partition) + step) % len(choices)])

    def _choose(self, by: Grouping, partition: str | None) -> None:
        self.by, self.partition = by, partition
        self.viewport.rewind()
        self.redraw()
