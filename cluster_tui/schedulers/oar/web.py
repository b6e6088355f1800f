"""Commands for OAR's web interface, which in version 2 hands each value to a shell."""

import json
import re
import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError, UnreadableError
from cluster_tui.schedulers import responses
from cluster_tui.schedulers.documents import read_json
from cluster_tui.schedulers.responses import Response, quoted

EXPANDED = re.compile(r"[$`\\]")
_SUCCESS, _CLIENTS_FAULT = range(200, 300), (400, 403, 404, 405, 406, 415, 422, 501)
# These come with status 500, as does "Job submitted but the id could not be parsed". oarsub ends
# with 254 when an admission rule refuses, whatever that says, and with 248 for an unknown queue.
_REJECTED = re.compile(r"OAR_JOB_ID=-\d|with status (?:254|248):|Unknown option|Cannot recognize")
_FLAGS = {"name": "-n", "reservation": "-r", "resource": "-l", "queue": "-q", "type": "-t"}
_FLAGS["after"] = "--anterior"


class Web(NamedTuple):
    """Writes requests in the form that one version of the interface takes."""

    is_3: bool

    def path(self, text: str) -> str:
        return text if self.is_3 else f"{text}.json"

    def post(self, options: Mapping[str, Any], program: str) -> Command:
        body = _for_oar_3(options) if self.is_3 else dict(options)
        for key, value in body.items():
            if not self.is_3 and EXPANDED.search("".join(value)):
                raise InputError(f"OAR would expand the $, ` or \\ in the {key}; leave it out")
        if program:
            body["command"] = program if self.is_3 else EXPANDED.sub(r"\\\g<0>", program)
        return Command(("POST", self.path("jobs")), stdin=json.dumps(body, ensure_ascii=False))

    def program_of(self, body: Mapping[str, Any]) -> str:
        """Returns the job's command as it was before `post` escaped it."""
        program = str(body.get("command", ""))
        return program if self.is_3 else re.sub(r"\\(.)", r"\1", program)

    def with_program(self, command: Command, program: str) -> Command:
        body = json.loads(command.stdin)
        return self.post({key: body[key] for key in body if key != "command"}, program)

    def as_oarsub(self, body: Mapping[str, Any]) -> str:
        """Returns the oarsub command that the interface runs for this request body."""
        words = ["oarsub"]
        for key, value in body.items():
            if key == "command":
                continue
            for argument in value if isinstance(value, list) else [value]:
                words.append(_FLAGS.get(key, f"--{key}"))
                if key != "hold":
                    words.append(_shell_word(str(argument)))
        if program := self.program_of(body):
            words.append(_shell_word(program))
        return " ".join(words)


def _for_oar_3(options: Mapping[str, Any]) -> dict[str, Any]:
    """OAR 3 has keys of its own and typed values. It silently ignores a key that it lacks."""
    body = dict(options)
    try:
        if "anterior" in body:
            body["after"] = list(map(int, body.pop("anterior")))
        body |= {key: int(body[key]) for key in ("array", "checkpoint", "signal") if key in body}
    except ValueError:
        raise InputError("--anterior, --array, --checkpoint and --signal take numbers") from None
    return body | {"hold": True} if "hold" in body else body


def _shell_word(text: str) -> str:
    """Quotes for a shell. Text with single quotes is easier to read in double ones, if safe."""
    if "'" in text and '"' not in text and not EXPANDED.search(text):
        return f'"{text}"'
    return shlex.quote(text)


async def send(run: Runner, command: Command) -> Response:
    """Sends a change, and reads the outcome from the message, since the status does not show it."""
    printed = await responses.send(run, command)
    try:
        reply = read_json(printed)
    except UnreadableError as error:
        return Response(f"OAR answered with HTTP {printed.status}, and {error}")
    message = str(reply.get("message") or reply.get("detail") or "").partition("\nCmd:")[0]
    if message:
        lines = re.sub(r"^.*?status \d+: ", "", message).splitlines()
        errors = [line for line in lines if re.search("error|KO|not enough", line, re.I)]
        refused = printed.status in _CLIENTS_FAULT or bool(_REJECTED.search(message))
        return Response(quoted("\n".join(errors or lines)), refused=refused)
    output, number = str(reply.get("cmd_output") or ""), str(reply.get("id", ""))
    if reply.get("exit_status"):
        return Response(quoted(output), refused=True)
    if not number.isdecimal():
        return Response(succeeded=printed.status in _SUCCESS)
    task_ids = tuple(re.findall(r"^OAR_JOB_ID=(\d+)", output, re.MULTILINE))
    return Response(ids=(number,), succeeded=True, certain=True, task_ids=task_ids)


def literal(text: str) -> str:
    """Quotes the text as an SQL string."""
    return "'" + text.replace("'", "''") + "'"
