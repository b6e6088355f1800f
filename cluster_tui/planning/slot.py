"""An answer: a start, and what is had on each cluster."""

from collections.abc import Iterator
from typing import NamedTuple

from cluster_tui.model.booking import NetworkCount, NodeShare
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.spans import FOREVER, covers


class ClusterSlot(NamedTuple):
    """One cluster's part."""

    cluster: str
    node_shares: tuple[NodeShare, ...]
    extras: tuple[NetworkCount, ...] = ()


class Slot(NamedTuple):
    start: int
    end: int
    cluster_slots: tuple[ClusterSlot, ...]
    latest: int = FOREVER
    """How far the start can slip within the window and the working hours."""

    @property
    def node_shares(self) -> Iterator[NodeShare]:
        return (
            node_share
            for cluster_slot in self.cluster_slots
            for node_share in cluster_slot.node_shares
        )

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(node_share.node.name for node_share in self.node_shares)

    def moved_to(self, start: int) -> "Slot":
        return self._replace(start=start, end=start + self.end - self.start)


def lost(slot: Slot, cluster_slot: ClusterSlot, calendar: ClusterCalendar) -> list[str]:
    """What of the stake is no longer to be had."""
    walltime = slot.end - slot.start
    hosts = {host.node.name: host for host in calendar.hosts}
    found = []
    for node_share in cluster_slot.node_shares:
        host = hosts.get(node_share.node.name)
        partition = calendar.snapshot.partition_by_name.get(
            node_share.partition.name, node_share.partition
        )
        need = node_share.counted
        fits = host and host.fit(need)
        opening = host.opening(need, partition) if host and fits is not None else None
        free = opening and covers(opening.starts(walltime + calendar.timing.gap), slot.start)
        if not (free and host and walltime <= host.longest and partition.state == "up"):
            found.append(node_share.node.name)
    for kind, number in cluster_slot.extras:
        if not covers(calendar.network_starts(kind, number, walltime), slot.start):
            found.append(f"the {kind}")
    return found
