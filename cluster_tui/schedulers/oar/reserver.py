"""Advance reservations on OAR 2: on the named hosts, through the web interface."""

import json
import re
import secrets
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import (
    NEW_ID,
    Booking,
    NodeShare,
    ReservationCommand,
    ReservationRequest,
    grouped,
    node_names,
)
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers.oar.clock import Clock
from cluster_tui.schedulers.oar.options import parse_options
from cluster_tui.schedulers.oar.resources import VLAN_TYPES
from cluster_tui.schedulers.oar.scripts import Scripts, launcher
from cluster_tui.schedulers.oar.web import Web, literal, send
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.responses import Response

_MOMENT = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")


class OarReserver(Reserver):
    lists_as_jobs = True

    def __init__(self, clock: Clock, scripts: Scripts) -> None:
        self._web = Web(is_3=False)
        self._clock = clock
        self._scripts = scripts

    def commands_to_reserve(
        self, request: ReservationRequest, user: Identity
    ) -> list[ReservationCommand]:
        details, program = request.details, request.details.program
        resource = (
            f"{'+'.join(_resource_groups(request))},walltime={clock_duration(request.walltime)}"
        )
        body: dict[str, Any] = {
            "name": details.name or "FUNK",
            "reservation": self._clock.spell(request.start),
            "resource": resource,
        }
        if details.queue:
            body["queue"] = details.queue
        extra = parse_options(details.options)
        if any("exotic" in share.node.features for share in request.node_shares):
            extra["type"] = list(dict.fromkeys([*extra.get("type", ()), "exotic"]))
        body |= extra
        notes = []
        start = datetime.fromtimestamp(request.start, self._clock.zone)
        if start.tzinfo and start.astimezone().utcoffset() != start.utcoffset():
            notes.append(f"The command gives the start in the server's time, {start.tzname()}.")
        if _may_hold_a_secret(program):
            self._scripts.check(program)
            notes.append("The program travels as a script, which bash runs.")
        command, usage = self._web.post(body, program), f"oarsub -C {NEW_ID}"
        return [
            ReservationCommand(
                command, body["name"], request.node_shares, usage=usage, note=" ".join(notes)
            )
        ]

    def commands_to_release(self, booking: Booking, user: Identity) -> Sequence[Command]:
        return [Command(("DELETE", self._web.path(f"jobs/{booking.id}")))]

    def shown(self, command: Command) -> str:
        """Returns the command that the web interface runs for the request."""
        if command.argv[0] == "DELETE":
            return f"oardel {command.argv[1].removeprefix('jobs/').removesuffix('.json')}"
        return self._web.as_oarsub(json.loads(command.stdin))

    async def send(self, run: Runner, command: Command) -> Response:
        if command.argv[0] == "DELETE":
            return await send(run, command)
        if self._clock.problem:
            raise InputError(self._clock.problem)
        if _may_hold_a_secret(program := self._web.program_of(json.loads(command.stdin))):
            file = await self._scripts.deliver(run, f"{program}\n", secrets.token_hex(8))
            command = self._web.with_program(command, launcher(["bash"], file))
        response = await send(run, command)
        zone = datetime.now(self._clock.zone).tzname()  # a refusal may name a start that would do
        return response._replace(words=_MOMENT.sub(rf"\g<0> {zone}", response.words))


def _may_hold_a_secret(program: str) -> bool:
    """Says yes for all but a program's bare name or path, and a plain `sleep`."""
    return not re.fullmatch(r"[\w./~+-]*|sleep \d+", program)


def _resource_groups(request: ReservationRequest) -> Iterator[str]:
    types = {kind: name for name, kind in VLAN_TYPES.items()}
    for kind, number in request.extras:
        name, level = (types[kind], "vlan") if kind in types else ("subnet", kind)
        yield f"{{type='{name}'}}/{level}={number}"
    for need, shares in grouped(request.node_shares, lambda share: share.need).items():
        model = f" AND gpu_model={literal(need.gpu_type)}" if need.gpu_type else ""
        level = ""
        if need.gpus:
            level = f"/gpu={need.gpus}"
        elif need.cores:
            level = f"/core={need.cores}"
        condition = f"network_address IN ({_hosts(shares)}){model}"
        yield f"{{{condition}}}/nodes={len(shares)}{level}"


def _hosts(shares: Sequence[NodeShare]) -> str:
    return ",".join(map(literal, node_names(shares)))
