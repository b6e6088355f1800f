"""Orders for OAR's web interface, which in version 2 hands each value to a shell."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError, UnreadableError
from cluster_tui.schedulers import answers
from cluster_tui.schedulers.answers import Answer, quoted
from cluster_tui.schedulers.documents import read_json

EXPANDED = re.compile(r"[$`\\]")
_SUCCESS, _CLIENTS_FAULT = range(200, 300), (400, 403, 404, 405, 406, 415, 422)
# These come with status 500, as does "Job submitted but the id could not be parsed". oarsub ends
# with 254 when an admission rule refuses, whatever that says, and with 248 for an unknown queue.
_REJECTED = re.compile(r"OAR_JOB_ID=-\d|with status (?:254|248):|Unknown option|Cannot recognize")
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


async def send(run: Runner, command: Command) -> Answer:
    """The status does not say whether anything was done, but the message does."""
    printed = await answers.send(run, command)
    try:
        reply = read_json(printed)
    except UnreadableError as error:
        return Answer(f"OAR answered with HTTP {printed.status}, and {error}")
    message = str(reply.get("message") or reply.get("detail") or "").partition("\nCmd:")[0]
    if message:
        lines = re.sub(r"^.*?status \d+: ", "", message).splitlines()
        telling = [line for line in lines if re.search("error|KO|not enough", line, re.I)]
        refused = printed.status in _CLIENTS_FAULT or bool(_REJECTED.search(message))
        return Answer(quoted("\n".join(telling or lines)), refused=refused)
    output, number = str(reply.get("cmd_output") or ""), str(reply.get("id", ""))
    if reply.get("exit_status"):
        return Answer(quoted(output), refused=True)
    if not number.isdecimal():
        return Answer(succeeded=printed.status in _SUCCESS)
    task_ids = tuple(re.findall(r"^OAR_JOB_ID=(\d+)", output, re.MULTILINE))
    return Answer(ids=(number,), succeeded=True, certain=True, task_ids=task_ids)


def literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
