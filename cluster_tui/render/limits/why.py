"""Why a job waits, for its page and for `why`."""

from collections.abc import Iterator

from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.job import Causes, Job, Outlook, Wait
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_distance, format_time
from cluster_tui.model.waiting import in_the_way
from cluster_tui.planning.limits.words import breach_sentence, freeing_words
from cluster_tui.planning.why import Why
from cluster_tui.render.cluster.node_details import reservation_words
from cluster_tui.render.forecast import add_likely
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Subject, SubjectKind

_MOST_BLOCKERS = 4


def explanation(why: Why) -> str:
    """Says it in one text. A limit's own numbers take the place of the general words about it."""
    job, sentences = why.job, list(map(breach_sentence, why.breaches))
    if not job.wait:
        return f"It does not wait: it is {job.state_word}."
    is_about_limits = job.wait.at_limit or job.wait.summary.startswith(("QOS", "account"))
    says_nothing = job.wait.outlook is Outlook.QUEUED and not job.reason
    if not (sentences and (is_about_limits or says_nothing)):
        sentences.insert(0, job.wait.explanation)
    return " ".join(sentences)


def add_why(page: Page, why: Why, causes: Causes, snapshot: Snapshot, now: float) -> None:
    job = why.job
    assert job.wait, "only a waiting job has a reason"
    page.fact("Why it waits", explanation(why) + (f" [{job.reason}]" if job.reason else ""))
    for obstacle in why.obstacles:
        page.fact("", obstacle.words, styles.BAD if obstacle.lasting else styles.PLAIN)
    for position, words in enumerate(causes.words):
        page.fact("" if position else "Reasons given", words)
    if why.never_starts:
        page.fact("Expected", "Never, unless it or its limits are changed.", styles.BAD)
    elif any(obstacle.lasting for obstacle in why.obstacles):
        page.fact("Expected", "Probably never, as it was submitted.", styles.BAD)
    elif not job.held and causes.not_before and causes.not_before > now:
        page.fact("Expected", f"Not before {when(causes.not_before, now)}.", styles.WARNING)
    else:
        page.fact(
            "Expected", " ".join(filter(None, _expectation(why, job.wait, now))), styles.WARNING
        )
    add_likely(page, why.likely, now)
    if not why.never_starts:
        _add_blockers(page, why, snapshot, now)
    page.fact("Priority", _priority(why, causes))


def _expectation(why: Why, wait: Wait, now: float) -> Iterator[str]:
    job = why.job
    if wait.outlook is Outlook.HELD:
        yield "Not until it is released."
    elif why.start and why.start > (job.start or 0):
        freeing = freeing_words(why.breaches[0], user="")
        yield f"It is within its limits from {when(why.start, now)},"
        yield f"when {freeing}," if freeing and why.breaches[0].frees_at == why.start else ""
        yield "if jobs use their whole time limit."
    elif job.start is None or job.start < now:
        yield "The scheduler has no estimate."
    elif job.has_reserved_start:
        yield f"At {when(job.start, now)}, as reserved."
    elif wait.outlook is Outlook.DEFERRED and not job.planned_nodes:
        yield f"Not before {when(job.start, now)}."
    else:
        yield f"About {when(job.start, now)}, by the scheduler's estimate,"
        yield "which assumes that running jobs use their whole time limit."
    if why.rank and why.rank > 1:
        yield f"Ahead of it in {job.partition}: {counted(why.rank - 1, 'job')}."


def _add_blockers(page: Page, why: Why, snapshot: Snapshot, now: float) -> None:
    jobs = [snapshot.job_by_id[job_id] for job_id in why.waits_for]
    jobs.sort(key=lambda other: -(other.end or float("inf")))
    label = "In its way"
    for other in jobs[:_MOST_BLOCKERS]:
        page.link(label, _blocker_words(other, now), Subject(SubjectKind.JOB, other.id))
        label = ""
    if len(jobs) > _MOST_BLOCKERS:
        page.fact("", f"and {len(jobs) - _MOST_BLOCKERS:,} more, ending sooner")
    for reservation in in_the_way(why.job, snapshot, now)[1][:_MOST_BLOCKERS]:
        page.fact(label, f"reservation {reservation_words(reservation, now)}")
        label = ""


def _blocker_words(job: Job, now: float) -> str:
    if job.wait:
        return f"job {job.short_id} of {job.user}, which waits too"
    end = "no end known" if job.end is None else f"until {format_time(job.end, now)}"
    return f"job {job.short_id} of {job.user} on {compress_hosts(job.nodes)}, {end}"


def _priority(why: Why, causes: Causes) -> str:
    factors = ", ".join(f"{name} {points:,}" for name, points in causes.priority if points)
    return f"{why.job.priority or 0:,}: {factors}" if factors else ""


def when(moment: int | None, now: float) -> str:
    return "" if moment is None else f"{format_time(moment, now)} ({format_distance(moment, now)})"
