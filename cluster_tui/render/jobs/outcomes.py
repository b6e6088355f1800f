"""The progress and outcome of the user's jobs: a progress line, a message, and JSON."""

from collections.abc import Sequence

from cluster_tui.model.job import FAILURES, Job, JobState
from cluster_tui.model.job_ids import cluster_of, without_cluster
from cluster_tui.model.tasks import named, tally
from cluster_tui.render.documents import Document
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, bar, join, span

_BAR = 20


def outcome_document(job: Job) -> Document:
    return {
        "id": without_cluster(job.id),
        "cluster": cluster_of(job.id) or None,
        "state": job.state,
        "exit_code": job.exit_code,
        "task": job.task,
        "name": job.name or None,
        "start": job.start,
        "end": job.end,
        "cpu_efficiency": job.cpu_efficiency,
        "memory_efficiency": job.memory_efficiency,
        "reason": job.explanation or None,
    }


def progress_line(jobs: Sequence[Job]) -> Line:
    done = sum(not job.active for job in jobs)
    waiting = next((job.explanation for job in jobs if job.state is JobState.PENDING), "")
    parts = [span(f"{done:,} of {len(jobs):,}"), span(tally(jobs)), span(waiting)]
    return bar(done / max(1, len(jobs)), _BAR, styles.GOOD) + span(" ") + join(parts)


def ending_words(jobs: Sequence[Job]) -> str:
    """Says how one job, or the tasks of one array, ended."""
    first = jobs[0]
    if len(jobs) > 1:
        failed = [job for job in jobs if job.state in FAILURES]
        failures = f". Failed: {named(failed)[:80]}" if failed else ""
        return f"{first.number} {first.name} has ended: {tally(jobs)}{failures}"
    if first.ran_out_of_memory:
        return f"{first.short_id} {first.name} ran {first.explanation}"
    words = {JobState.TIMEOUT: "ran out of time", JobState.UNKNOWN: "has ended; how is not known"}
    code = f" with exit code {first.exit_code}" if first.exit_code else ""
    return f"{first.short_id} {first.name} {words.get(first.state, first.state_word)}{code}"
