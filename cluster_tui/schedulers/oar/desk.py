"""Booking on OAR: an advance reservation on the named hosts, through the web interface."""

import asyncio
import json
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, tzinfo
from typing import Any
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
from cluster_tui.model.units import clock_duration
from cluster_tui.schedulers.desk import Desk, quoted, script
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.oar.options import parse_options
from cluster_tui.schedulers.oar.resources import VLAN_TYPES

_TERMS = Terms(
    gap=60,  # the default of SCHEDULER_JOB_SECURITY_TIME, which users cannot read
    holds_last_second=True,
    lead=60,
    mixes_partitions=True,
    queue_features={"production": "production", "abaca": "production"},
)
_ZONES = ("UTC", "Europe/Paris", "Europe/Athens", "Europe/Lisbon")
_EXPANDED = re.compile(r"[$`\\]")  # OAR 2 hands each value to a shell, in double quotes
_PAUSES = (0.5, 1, 2, 4, 8, 15)


class OarDesk(Desk):
    def __init__(self, zone: tzinfo | None, *, is_3: bool) -> None:
        self._is_3 = is_3
        self._suffix = "" if is_3 else ".json"
        self._unknown_zone = ""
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
            self._unknown_zone = "" if zone else quoted(told)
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
        for key, value in body.items():
            if not self._is_3 and _EXPANDED.search("".join(value)):
                raise InputError(f"OAR would expand the $, ` or \\ in the {key}; leave it out")
        if self._is_3:
            body |= {"resource": [resource], "command": script(want)}
        elif details.program:
            body["command"] = _EXPANDED.sub(r"\\\g<0>", details.program)
        command = Command(
            ("POST", f"jobs{self._suffix}"), stdin=json.dumps(body, ensure_ascii=False)
        )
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
        body = json.loads(command.stdin)
        program = body.pop("command", "")
        words = ["oarsub"]
        for key, value in body.items():
            flag = {
                "name": "-n",
                "reservation": "-r",
                "resource": "-l",
                "queue": "-q",
                "type": "-t",
            }
            for each in value if isinstance(value, list) else [value]:
                plain = "'" not in each or '"' in each or _EXPANDED.search(each)
                words += [flag.get(key, f"--{key}"), shlex.quote(each) if plain else f'"{each}"']
        if program:
            words.append(shlex.quote(program if self._is_3 else re.sub(r"\\(.)", r"\1", program)))
        return " ".join(words)

    async def place(self, run: Runner, command: Command) -> str:
        if self._unknown_zone:
            raise InputError(
                f"OAR takes starts in its own time, {self._unknown_zone}; name that zone with "
                "--server-tz or the setting server_tz, as in Europe/Paris"
            )
        number = str((await self._send(run, command)).get("id", ""))
        if not number.isdecimal():
            raise SchedulerError("OAR gave no id")
        if self._is_3:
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
        return [Command(("DELETE", f"jobs/{holding.id}{self._suffix}"))]

    async def release(self, run: Runner, command: Command) -> None:
        if (reply := await self._send(run, command)).get("exit_status"):
            raise RefusedError(quoted(str(reply.get("cmd_output"))))

    async def _send(self, run: Runner, command: Command) -> dict[str, Any]:
        """The status does not say whose fault a refusal is, but the message does."""
        reply = read_json(await run(replace(command, lenient=True)))
        if words := str(reply.get("message") or reply.get("detail") or ""):
            lines = re.sub(r"^.*?status \d+: ", "", words.partition("\nCmd:")[0]).splitlines()
            telling = [line for line in lines if re.search("error|KO|not enough", line, re.I)]
            raise RefusedError(quoted("\n".join(telling or lines)))
        return reply


def _groups(want: Want) -> Iterator[str]:
    types = {kind: name for name, kind in VLAN_TYPES.items()}
    for kind, number in want.extras:
        name, level = (types[kind], "vlan") if kind in types else ("subnet", kind)
        yield f"{{type='{name}'}}/{level}={number}"
    for need, grants in grouped(want.grants, lambda grant: grant.need).items():
        model = f" AND gpu_model={_literal(need.gpu_type)}" if need.gpu_type else ""
        level = f"/gpu={need.gpus}" if need.gpus else f"/core={need.cores}" if need.cores else ""
        yield f"{{network_address IN ({_hosts(grants)}){model}}}/nodes={len(grants)}{level}"


def _hosts(grants: Sequence[Grant]) -> str:
    return ",".join(map(_literal, node_names(grants)))


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
