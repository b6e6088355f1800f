"""Booking on OAR: an advance reservation on the named hosts, through the web interface."""

import asyncio
import json
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from dateutil.tz import tzlocal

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
from cluster_tui.model.errors import InputError, RefusedError, SchedulerError
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers.desk import Desk, quoted, script
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.oar.options import parse_options
from cluster_tui.schedulers.oar.resources import VLAN_TYPES
from cluster_tui.schedulers.oar.scripts import Scripts, launcher
from cluster_tui.schedulers.oar.web import Web, literal, send

if TYPE_CHECKING:
    from cluster_tui.schedulers.submitter import Submitter

_TERMS = Terms(
    gap=60,  # the default of SCHEDULER_JOB_SECURITY_TIME, which users cannot read
    holds_last_second=True,
    lead=60,
    mixes_partitions=True,
    queue_features={"production": "production", "abaca": "production"},
)
_ZONES = ("UTC", "Europe/Paris", "Europe/Athens", "Europe/Lisbon")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d")
_PAUSES = (0.5, 1, 2, 4, 8, 15)


class OarDesk(Desk):
    def __init__(self, zone: tzinfo | None, scripts: Scripts, *, is_3: bool) -> None:
        self.scripts = scripts
        self.web = Web(is_3)
        self.zone_problem = ""
        self.terms = replace(_TERMS, clock_zone=zone)

    async def open(self, run: Runner, user: Identity) -> Identity:
        """OAR names its zone only by an abbreviation; a wrong guess shows when it is read back."""
        if self.terms.clock_zone is None:
            told = "a zone that it does not tell"
            with suppress(SchedulerError):
                document = read_json(await run(Command(("GET", "timezone.json"), "timezone.json")))
                told = str(document.get("timezone", told))
            zones = (tzlocal(), *map(ZoneInfo, _ZONES))
            zone = next((zone for zone in zones if datetime.now(zone).tzname() == told), None)
            self.terms = replace(self.terms, clock_zone=zone)
            if zone is None:
                self.zone_problem = (
                    f"OAR takes starts in its own time, {quoted(told)}; name that zone with "
                    "--server-tz or the setting server_tz, as in Europe/Paris"
                )
        return user

    def orders(self, want: Want, user: Identity) -> list[Order]:
        details = want.details
        start = datetime.fromtimestamp(want.start, self.terms.clock_zone)
        resource = f"{'+'.join(_groups(want))},walltime={clock_duration(want.walltime)}"
        body: dict[str, Any] = {
            "name": details.name or "FUNK",
            "reservation": f"{start:%Y-%m-%d %H:%M:%S}",
            "resource": resource,
            **({"queue": details.queue} if details.queue else {}),
        }
        extra = parse_options(details.options)
        if any("exotic" in grant.node.features for grant in want.grants):
            extra["type"] = list(dict.fromkeys([*extra.get("type", ()), "exotic"]))
        body |= extra
        if self.web.is_3:
            body["resource"] = [resource]
        if _may_hold_a_secret(details.program):
            self.scripts.check(details.program)
        command = self.web.post(body, script(want) if self.web.is_3 else details.program)
        differs = start.astimezone().utcoffset() != start.utcoffset() and start.tzinfo
        note = (
            f"The command gives the start in the server's time, {start.tzname()}."
            if differs
            else ""
        )
        names, usage = node_names(want.grants), f"oarsub -C {NEW_ID}"
        return [Order(command, body["name"], names, as_job=True, usage=usage, note=note)]

    def shown(self, command: Command) -> str:
        """As the command that the web interface runs for it."""
        if command.argv[0] == "DELETE":
            return f"oardel {command.argv[1].removeprefix('jobs/').removesuffix('.json')}"
        return self.web.as_oarsub(json.loads(command.stdin))

    def submitter(self, snapshot: Snapshot) -> "Submitter":
        from cluster_tui.schedulers.oar.submitter import OarSubmitter

        return OarSubmitter(self, snapshot)

    async def place(self, run: Runner, command: Command) -> str:
        if self.zone_problem:
            raise InputError(self.zone_problem)
        body = json.loads(command.stdin)
        if _may_hold_a_secret(program := self.web.program_of(body)):
            file = await self.scripts.deliver(run, f"{program}\n", secrets.token_hex(8))
            command = self.web.with_program(command, launcher(["bash"], file))
        try:
            number = str((await send(run, command)).get("id", ""))
        except RefusedError as error:  # it may name a start that it would take
            zone = datetime.now(self.terms.clock_zone).tzname()
            raise RefusedError(_MOMENT.sub(rf"\g<0> {zone}", str(error))) from error
        if not number.isdecimal():
            raise SchedulerError("OAR gave no id")
        if self.web.is_3:
            await self._await_decision(run, number)
        return number

    async def _await_decision(self, run: Runner, number: str) -> None:
        """OAR 3 answers before its scheduler has looked."""
        for pause in _PAUSES:
            job = read_json(await run(Command(("GET", f"jobs/{number}"))))
            if job.get("state") in ("Error", "toError"):
                raise RefusedError(quoted(str(job.get("message") or "OAR rejected it")))
            if job.get("reservation") == "Scheduled":
                return
            await asyncio.sleep(pause)
        raise SchedulerError(f"OAR has not decided on job {number}")

    def releases(self, holding: Holding, user: Identity) -> Sequence[Command]:
        return [Command(("DELETE", self.web.path(f"jobs/{holding.id}")))]

    async def release(self, run: Runner, command: Command) -> None:
        if (reply := await send(run, command)).get("exit_status"):
            raise RefusedError(quoted(str(reply.get("cmd_output"))))


def _may_hold_a_secret(program: str) -> bool:
    """A program's bare name or path holds none, nor does the `sleep` that keeps a slot."""
    return not re.fullmatch(r"[\w./~+-]*|sleep \d+", program)


def _groups(want: Want) -> Iterator[str]:
    types = {kind: name for name, kind in VLAN_TYPES.items()}
    for kind, number in want.extras:
        name, level = (types[kind], "vlan") if kind in types else ("subnet", kind)
        yield f"{{type='{name}'}}/{level}={number}"
    for need, grants in grouped(want.grants, lambda grant: grant.need).items():
        model = f" AND gpu_model={literal(need.gpu_type)}" if need.gpu_type else ""
        level = f"/gpu={need.gpus}" if need.gpus else f"/core={need.cores}" if need.cores else ""
        yield f"{{network_address IN ({_hosts(grants)}){model}}}/nodes={len(grants)}{level}"


def _hosts(grants: Sequence[Grant]) -> str:
    return ",".join(map(literal, node_names(grants)))
