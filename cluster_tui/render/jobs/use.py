"""What a job uses, in words, in bars and over time."""

from collections.abc import Iterable, Sequence

from rich.style import Style

from cluster_tui.efficiency.report import Report
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_duration, format_size
from cluster_tui.model.use import GpuUse, Use
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.chart import sparkline
from cluster_tui.render.layout.line import Line, bar, fit, span
from cluster_tui.render.layout.page import Page

_BAR, _LABEL, _FIGURE = 12, 14, 18
_LONGEST_CHART = 60


def cores_words(job: Job) -> str:
    if job.use is None or (busy := job.cores_busy) is None:
        return ""
    if job.use.is_cpu_partial and busy < 0.05:
        return ""
    least = "at least " if job.use.is_cpu_partial else ""
    return f"{least}{busy:.1f} of {counted(job.cores, 'core')} busy"


def memory_words(job: Job) -> str:
    use = job.use or Use()
    if not (amount := use.memory or use.peak_memory):
        return ""
    limit = f" of {format_size(job.memory)}" if job.memory else ""
    least = "at least " if use.is_memory_partial else ""
    return f"{least}{format_size(amount)}{limit}{' virtual' if use.is_virtual else ''}"


def add_use(page: Page, job: Job, report: Report, now: float) -> None:
    use = report.use_of(job)
    job, is_running = job._replace(use=use), job.state is JobState.RUNNING
    if not (is_running or use.cpu_seconds is not None or use.peak_memory):
        return
    page.title("Use")
    if report.use_cause and is_running:
        page.fact(
            "Old figures" if report.series.points else "Unknown", report.use_cause, styles.WARNING
        )
    if words := cores_words(job):
        remark = "on average"
        if is_running and not report.series.is_mean:
            remark = "now"
        elif is_running and any(step.id != "batch" for step in report.details.steps):
            remark += ", in the steps that run now"
        _add_bar(page, "Cores", job.cpu_efficiency, f"{words} {remark}", styles.ALLOCATED)
    elif use.cpu_seconds is not None and not use.is_cpu_partial:
        page.fact("Cores", f"CPU time {format_duration(use.cpu_seconds)}")
    elif use.peak_memory:
        page.fact("Cores", "not known yet" if is_running else "unknown: its time was not recorded")
    if words := memory_words(job):
        amount, peak = use.memory or use.peak_memory or 0, use.peak_memory or 0
        if not is_running:
            words += " at its peak"
        elif format_size(peak) != format_size(amount):
            words += f", peak {format_size(peak)}"
        _add_bar(page, "Memory", amount / job.memory if job.memory else None, words, styles.MEMORY)
    if job.time_limit and (used := job.time_used(now)) is not None:
        words = f"{format_duration(used)} of {format_duration(job.time_limit)}"
        _add_bar(page, "Time", used / job.time_limit, words, styles.ACCENT)
    _add_gpus(page, job, report)
    for position, note in enumerate(report.notes(job, now)):
        page.fact("" if position else "Notes", note, styles.WARNING)
    if is_running:
        _add_charts(page, job, report)


def _add_bar(page: Page, label: str, share: float | None, words: str, style: Style) -> None:
    drawn = [] if share is None else bar(share, _BAR, style) + span(" ")
    page.add(fit(span(label, styles.FAINT), _LABEL) + drawn + span(words))


def _add_gpus(page: Page, job: Job, report: Report) -> None:
    gpus, use, is_running = report.gpus_of(job), job.use or Use(), job.state is JobState.RUNNING
    for gpu in gpus:
        where = f" on {gpu.node}" if job.node_count > 1 else ""
        words = _gpu_words(gpu, "" if is_running else "mean ") + where
        _add_bar(page, f"GPU {gpu.number}", gpu.load, words, styles.GPU)
    if not job.gpus:
        return
    if is_running and report.gpu_cause:
        page.fact("GPUs", f"unknown: {report.gpu_cause}", styles.WARNING)
    elif is_running and len(gpus) < job.gpus:
        seen = f"only {len(gpus)} of {job.gpus} can be seen"
        page.fact("GPUs", seen if report.nodes.latest else "looking…", styles.FAINT)
    elif not gpus and use.gpu_peak is not None:
        page.fact("GPUs", f"load peaked at {use.gpu_peak:.0%}, over all tasks; no mean is recorded")
    elif not gpus:
        page.fact("GPUs", "unknown: this site does not record their use", styles.FAINT)


def _gpu_words(gpu: GpuUse, kind: str) -> str:
    load = "load unknown" if gpu.load is None else f"{gpu.load:.0%} {kind}load"
    if gpu.memory is None:
        return f"{load}, memory unknown"
    total = f" of {format_size(gpu.memory_total)}" if gpu.memory_total else ""
    return f"{load}, {format_size(gpu.memory)}{total}"


def _add_charts(page: Page, job: Job, report: Report) -> None:
    """Draws each node if the job was seen from inside, and else the whole job."""
    by_node = dict(sorted(report.nodes.points.items())) or {"all": report.series.points}
    longest = max(by_node.values(), key=len)
    if len(longest) < 2:
        return
    width = min(_LONGEST_CHART, max(4, page.width - _LABEL - _FIGURE - 2))
    shown = list(longest)[-width:]
    page.title(f"Over the last {format_duration(shown[-1].at - shown[0].at)}")
    parts = len(job.nodes) if report.nodes.points else 1
    for node, points in by_node.items():
        name = job.host if node == "all" and len(job.nodes) == 1 else node
        busy, memory = points[-1].cores_busy, points[-1].memory
        cores = "cores unknown" if busy is None else f"{busy:.1f} cores busy"
        chart = _chart(
            [each.cores_busy for each in points], job.cores / parts, width, styles.ALLOCATED
        )
        _add_chart(page, name, cores, chart)
        chart = _chart(
            [each.memory for each in points], (job.memory or 0) / parts, width, styles.MEMORY
        )
        _add_chart(page, "", f"{format_size(memory or 0)} of memory", chart)
        for (host, number), loads in sorted(report.nodes.loads.items()):
            if host == node and loads[-1] is not None:
                _add_chart(
                    page,
                    "",
                    f"GPU {number} at {loads[-1]:.0%}",
                    _chart(loads, 1, width, styles.GPU),
                )


def _chart(values: Iterable[float | None], top: float, width: int, style: Style) -> Line:
    latest: Sequence[float | None] = list(values)[-width:]
    return sparkline(latest, max([top, *filter(None, latest)]), style)


def _add_chart(page: Page, label: str, figure: str, chart: Line) -> None:
    page.add(fit(span(label, styles.FAINT), _LABEL) + fit(span(figure), _FIGURE) + chart)
