"""Orders for OAR's web interface, which in version 2 hands each value to a shell."""

import json
import re
import shlex
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError, RefusedError
from cluster_tui.schedulers.desk import quoted
from cluster_tui.schedulers.documents import read_json

EXPANDED = re.compile(r"[$`\\]")
_FLAGS = {"name": "-n", "reservation": "-r", "resource": "-l", "queue": "-q", "type": "-t"}


class Web(NamedTuple):
    is_3: bool

    def path(self, text: str) -> str:
        return text if self.is_3 else f"{text}.json"

    def post(self, options: Mapping[str, Any], program: str) -> Command:
        body = dict(options)
        for key, value in body.items():
            if not self.is_3 and EXPANDED.search("".join(value)):
                raise InputError(f"OAR would expand the $, ` or \\ in the {key}; leave it out")
        if program:
            body["command"] = program if self.is_3 else EXPANDED.sub(r"\\\g<0>", program)
        return Command(("POST", self.path("jobs")), stdin=json.dumps(body, ensure_ascii=False))

    def program_of(self, body: Mapping[str, Any]) -> str:
        """The job's command, as it was before `post` escaped it."""
        program = str(body.get("command", ""))
        return program if self.is_3 else re.sub(r"\\(.)", r"\1", program)

    def with_program(self, command: Command, program: str) -> Command:
        body = json.loads(command.stdin)
        return self.post({key: body[key] for key in body if key != "command"}, program)

    def as_oarsub(self, body: Mapping[str, Any]) -> str:
        """The command that the interface runs for it."""
        words = ["oarsub"]
        for key, value in body.items():
            for each in [] if key == "command" else value if isinstance(value, list) else [value]:
                plain = "'" not in each or '"' in each or EXPANDED.search(each)
                words.append(_FLAGS.get(key, f"--{key}"))
                words += [shlex.quote(each) if plain else f'"{each}"'] * bool(each)
        if program := self.program_of(body):
            plain = "'" not in program or '"' in program or EXPANDED.search(program)
            words.append(shlex.quote(program) if plain else f'"{program}"')
        return " ".join(words)


async def send(run: Runner, command: Command) -> dict[str, Any]:
    """The status does not say whose fault a refusal is, but the message does."""
    reply = read_json(await run(replace(command, lenient=True)))
    if words := str(reply.get("message") or reply.get("detail") or ""):
        lines = re.sub(r"^.*?status \d+: ", "", words.partition("\nCmd:")[0]).splitlines()
        telling = [line for line in lines if re.search("error|KO|not enough", line, re.I)]
        raise RefusedError(quoted("\n".join(telling or lines)))
    return reply


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
