"""The queries about a cluster as a whole. Their records make up the snapshot."""

from collections.abc import Iterable
from typing import Any, ClassVar, NamedTuple, TypeVar

from cluster_tui.model.about import About
from cluster_tui.model.job import Job, Outlook, queue_order
from cluster_tui.model.node import Node, Partition, Reservation
from cluster_tui.model.query import Aliases, ListQuery
from cluster_tui.model.text import natural_key

_Named = TypeVar("_Named", Node, Partition, Reservation)


class PartitionList(ListQuery[Partition]):
    name = "partitions"
    every = 4
    record = Partition
    kept = (
        "default state time_limit max_nodes max_cores_per_node max_memory max_running restricted "
        "node_count jobs_running jobs_pending min_nodes max_cores max_memory_per_node exclusive "
        "default_memory default_time only_if_named max_memory_per_core gpu_defaults tier "
        "job_factor preempt_mode billing grace"
    )
    aliased: ClassVar = {
        **dict.fromkeys(("name", "routes_to", "entrance"), "part"),
        "access": "text",
        "qos": "qos",
    }

    def in_order(self, records: Iterable[Partition]) -> tuple[Partition, ...]:
        return _by_name(records)


class NodeList(ListQuery[Node]):
    name = "nodes"
    record = Node
    kept = (
        "state native_state cores_total cores_allocated cores_booked cores_besteffort "
        "cores_blocked use_known memory_total memory_allocated load gpus gpu_use_known planned "
        "reason_at room pooled cores_out quotas threads places gpu_places time_limit "
        "gpu_total_known"
    )
    aliased: ClassVar = {
        "name": "host",
        "partitions": "part",
        "features": "feature",
        "reason": "text",
        "reason_by": "user",
        "comment": "text",
    }

    def in_order(self, records: Iterable[Node]) -> tuple[Node, ...]:
        return _by_name(records)

    def anonymized(self, record: Node, aliases: Aliases) -> Node:
        node = super().anonymized(record, aliases)
        if ":" in node.native_state:  # Grid Engine's QUEUE:LETTERS
            node = node._replace(native_state=node.state)
        ids_without_server = tuple(job_id.partition(".")[0] for job_id in record.slots)
        return node._replace(slots=ids_without_server)


class SchedulerConfiguration(ListQuery[About]):
    """The list has one record."""

    name = "configuration"
    every = 120
    follows_refresh = False
    optional = True
    record = About
    kept = (
        "version hidden product default_memory array_size enforced rewrites_jobs "
        "max_memory_per_core gpu_defaults priority preemption preempt_mode hides_usage "
        "preempt_exempt max_memory_per_node adds_whole_tasks admits_subaccounts"
    )


class ReservationList(ListQuery[Reservation]):
    name = "reservations"
    every = 4
    record = Reservation
    kept = (
        "start end maintenance whole_nodes repeats shares rule zone floating of_job magnetic "
        "flexible"
    )
    aliased: ClassVar = {"name": "booking", "nodes": "host", "access": "text"}

    def in_order(self, records: Iterable[Reservation]) -> tuple[Reservation, ...]:
        return _by_name(records)


class JobList(ListQuery[Job]):
    name = "jobs"
    record = Job
    kept = (
        "id state native_state label raw_id tasks node_count cores memory gpus gpu_types shards "
        "shares time_limit limit_known submit start end priority planned_shares booked gives_way "
        "partition_shares exclusive billing"
    )
    aliased: ClassVar = {
        "name": "job",
        "user": "user",
        "group": "group",
        "account": "account",
        "qos": "qos",
        "partitions": "part",
        "nodes": "host",
        "required_nodes": "host",
        "planned_nodes": "host",
        "reservation": "booking",
        "features": "feature",
        "reason": "text",
        "dependency": "text",
        "comment": "text",
    }

    def in_order(self, records: Iterable[Job]) -> tuple[Job, ...]:
        return tuple(sorted({job.id: job for job in records}.values(), key=queue_order))

    def anonymized(self, record: Job, aliases: Aliases) -> Job:
        wait = record.wait
        if wait and wait.outlook is Outlook.UNKNOWN:  # its summary quotes the scheduler
            wait = wait._replace(summary=aliases.alias("text", wait.summary))
        job = super().anonymized(record, aliases)
        array_id = record.array_id.removesuffix(record.server)
        licences = tuple((aliases.alias("licence", name), count) for name, count in record.licences)
        return job._replace(id=record.short_id, array_id=array_id, wait=wait, licences=licences)


class Membership(NamedTuple):
    user: str
    groups: tuple[str, ...]


class GroupList(ListQuery[Membership]):
    """Lists the Unix groups of the users in the job list, at the cost of one look-up for each."""

    name = "groups"
    optional = True
    shared = captured = False
    record = Membership
    aliased: ClassVar = {"user": "user", "groups": "group"}


PARTITIONS = PartitionList()
NODES = NodeList()
CONFIGURATION = SchedulerConfiguration()
RESERVATIONS = ReservationList()
JOBS = JobList()
GROUPS = GroupList()

POLL: tuple[ListQuery[Any], ...] = (PARTITIONS, NODES, CONFIGURATION, RESERVATIONS, JOBS)
"""A whole poll, in its order: the grid comes before the slow job list."""


def _by_name(records: Iterable[_Named]) -> tuple[_Named, ...]:
    """Sorts the records by name. One that is listed twice counts once."""
    by_name = {record.name: record for record in records}
    return tuple(by_name[name] for name in sorted(by_name, key=natural_key))
