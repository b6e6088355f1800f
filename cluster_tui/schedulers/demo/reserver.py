"""Booking in the demo: the simulator keeps new jobs off the nodes."""

from collections.abc import Mapping, Sequence
from itertools import count

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Holding, Order, Want, node_names
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.hosts import host_list
from cluster_tui.model.job import Share
from cluster_tui.model.node import Reservation
from cluster_tui.model.units import spell_duration
from cluster_tui.schedulers.answers import Answer
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.reserver import Reserver, plain_name
from cluster_tui.schedulers.times import in_utc
from cluster_tui.workload.simulator import Host


class DemoReserver(Reserver):
    def __init__(self, hosts: Mapping[str, Host]) -> None:
        self.reservations: dict[str, Reservation] = {}
        self._hosts = hosts
        self._numbers = count(1)
        self._ordered: dict[tuple[str, ...], Want] = {}

    def orders(self, want: Want, user: Identity) -> list[Order]:
        names = node_names(want.grants)
        when = in_utc(want.start, "%Y-%m-%dT%H:%M:%SZ"), spell_duration(want.walltime)
        argv = ("demo-reserve", plain_name(want), host_list(names), *when)
        self._ordered[argv] = want
        return [Order(Command(argv), plain_name(want), want.grants)]

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        return [Command(("demo-release", holding.id))]

    async def send(self, run: Runner, command: Command) -> Answer:
        if want := self._ordered.get(command.argv):
            return Answer(ids=(self._reserve(want),), succeeded=True, certain=True)
        self._release(command.argv[1])
        return Answer(succeeded=True)

    def _reserve(self, want: Want) -> str:
        number = f"R{next(self._numbers)}"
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

    def _release(self, number: str) -> None:
        if booking := self.reservations.pop(number, None):
            for name in booking.nodes:
                self._hosts[name].closed.remove((booking.start, booking.end or 0))
