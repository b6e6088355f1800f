"""The commands and their flags. Any flag may stand before or after the command."""

from argparse import (
    SUPPRESS,
    ArgumentParser,
    ArgumentTypeError,
    Namespace,
    RawDescriptionHelpFormatter,
)
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from cluster_tui import __version__
from cluster_tui.cli import job_arguments, plan_arguments, workload_arguments
from cluster_tui.model.units import LATEST_TIME
from cluster_tui.schedulers.registry import SCHEDULERS

DASHBOARD = "dashboard"
CAPTURE = "capture"
PLAN = "plan"
PRINTOUTS = {
    "status": "print the totals, and each partition's",
    "nodes": "print the node grid; takes gnodes's arguments",
    "jobs": "print the queue",
    "usage": "print who holds how much",
}
COMMANDS = {
    **PRINTOUTS,
    PLAN: "find a slot, and book it; takes funk's arguments",
    **job_arguments.COMMANDS,
    **workload_arguments.COMMANDS,
    CAPTURE: "save one poll in a folder, for --replay or a bug report",
}
FIRST_WORDS = dict.fromkeys(name.split()[0] for name in COMMANDS)
_OPERANDS = {CAPTURE: "DIR", PLAN: "", **job_arguments.OPERANDS, **workload_arguments.OPERANDS}
_OFFLINE = ("workload prepare", "workload simulate")
ZOOMS = ("cores", "bars", "map")
GROUPINGS = ("user", "account", "partition")
SORT_KEYS = (
    "state",
    "id",
    "name",
    "user",
    "account",
    "partition",
    "cores",
    "gpus",
    "memory",
    "time",
)
_EXAMPLES = """\
examples:
  cluster-tui                          the dashboard; ? lists its keys
  cluster-tui --demo                   the same, on a simulated cluster
  cluster-tui --ssh HOST               the cluster behind that host
  cluster-tui nodes $USER -p gpu       the GPU nodes, with yours marked
  cluster-tui usage -p gpu             who is filling that partition
  cluster-tui plan -N 2 --gpus 4 -w 8h when that can start
  cluster-tui submit job.sh --wait     run it, and tell how it went
  cluster-tui jobs --filter 'state:pending user:maya' --json

exit codes: 0 done, 1 no slot, refused or failed, 2 bad input, 3 scheduler not reachable"""
_GNODES = """\
environment:
  GNODES_IGNORE         a regular expression: partitions to hide unless named with -p
  GNODES_SHORT_HEADER   if set, shorter headers"""


def parse_arguments(argv: Sequence[str]) -> tuple[str, Namespace]:
    words = list(argv)
    command = _take_command(words)
    literal: list[str] = []
    if "--" in words:
        words, literal = words[: words.index("--")], words[words.index("--") + 1 :]
    parser = _parser(command)
    if command == CAPTURE or command in workload_arguments.COMMANDS:
        return command, parser.parse_args([*words, "--", *literal] if literal else words)
    if command == PLAN:
        arguments = parser.parse_args([*plan_arguments.with_options_attached(words), *literal])
    elif command in job_arguments.COMMANDS:
        words = list(plan_arguments.with_options_attached(words, ("--extra",)))
        arguments = (
            parser.parse_args([*words, "--", *literal])
            if literal
            else parser.parse_intermixed_args(words)
        )
    else:
        arguments = parser.parse_intermixed_args(words)
        arguments.search += literal
    if arguments.now is not None and not (
        arguments.replay
        or arguments.demo
        or arguments.workload
        or arguments.config
        or arguments.cluster
    ):
        parser.error("--now goes with --replay or --demo")
    return command, arguments


def _take_command(words: list[str]) -> str:
    position = _first_positional(words)
    if position is None or words[position] not in FIRST_WORDS:
        return DASHBOARD
    if (command := words.pop(position)) in COMMANDS:
        return command
    position = _first_positional(words)
    if position is None or f"{command} {words[position]}" not in COMMANDS:
        _explain_workloads(words)
    return f"{command} {words.pop(position)}"


def _explain_workloads(words: Sequence[str]) -> NoReturn:
    parser = ArgumentParser(
        prog="cluster-tui workload",
        usage="%(prog)s prepare|simulate|run [OPTIONS] FILE",
        description=f"commands:\n{_listing(workload_arguments.COMMANDS)}",
        epilog=workload_arguments.EXAMPLES,
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.parse_known_args(words)
    parser.error("choose prepare, simulate or run")


def _listing(commands: Mapping[str, str]) -> str:
    return "\n".join(f"  {name:<19}{summary}" for name, summary in commands.items())


def _first_positional(words: Sequence[str]) -> int | None:
    kinds: dict[str, set[bool]] = {}
    for action in (action for command in COMMANDS for action in _parser(command)._actions):
        for flag in action.option_strings:
            kinds.setdefault(flag, set()).add(action.nargs != 0)
    is_value = False
    for position, word in enumerate(words):
        if word == "--":
            break
        # -c is a switch of one command, and takes a value in another.
        either = len(kinds.get(words[position - 1], ())) > 1 and word in FIRST_WORDS
        if either or not (is_value or word.startswith("-")):
            return position
        is_value = not is_value and True in kinds.get(word, ())
    return None


def _parser(command: str) -> ArgumentParser:
    listing = _listing(COMMANDS)
    about = "A terminal dashboard for HPC clusters. Without a command, it opens."
    is_dashboard = command == DASHBOARD
    operands = _OPERANDS.get(command, "[SEARCH ...]")
    parser = ArgumentParser(
        prog="cluster-tui" if is_dashboard else f"cluster-tui {command}",
        usage=f"%(prog)s {'[COMMAND] ' * is_dashboard}[OPTIONS] {operands}",
        description=f"{about}\n\ncommands:\n{listing}" if is_dashboard else COMMANDS[command],
        epilog={
            DASHBOARD: _EXAMPLES,
            "nodes": _GNODES,
            PLAN: plan_arguments.EXAMPLES,
            "submit": job_arguments.EXAMPLES,
            **dict.fromkeys(workload_arguments.COMMANDS, workload_arguments.EXAMPLES),
        }.get(command),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or a new flag could break a script
    )
    parser.add_argument("--version", action="version", version=f"cluster-tui {__version__}")
    if command == CAPTURE:
        parser.add_argument("folder", type=Path, metavar="DIR", help="new or empty")
    elif command == PLAN:
        plan_arguments.add_plan(parser)
    elif command in job_arguments.COMMANDS:
        job_arguments.add_job_command(parser, command)
    elif command in workload_arguments.COMMANDS:
        workload_arguments.add_workload_command(parser, command)
    else:
        _add_selection(parser.add_argument_group("what to show").add_argument)
    if command in PRINTOUTS:
        _add_output(parser.add_argument_group("output").add_argument, command)
    sources = parser.add_argument_group("source (default: your clusters, else the scheduler here)")
    _add_source(sources.add_argument)
    if command in _OFFLINE:  # they ask no cluster, but an alias may name one for every command
        for action in sources._group_actions:
            action.help = SUPPRESS
    if command not in workload_arguments.COMMANDS:
        workload_arguments.add_playback(sources.add_argument)
    return parser


def _add_selection(add: Callable[..., object]) -> None:
    add(
        "search",
        nargs="*",
        metavar="SEARCH",
        help="regular expressions; any one that matches a whole node name, or a job's id, user, "
        "account or Unix group, marks the node and lists the job",
    )
    many = {"action": "append", "default": [], "metavar": "NAME"}
    add("-p", "--partition", **many, help="only this partition (repeatable)")
    add("-g", "--group", **many, help="like SEARCH, for a Unix group (repeatable)")
    add("-a", "--account", **many, help="like SEARCH, for an account (repeatable)")
    add(
        "--filter", default="", metavar="EXPR", help="only what matches, as with / in the dashboard"
    )


def _add_output(add: Callable[..., object], command: str) -> None:
    add("--json", action="store_true", help="print one JSON object")
    colors = ("auto", "always", "never")
    add("--color", choices=colors, default="auto", help="default: on a terminal, unless NO_COLOR")
    if command == "nodes":
        add("--zoom", choices=ZOOMS, default=ZOOMS[0], help="a symbol a core, a bar, or one cell")
        add("--owners", action="store_true", help="letter the cores by owner")
    elif command == "jobs":
        add("--sort", choices=SORT_KEYS, default="state", metavar="KEY", help=", ".join(SORT_KEYS))
        add("--unfold", action="store_true", help="list the tasks of arrays")
    elif command == "usage":
        add("--by", choices=GROUPINGS, default=GROUPINGS[0], help="default: user")


def _add_source(add: Callable[..., object]) -> None:
    add("--scheduler", choices=SCHEDULERS, type=str.lower, help="use this one, without detection")
    add("--ssh", metavar="HOST", help="run the scheduler's commands there")
    add("--url", help="OAR's web interface; the login is in CLUSTER_TUI_* or ~/.netrc")
    add(
        "--cluster",
        action="append",
        default=[],
        metavar="NAME",
        help="from the settings, or grid5000 (repeatable)",
    )
    add("--replay", type=Path, metavar="DIR", help="read saved output")
    add("--demo", action="store_true", help="a simulated cluster")
    add("--now", type=_epoch, metavar="EPOCH", help="the time of the saved output or the demo")
    add("--anonymize", action="store_true", help="replace all names and free text")
    add("--read-only", action="store_true", default=None, help="change nothing on the cluster")
    add("--config", type=Path, metavar="FILE", help="settings, in place of your config.toml")
    add("--interval", metavar="SECONDS", help="between polls (default 30)")
    add("--timeout", metavar="SECONDS", help="for one scheduler command (default 60)")
    add("--ca-file", metavar="FILE", help="trust this certificate authority for --url")
    add("--server-tz", metavar="ZONE", help="the cluster's, where times name none")


def _epoch(text: str) -> float:
    try:
        if 0 <= (seconds := float(text)) < LATEST_TIME:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a time in seconds since 1970")
