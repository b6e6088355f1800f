"""The commands and their flags. Any flag may stand before or after the command."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Callable, Sequence
from pathlib import Path

from cluster_tui import __version__
from cluster_tui.model.units import LATEST_TIME
from cluster_tui.schedulers.registry import SCHEDULERS

DASHBOARD = "dashboard"
COMMANDS = {
    "status": "print the totals, and each partition's",
    "nodes": "print the node grid; takes gnodes's arguments",
    "jobs": "print the queue",
    "usage": "print who holds how much",
}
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
  cluster-tui nodes $USER -p gpu       the GPU nodes, with yours marked
  cluster-tui usage -p gpu             who is filling that partition
  cluster-tui jobs --filter 'state:pending user:maya' --json

exit codes: 0 done, 2 bad arguments or input, 3 scheduler not reachable"""
_GNODES = """\
environment:
  GNODES_IGNORE         a regular expression: partitions to hide unless named with -p
  GNODES_SHORT_HEADER   if set, shorter headers"""


def parse_arguments(argv: Sequence[str]) -> tuple[str, Namespace]:
    words = list(argv)
    position = _first_positional(words)
    named = position is not None and words[position] in COMMANDS
    command = words.pop(position or 0) if named else DASHBOARD
    literal: list[str] = []
    if "--" in words:
        words, literal = words[: words.index("--")], words[words.index("--") + 1 :]
    parser = _parser(command)
    arguments = parser.parse_intermixed_args(words)
    arguments.search += literal
    if arguments.demo and (arguments.scheduler or arguments.replay):
        parser.error("--demo does not go with --scheduler or --replay")
    if arguments.now is not None and not (arguments.replay or arguments.demo):
        parser.error("--now goes with --replay or --demo")
    return command, arguments


def _first_positional(words: Sequence[str]) -> int | None:
    actions = (action for command in COMMANDS for action in _parser(command)._actions)
    take_values = {
        flag for action in actions if action.nargs != 0 for flag in action.option_strings
    }
    is_value = False
    for position, word in enumerate(words):
        if word == "--":
            break
        if not is_value and not word.startswith("-"):
            return position
        is_value = not is_value and word in take_values
    return None


def _parser(command: str) -> ArgumentParser:
    listing = "\n".join(f"  {name:<8}{summary}" for name, summary in COMMANDS.items())
    about = "A terminal dashboard for HPC clusters. Without a command, it opens."
    is_dashboard = command == DASHBOARD
    parser = ArgumentParser(
        prog="cluster-tui" if is_dashboard else f"cluster-tui {command}",
        usage=f"%(prog)s {'[COMMAND] ' * is_dashboard}[OPTIONS] [SEARCH ...]",
        description=f"{about}\n\ncommands:\n{listing}" if is_dashboard else COMMANDS[command],
        epilog={DASHBOARD: _EXAMPLES, "nodes": _GNODES}.get(command),
        formatter_class=RawDescriptionHelpFormatter,
        allow_abbrev=False,  # or a new flag could break a script
    )
    parser.add_argument("--version", action="version", version=f"cluster-tui {__version__}")
    _add_selection(parser.add_argument_group("what to show").add_argument)
    if not is_dashboard:
        _add_output(parser.add_argument_group("output").add_argument, command)
    _add_source(parser.add_argument_group("source (default: the scheduler here)").add_argument)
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
    add("--replay", type=Path, metavar="DIR", help="read saved output")
    add("--demo", action="store_true", help="a simulated cluster")
    add("--now", type=_epoch, metavar="EPOCH", help="the time of the saved output or the demo")
    add("--config", type=Path, metavar="FILE", help="settings, in place of your config.toml")
    add("--interval", metavar="SECONDS", help="between polls (default 30)")
    add("--timeout", metavar="SECONDS", help="for one scheduler command (default 60)")


def _epoch(text: str) -> float:
    try:
        if 0 <= (seconds := float(text)) < LATEST_TIME:
            return seconds
    except ValueError:
        pass
    raise ArgumentTypeError(f"{text!r} is not a time in seconds since 1970")
