"""OAR's answers in their own terms, and the snapshot that they make together."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from cluster_tui.model.cluster_queries import JOBS, NODES
from cluster_tui.model.job import Job
from cluster_tui.model.node import Reservation
from cluster_tui.model.query import Parsed
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.schedulers.base import Answers, as_answered
from cluster_tui.schedulers.oar.jobs import Placed
from cluster_tui.schedulers.oar.resources import as_networks, as_nodes


@dataclass(frozen=True)
class JobAnswer(Parsed[Job]):
    holders: Mapping[int, Job] | None = None
    """Maps each resource to its job. None means an incomplete list, which proves no core free."""


def job_answer(parsed: Parsed[Placed], *, is_3: bool) -> JobAnswer:
    placed = {entry.job.id: entry for entry in parsed.records}.values()  # pages can shift
    notices = parsed.notices
    if any(entry.resources is None for entry in placed):
        notices += ("the job list lacks the jobs' resources",)
    holders = None
    if not notices:
        # Best-effort jobs come first, so that another job on the same core overrides them.
        ordered = sorted(placed, key=lambda entry: entry.job.label != "besteffort")
        holders = {core: entry.job for entry in ordered for core in entry.resources or ()}
    if is_3 and any(entry.job.wait for entry in placed):
        notices += ("OAR 3 does not tell when or where waiting jobs will run",)
    sizes = Counter(entry.job.array_id for entry in placed)  # every job is an array, most of one
    jobs = (job if sizes[job.array_id] > 1 else job._replace(array_id="") for job, _ in placed)
    return JobAnswer(tuple(jobs), notices, parsed.written_at, holders)


def assemble(answers: Answers) -> Snapshot:
    snapshot = as_answered({query: answers[query] for query in answers if query != NODES})
    resources = answers[NODES].records if NODES in answers else ()
    jobs = answers.get(JOBS)
    nodes = as_nodes(resources, jobs.holders if isinstance(jobs, JobAnswer) else None)
    sizes = {node.name: node.cores_total for node in nodes}
    reservations = tuple(
        Reservation(
            f"{job.id} {job.name}".strip(),
            job.start,
            job.end,
            job.planned_nodes,
            whole_nodes=job.cores >= sum(sizes.get(name, 0) for name in job.planned_nodes),
            access=f"user {job.user}",
            of_job=True,
        )
        for job in snapshot.jobs
        if job.has_reserved_start and job.start
    )
    networks = as_networks(resources)
    return replace(snapshot, nodes=nodes, reservations=reservations, networks=networks)
