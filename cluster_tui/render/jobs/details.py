"""All about one job: a line for under the list, and a page."""

from cluster_tui.efficiency.report import Report
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.job import FINISHED, ON_NODES, Causes, Job, JobState
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_duration, format_size, format_time
from cluster_tui.model.use import Details
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.why import Why, why_it_waits
from cluster_tui.render.cluster.node_details import reservation_words, share_words
from cluster_tui.render.jobs.report import add_advice, add_files, add_steps
from cluster_tui.render.jobs.use import add_use, cores_words, memory_words
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, join, span
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Subject, SubjectKind
from cluster_tui.render.limits.why import add_why, when

_MOST_NODES_LISTED = 256
_NO_CAUSES = Causes()


def job_line(job: Job, now: float) -> Line:
    if job.outcome or (job.use and job.use.memory):
        memory = memory_words(job)
        use = cores_words(job), f"memory {memory}" if memory else ""
        facts = job.name, job.explanation, *use, compress_hosts(job.nodes)
        return join([span(job.short_id, styles.BOLD), *map(span, facts)])
    if job.wait is None:
        detail = compress_hosts(job.nodes)
    elif job.start and job.start > now:
        detail = f"may start {format_time(job.start, now)}. {job.wait.explanation}"
    else:
        detail = job.wait.explanation
    return join(
        [span(job.short_id, styles.BOLD), span(job.name), span(job.partition), span(detail)]
    )


def job_page(
    job: Job,
    snapshot: Snapshot,
    width: int,
    now: float,
    causes: Causes = _NO_CAUSES,
    change_key: str = "",
    why: Why | None = None,
    report: Report | None = None,
    how_to_take: str = "",
) -> Page:
    """`change_key` changes the job while it waits. `how_to_take` says how to take the advice."""
    page, details = Page(width), report.details if report else Details()
    page.title(f"Job {job.id}")
    page.fact("Name", job.name)
    native = "" if job.native_state.lower() in ("", job.state) else f" ({job.native_state})"
    tasks = f", {job.tasks:,} tasks" if job.tasks > 1 else ""
    page.fact("State", job.status + native + tasks, styles.of_job(job))
    if job.wait:
        why = why or why_it_waits(job, LimitUse(snapshot, int(now)))
        add_why(page, why, causes, snapshot, now)
        if change_key:
            page.fact("To change it", f"{change_key}: its time, partition, size or dependency")
        page.add([])
    else:
        page.fact("Exit code", "" if job.exit_code is None else str(job.exit_code))
        page.fact("Reason", job.explanation or job.reason)
        page.fact("Cancelled by", details.cancelled_by)
        page.fact("Last error", report.error_lines.get(job.id, "") if report else "", styles.BAD)
        height = page.height
        if report or not job.active:
            add_use(page, job, report or Report(), now)
        add_advice(page, report or Report(), how_to_take)
        if page.height > height:
            page.add([])
    page.fact("User", job.user + _labelled(account=job.account, group=job.group))
    partition = job.partition
    if job.qos and not partition:
        partition = "any"
    page.fact("Partition", partition + _labelled(QOS=job.qos))
    if job.wait and job.cores:  # it may get more: whole nodes, or more nodes of a range
        page.fact("Asks for", f"at least {_resources(job)}")
    else:
        page.fact("Resources", _resources(job))
    page.fact("Features", job.features)
    page.fact("Time", _time(job, now))
    page.fact("Submitted", when(job.submit, now))
    if not job.wait:
        page.fact("Started", when(job.start, now))
        if job.state is not JobState.SUSPENDED:
            page.fact("Ended" if job.state in FINISHED else "Ends by", when(job.end, now))
    page.fact("Depends on", job.dependency)
    reservations = {reservation.name: reservation for reservation in snapshot.reservations}
    if reservation := reservations.get(job.reservation):
        page.fact("Reservation", reservation_words(reservation, now))
    else:
        page.fact("Reservation", job.reservation)
    # A task has its array's number until it gets one of its own.
    is_alias = job.raw_id != job.id and (job.task is None or job.raw_id != job.number)
    page.fact("Own job id", job.raw_id if job.tasks == 1 and is_alias else "")
    page.fact("Comment", job.comment)
    if report:
        add_files(page, report)
    if report and job.wait:
        add_advice(page, report, how_to_take)
    _add_nodes(page, job, snapshot)
    add_steps(page, details.steps)
    return page


def _add_nodes(page: Page, job: Job, snapshot: Snapshot) -> None:
    names = job.nodes or job.planned_nodes or job.required_nodes
    are_known = all(name in snapshot.node_by_name for name in names)
    has_shares = job.state not in ON_NODES or job.id in snapshot.job_by_id
    if len(names) > _MOST_NODES_LISTED or not (are_known and has_shares):
        page.fact("Nodes", compress_hosts(names))
    elif names:
        rows = [
            (name, _role_on(name, job, snapshot), snapshot.node_by_name[name].state.value)
            for name in names
        ]
        page.add([])
        page.table(
            ("NODE", "THIS JOB", "NODE STATE"),
            rows,
            [Subject(SubjectKind.NODE, name) for name in names],
        )


def _role_on(node: str, job: Job, snapshot: Snapshot) -> str:
    """Says what the job holds of a node, or else why the node is listed."""
    if job.state in ON_NODES:
        return share_words(job, snapshot.placement.share(job, node))
    if job.nodes:
        return "ran here"
    return "planned" if job.planned_nodes else "asked for"


def _resources(job: Job) -> str:
    types = f" ({', '.join(job.gpu_types)})" if job.gpu_types else ""
    amounts = [
        counted(job.node_count, "node") if job.node_count else "",
        counted(job.cores, "core") if job.cores else "an unknown number of cores",
        "" if job.memory is None else f"{format_size(job.memory)} of memory",
        counted(job.gpus, "GPU") + types if job.gpus else "",
        counted(job.shards, "GPU shard") if job.shards else "",
    ]
    return ", ".join(filter(None, amounts)) + (" for each task" if job.tasks > 1 else "")


def _time(job: Job, now: float) -> str:
    if not job.limit_known:
        limit = "limit unknown"
    elif job.time_limit is None:
        limit = "no limit"
    else:
        limit = f"limit {format_duration(job.time_limit)}"
    used = job.time_used(now)
    return limit if used is None else f"{format_duration(used)} used, {limit}"


def _labelled(**values: str) -> str:
    return "".join(f", {label} {value}" for label, value in values.items() if value)
