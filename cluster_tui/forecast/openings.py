"""The moments at which reservations and a job's limits let it start."""

from collections.abc import Sequence
from datetime import tzinfo
from functools import cache

from cluster_tui.model.job import Job
from cluster_tui.model.node import NodeState, Reservation
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import DAY
from cluster_tui.planning.recurrence import occurrences
from cluster_tui.planning.spans import FOREVER, Spans

_OUT_OF_SERVICE = (NodeState.DOWN, NodeState.DRAINED, NodeState.DRAINING)
_HORIZON = 120 * DAY  # repeating reservations are followed so far


def _takes_whole_nodes(reservation: Reservation) -> bool:
    is_whole = reservation.whole_nodes or reservation.maintenance or not reservation.shares
    return is_whole and not reservation.magnetic


class Openings:
    def __init__(self, snapshot: Snapshot, now: int, zone: tzinfo | None) -> None:
        self._snapshot, self._now = snapshot, now
        barring = list(filter(_takes_whole_nodes, snapshot.reservations))
        self._floating = [each for each in barring if each.floating]
        self._closed = [
            (start, end, each.nodes)
            for each in barring
            if not each.floating
            for start, end in occurrences(each, now + _HORIZON, zone)
        ]
        self._known_until = now + _HORIZON if any(each.rule for each in barring) else FOREVER
        self._nodes = cache(self._nodes_of)

    def first(self, job: Job, start: int, within_limits: Spans) -> int:
        """Moves the start on until its limits have room, and enough nodes for its whole time."""
        required = job.only_nodes
        length = job.time_limit or FOREVER
        too_near = (each.nodes for each in self._floating if each.start - self._now < length)
        nodes = self._nodes(job.partitions, bool(job.gpus), required).difference(*too_near)
        while True:
            allowed = (max(start, since) for since, until in within_limits if start < until)
            if (start := next(allowed, FOREVER)) >= self._known_until:
                return FOREVER
            in_the_way = [
                (until, names)
                for since, until, names in self._closed
                if since < start + length and start < until
            ]
            if len(nodes.difference(*(names for _, names in in_the_way))) >= (job.node_count or 1):
                return start
            start = min((until for until, _ in in_the_way), default=FOREVER)

    def _nodes_of(
        self, partitions: Sequence[str], needs_gpus: bool, required: Sequence[str]
    ) -> frozenset[str]:
        wanted, named = set(partitions), set(required)
        return frozenset(
            node.name
            for node in self._snapshot.nodes
            if node.state not in _OUT_OF_SERVICE and (node.gpus or not needs_gpus)
            if not wanted or wanted.intersection(node.partitions)
            if not named or node.name in named
        )
