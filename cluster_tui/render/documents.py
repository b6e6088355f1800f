"""The JSON documents. Keys are only ever added; docs/command-line.md lists them."""

from collections.abc import Collection, Iterable
from typing import Any

from cluster_tui.model.free import Free, free_on
from cluster_tui.model.job import Job, Outlook
from cluster_tui.model.node import Node
from cluster_tui.model.selection import Selection
from cluster_tui.model.snapshot import Part, Snapshot
from cluster_tui.model.usage import Grouping, Usage

FORMAT = 1
Document = dict[str, Any]


def status_document(selection: Selection) -> Document:
    snapshot = selection.snapshot
    cluster = {
        "name": snapshot.name,
        "scheduler": snapshot.scheduler,
        "version": snapshot.about.version or None,
        **_freshness(snapshot),
        "totals": selection.totals._asdict(),
    }
    return {"format": FORMAT, "clusters": [cluster]}


def nodes_document(
    selection: Selection, nodes: Iterable[Node], highlighted: Collection[str]
) -> Document:
    snapshot, scope = selection.snapshot, selection.query.partitions
    records = [
        _node(node, snapshot.name, free_on(snapshot, node, scope), node.name in highlighted)
        for node in nodes
    ]
    return {"format": FORMAT, **_freshness(snapshot), "nodes": records}


def jobs_document(snapshot: Snapshot, jobs: Iterable[Job]) -> Document:
    name = snapshot.name
    return {"format": FORMAT, **_freshness(snapshot), "jobs": [_job(job, name) for job in jobs]}


def usage_document(snapshot: Snapshot, rows: Iterable[Usage], by: Grouping) -> Document:
    records = [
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
        }
        for row in rows
    ]
    return {"format": FORMAT, **_freshness(snapshot), "by": by, "usage": records}


def _freshness(snapshot: Snapshot) -> Document:
    asked = [part for part in snapshot.readings if part not in (Part.ABOUT, Part.GROUPS)]
    return {
        "taken_at": None if snapshot.taken_at is None else int(snapshot.taken_at),
        "notices": snapshot.notices,
        "missing": [part for part in asked if not snapshot.has(part)],
    }


def _node(node: Node, cluster: str, free: Free, highlighted: bool) -> Document:
    known = node.gpu_use_known
    return {
        "cluster": cluster,
        "name": node.name,
        "state": node.state,
        "native_state": node.native_state,
        "partitions": node.partitions,
        "cores_total": node.cores_total,
        "cores_allocated": node.cores_allocated,
        "cores_free": free.cores,
        "memory_total": node.memory_total,
        "memory_allocated": node.memory_allocated,
        "memory_free": node.memory_free,
        "gpus_total": node.gpus_total,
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


def _job(job: Job, cluster: str) -> Document:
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
        "held": job.held,
        "tasks": job.tasks,
        "nodes": job.nodes,
        "node_count": job.node_count,
        "cores": job.cores,
        "memory": job.memory,
        "gpus": job.gpus,
        "time_limit": job.time_limit,
        "submit": job.submit,
        "start": job.start,
        "end": job.end,
        "reason": job.reason or None,
        "explanation": job.wait.explanation if job.wait else None,
        "never_starts": job.wait is not None and job.wait.outlook is Outlook.NEVER,
    }
