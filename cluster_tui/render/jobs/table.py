"""The table of jobs: the queue, My jobs, and what `wait` prints."""

from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import chain, filterfalse
from operator import attrgetter, indexOf
from typing import Any, NamedTuple

from rich.cells import cell_len

from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.job import FINISHED, Job, JobState, Outlook
from cluster_tui.model.job_ids import server_of
from cluster_tui.model.shells import NEARLY_OVER, time_left_in_shell
from cluster_tui.model.tasks import tally
from cluster_tui.model.units import format_duration, format_size, format_time
from cluster_tui.model.use import Use
from cluster_tui.render.forecast import wait_words
from cluster_tui.render.jobs.rows import JobRows
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, first_fitting, fit, join, span
from cluster_tui.render.layout.sheet import Spot, Subject, SubjectKind
from cluster_tui.render.layout.table import ROOMY, UNBOUNDED, Column, Table

_USED_WIDTH = 6
_NEARLY_OVER = 0.9
_WASTEFUL = 0.25
_SHORT_STATES = {"running": "run", "pending": "pend", "completed": "done", "cancelled": "canc"}


class Widths(NamedTuple):
    """Holds the width of the longest value in each column.

    The widths are measured once a poll, on all jobs, so that a filter does not move the columns.
    """

    id: int
    """The id of a single job or task needs this width, and is never cut."""
    id_range: int
    """The id of a range of tasks needs this width, and may be cut."""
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
    ended: int = 0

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
        self,
        rows: JobRows,
        columns: Sequence[str],
        widths: Widths,
        width: int,
        now: float,
        likely: Mapping[str, int] | None = None,
    ) -> None:
        """`likely` has the likely start of some waiting jobs, by their ids."""
        self._likely = likely or {}
        self.arrays = rows.arrays
        self.reruns: Mapping[str, str] = {}
        """This maps a job's number to the id of its last resubmission."""
        self._job_rows = rows
        self._now = now
        sorted_by = None
        if rows.sorting:
            sorted_by = rows.sorting.key.upper(), rows.sorting.descending
        known = self._all_columns(widths, width)
        super().__init__(
            [known[name] for name in columns], rows.rows, self._subject, width, sorted_by
        )

    def _all_columns(self, widths: Widths, width: int) -> dict[str, Column[Job]]:
        """Returns the columns by the names that the settings use."""
        roomy = width >= ROOMY

        def capped(longest: int, most: int) -> int:
            """Limits a width, so that one long value cannot take the room of the others."""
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

        id_width = max(widths.id, min(widths.id_range, 16 if roomy else 10))
        return {
            "id": Column("ID", self._id, id_width, capped(widths.id_range, 24)),
            "name": text("name", 16 if roomy else 10, 60),
            "user": text("user", 8, 20),
            "account": text("account", 9, 20, expendable=5),
            "partition": text("partition", 12 if roomy else 9, 24, expendable=3),
            "state": Column("STATE", _state, min(widths.state, 10 if roomy else 7), widths.state),
            "nodes": Column("NODES", _node_count, 5, right=True, expendable=7),
            "cores": Column("CORES", _cores, widths.cores, right=True, expendable=1),
            "gpus": Column("GPUS", _gpus, 4, right=True, expendable=2),
            "memory": Column("MEMORY", _memory, 6, right=True, expendable=6),
            "time": Column("TIME", self._time, _USED_WIDTH + 1 + widths.limit),
            "progress": Column("", self._progress, 8, expendable=8),
            "start": Column("START", self._start, 19 if self._likely else 12, expendable=4),
            "where": Column("WHERE OR WHY", self._where, 26 if roomy else 17, UNBOUNDED),
            "group": text("group", 8, 20, expendable=1),
            "qos": text("qos", 8, 20, expendable=1),
            "priority": Column("PRIORITY", _priority, widths.priority, right=True, expendable=1),
            "submitted": Column("SUBMITTED", self._submitted, 12, expendable=1),
            "end": Column("END", self._end, 13, expendable=1),
            # These columns show outcomes, which are known only for the user's own jobs.
            "outcome": Column("STATE", _state, 9, widths.state),
            "exit": Column("EXIT", _exit_code, 4, right=True),
            "elapsed": Column("TIME", self._elapsed, _USED_WIDTH, right=True),
            "cpu_use": Column("CPU", _cpu_share, 4, right=True),
            "memory_use": Column("MEM", _memory_share, 4, right=True),
            "busy": Column("CORES", _busy, 2 * widths.cores + 3, right=True, expendable=3),
            "held": Column("MEMORY", _held, 11, right=True, expendable=2),
            "ended": Column("ENDED", self._ended, widths.ended, expendable=1),
            "note": Column("NOTE", self._note, 21, UNBOUNDED),
        }

    def _subject(self, job: Job) -> Subject:
        kind = SubjectKind.ARRAY if job.id in self._job_rows.arrays else SubjectKind.JOB
        return Subject(kind, job.id, array=job.array_id)

    def find(self, subject: Subject) -> Spot | None:
        """Finds the row with the subject's id, or else any row of the same array.

        An array's rows fold, unfold and are renamed as its tasks start.
        """
        for field, name in (("id", subject.name), ("array_id", subject.array)):
            with suppress(ValueError):  # None stands in for an empty name, which must match nothing
                return Spot(indexOf(map(attrgetter(field), self.rows), name or None))
        return None

    def _id(self, job: Job, _: int) -> Line:
        if job.id in self._job_rows.arrays:
            arrow = "▾" if job.id in self._job_rows.unfolded else "▸"
            return span(f"{job.short_id} ") + span(arrow, styles.ACCENT)
        if job.array_id in self._job_rows.arrays:
            return span(f"  {job.short_id}", styles.FAINT)
        return span(job.short_id)

    def _time(self, job: Job, _: int) -> Line:
        limit = span(f"/{_limit(job.time_limit) if job.limit_known else '?'}", styles.FAINT)
        return fit(self._elapsed(job, _USED_WIDTH), _USED_WIDTH, right=True) + limit

    def _elapsed(self, job: Job, _: int) -> Line:
        used = job.time_used(self._now)
        return span("-", styles.FAINT) if used is None else span(format_duration(used))

    def _submitted(self, job: Job, _: int) -> Line:
        return self._moment(job.submit)

    def _ended(self, job: Job, _: int) -> Line:
        return [] if job.active else self._moment(job.end)

    def _note(self, job: Job, _: int) -> Line:
        rerun = []
        is_task = job.array_id in self.arrays and job.id != job.array_id
        if not is_task and (later := self.reruns.get(job.number)):
            rerun = span(f"rerun as {later.removesuffix(server_of(later))}", styles.FAINT)
        if job.id in self.arrays:
            return join([span(tally(self.arrays[job.id]), styles.ACCENT), rerun])
        # Where tasks are jobs with numbers of their own, the id does not show the index.
        index = span(f"task {job.task}") if job.task is not None and job.id.isdecimal() else []
        why = where_or_why(job) if job.wait else span(job.explanation, styles.FAINT)
        if (left := time_left_in_shell(job, self._now)) is not None:
            style = styles.WARNING if left <= NEARLY_OVER else styles.ACCENT
            why = span(f"shell, {format_duration(left)} left", style)
        return join([index, rerun, why])

    def _progress(self, job: Job, width: int) -> Line:
        if job.state is not JobState.RUNNING or not job.time_limit:
            return []
        spent = (job.time_used(self._now) or 0) / job.time_limit
        return bar(spent, width, styles.WARNING if spent > _NEARLY_OVER else styles.ALLOCATED)

    def _start(self, job: Job, _: int) -> Line:
        estimate = self._moment(job.start, estimate=bool(job.wait))
        if not (job.wait and (likely := self._likely.get(job.id))):
            return estimate
        return span(f"≈{wait_words(likely, self._now)} ", styles.GOOD) + estimate

    def _end(self, job: Job, _: int) -> Line:
        return self._moment(job.end, estimate=bool(job.wait))

    def _moment(self, time: int | None, *, estimate: bool = False) -> Line:
        if time is None or (estimate and time < self._now):
            return []
        when = format_time(time, self._now)
        return span(f"~{when}", styles.WARNING) if estimate else span(when, styles.FAINT)

    def _where(self, job: Job, width: int) -> Line:
        if job.id not in self._job_rows.arrays:
            return where_or_why(job)
        counts = self._job_rows.counts(job.id).items()
        texts = (
            ", ".join(f"{count:,} {status}" for status, count in counts),
            ", ".join(f"{count} {_SHORT_STATES.get(status, status)}" for status, count in counts),
        )
        return first_fitting([span(text, styles.ACCENT) for text in texts], width)


def outcome_table(
    jobs: Sequence[Job],
    unfolded: Container[str] | None,
    width: int,
    now: float,
    *,
    keeps_use: bool = False,
) -> JobTable:
    """Returns the table with the columns that say how jobs went, in the order given.

    With `keeps_use` it has those for CPU and memory even if they are empty.
    """
    is_of_several = len(set(map(attrgetter("user"), jobs)) - {""}) > 1
    columns = ["id", "name", *(["user"] if is_of_several else []), "outcome", "exit"]
    columns.append("time" if any(job.limit_known for job in jobs) else "elapsed")
    if keeps_use or has_use(jobs):
        columns += (
            ["cpu_use", "busy", "memory_use", "held"]
            if width >= ROOMY
            else ["cpu_use", "memory_use"]
        )
    ends = [job.end for job in jobs if job.end and not job.active]
    extremes = (min(ends), max(ends)) if ends else ()
    widths = Widths.of(jobs)._replace(ended=_longest(format_time(end, now) for end in extremes))
    rows = JobRows(jobs, None, unfolded, now)
    return JobTable(rows, [*columns, "ended", "note"], widths, width, now)


def has_use(jobs: Iterable[Job]) -> bool:
    return any(job.use and (job.use.peak_memory or job.cores_busy is not None) for job in jobs)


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


def _node_count(job: Job, _: int) -> Line:
    return span(str(job.node_count or "?"))


def _cores(job: Job, _: int) -> Line:
    return span(str(job.cores or "?"))


def _exit_code(job: Job, _: int) -> Line:
    return span("-", styles.FAINT) if job.exit_code is None else span(str(job.exit_code))


def _cpu_share(job: Job, _: int) -> Line:
    return _efficiency(job.cpu_efficiency, is_partial=bool(job.use and job.use.is_cpu_partial))


def _memory_share(job: Job, _: int) -> Line:
    use = job.use or Use()
    share = use.memory / job.memory if use.memory and job.memory else job.memory_efficiency
    return _efficiency(share, is_partial=use.is_memory_partial)


def _efficiency(share: float | None, *, is_partial: bool) -> Line:
    if share is None:
        return span("-", styles.FAINT)
    text = f"{min(share, 9.99):.0%}"
    if is_partial and len(text) < 4:
        return span(f"≥{text}", styles.FAINT)
    return span(text, styles.WARNING if share < _WASTEFUL else styles.PLAIN)


def _busy(job: Job, _: int) -> Line:
    busy = "-" if job.cores_busy is None else f"{job.cores_busy:.1f}"
    return span(busy) + span(f"/{job.cores}", styles.FAINT) if job.cores else []


def _held(job: Job, _: int) -> Line:
    amount = (job.use.memory or job.use.peak_memory) if job.use else None
    limit = span(f"/{format_size(job.memory)}", styles.FAINT) if job.memory else []
    return span(format_size(amount) if amount else "-") + limit


def _gpus(job: Job, _: int) -> Line:
    if job.gpus:
        return span(str(job.gpus), styles.GPU)
    return span("part", styles.GPU) if job.shards else span("-", styles.FAINT)


def _memory(job: Job, _: int) -> Line:
    return span("?", styles.FAINT) if job.memory is None else span(format_size(job.memory))


def _priority(job: Job, _: int) -> Line:
    return [] if job.priority is None else span(str(job.priority))


def _longest(texts: Iterable[str]) -> int:
    """Returns the greatest width in cells. Only text that is not ASCII is measured the slow way."""
    distinct = set(texts)
    wide = map(cell_len, filterfalse(str.isascii, distinct))
    return max(chain(map(len, distinct), wide), default=0)
