"""How jobs stand or ended: a table, a page, a line of progress, and JSON."""

from collections.abc import Container, Mapping, Sequence

from rich.cells import cell_len
from rich.style import Style

from cluster_tui.model.job import JobState
from cluster_tui.model.report import (
    FAILURES,
    Report,
    by_number,
    cluster_of,
    named,
    tally,
    without_cluster,
)
from cluster_tui.model.text import counted, natural_key
from cluster_tui.model.units import MINUTE, format_duration, format_size, format_time
from cluster_tui.render.documents import Document
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, join, span
from cluster_tui.render.layout.sheet import Spot, Subject, SubjectKind
from cluster_tui.render.layout.table import UNBOUNDED, Column, Table

_WASTEFUL = 0.25
_BAR = 20


def report_record(report: Report) -> Document:
    return {
        "id": without_cluster(report.id),
        "cluster": cluster_of(report.id) or None,
        "state": report.state,
        "exit_code": report.exit_code,
        "task": report.task,
        "name": report.name or None,
        "start": report.start,
        "end": report.end,
        "cpu_efficiency": report.cpu_efficiency,
        "memory_efficiency": report.memory_efficiency,
        "reason": report.reason or None,
    }


def style_of(report: Report) -> Style:
    if report.stuck or report.state in FAILURES:
        return styles.BAD
    if report.state in (JobState.RUNNING, JobState.COMPLETED):
        return styles.FREE if report.active else styles.GOOD
    return styles.FAINT if report.state is JobState.CANCELLED else styles.WARNING


def progress_line(reports: Sequence[Report]) -> Line:
    done = sum(not report.active for report in reports)
    waiting = next((r.reason for r in reports if r.state is JobState.PENDING), "")
    parts = [span(f"{done:,} of {len(reports):,}"), span(tally(reports)), span(waiting)]
    return bar(done / max(1, len(reports)), _BAR, styles.GOOD) + span(" ") + join(parts)


def ending_words(reports: Sequence[Report]) -> str:
    """Of one job or array."""
    first = reports[0]
    if len(reports) > 1:
        failed = [report for report in reports if report.state in FAILURES]
        which = f". Failed: {named(failed)[:80]}" * bool(failed)
        return f"{first.number} {first.name} has ended: {tally(reports)}{which}"
    words = {JobState.TIMEOUT: "ran out of time", JobState.UNKNOWN: "has ended; how is not known"}
    code = f" with exit code {first.exit_code}" * bool(first.exit_code)
    return f"{short_id(first.id)} {first.name} {words.get(first.state, first.status)}{code}"


def short_id(job_id: str) -> str:
    """Without PBS's server."""
    head, _, rest = job_id.partition(".")
    return job_id if rest.isdecimal() or cluster_of(job_id) else head


def usage_line(report: Report) -> Line:
    cpu, peak, cores = report.cpu_seconds, report.peak_memory, counted(report.cores, "core")
    asked = f" of {format_size(report.memory)}" if report.memory else ""
    return join(
        [
            span(short_id(report.id), styles.BOLD),
            span(report.name),
            span(report.reason),
            span("" if cpu is None else f"CPU time {format_duration(cpu)} on {cores}"),
            span(f"peak memory {format_size(peak)}{asked}" if peak else ""),
        ]
    )


class ReportTable(Table[Report]):
    def __init__(
        self,
        reports: Sequence[Report],
        width: int,
        now: float,
        unfolded: Container[str] | None = None,
    ) -> None:
        """With `unfolded`, the latest come first, and each array has a row of its own."""
        self.arrays: dict[str, list[Report]] = {}
        self.reruns: Mapping[str, str] = {}
        """The id of the last resubmission, by the number of the job."""
        self._unfolded, self._now = unfolded or (), now
        rows = list(reports) if unfolded is None else self._folded(reports)
        names = max((cell_len(row.name) for row in rows), default=0)
        ids = max((len(short_id(row.id)) for row in rows), default=0)
        columns: list[Column[Report]] = [
            Column("ID", self._id, ids + 2 * bool(self.arrays)),
            Column("NAME", lambda row, _: span(row.name), min(names, 10), min(names, 40)),
            Column("STATE", _state, 9, max((len(row.status) for row in rows), default=0)),
            Column("EXIT", lambda row, _: _number(row.exit_code), 4, right=True),
            Column("TIME", self._time, 6, right=True),
        ]
        if any(row.cpu_efficiency is not None or row.peak_memory for row in rows):
            columns += [
                Column("CPU", lambda row, _: _share(row.cpu_efficiency), 4, right=True),
                Column("MEM", lambda row, _: _share(row.memory_efficiency), 4, right=True),
            ]
        ends = {row.end // MINUTE * MINUTE for row in rows if row.end}
        ended = max((len(format_time(end, now)) for end in ends), default=0)
        columns += [
            Column("ENDED", self._ended, ended, expendable=1),
            Column("NOTE", self._note, 21, UNBOUNDED),
        ]
        super().__init__(columns, rows, self._subject, width)

    def _folded(self, reports: Sequence[Report]) -> list[Report]:
        def order(own: list[Report]) -> tuple[bool, int, str]:
            latest = max(report.end or report.submit or 0 for report in own)
            return any(report.active for report in own), latest, natural_key(own[0].number)

        rows = []
        for own in sorted(by_number(reports).values(), key=order, reverse=True):
            if not any(report.array_id for report in own):
                rows += own
                continue
            tasks = sorted(own, key=lambda report: natural_key(report.id))
            rows.append(summary := _summary(tasks))
            self.arrays[summary.id] = tasks
            rows += tasks if summary.id in self._unfolded else ()
        return rows

    def _subject(self, row: Report) -> Subject:
        return Subject(
            SubjectKind.ARRAY if row.id in self.arrays else SubjectKind.JOB,
            row.id,
            array=row.array_id,
        )

    def find(self, subject: Subject) -> Spot | None:
        """A task that is folded away is found in its array's row."""
        folded = Subject(SubjectKind.ARRAY, subject.array, array=subject.array)
        return super().find(subject) or super().find(folded)

    def _id(self, row: Report, _: int) -> Line:
        text = short_id(row.id)
        if row.id in self.arrays:
            return span(f"{text} ") + span("▾" if row.id in self._unfolded else "▸", styles.ACCENT)
        return span(f"  {text}", styles.FAINT) if row.array_id in self.arrays else span(text)

    def _time(self, row: Report, _: int) -> Line:
        running = row.state is JobState.RUNNING and row.start is not None
        seconds = self._now - (row.start or 0) if running else row.seconds
        return span("-", styles.FAINT) if seconds is None else span(format_duration(seconds))

    def _ended(self, row: Report, _: int) -> Line:
        return span(format_time(row.end, self._now), styles.FAINT) if row.end else []

    def _note(self, row: Report, _: int) -> Line:
        later = self.reruns.get(row.number) if row.array_id in ("", row.id) else None
        rerun = span(f"rerun as {short_id(later)}" if later else "", styles.FAINT)
        if row.id in self.arrays:
            return join([span(tally(self.arrays[row.id]), styles.ACCENT), rerun])
        task = f"task {row.task}" * (row.task is not None and row.id.isdecimal())
        why = "never: " * row.stuck + row.wait.summary if row.wait else row.remark
        return join([span(task), rerun, span(why, styles.BAD if row.stuck else styles.FAINT)])


def _summary(tasks: Sequence[Report]) -> Report:
    """In the state that most needs to be seen."""
    ranks = (
        JobState.RUNNING,
        JobState.PENDING,
        *sorted(FAILURES),
        JobState.UNKNOWN,
        JobState.CANCELLED,
    )
    first = min(tasks, key=lambda r: ranks.index(r.state) if r.state in ranks else len(ranks))
    over = not any(task.active for task in tasks)
    array_id = next(task.array_id for task in tasks if task.array_id)
    return Report(
        array_id,
        first.state,
        array_id,
        name=first.name,
        start=min((task.start for task in tasks if task.start), default=None),
        end=max((task.end for task in tasks if task.end and over), default=None),
        wait=first.wait,
    )


def _state(row: Report, _: int) -> Line:
    return span(row.status, style_of(row))


def _number(value: int | None) -> Line:
    return span("-", styles.FAINT) if value is None else span(str(value))


def _share(share: float | None) -> Line:
    if share is None:
        return span("-", styles.FAINT)
    return span(f"{min(share, 9.99):.0%}", styles.WARNING if share < _WASTEFUL else styles.PLAIN)
