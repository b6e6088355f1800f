"""A job's files, steps and advice, and the page of an array."""

from collections.abc import Sequence

from cluster_tui.efficiency.report import Report
from cluster_tui.efficiency.sweep import Sweep
from cluster_tui.model.job import Job
from cluster_tui.model.tasks import tally
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_duration, format_size
from cluster_tui.model.use import Step
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.render.layout.table import text_table

_MOST_STEPS, _MOST_ROWS, _LONGEST_LIST = 20, 8, 40


def add_advice(page: Page, report: Report, how_to_take: str) -> None:
    if not (advice := report.advice).words:
        return
    page.title("Next time")
    page.fact("Ask for", advice.words, styles.GOOD)
    page.fact("Evidence", advice.evidence)
    if report.sooner:
        page.fact("Gain", f"submitted now, it would start {format_duration(report.sooner)} sooner")
    page.fact("To take it", how_to_take)


def add_files(page: Page, report: Report) -> None:
    directory, script, submit_line, *_ = report.details
    facts = {
        "Directory": directory,
        "Script": script,
        "Submitted as": submit_line,
        "Log (a guess)" if report.is_log_guessed else "Log": report.output,
        "Errors": report.errors,
    }
    if any(facts.values()):
        page.add([])
    for label, value in facts.items():
        page.fact(label, value)


def add_steps(page: Page, steps: Sequence[Step]) -> None:
    """A job that has only its script needs no list."""
    if all(step.id == "batch" for step in steps):
        return
    rows = [
        (
            step.id,
            step.name,
            step.state,
            "-" if step.exit_code is None else str(step.exit_code),
            "-" if step.seconds is None else format_duration(step.seconds),
            "-" if step.cpu_seconds is None else format_duration(step.cpu_seconds),
            format_size(step.peak_memory) if step.peak_memory else "-",
            step.nodes,
        )
        for step in steps[-_MOST_STEPS:]
    ]
    titles = "STEP", "NAME", "STATE", "EXIT", "TIME", "CPU TIME", "MEMORY", "NODES"
    page.add([])
    for line in text_table(titles, rows, SubjectKind.OTHER, page.width, titles[3:7]).lines():
        page.add(line[1:])
    if len(steps) > _MOST_STEPS:
        page.text(f"and {len(steps) - _MOST_STEPS:,} earlier steps", styles.FAINT)


def extremes_words(sweep: Sweep) -> str:
    extremes = (
        f"peak memory {format_size(sweep.peak_memory)}" if sweep.peak_memory else "",
        f"longest time {format_duration(sweep.longest)}" if sweep.longest else "",
    )
    return ", ".join(filter(None, extremes))


def sweep_page(
    tasks: Sequence[Job], report: Report, width: int, now: float, how_to_take: str
) -> Page:
    page, sweep = Page(width), Sweep.of(tasks, now)
    first = next((task for task in tasks if task.start), tasks[0])
    page.title(f"Array {first.array_id or first.number}")
    page.fact("Name", first.name)
    page.fact("Tasks", tally(tasks))
    page.fact("User", first.user)
    page.fact("Partition", first.partition)
    asked = [counted(first.cores, "core") if first.cores else ""]
    asked.append(f"{format_size(first.memory)} of memory" if first.memory else "")
    asked.append(counted(first.gpus, "GPU") if first.gpus else "")
    asked.append(format_duration(first.time_limit) if first.time_limit else "")
    page.fact("Each task", ", ".join(filter(None, asked)))
    page.fact("Used", extremes_words(sweep))
    if sweep.by_cause:
        page.title("Failures by cause")
    for cause, failed in list(sweep.by_cause.items())[:_MOST_ROWS]:
        indexes = ", ".join(str(task.task) for task in failed[:_LONGEST_LIST])
        listed = indexes if len(indexes) <= _LONGEST_LIST else f"{indexes[:_LONGEST_LIST]}…"
        subject = Subject(SubjectKind.JOB, failed[0].id)
        page.link(counted(len(failed), "task"), f"{cause} (index {listed})", subject)
        if (error_line := report.error_lines.get(failed[0].id, "")) != cause:
            page.fact("", error_line, styles.BAD)
    if sweep.by_node:
        page.title("Failures by node")
    for node, failures, ran in sweep.by_node[:_MOST_ROWS]:
        page.fact(node, f"{failures:,} of its {counted(ran, 'task')}")
    if (more := len(sweep.by_node) - _MOST_ROWS) > 0:
        page.text(f"and {more:,} more nodes", styles.FAINT)
    add_advice(page, report, how_to_take)
    add_files(page, report)
    return page
