"""The cores and GPUs that a job could have now, within the limits of the partitions."""

from collections.abc import Collection, Container, Iterable, Sequence
from typing import NamedTuple

from cluster_tui.model.node import Free, Node, Partition, is_mig_slice
from cluster_tui.model.snapshot import Snapshot

ANY_PARTITION = Partition("any queue")
"""Stands for every partition, on the nodes that are tied to none."""


_NOTHING = Free(0, 0)


def cores_free_in(snapshot: Snapshot, partition: Partition, node: Node) -> int:
    if partition.state != "up":
        return 0
    if node.room and partition.name in node.partitions:
        return min(node.cores_free, node.room[node.partitions.index(partition.name)])
    if partition.max_cores_per_node is None:
        return node.cores_free
    # Cores that no listed job accounts for may be this partition's.
    held = snapshot.placement.on(node.name)
    others = sum(share.cores for job, share in held if partition.name not in job.partitions)
    used = max(0, node.cores_allocated - others)
    return max(0, min(node.cores_free, partition.max_cores_per_node - used))


def free_on(snapshot: Snapshot, node: Node, scope: Container[str] = ()) -> Free:
    """Returns what is free in the node's most generous partition, of those in `scope` if given."""
    if not node.use_known:
        return Free(None, None if node.gpus else 0)
    if not (idle := node.cores_free):
        return _NOTHING
    cores = idle if node.pooled and (not scope or ANY_PARTITION.name in scope) else 0
    for name in node.partitions:
        if cores < idle and (not scope or name in scope):
            cores = max(cores, cores_free_in(snapshot, snapshot.partition_by_name[name], node))
    return Free(cores, node.gpus_idle if cores else 0)  # a GPU is no use without a core


def free_total(snapshot: Snapshot, nodes: Iterable[Node], scope: Collection[str] = ()) -> Free:
    cache = snapshot.free_on_nodes.setdefault(frozenset(scope), {})
    amounts = []
    for node in nodes:
        free = cache.get(node.name)
        if free is None:
            free = cache[node.name] = free_on(snapshot, node, scope)
        amounts.append(free)
    cores = sum_known([free.cores for free in amounts])
    gpus = sum_known([free.gpus for free in amounts])
    return Free(cores, gpus)


class GpuCount(NamedTuple):
    total: int
    allocated: int | None
    free: int | None


def whole_and_slices(
    snapshot: Snapshot, nodes: Iterable[Node], scope: Collection[str] = ()
) -> tuple[GpuCount, GpuCount]:
    """Counts the whole GPUs, and the MIG slices apart from them."""
    nodes = [node for node in nodes if node.gpus or not node.gpu_total_known]
    total = allocated = free = 0
    for node in nodes:
        for gpus in node.gpus:
            if is_mig_slice(gpus.type):
                total += gpus.total
                allocated += gpus.allocated
                if free_total(snapshot, [node], scope).gpus:
                    free += gpus.idle
    all_allocated = sum_known([node.gpus_allocated for node in nodes])
    all_free = free_total(snapshot, nodes, scope).gpus
    whole = GpuCount(
        sum(node.gpus_total for node in nodes) - total,
        None if all_allocated is None else all_allocated - allocated,
        None if all_free is None else all_free - free,
    )
    return whole, GpuCount(
        total, None if all_allocated is None else allocated, None if all_free is None else free
    )


def sum_known(values: Sequence[int | None]) -> int | None:
    """A sum with an unknown in it is unknown."""
    return None if None in values else sum(filter(None, values))
