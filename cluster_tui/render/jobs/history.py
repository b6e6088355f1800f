"""The totals of past jobs, and the JSON of `history`, `show` and `usage --since`."""

from collections.abc import Callable, Sequence

from cluster_tui.efficiency.report import Report
from cluster_tui.efficiency.sweep import Sweep
from cluster_tui.efficiency.totals import Hours, Totals
from cluster_tui.model.job import Job
from cluster_tui.model.text import counted
from cluster_tui.model.usage import Grouping
from cluster_tui.render.documents import Document, job_record
from cluster_tui.render.jobs.outcomes import outcome_document
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, join, span
from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.render.layout.table import Column, Table

_MOSTLY, _LEAST_HOURS = 0.8, 0.1
PAST_SORTS: dict[str, tuple[str, Callable[[Totals], float]]] = {
    "cores": ("CORE-HOURS", lambda row: row.cores.held),
    "idle": ("IDLE", lambda row: row.cores.idle or 0),
    "gpus": ("GPU-HOURS", lambda row: row.gpus.held),
    "idle-gpus": ("GPU IDLE", lambda row: row.gpus.idle or 0),
}
"""Each order has the title of its column, and its key."""


def hours_words(hours: float | None) -> str:
    if hours is None:
        return "?"
    return (
        f"{hours:,.0f}" if hours >= 10 or not hours else f"{hours:.1f}" if hours >= 0.1 else "<0.1"
    )


def progress_line(done: int, total: int) -> Line:
    words = f" Asking accounting: {done:,} of {counted(total, 'piece')}"
    return span(" ") + bar(done / total, 20, styles.GOOD) + span(words)


def totals_line(totals: Totals, period: str) -> Line:
    parts = [span(f"{counted(totals.jobs, 'job')} {period}", styles.FAINT)]
    lead = "ended: " if totals.active else ""  # the others have no hours yet
    for noun, hours in (("core", totals.cores), ("GPU", totals.gpus)):
        if hours.held:
            is_telling = hours.share is not None and hours.measured >= _LEAST_HOURS
            used = f", {hours.share:.0%} used" if is_telling else ""
            if used and hours.measured < _MOSTLY * hours.held:
                used += f" of the {hours_words(hours.measured)} measured"
            parts.append(span(f"{lead}{hours_words(hours.held)} {noun}-hours{used}"))
            lead = ""
    return span(" ") + join(parts)


def past_usage_table(rows: Sequence[Totals], by: Grouping, sort: str, width: int) -> Table[Totals]:
    def figure(title: str, text: Callable[[Totals], str], expendable: int = 0) -> Column[Totals]:
        longest = max(map(len, map(text, rows)), default=0)
        return Column(title, lambda row, _: span(text(row)), longest, 0, True, expendable)

    def of_hours(held: str, prefix: str, hours: Callable[[Totals], Hours]) -> list[Column[Totals]]:
        def used(row: Totals, width: int) -> Line:
            if (share := hours(row).share) is None:
                return span("?" if hours(row).held else "", styles.FAINT)
            mark = "~" if hours(row).measured < _MOSTLY * hours(row).held else ""
            return span(f"{mark}{share:.0%} ".rjust(6)) + bar(share, width - 6, styles.ALLOCATED)

        def idle(row: Totals) -> str:
            return hours_words(hours(row).idle) if hours(row).held else ""

        return [
            figure(held, lambda row: hours_words(hours(row).held)),
            Column(f"{prefix}USED", used, 10, 25),
            figure(f"{prefix}IDLE", idle),
        ]

    longest = max((len(row.name) for row in rows), default=0)
    columns = [
        Column[Totals](
            by.upper(), lambda row, _: span(row.name or "(none)"), min(longest, 14), longest
        ),
        figure("JOBS", lambda row: f"{row.jobs:,}", expendable=1),
        *of_hours("CORE-HOURS", "", lambda row: row.cores),
    ]
    if any(row.gpus.held for row in rows):
        columns += of_hours("GPU-HOURS", "GPU ", lambda row: row.gpus)
    title, key = PAST_SORTS[sort]
    ordered, kind = sorted(rows, key=key, reverse=True), SubjectKind[by.name]
    return Table(columns, ordered, lambda row: Subject(kind, row.name), width, (title, True))


def totals_record(totals: Totals) -> Document:
    record: Document = {"jobs": totals.jobs}
    for noun, hours in (("core", totals.cores), ("gpu", totals.gpus)):
        record[f"{noun}_hours"] = hours.held
        record[f"{noun}_hours_measured"] = hours.measured
        record[f"{noun}_hours_used"] = hours.used if hours.measured else None
    return record


def past_job_record(job: Job, cluster: str) -> Document:
    record = job_record(job, cluster) | outcome_document(job)
    use = job.use
    return record | {
        "cluster": record["cluster"] or cluster,
        "explanation": job.explanation or None,
        "cpu_seconds": use.cpu_seconds if use and not job.active else None,
        "memory_peak": use.peak_memory if use else None,
    }


def report_record(job: Job, report: Report, cluster: str, now: float) -> Document:
    use, details, advice = report.use_of(job), report.details, report.advice
    gpus = [
        {"node": node, "index": index, "load": load, "memory": memory, "memory_total": total}
        for node, index, load, memory, total in report.gpus_of(job)
    ]
    if not gpus and job.start and not job.wait:  # each is there, with its figures unknown
        unknown = dict.fromkeys(("node", "index", "load", "memory", "memory_total"))
        gpus = [unknown] * job.gpus
    return past_job_record(job, cluster) | {
        "directory": details.directory or None,
        "script": details.script or None,
        "output": report.output or None,
        "error": report.errors or report.output or None,
        "log_guessed": report.is_log_guessed,
        "last_error": report.error_lines.get(job.id) or None,
        "cancelled_by": details.cancelled_by or None,
        "steps": [step._asdict() for step in details.steps],
        "use": {
            "cores_busy": job._replace(use=use).cores_busy,
            "memory": use.memory,
            "memory_peak": use.peak_memory,
            "gpus": gpus,
            "gpu_peak": use.gpu_peak,
            "unknown": report.use_cause or (report.gpu_cause if job.gpus else "") or None,
        },
        "notes": report.notes(job, now),
        "advice": {
            "walltime": advice.walltime,
            "cores": advice.cores,
            "memory": advice.memory,
            "evidence": advice.evidence or None,
            "sooner": report.sooner,
        },
    }


def sweep_record(tasks: Sequence[Job], now: float) -> Document:
    sweep = Sweep.of(tasks, now)
    return {
        "by_cause": {
            cause: [task.id for task in failed] for cause, failed in sweep.by_cause.items()
        },
        "by_node": {node: failures for node, failures, _ in sweep.by_node},
        "memory_peak": sweep.peak_memory,
        "longest": sweep.longest,
    }
