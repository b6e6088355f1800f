"""All about one node: a line for under the grid, and a page."""

from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.free import free_on
from cluster_tui.model.job import Job, JobState, Share
from cluster_tui.model.node import Gpus, Node, Partition, Reservation
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_distance, format_duration, format_size, format_time
from cluster_tui.render.layout import styles
from cluster_tui.render.layout.line import Line, join, span
from cluster_tui.render.layout.page import Page
from cluster_tui.render.layout.sheet import Subject, SubjectKind

_MOST_IN_A_LINE = 8


def node_line(node: Node, snapshot: Snapshot, now: float) -> Line:
    facts = [
        span(node.name, styles.BOLD),
        span(node.state, styles.of_node_state(node.state)),
        span(node.reason),
        span(_load(node)),
    ]
    for job, share in snapshot.placement.on(node.name)[:_MOST_IN_A_LINE]:
        details = f" ({share_words(job, share)}, {_ending(job, now)})"
        facts.append(span(f"{job.user} {job.short_id}") + span(details, styles.FAINT))
    return join(facts)


def node_page(node: Node, snapshot: Snapshot, width: int, now: float) -> Page:
    page = Page(width)
    page.title(f"Node {node.name}")
    native = "" if node.native_state.lower() == node.state else f" ({node.native_state})"
    page.fact("State", node.state + native, styles.of_node_state(node.state))
    page.fact("Reason", _reason(node, now))
    page.fact("Comment", node.comment)
    free = free_on(snapshot, node).cores or 0
    page.fact("Cores", _cores(node, free))
    page.fact("Memory", _memory(node))
    for index, gpus in enumerate(node.gpus):
        page.fact("" if index else "GPUs", _gpus(node, gpus, gpus.idle if free else 0))
    page.fact("Features", ", ".join(node.features))
    if node.pooled:
        page.fact("Partitions", ", ".join(node.partitions) or "any")
    else:
        for index, name in enumerate(node.partitions):
            limits = partition_limits(snapshot.partition_by_name[name])
            page.fact("" if index else "Partitions", f"{name}: {limits}" if limits else name)
    reservations = [
        reservation for reservation in snapshot.reservations if node.name in reservation.nodes
    ]
    reservations.sort(key=lambda reservation: reservation.start)
    for index, reservation in enumerate(reservations):
        page.fact("" if index else "Reservations", reservation_words(reservation, now))
    _add_jobs(page, node, snapshot, now)
    return page


def _add_jobs(page: Page, node: Node, snapshot: Snapshot, now: float) -> None:
    placed = snapshot.placement.on(node.name)
    shares = {job.id: share for job, share in placed}
    planned = [job for job in snapshot.jobs if node.name in job.planned_nodes]
    jobs = [job for job, _ in placed] + planned
    page.add([])
    if jobs:
        cells = [
            (
                *(job.short_id, job.user, job.name),
                share_words(job, shares[job.id]) if job.id in shares else "planned here",
                _ending(job, now),
            )
            for job in jobs
        ]
        page.table(
            ("JOB", "USER", "NAME", "HOLDS HERE", "WHEN"),
            cells,
            [Subject(SubjectKind.JOB, job.id) for job in jobs],
        )
    unlisted = node.cores_busy - sum(share.cores for _, share in placed)
    if not snapshot.has(JOBS):
        page.text("The job list is not available.", styles.FAINT)
    elif unlisted > 0:
        page.text(f"Jobs that are not listed hold {counted(unlisted, 'core')}.", styles.WARNING)
    elif not jobs:
        page.text("No jobs.", styles.FAINT)


def share_words(job: Job, share: Share) -> str:
    """Says what a job holds of one node, or names its state if it is not running."""
    if job.state is not JobState.RUNNING:
        return job.status
    words = [counted(share.cores, "core")]
    if share.gpus:
        words.append(counted(share.gpus, "GPU"))
    elif job.shards:
        words.append("GPU shards")
    if job.label:
        words.append(job.label)
    return ("" if share.exact else "about ") + ", ".join(words)


def partition_limits(partition: Partition) -> str:
    facts = [
        "" if partition.state == "up" else partition.state.upper(),
        f"max {format_duration(partition.time_limit)}" if partition.time_limit else "",
        counted(partition.max_nodes, "node") + " a job" if partition.max_nodes else "",
        f"{cap} cores of a node" if (cap := partition.max_cores_per_node) else "",
        f"{format_size(partition.max_memory)} a job" if partition.max_memory else "",
        f"{partition.max_running:,} running" if partition.max_running else "",
        f"for {partition.access}" if partition.access else "",
    ]
    return ", ".join(filter(None, facts))


def reservation_words(reservation: Reservation, now: float) -> str:
    start = "now" if reservation.start <= now else format_time(reservation.start, now)
    if reservation.end is None:
        facts = [f"from {start}"]
    else:
        facts = [f"{start} to {format_time(reservation.end, now)}"]
    if reservation.repeats:
        facts.append(reservation.repeats)
    if not reservation.whole_nodes:
        facts.append("some cores")
    if reservation.maintenance:
        facts.append("maintenance")
    elif reservation.access:
        facts.append(f"for {reservation.access}")
    return f"{reservation.name}: {', '.join(facts)}"


def _load(node: Node) -> str:
    if node.load is not None:
        return f"load {node.load:.1f}"
    return "load unknown" if node.usable else ""


def _ending(job: Job, now: float) -> str:
    if job.wait:
        return f"starts ~{format_time(job.start, now)}" if job.start else "start unknown"
    if job.end is None or job.state is JobState.SUSPENDED:
        return "no end known"
    return f"ends {format_time(job.end, now)}"


def _reason(node: Node, now: float) -> str:
    if node.reason_at is None:
        return node.reason
    return f"{node.reason} ({node.reason_by}, {format_distance(node.reason_at, now)})"


def _cores(node: Node, free: int) -> str:
    if not node.use_known:
        return f"{node.cores_total}; use unknown"
    words = f"{free} free, {node.cores_allocated} allocated of {node.cores_total}"
    if node.cores_booked:
        words += f" ({node.cores_booked} to a reservation)"
    if node.cores_besteffort:
        words += f" ({node.cores_besteffort} to besteffort jobs)"
    if node.usable and (blocked := node.cores_total - node.cores_allocated - free) > 0:
        why = "have no memory left" if node.memory_free == 0 else "are kept from new jobs"
        words += f"; {blocked} {why}"
    load = "unknown" if node.load is None else f"{node.load:.1f}"
    return f"{words}; load {load}"


def _memory(node: Node) -> str:
    if node.memory_total is None:
        return "unknown"
    if node.memory_allocated is None:
        return f"{format_size(node.memory_total)}; use unknown"
    free, allocated = format_size(node.memory_free or 0), format_size(node.memory_allocated)
    return f"{free} free, {allocated} allocated of {format_size(node.memory_total)}"


def _gpus(node: Node, gpus: Gpus, free: int) -> str:
    name = f"{gpus.type}: " if gpus.type else ""
    if not node.gpu_use_known:
        return f"{name}{gpus.total}; use unknown"
    shared = f", {gpus.shared} shared" if gpus.shared else ""
    return f"{name}{free} free, {gpus.allocated} allocated{shared} of {gpus.total}"
