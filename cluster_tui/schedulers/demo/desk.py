"""Booking in the demo: the simulator keeps new jobs off the nodes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Holding, Order, Want, node_names
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.hosts import host_list
from cluster_tui.model.job import Share
from cluster_tui.model.node import Reservation
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import spell_duration
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.demo.traffic import Traffic
from cluster_tui.schedulers.desk import Desk, in_utc, plain_name
from cluster_tui.workload.simulator import Host

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter


class DemoDesk(Desk):
    def __init__(self, hosts: Mapping[str, Host], traffic: Traffic | None = None) -> None:
        self._traffic = traffic
        self.reservations: dict[str, Reservation] = {}
        self._hosts = hosts
        self._numbers = count(1)
        self._ordered: dict[tuple[str, ...], Want] = {}

    async def open(self, run: Runner, user: Identity) -> Identity:
        return replace(user, memberships={"account": [scenario.ACCOUNTS[scenario.USER]]})

    def orders(self, want: Want, user: Identity) -> list[Order]:
        names = node_names(want.grants)
        when = in_utc(want.start, "%Y-%m-%dT%H:%M:%SZ"), spell_duration(want.walltime)
        argv = ("demo-reserve", plain_name(want), host_list(names), *when)
        self._ordered[argv] = want
        return [Order(Command(argv), plain_name(want), names, as_job=False)]

    async def place(self, run: Runner, command: Command) -> str:
        want, number = self._ordered[command.argv], f"R{next(self._numbers)}"
        needs = [grant.need for grant in want.grants]
        self.reservations[number] = Reservation(
            f"{number} {plain_name(want)}",
            want.start,
            want.end,
            node_names(want.grants),
            whole_nodes=needs[0].whole,
            access=f"user {scenario.USER}",
            id=number,
            owners=(scenario.USER,),
            shares=tuple(Share(need.cores, need.gpus, memory=need.memory) for need in needs),
        )
        for name in node_names(want.grants):
            self._hosts[name].closed.append((want.start, want.end))
        return number

    def submitter(self, snapshot: Snapshot) -> "Submitter":
        from cluster_tui.schedulers.demo.submitter import DemoSubmitter

        return DemoSubmitter(self._traffic)

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        return [Command(("demo-release", holding.id))]

    async def release(self, run: Runner, command: Command) -> None:
        if booking := self.reservations.pop(command.argv[1], None):
            for name in booking.nodes:
                self._hosts[name].closed.remove((booking.start, booking.end or 0))
