"""The job list."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, filterfalse
from operator import attrgetter, indexOf
from typing import Any, NamedTuple

from rich.cells import cell_len

from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.job import FINISHED, Job, JobState, Outlook
from cluster_tui.model.units import format_duration, format_size, format_time
from cluster_tui.render.jobs.rows import JobRows
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, first_fitting, fit, span
from cluster_tui.render.layout.sheet import Spot, Subject, SubjectKind
from cluster_tui.render.layout.table import ROOMY, UNBOUNDED, Column, Table

_USED_WIDTH = 6
_NEARLY_OVER = 0.9
_NAMES = {"": "progress", "WHERE OR WHY": "where"}
"""In the settings, of the columns that are not called by their titles."""


class Widths(NamedTuple):
    """Of the longest value in each column. Measured once a poll, they hold still under a filter."""

    id: int
    """Of a single job or task, which is never cut."""
    id_range: int
    name: int
    user: int
    account: int
    partition: int
    state: int
    limit: int
    cores: int
    group: int
    qos: int
    priority: int

    @classmethod
    def of(cls, jobs: Sequence[Job]) -> "Widths":
        def distinct(field: str) -> set[Any]:
            return set(map(attrgetter(field), jobs))

        arrays = distinct("array_id") - {""}
        indent = 2 if arrays else 0
        single = max((len(job.short_id) for job in jobs if job.tasks == 1), default=0)
        return cls(
            max(single, *(len(name.partition(".")[0]) for name in arrays), 0) + indent,
            max((len(job.short_id) for job in jobs if job.tasks > 1), default=0) + indent,
            _longest(distinct("name")),
            _longest(distinct("user")),
            _longest(distinct("account")),
            _longest(map(",".join, distinct("partitions"))),
            _longest(distinct("state") | distinct("label")),
            _longest(map(_limit, distinct("time_limit"))),
            len(str(max(distinct("cores"), default=0))),
            _longest(distinct("group")),
            _longest(distinct("qos")),
            len(str(max(distinct("priority") - {None}, default=0))),
        )


class JobTable(Table[Job]):
    def __init__(
        self, rows: JobRows, columns: Sequence[str], widths: Widths, width: int, now: float
    ) -> None:
        self.arrays = rows.arrays
        self._jobs = rows
        self._now = now
        sorted_by = rows.sorting.key.upper(), rows.sorting.descending
        known = {
            _NAMES.get(column.title, column.title.lower()): column
            for column in self._all_columns(widths, width)
        }
        chosen = [known[name] for name in columns]
        super().__init__(chosen, rows.rows, self._subject, width, sorted_by)

    def _all_columns(self, widths: Widths, width: int) -> list[Column[Job]]:
        roomy = width >= ROOMY

        def capped(longest: int, most: int) -> int:
            """One odd value must not take the room of the other columns."""
            return longest if width >= UNBOUNDED else min(longest, most)

        def text(field: str, least: int, most: int, expendable: int = 0) -> Column[Job]:
            longest = capped(getattr(widths, field), most)
            return Column(
                field.upper(),
                lambda job, _: span(getattr(job, field)),
                min(least, longest),
                longest,
                expendable=expendable,
            )

        return [
            Column(
                "ID",
                self._id,
                max(widths.id, min(widths.id_range, 16 if roomy else 10)),
                capped(widths.id_range, 24),
            ),
            text("name", 16 if roomy else 10, 60),
            text("user", 8, 20),
            text("account", 9, 20, expendable=5),
            text("partition", 12 if roomy else 9, 24, expendable=3),
            Column("STATE", _state, min(widths.state, 10 if roomy else 7), widths.state),
            Column(
                "NODES",
                lambda job, _: span(str(job.node_count or "?")),
                5,
                right=True,
                expendable=7,
            ),
            Column(
                "CORES",
                lambda job, _: span(str(job.cores or "?")),
                widths.cores,
                right=True,
                expendable=1,
            ),
            Column("GPUS", _gpus, 4, right=True, expendable=2),
            Column("MEMORY", _memory, 6, right=True, expendable=6),
            Column("TIME", self._time, _USED_WIDTH + 1 + widths.limit),
            Column("", self._progress, 8, expendable=8),
            Column("START", self._start, 12, expendable=4),
            Column("WHERE OR WHY", self._where, 26 if roomy else 17, UNBOUNDED),
            text("group", 8, 20, expendable=1),
            text("qos", 8, 20, expendable=1),
            Column("PRIORITY", _priority, widths.priority, right=True, expendable=1),
            Column("SUBMITTED", lambda job, _: self._moment(job.submit), 12, expendable=1),
            Column("END", self._end, 13, expendable=1),
        ]

    def _subject(self, job: Job) -> Subject:
        kind = SubjectKind.ARRAY if job.id in self._jobs.arrays else SubjectKind.JOB
        return Subject(kind, job.id, array=job.array_id)

    def find(self, subject: Subject) -> Spot | None:
        """An array's records fold, unfold and are renamed as tasks start: any of them will do."""
        for field, name in (("id", subject.name), ("array_id", subject.array)):
            with suppress(ValueError):
                return Spot(indexOf(map(attrgetter(field), self.rows), name or None))
        return None

    def _id(self, job: Job, _: int) -> Line:
        if job.id in self._jobs.arrays:
            arrow = "▾" if job.id in self._jobs.unfolded else "▸"
            return span(f"{job.short_id} ") + span(arrow, styles.ACCENT)
        return (
            span(f"  {job.short_id}", styles.FAINT)
            if job.array_id in self._jobs.arrays
            else span(job.short_id)
        )

    def _time(self, job: Job, _: int) -> Line:
        used = job.time_used(self._now)
        limit = span(f"/{_limit(job.time_limit) if job.limit_known else '?'}", styles.FAINT)
        spent = span("-", styles.FAINT) if used is None else span(format_duration(used))
        return fit(spent, _USED_WIDTH, right=True) + limit

    def _progress(self, job: Job, width: int) -> Line:
        if job.state is not JobState.RUNNING or not job.time_limit:
            return []
        spent = (job.time_used(self._now) or 0) / job.time_limit
        return bar(spent, width, styles.WARNING if spent > _NEARLY_OVER else styles.ALLOCATED)

    def _start(self, job: Job, _: int) -> Line:
        return self._moment(job.start, estimate=bool(job.wait))

    def _end(self, job: Job, _: int) -> Line:
        return self._moment(job.end, estimate=bool(job.wait))

    def _moment(self, time: int | None, *, estimate: bool = False) -> Line:
        if time is None or (estimate and time < self._now):
            return []
        when = format_time(time, self._now)
        return span(f"~{when}", styles.WARNING) if estimate else span(when, styles.FAINT)

    def _where(self, job: Job, width: int) -> Line:
        if job.id not in self._jobs.arrays:
            return where_or_why(job)
        counts = self._jobs.counts(job.id).items()
        wordings = (
            ", ".join(f"{count:,} {status}" for status, count in counts),
            ", ".join(f"{count} {_SHORT.get(status, status)}" for status, count in counts),
        )
        return first_fitting([span(wording, styles.ACCENT) for wording in wordings], width)


_SHORT = {"running": "run", "pending": "pend", "completed": "done", "cancelled": "canc"}


def where_or_why(job: Job) -> Line:
    if job.wait is None:
        unstarted = job.state in FINISHED and job.start is None and job.submit
        return span("never ran", styles.FAINT) if unstarted else span(compress_hosts(job.nodes))
    tasks = span(f"{job.tasks:,}× ", styles.ACCENT) if job.tasks > 1 else []
    if job.wait.outlook is Outlook.NEVER:
        return tasks + span(f"never: {job.wait.summary}", styles.BAD)
    return tasks + span(job.wait.summary, styles.FAINT)


def _limit(seconds: int | None) -> str:
    return "none" if seconds is None else format_duration(seconds)


def _state(job: Job, _: int) -> Line:
    return span(job.status, styles.of_job(job))


def _gpus(job: Job, _: int) -> Line:
    if job.gpus:
        return span(str(job.gpus), styles.GPU)
    return span("part", styles.GPU) if job.shards else span("-", styles.FAINT)


def _memory(job: Job, _: int) -> Line:
    return span("?", styles.FAINT) if job.memory is None else span(format_size(job.memory))


def _priority(job: Job, _: int) -> Line:
    return [] if job.priority is None else span(str(job.priority))


def _longest(texts: Iterable[str]) -> int:
    """In cells. Only the rare text with other letters than ASCII is measured the slow way."""
    distinct = set(texts)
    wide = map(cell_len, filterfalse(str.isascii, distinct))
    return max(chain(map(len, distinct), wide), default=0)
