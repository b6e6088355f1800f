"""The JSON documents. Keys are only ever added; docs/command-line.md lists them."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from cluster_tui.model.cluster_queries import JOBS, NODES, PARTITIONS, RESERVATIONS
from cluster_tui.model.free import free_on
from cluster_tui.model.job import Job, Outlook
from cluster_tui.model.node import Free, Node
from cluster_tui.model.outages import coming_reservations, outages
from cluster_tui.model.query import ListQuery
from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.usage import Usage

FORMAT = 1
Document = dict[str, Any]
_RESERVATION_KEYS = ("name", "start", "end", "nodes", "maintenance", "repeats", "access")


def status_document(selections: Sequence[Selection]) -> Document:
    clusters = [
        {
            "name": selection.snapshot.name,
            "scheduler": selection.snapshot.scheduler or None,
            "version": selection.snapshot.about.version or None,
            **_freshness([selection.snapshot]),
            "totals": selection.totals._asdict(),
            "out_of_service": [outage._asdict() for outage in outages(selection.nodes)],
            "reservations": [
                {key: getattr(reservation, key) for key in _RESERVATION_KEYS}
                for reservation in coming_reservations(
                    selection.snapshot, selection.snapshot.taken_at or 0
                )
            ],
        }
        for selection in selections
    ]
    return {"format": FORMAT, "clusters": clusters}


def list_document(snapshots: Sequence[Snapshot], **content: object) -> Document:
    return {"format": FORMAT, **_freshness(snapshots), **content}


def node_records(
    selection: Selection, nodes: Iterable[Node], marked: Collection[str]
) -> list[Document]:
    snapshot, partitions = selection.snapshot, selection.filter.partitions
    name = snapshot.name
    return [
        _node(node, name, free_on(snapshot, node, partitions), node.name in marked)
        for node in nodes
    ]


def job_records(snapshot: Snapshot, jobs: Iterable[Job]) -> list[Document]:
    name = snapshot.name
    return [job_record(job, name) for job in jobs]


def usage_records(snapshot: Snapshot, rows: Iterable[Usage]) -> list[Document]:
    return [
        {
            "cluster": snapshot.name,
            "name": row.name or None,
            "kind": row.holder.name.lower(),
            "cores": row.cores,
            "gpus": row.gpus,
            "memory": row.memory,
            "jobs_running": row.jobs_running,
            "jobs_pending": row.jobs_pending,
            "cores_pending": row.cores_pending,
            "time_limit": row.partition.time_limit if row.partition else None,
            "max_running": row.partition.max_running if row.partition else None,
        }
        for row in rows
    ]


def all_notices(snapshots: Sequence[Snapshot]) -> list[str]:
    several = len(snapshots) > 1
    return [
        f"{snapshot.name}: {notice}" if several else notice
        for snapshot in snapshots
        for notice in snapshot.notices
    ]


def _freshness(snapshots: Sequence[Snapshot]) -> Document:
    times = [int(snapshot.taken_at) for snapshot in snapshots if snapshot.taken_at is not None]
    missing = [
        query.name
        for query in (PARTITIONS, NODES, RESERVATIONS, JOBS)
        if any(_is_missing(snapshot, query) for snapshot in snapshots)
    ]
    return {
        "taken_at": min(times, default=None),
        "notices": all_notices(snapshots),
        "missing": missing,
    }


def _is_missing(snapshot: Snapshot, query: ListQuery[Any]) -> bool:
    """Says whether a list failed, or was never asked for because an earlier query failed."""
    if snapshot.has(query):
        return False
    return query in snapshot.readings or (snapshot.taken_at is None and snapshot.failing)


def _node(node: Node, cluster: str, free: Free, highlighted: bool) -> Document:
    known = node.gpu_use_known
    return {
        "cluster": cluster,
        "name": node.name,
        "state": node.state,
        "native_state": node.native_state,
        "partitions": node.partitions,
        "cores_total": node.cores_total,
        "cores_allocated": node.cores_allocated if node.use_known else None,
        "cores_besteffort": node.cores_besteffort if node.use_known else None,
        "cores_free": free.cores,
        "memory_total": node.memory_total,
        "memory_allocated": node.memory_allocated,
        "memory_free": node.memory_free,
        "gpus_total": node.gpus_total if node.gpu_total_known else None,
        "gpus_allocated": node.gpus_allocated,
        "gpus_free": free.gpus,
        "gpu_types": [
            {
                "type": gpus.type or None,
                "total": gpus.total,
                "allocated": gpus.allocated if known else None,
                "shared": gpus.shared if known else None,
            }
            for gpus in node.gpus
        ],
        "load": node.load,
        "features": node.features,
        "reason": node.reason or None,
        "highlighted": highlighted,
    }


def job_record(job: Job, cluster: str) -> Document:
    return {
        "cluster": cluster,
        "id": job.id,
        "array_id": job.array_id or None,
        "name": job.name,
        "user": job.user,
        "group": job.group or None,
        "account": job.account or None,
        "partition": job.partition or None,
        "qos": job.qos or None,
        "state": job.state,
        "native_state": job.native_state,
        "label": job.label or None,
        "held": job.held,
        "tasks": job.tasks,
        "nodes": job.nodes,
        "node_count": job.node_count or None,
        "cores": job.cores or None,
        "memory": job.memory,
        "gpus": job.gpus if job.cores or job.gpus else None,
        "time_limit": job.time_limit,
        "submit": job.submit,
        "start": job.start,
        "end": job.end,
        "reason": job.reason or None,
        "explanation": job.wait.explanation if job.wait else None,
        "never_starts": job.wait is not None and job.wait.outlook is Outlook.NEVER,
    }
