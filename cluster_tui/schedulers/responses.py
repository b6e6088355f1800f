"""Reading what a scheduler's client prints when it is told to change something.

Sites wrap these clients, and add banners and hooks. So only a wording that is known to be a
refusal counts as one, and an id is only a lead until the scheduler lists it.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.command import Command, Printed, Runner
from cluster_tui.model.errors import ClusterTuiError, RefusedError, UnreachedError
from cluster_tui.model.text import clean

_SECRETS = ("CLUSTER_TUI_PASSWORD", "CLUSTER_TUI_TOKEN")
"""These are unset, since a job's environment is stored, and on some schedulers shown to all."""
_NOTHING = re.compile("(?!)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*m")
_USAGE = re.compile(r"^usage: .*(?:\n[ \t]+.*)*", re.MULTILINE | re.IGNORECASE)
_LONGEST_LINE, _LONGEST_MESSAGE = 300, 600
_MOST_IDS = 5


class Response(NamedTuple):
    """An answer is what a scheduler said to a command that changes something."""

    words: str = ""
    """The text that was printed besides the id. Shortening it keeps the scheduler's own error."""
    ids: tuple[str, ...] = ()
    """These read like the new id, and the likeliest comes first."""
    succeeded: bool = False
    """The client's exit code reports success. It can be wrong either way."""
    refused: bool = False
    """The wording is known to mean that nothing was made."""
    unreached: bool = False
    """The refusal blames the connection, not the request."""
    bare: bool = False
    """The client succeeded, and its output is one id and nothing else."""
    certain: bool = False
    """The id came in a field of a document, which no banner can be mistaken for."""
    task_ids: tuple[str, ...] = ()
    """These are the ids of the tasks, where each task is a job with a number of its own."""

    def refusal(self) -> ClusterTuiError:
        return UnreachedError(self.words) if self.unreached else RefusedError(self.words)


class Phrases(NamedTuple):
    """These patterns say how one client words its answers. Each is sought in one line at a time."""

    granted: re.Pattern[str] = _NOTHING
    """The first group is the new id, and the group `cluster` names another cluster."""
    refused: re.Pattern[str] = _NOTHING
    """The client prints this only if nothing was made."""
    unreached: re.Pattern[str] = _NOTHING
    """The client prints this only if the request never got to the server."""


NO_PHRASES = Phrases()


async def send(run: Runner, command: Command) -> Printed:
    """Runs a command that changes the cluster, without our secrets in its environment."""
    reply = await run(replace(command, changes=True, unset=(*command.unset, *_SECRETS)))
    assert isinstance(reply, Printed)
    return reply


async def response_to(run: Runner, command: Command, phrases: Phrases = NO_PHRASES) -> Response:
    """Sends the command, and reads what it printed."""
    printed, program = await send(run, command), command.argv[0]
    output, errors = _lines(printed.output), _lines(printed.errors)
    lines, succeeded = [*output, *errors], printed.status == 0
    matches = map(phrases.granted.fullmatch, [*reversed(output), *reversed(errors)])
    line_by_id = {_id_in(match): match[0] for match in matches if match}
    if succeeded and line_by_id:
        lines.remove(next(iter(line_by_id.values())))
    summary = _summary(lines, program, phrases)
    message = "; ".join(filter(None, [printed.failure, summary]))
    if not (message or succeeded):
        message = f"{program} ended with exit code {printed.status} and said nothing"
    unreached = refused = False
    if not printed.failure:  # what a client printed before it was cut short proves nothing
        unreached = not line_by_id and any(map(phrases.unreached.search, lines))
        refused = unreached or any(map(phrases.refused.search, lines))
    return Response(
        message,
        tuple(line_by_id)[:_MOST_IDS],
        succeeded=succeeded,
        refused=refused,
        unreached=unreached,
        bare=succeeded and len(output) == 1 and bool(phrases.granted.fullmatch(output[0])),
    )


def quoted(text: str) -> str:
    """Joins another program's lines into one that is short enough for a message."""
    return _summary(_lines(text), "", NO_PHRASES)


def _lines(text: str) -> list[str]:
    lines = _USAGE.sub("", _COLOUR.sub("", text)).splitlines()
    return list(filter(None, map(str.strip, lines)))


def _id_in(match: re.Match[str]) -> str:
    cluster = match.groupdict().get("cluster")
    return clean(f"{match[1]}@{cluster}" if cluster else match[1])


def _summary(lines: Sequence[str], program: str, phrases: Phrases) -> str:
    """Joins as many lines as fit, in their order.

    Known errors are kept first, and then the client's own lines.
    """

    def rank(position: int) -> tuple[bool, bool, int]:
        line = lines[position]
        known = phrases.refused.search(line) or phrases.unreached.search(line)
        is_clients = f"{program}: " in line or re.search(r"\b(error|failed)\b", line, re.IGNORECASE)
        return not known, not is_clients, -position

    kept: dict[int, str] = {}
    room = _LONGEST_MESSAGE
    for position in sorted(range(len(lines)), key=rank):
        line = lines[position]
        if len(line) > _LONGEST_LINE:  # a banner without a line end can run into the error
            line = f"{line[: _LONGEST_LINE // 3]}…{line[-2 * _LONGEST_LINE // 3 :]}"
        room -= len(line)
        if room < 0:
            break
        kept[position] = line
    shown = [kept[position] for position in sorted(kept)]
    return clean("; ".join(shown if len(kept) == len(lines) else ["…", *shown]))
