"""Advance reservations on Grid Engine: slots in named queue instances."""

import shlex
from collections.abc import Sequence

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import (
    NEW_ID,
    Booking,
    NodeShare,
    ReservationCommand,
    ReservationRequest,
    grouped,
)
from cluster_tui.model.command import Command
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers import posix
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.gridengine.phrases import QRSUB
from cluster_tui.schedulers.numbers import IN_UTC, in_utc
from cluster_tui.schedulers.reserver import Reserver, plain_name


class GridEngineReserver(Reserver):
    phrases = QRSUB

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    def orders(self, request: ReservationRequest, user: Identity) -> list[ReservationCommand]:
        """Resources are asked for per slot, so only like hosts can share a reservation."""

        def kind(node_share: NodeShare) -> object:
            return (
                (node_share.cores, node_share.gpus)
                if node_share.gpus or not node_share.need.whole
                else None
            )

        orders = []
        for node_shares in grouped(request.node_shares, kind).values():
            if (environment := self._environment(node_shares)) is not None:
                orders.append(self._order(request, node_shares, environment))
            else:
                orders += [
                    self._order(request, [each], self._for_one(each)) for each in node_shares
                ]
        return orders

    def _for_one(self, node_share: NodeShare) -> str:
        if (environment := self._environment([node_share])) is None:
            queue, slots = node_share.partition.name, node_share.cores
            raise RefusedError(f"{queue} has no parallel environment for {slots} slots")
        return environment

    def _environment(self, node_shares: Sequence[NodeShare]) -> str | None:
        """One that is sure to put the right number of slots on each host."""
        slots = {node_share.cores for node_share in node_shares}
        if slots == {1} and len(node_shares) == 1:
            return ""
        rules = ["$pe_slots"] * (len(node_shares) == 1) + [*map(str, slots)] * (len(slots) == 1)
        rules += ["$round_robin"] + ["$fill_up"] * (
            len(node_shares) == 1 or node_shares[0].need.whole
        )
        return self._cell.environment(
            rules, [node_share.partition.name for node_share in node_shares]
        )

    def _order(
        self, request: ReservationRequest, node_shares: Sequence[NodeShare], environment: str
    ) -> ReservationCommand:
        name = plain_name(request)
        size = (
            ["-pe", environment, str(sum(node_share.cores for node_share in node_shares))]
            if environment
            else []
        )
        amounts = node_shares[0].cores, node_shares[0].gpus, node_shares[0].need.memory
        if resources := ",".join(self._cell.resources(*amounts)):
            size += ["-l", resources]
        when = [] if request.at_once else ["-a", in_utc(request.start, posix.STAMP)]
        instances = ",".join(
            f"{node_share.partition.name}@{node_share.node.name}" for node_share in node_shares
        )
        argv = ("qrsub", "-N", name, *when, "-d", clock_duration(request.walltime), "-q", instances)
        # The job takes what was reserved, which also limits its time and names its hosts.
        unsaid = dict.fromkeys(("nodes", "cores", "memory", "gpus", "exclusive", "hosts"), "")
        return ReservationCommand(
            Command((*argv, *size, *request.details.options), env=IN_UTC),
            name,
            node_shares,
            job_fields=unsaid | {"extra": shlex.join(size), "partition": "", "walltime": ""},
            usage=" ".join(["qsub", "-ar", NEW_ID, *size, "SCRIPT"]),
        )

    def releases(self, booking: Booking, user: Identity) -> Sequence[Command]:
        return [Command(("qrdel", booking.id))]
