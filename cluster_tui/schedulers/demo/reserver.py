"""Booking in the demo: the simulator keeps new jobs off the nodes."""

from collections.abc import Mapping, Sequence
from itertools import count

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Booking, ReservationCommand, ReservationRequest, node_names
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.hosts import host_list
from cluster_tui.model.job import Share
from cluster_tui.model.node import Reservation
from cluster_tui.model.units import spell_duration
from cluster_tui.schedulers.demo import scenario
from cluster_tui.schedulers.numbers import in_utc
from cluster_tui.schedulers.reserver import Reserver, plain_name
from cluster_tui.schedulers.responses import Response
from cluster_tui.workload.simulator import SimulatedNode


class DemoReserver(Reserver):
    def __init__(self, hosts: Mapping[str, SimulatedNode]) -> None:
        self.reservations: dict[str, Reservation] = {}
        self._hosts = hosts
        self._numbers = count(1)
        self._requests: dict[tuple[str, ...], ReservationRequest] = {}

    def commands_to_reserve(
        self, request: ReservationRequest, user: Identity
    ) -> list[ReservationCommand]:
        names = node_names(request.node_shares)
        when = in_utc(request.start, "%Y-%m-%dT%H:%M:%SZ"), spell_duration(request.walltime)
        argv = ("demo-reserve", plain_name(request), host_list(names), *when)
        self._requests[argv] = request
        return [ReservationCommand(Command(argv), plain_name(request), request.node_shares)]

    def commands_to_release(self, booking: Booking, user: Identity) -> Sequence[Command]:
        return [Command(("demo-release", booking.id))]

    async def send(self, run: Runner, command: Command) -> Response:
        if request := self._requests.get(command.argv):
            return Response(ids=(self._reserve(request),), succeeded=True, certain=True)
        self._release(command.argv[1])
        return Response(succeeded=True)

    def _reserve(self, request: ReservationRequest) -> str:
        number = f"R{next(self._numbers)}"
        needs = [share.need for share in request.node_shares]
        self.reservations[number] = Reservation(
            f"{number} {plain_name(request)}",
            request.start,
            request.end,
            node_names(request.node_shares),
            whole_nodes=needs[0].whole,
            access=f"user {scenario.USER}",
            id=number,
            owners=(scenario.USER,),
            shares=tuple(Share(need.cores, need.gpus, memory=need.memory) for need in needs),
        )
        for name in node_names(request.node_shares):
            self._hosts[name].closed.append((request.start, request.end))
        return number

    def _release(self, number: str) -> None:
        if booking := self.reservations.pop(number, None):
            for name in booking.nodes:
                self._hosts[name].closed.remove((booking.start, booking.end or 0))
