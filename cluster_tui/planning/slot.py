"""The planner's answer: a start, and the nodes and networks to take on each cluster."""

from collections.abc import Iterator
from typing import NamedTuple

from cluster_tui.model.booking import NetworkCount, NodeShare
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.spans import FOREVER, covers


class ClusterSlot(NamedTuple):
    """A cluster slot is one cluster's part of a slot: its nodes, and its networks (`extras`)."""

    cluster: str
    node_shares: tuple[NodeShare, ...]
    extras: tuple[NetworkCount, ...] = ()


class Slot(NamedTuple):
    """A slot is a span of time during which the same nodes and networks stay free."""

    start: int
    end: int
    cluster_slots: tuple[ClusterSlot, ...]
    latest: int = FOREVER
    """The start can slip to this moment without leaving the window or the allowed hours."""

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


def no_longer_free(slot: Slot, cluster_slot: ClusterSlot, calendar: ClusterCalendar) -> list[str]:
    """Returns the names of the slot's nodes and networks that this cluster can no longer give."""
    walltime = slot.end - slot.start
    by_name = {each.node.name: each for each in calendar.node_calendars}

    def is_available(node_share: NodeShare) -> bool:
        node_calendar = by_name.get(node_share.node.name)
        if node_calendar is None or node_calendar.fit(node_share.counted) is None:
            return False
        partitions = calendar.snapshot.partition_by_name
        partition = partitions.get(node_share.partition.name, node_share.partition)
        if walltime > node_calendar.max_walltime or partition.state != "up":
            return False
        opening = node_calendar.opening(node_share.counted, partition)
        return covers(opening.starts(walltime + calendar.timing.gap), slot.start)

    names = [share.node.name for share in cluster_slot.node_shares if not is_available(share)]
    for kind, number in cluster_slot.extras:
        if not covers(calendar.network_starts(kind, number, walltime), slot.start):
            names.append(f"the {kind}")
    return names
