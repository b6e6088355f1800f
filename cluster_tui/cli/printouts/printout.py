"""What the printouts share: one poll, and writing its result."""

import json
from argparse import Namespace
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from cluster_tui.cli.polling import poll_once, remark_on
from cluster_tui.cli.terminal import output
from cluster_tui.cli.terminal.output import remark
from cluster_tui.cli.wiring import chosen_filter, chosen_sources, gnodes_filter
from cluster_tui.model.cluster_queries import CONFIGURATION, GROUPS, JOBS, PARTITIONS
from cluster_tui.model.errors import InputError, suggestion
from cluster_tui.model.limits import LIMITS, QOS
from cluster_tui.model.query import ListQuery
from cluster_tui.model.search import SearchIndex
from cluster_tui.model.selection import Selection, select
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.render.cluster.absence import why_empty
from cluster_tui.render.cluster.summary import identity
from cluster_tui.render.documents import Document, list_document
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, span
from cluster_tui.services.cluster.cluster import Cluster


class PolledCluster(NamedTuple):
    """Holds the result of polling one cluster."""

    selection: Selection
    search_index: SearchIndex
    scheduler_title: str
    now: float


class Printout:
    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self.search = gnodes_filter(arguments)
        self.filter = replace(self.search, terms=chosen_filter(arguments))
        self.combined = replace(self.search, terms=self.search.terms + self.filter.terms)
        """This holds the terms of both the gnodes search and --filter."""

    def poll(
        self,
        needed: Collection[ListQuery[Any]],
        wants_jobs: Callable[[Snapshot], bool] = lambda _: False,
        also: Collection[ListQuery[Any]] = (),
        *,
        tells_why: bool = False,
        only_mine: bool = False,
    ) -> list[PolledCluster]:
        """Polls only the lists that are needed: in Slurm, one job list costs 30 node lists."""

        async def collect(cluster: Cluster) -> None:
            snapshot = await cluster.collect({*needed, *also, CONFIGURATION}, needed)
            if JOBS in needed or wants_jobs(snapshot):
                groups = [GROUPS] if self.combined.needs_memberships else []
                snapshot = await cluster.collect([JOBS, *groups], [JOBS])
            if tells_why and (cluster.source.is_saved or snapshot.is_at_a_limit(cluster.user)):
                await _collect_limits(cluster)

        sources = chosen_sources(self._arguments)
        if only_mine:
            sources = [replace(source, only_own_jobs=True) for source in sources]
        clusters = poll_once(sources, collect)
        snapshots = [cluster.snapshot for cluster in clusters]
        known = dict.fromkeys(name for snapshot in snapshots for name in snapshot.partition_by_name)
        for name in self.combined.partitions:
            if known and name not in known:
                raise InputError(f"there is no partition {name}; {suggestion(name, known)}")
        remark_on(clusters)
        results = []
        for cluster in clusters:
            selection = select(index := SearchIndex(cluster.snapshot), self.combined)
            if only_mine:  # not every source can leave the others out
                own = [job for job in selection.jobs if job.user == cluster.user]
                selection = replace(selection, jobs=own)
            results.append(PolledCluster(selection, index, cluster.title, cluster.now()))
        return results

    def with_headings(
        self, results: Sequence[PolledCluster], *, headed: bool = True
    ) -> Iterator[PolledCluster]:
        """Yields each result, after writing a blank line and a name if there are several."""
        for position, result in enumerate(results):
            if position:
                self.write([[]])
            if headed and len(results) > 1:
                name = identity(result.selection.snapshot, result.scheduler_title)
                self.write([span(" ══ ", styles.FAINT) + name])
            yield result

    def explain_empty(self, selection: Selection, query: ListQuery[Any]) -> None:
        if selection.snapshot.has(query):  # otherwise a notice has said why
            remark(why_empty(selection, query))

    def write_list(self, results: Sequence[PolledCluster], **content: object) -> None:
        self.write_json(list_document([result.selection.snapshot for result in results], **content))

    def write_json(self, document: Document) -> None:
        print(json.dumps(document))

    def write(self, lines: Iterable[Line]) -> None:
        output.write(lines, self._arguments.color)


async def _collect_limits(cluster: Cluster) -> None:
    queries: list[ListQuery[Any]] = [QOS, LIMITS]
    if (await cluster.collect(list(filter(cluster.can_answer, queries)), ())).limits:
        await cluster.collect([PARTITIONS], ())  # a partition's QOS overrides the job's
