"""A snapshot without names: each is replaced by the same stand-in wherever it occurs.

Records are rebuilt from the fields listed here, so a field that is added later is left out until
somebody has decided that it is harmless.
"""

import threading
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from cluster_tui.model.job import Job, Outlook
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.snapshot import Reading, Snapshot

_HARMLESS = {
    Node: "state cores_total cores_allocated cores_booked cores_besteffort cores_blocked use_known "
    "memory_total memory_allocated load gpus gpu_use_known planned reason_at room pooled "
    "cores_out quotas threads places gpu_places time_limit",
    Job: "state native_state label raw_id tasks node_count cores memory gpus gpu_types shards "
    "shares time_limit limit_known submit start end priority planned_shares booked gives_way",
    Partition: "default state time_limit max_nodes max_cores_per_node max_memory max_running "
    "restricted node_count jobs_running jobs_pending min_nodes max_cores max_memory_per_node "
    "exclusive default_memory",
    Reservation: "start end maintenance whole_nodes repeats shares rule zone floating of_job",
}


def _harmless(record: Node | Job | Partition | Reservation) -> dict[str, Any]:
    return {name: getattr(record, name) for name in _HARMLESS[type(record)].split()}


class Anonymizer:
    """Keeps its stand-ins from one poll to the next, and from one cluster to another."""

    def __init__(self) -> None:
        self._known: dict[str, dict[str, str]] = defaultdict(dict)
        self._lock = threading.Lock()

    def alias(self, kind: str, name: str) -> str:
        with self._lock:  # each cluster's poll is finished in a thread
            known = self._known[kind]
            return name and (known.get(name) or known.setdefault(name, f"{kind}{len(known) + 1}"))

    def __call__(self, snapshot: Snapshot, source_name: str) -> Snapshot:
        return Snapshot(
            source_name=self.alias("cluster", source_name),
            scheduler=snapshot.scheduler,
            about=snapshot.about._replace(name=""),
            nodes=tuple(map(self._node, snapshot.nodes)),
            partitions=tuple(map(self._partition, snapshot.partitions)),
            reservations=tuple(map(self._reservation, snapshot.reservations)),
            jobs=tuple(map(self._job, snapshot.jobs)),
            groups={
                self.alias("user", user): self._all("group", groups)
                for user, groups in snapshot.groups.items()
            },
            readings={part: _reading(each) for part, each in snapshot.readings.items()},
        )

    def _all(self, kind: str, names: Iterable[str]) -> tuple[str, ...]:
        return tuple(self.alias(kind, name) for name in names)

    def _node(self, node: Node) -> Node:
        return Node(
            **_harmless(node),
            name=self.alias("host", node.name),
            native_state=node.state if ":" in node.native_state else node.native_state,  # queue:d
            partitions=self._all("part", node.partitions),
            features=self._all("feature", node.features),
            reason=self.alias("text", node.reason),
            reason_by=self.alias("user", node.reason_by),
            comment=self.alias("text", node.comment),
            slots=tuple(slot.partition(".")[0] for slot in node.slots),
        )

    def _job(self, job: Job) -> Job:
        wait = job.wait
        if wait and wait.outlook is Outlook.UNKNOWN:  # it quotes the scheduler
            wait = wait._replace(summary=self.alias("text", wait.summary))
        return Job(
            **_harmless(job),
            id=job.short_id,
            array_id=job.array_id.removesuffix(job.server),
            name=self.alias("job", job.name),
            user=self.alias("user", job.user),
            group=self.alias("group", job.group),
            account=self.alias("account", job.account),
            qos=self.alias("qos", job.qos),
            partitions=self._all("part", job.partitions),
            nodes=self._all("host", job.nodes),
            required_nodes=self._all("host", job.required_nodes),
            planned_nodes=self._all("host", job.planned_nodes),
            reservation=self.alias("booking", job.reservation),
            features=self.alias("feature", job.features),
            reason=self.alias("text", job.reason),
            dependency=self.alias("text", job.dependency),
            comment=self.alias("text", job.comment),
            wait=wait,
        )

    def _partition(self, partition: Partition) -> Partition:
        name, access = self.alias("part", partition.name), self.alias("text", partition.access)
        return Partition(**_harmless(partition), name=name, access=access)

    def _reservation(self, booking: Reservation) -> Reservation:
        return Reservation(
            **_harmless(booking),
            name=self.alias("booking", booking.name),
            nodes=self._all("host", booking.nodes),
            access=self.alias("text", booking.access),
        )


def _reading(reading: Reading) -> Reading:
    """After its colon a notice quotes the reply, and an error can name a host anywhere."""
    error = reading.error and ("not available" if reading.missing else "the query failed")
    notices = tuple(notice.partition(": ")[0] for notice in reading.notices)
    return reading._replace(notices=notices, error=error)
