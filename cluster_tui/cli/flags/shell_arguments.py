"""The flags of `shell`."""

import re
from argparse import ArgumentTypeError

from cluster_tui.cli.flags.command_line import CommandLine
from cluster_tui.cli.flags.job_arguments import add_fields
from cluster_tui.model.shells import FIELDS

_HIGHEST_PORT = 65_535


def add_shell(line: CommandLine) -> None:
    line.add("id", nargs="?", metavar="ID", help="a job of yours to enter; without it, a new one")
    add_fields(line, only=FIELDS)
    add = line.group("how")
    add("--preset", default="", metavar="NAME", help="start from its size and place")
    add("--keep", action="store_true", help="survive a lost connection, in tmux or screen")
    add("--node", default="", metavar="NAME", help="with ID: on this node, and not the first")
    words = "with --ssh: reach the job's port at localhost; HERE:THERE if they differ"
    add("--forward", type=_ports, action="append", default=[], metavar="PORT", help=words)
    add("--x11", action="store_true", help="let its programs open windows")
    add("--force", action="store_true", help="even if it seems that it could never run")
    add("--dry-run", action="store_true", help="only print the command")


def _ports(text: str) -> tuple[int, int]:
    if match := re.fullmatch(r"(?:(\d{1,5}):)?(\d{1,5})", text.strip(), re.ASCII):
        here, there = int(match[1] or match[2]), int(match[2])
        if min(here, there) > 0 and max(here, there) <= _HIGHEST_PORT:
            return here, there
    raise ArgumentTypeError(f"{text!r} is not a port, such as 8888 or 9000:8888")
