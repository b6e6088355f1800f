"""Booking on Grid Engine: an advance reservation of slots in named queue instances."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import (
    NEW_ID,
    Grant,
    Holding,
    Order,
    Terms,
    Want,
    grouped,
    node_names,
)
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import RefusedError, SchedulerError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers import posix
from cluster_tui.schedulers.desk import IN_UTC, Desk, in_utc, plain_name, script
from cluster_tui.schedulers.gridengine import site
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.gridengine.values import Consumables

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter


class GridEngineDesk(Desk):
    terms = Terms(gap=60)  # its DURATION_OFFSET
    granted = re.compile(r"^Your advance reservation (\d+) has been granted|^(\d+)$", re.MULTILINE)

    def __init__(self, names: Consumables) -> None:
        self._cell = Cell(names)

    async def open(self, run: Runner, user: Identity) -> Identity:
        with suppress(SchedulerError):  # the orders then leave the choice to Grid Engine
            await self._cell.learn(run)
            queues = self._cell.queues
            keys = ("user_lists", "xuser_lists")
            lists = {name for q in queues for key in keys for name in site.listed(q.get(key, ""))}
            if lists:
                text = "".join(await run(Command(("qconf", "-su", ",".join(sorted(lists))))))
                return replace(user, memberships={**user.memberships, "list": _own(text, user)})
        return user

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
        inside = ("qsub", "-terse", "-ar", NEW_ID, "-N", name, "-S", "/bin/sh", *size)
        return Order(
            Command((*argv, *size, *want.details.options), env=IN_UTC),
            name,
            node_names(grants),
            as_job=False,
            follow_up=Command(inside, stdin=f"{script(want)}\n") if want.details.program else None,
            usage=" ".join(["qsub", "-ar", NEW_ID, *size, "SCRIPT"]),
        )

    def submitter(self, snapshot: Snapshot) -> "Submitter":
        from cluster_tui.schedulers.gridengine.submitter import GridEngineSubmitter

        return GridEngineSubmitter(self._cell)

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        return [Command(("qrdel", holding.id))]


def _own(text: str, user: Identity) -> list[str]:
    """Of `qconf -su`: the lists that name the user, or one of their groups."""
    mine = {user.user, *(f"@{group}" for group in user.memberships.get("group", ()))}
    lists = re.findall(r"^name +(\S+).*?^entries +(.*?)$", text.replace("\\\n", " "), re.M | re.S)
    return [name for name, entries in lists if mine.intersection(site.listed(entries))]
