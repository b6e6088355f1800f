"""What a job could have now, once the partitions have had their say."""

from collections.abc import Collection, Container, Iterable, Sequence

from cluster_tui.model.node import Free, Node, Partition
from cluster_tui.model.snapshot import Snapshot

ANY_PARTITION = Partition("any queue")
"""Stands for all partitions over the nodes that are tied to none."""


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
    """Through the most generous of the node's partitions, or of those in the scope."""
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
    known = snapshot.free_on_nodes.setdefault(frozenset(scope), {})
    each = [
        known.get(node.name) or known.setdefault(node.name, free_on(snapshot, node, scope))
        for node in nodes
    ]
    return Free(sum_known([free.cores for free in each]), sum_known([free.gpus for free in each]))


def sum_known(values: Sequence[int | None]) -> int | None:
    """A sum with an unknown in it is unknown."""
    return None if None in values else sum(filter(None, values))
