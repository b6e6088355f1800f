"""Advance reservations on Grid Engine: slots in named queue instances."""

import shlex
from collections.abc import Sequence

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import (
    NEW_ID,
    Grant,
    Holding,
    Order,
    Want,
    grouped,
)
from cluster_tui.model.command import Command
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers import posix
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.gridengine.phrases import QRSUB
from cluster_tui.schedulers.reserver import Reserver, plain_name
from cluster_tui.schedulers.times import IN_UTC, in_utc


class GridEngineReserver(Reserver):
    phrases = QRSUB

    def __init__(self, cell: Cell) -> None:
        self._cell = cell

    def orders(self, want: Want, user: Identity) -> list[Order]:
        """Resources are asked for per slot, so only like hosts can share a reservation."""

        def kind(grant: Grant) -> object:
            return (grant.cores, grant.gpus) if grant.gpus or not grant.need.whole else None

        orders = []
        for grants in grouped(want.grants, kind).values():
            if (environment := self._environment(grants)) is not None:
                orders.append(self._order(want, grants, environment))
            else:
                orders += [self._order(want, [each], self._for_one(each)) for each in grants]
        return orders

    def _for_one(self, grant: Grant) -> str:
        if (environment := self._environment([grant])) is None:
            raise RefusedError(
                f"{grant.partition.name} has no parallel environment for {grant.cores} slots"
            )
        return environment

    def _environment(self, grants: Sequence[Grant]) -> str | None:
        """One that is sure to put the right number of slots on each host."""
        slots = {grant.cores for grant in grants}
        if slots == {1} and len(grants) == 1:
            return ""
        rules = ["$pe_slots"] * (len(grants) == 1) + [*map(str, slots)] * (len(slots) == 1)
        rules += ["$round_robin"] + ["$fill_up"] * (len(grants) == 1 or grants[0].need.whole)
        return self._cell.environment(rules, [grant.partition.name for grant in grants])

    def _order(self, want: Want, grants: Sequence[Grant], environment: str) -> Order:
        name = plain_name(want)
        size = (
            ["-pe", environment, str(sum(grant.cores for grant in grants))] if environment else []
        )
        amounts = grants[0].cores, grants[0].gpus, grants[0].need.memory
        if resources := ",".join(self._cell.resources(*amounts)):
            size += ["-l", resources]
        when = [] if want.at_once else ["-a", in_utc(want.start, posix.STAMP)]
        instances = ",".join(f"{grant.partition.name}@{grant.node.name}" for grant in grants)
        argv = ("qrsub", "-N", name, *when, "-d", clock_duration(want.walltime), "-q", instances)
        # The job takes what was reserved, which also limits its time and names its hosts.
        unsaid = dict.fromkeys(("nodes", "cores", "memory", "gpus", "exclusive", "hosts"), "")
        return Order(
            Command((*argv, *size, *want.details.options), env=IN_UTC),
            name,
            grants,
            job_fields=unsaid | {"extra": shlex.join(size), "partition": "", "walltime": ""},
            usage=" ".join(["qsub", "-ar", NEW_ID, *size, "SCRIPT"]),
        )

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        return [Command(("qrdel", holding.id))]
