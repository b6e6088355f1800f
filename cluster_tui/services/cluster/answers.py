"""The latest answer to each query, and the snapshot that the lists among them make."""

import asyncio
import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

from cluster_tui.model.cluster_queries import NODES, PARTITIONS
from cluster_tui.model.errors import ClusterTuiError, MissingError
from cluster_tui.model.query import ListQuery, Parsed, Query
from cluster_tui.model.snapshot import Reading, Snapshot
from cluster_tui.schedulers.base import Answers, Scheduler, as_answered
from cluster_tui.services.source import Source

T = TypeVar("T")


class Failure(NamedTuple):
    error: ClusterTuiError
    at: float
    """A monotonic time."""


class AnswerStore:
    """After a failure a query keeps its last good answer, and its reading says what went wrong."""

    def __init__(self, source: Source) -> None:
        self.readings: dict[Query[Any], Reading] = {}
        self.failures: dict[Query[Any], Failure] = {}
        """The queries whose latest attempt has failed."""
        self._source = source
        self._answers: dict[Query[Any], Any] = {}
        self._written_at: float | None = None
        self._assembling = asyncio.Lock()  # or an older snapshot could overtake a newer one
        self.snapshot = self._assembled(source.scheduler, {}, {})

    def __contains__(self, query: Query[Any]) -> bool:
        return query in self._answers

    def __getitem__(self, query: Query[T]) -> T:
        answer: T = self._answers[query]
        return answer

    def get(self, query: Query[T]) -> T | None:
        return self._answers.get(query)

    def now(self) -> float:
        """Returns the time on the source's clock. For saved replies that is when they were made."""
        source = self._source
        for moment in (source.fixed_time, self._written_at, source.saved_at):
            if moment is not None:
                return moment
        return source.clock()

    async def add(self, query: Query[Any], answer: Any, asked_at: float) -> None:
        notices: tuple[str, ...] = ()
        if isinstance(query, ListQuery):
            answer = await asyncio.to_thread(_in_order, query, answer)
            notices = answer.notices
            if query == NODES and self._source.notice:
                notices += (self._source.notice,)
            if self._source.is_saved:
                self._written_at = answer.written_at or self._written_at
        self._answers[query] = answer
        self.readings[query] = Reading(asked_at, notices)
        self.failures.pop(query, None)

    def add_failure(self, query: Query[Any], error: ClusterTuiError) -> None:
        missing = isinstance(error, MissingError)
        is_silent = missing and isinstance(query, ListQuery) and query.optional
        before = self.readings.get(query, Reading())
        self.readings[query] = before._replace(
            error="" if is_silent else str(error), missing=missing
        )
        self.failures[query] = Failure(error, time.monotonic())

    def forget(self, query: Query[Any]) -> None:
        for table in (self._answers, self.readings, self.failures):
            table.pop(query, None)

    def has_any_list(self) -> bool:
        return any(isinstance(query, ListQuery) for query in self._answers)

    async def assemble(self, scheduler: Scheduler | None) -> None:
        """Brings the snapshot up to date with the answers."""
        async with self._assembling:
            answers, readings = _of_lists(self._answers), _of_lists(self.readings)
            self.snapshot = await asyncio.to_thread(self._assembled, scheduler, answers, readings)

    def _assembled(
        self,
        scheduler: Scheduler | None,
        answers: Answers,
        readings: Mapping[ListQuery[Any], Reading],
    ) -> Snapshot:
        source = self._source
        snapshot = replace(
            scheduler.assemble(answers) if scheduler else as_answered(answers),
            source_name=source.name,
            scheduler=scheduler.name if scheduler else "",
            named=source.named,
            readings=readings,
        )
        if source.is_saved:
            snapshot = _as_saved(snapshot, self.now())
        if source.anonymizer:
            snapshot = source.anonymizer(snapshot)
        if snapshot.limits and snapshot.has(PARTITIONS):
            from cluster_tui.planning.limits.never import with_final_limits

            snapshot = with_final_limits(snapshot, int(self.now()))
        return snapshot


def _of_lists(table: Mapping[Query[Any], T]) -> dict[ListQuery[Any], T]:
    return {query: value for query, value in table.items() if isinstance(query, ListQuery)}


def _in_order(query: ListQuery[Any], answer: Parsed[Any]) -> Parsed[Any]:
    """Sorts once, so that no view has to. An adapter's own records are left to its `assemble`."""
    if answer.records and isinstance(answer.records[0], query.record):
        return replace(answer, records=query.in_order(answer.records))
    return answer


def _as_saved(snapshot: Snapshot, moment: float) -> Snapshot:
    """All saved replies are of one moment, which may be known only once the jobs are read."""
    readings = {
        query: reading if reading.taken_at is None else reading._replace(taken_at=moment)
        for query, reading in snapshot.readings.items()
    }
    # A saved list can lack jobs for other reasons than the site's policy.
    about = snapshot.about._replace(hidden=snapshot.about.hidden or None)
    return replace(snapshot, readings=readings, about=about)
