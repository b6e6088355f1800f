"""What is out of service now, and what is reserved from now on."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from cluster_tui.model.node import Node, NodeState, Reservation
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import DAY

_OUT = (NodeState.DOWN, NodeState.DRAINED, NodeState.DRAINING, NodeState.UNKNOWN)
_LONGEST_NOTICE = 14 * DAY


class Outage(NamedTuple):
    nodes: tuple[str, ...]
    state: NodeState
    reason: str
    by: str
    since: int | None
    """This is the earliest time of any of the nodes."""


def outages(nodes: Iterable[Node]) -> list[Outage]:
    """Groups the nodes that are out for the same reason, the latest outage first."""
    groups = defaultdict(list)
    for node in nodes:
        if node.state in _OUT:
            groups[node.state, node.reason, node.reason_by].append(node)
    found = []
    for cause, group in groups.items():
        since = min(filter(None, (node.reason_at for node in group)), default=None)
        found.append(Outage(tuple(node.name for node in group), *cause, since))
    return sorted(found, key=lambda outage: -(outage.since or 0))


def coming_reservations(snapshot: Snapshot, now: float) -> list[Reservation]:
    """Includes those that have begun."""
    live = (each for each in snapshot.reservations if each.end is None or each.end > now)
    return sorted((each for each in live if not each.of_job), key=lambda each: each.start)


def maintenance_ahead(snapshot: Snapshot, now: float) -> Reservation | None:
    """Returns the next maintenance, if a job as long as its nodes allow would not end before it."""
    for reservation in coming_reservations(snapshot, now):
        if reservation.maintenance and reservation.start > now:
            nodes = filter(None, map(snapshot.node_by_name.get, reservation.nodes))
            names = {name for each in {node.partitions for node in nodes} for name in each}
            limits = (snapshot.partition_by_name[name].time_limit for name in names)
            longest = max((limit or _LONGEST_NOTICE for limit in limits), default=0)
            if reservation.start - now < min(longest, _LONGEST_NOTICE):
                return reservation
    return None
