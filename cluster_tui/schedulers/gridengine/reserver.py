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
from cluster_tui.schedulers.common import POSIX_TIME
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.gridengine.phrases import QRSUB
from cluster_tui.schedulers.numbers import IN_UTC, in_utc
from cluster_tui.schedulers.reserver import Reserver, plain_name


class GridEngineReserver(Reserver):
    phrases = QRSUB

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    def commands_to_reserve(
        self, request: ReservationRequest, user: Identity
    ) -> list[ReservationCommand]:
        """Groups hosts that are alike into one reservation, since resources are given per slot."""

        def kind(share: NodeShare) -> object:
            if share.need.whole and not share.gpus:
                return None  # whole nodes can share a reservation, whatever their sizes
            return share.cores, share.gpus

        commands = []
        for shares in grouped(request.node_shares, kind).values():
            if (environment := self._environment(shares)) is not None:
                commands.append(self._command(request, shares, environment))
            else:
                for share in shares:
                    environment = self._required_environment(share)
                    commands.append(self._command(request, [share], environment))
        return commands

    def _required_environment(self, share: NodeShare) -> str:
        if (environment := self._environment([share])) is None:
            queue, slots = share.partition.name, share.cores
            raise RefusedError(f"{queue} has no parallel environment for {slots} slots")
        return environment

    def _environment(self, shares: Sequence[NodeShare]) -> str | None:
        """Returns a parallel environment that is sure to put the right slots on each host.

        It is empty if none is needed, and None if none fits.
        """
        slots = {share.cores for share in shares}
        one_host = len(shares) == 1
        if slots == {1} and one_host:
            return ""
        rules = ["$pe_slots"] if one_host else []
        if len(slots) == 1:
            rules.append(str(shares[0].cores))
        rules.append("$round_robin")
        if one_host or shares[0].need.whole:
            rules.append("$fill_up")
        return self._cell.environment(rules, [share.partition.name for share in shares])

    def _command(
        self, request: ReservationRequest, shares: Sequence[NodeShare], environment: str
    ) -> ReservationCommand:
        name = plain_name(request)
        size = []
        if environment:
            size += ["-pe", environment, str(sum(share.cores for share in shares))]
        amounts = shares[0].cores, shares[0].gpus, shares[0].need.memory
        if resources := ",".join(self._cell.resources(*amounts)):
            size += ["-l", resources]
        when = [] if request.at_once else ["-a", in_utc(request.start, POSIX_TIME)]
        instances = ",".join(f"{share.partition.name}@{share.node.name}" for share in shares)
        argv = ("qrsub", "-N", name, *when, "-d", clock_duration(request.walltime), "-q", instances)
        # The job takes what was reserved, which also limits its time and names its hosts.
        cleared = dict.fromkeys(("nodes", "cores", "memory", "gpus", "exclusive", "hosts"), "")
        return ReservationCommand(
            Command((*argv, *size, *request.details.options), env=IN_UTC),
            name,
            shares,
            job_fields=cleared | {"extra": shlex.join(size), "partition": "", "walltime": ""},
            usage=" ".join(["qsub", "-ar", NEW_ID, *size, "SCRIPT"]),
        )

    def commands_to_release(self, booking: Booking, user: Identity) -> Sequence[Command]:
        return [Command(("qrdel", booking.id))]
