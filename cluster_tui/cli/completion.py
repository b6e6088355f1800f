"""`cluster-tui completion`."""

from argparse import ArgumentParser, Namespace

import shtab

from cluster_tui.cli.flags.command_line import CommandLine
from cluster_tui.cli.flags.commands import COMMANDS, DASHBOARD, command_line_of

_PATHS = {
    **dict.fromkeys(("FILE", "FILES", "SCRIPT", "PROPERTIES"), shtab.FILE),
    "DIR": shtab.DIRECTORY,
}


def run(arguments: Namespace) -> None:
    print(shtab.complete(_tree(), arguments.shell))


def _tree() -> ArgumentParser:
    """Returns the commands as subparsers, which shtab needs and our own parsing does without."""
    root = _with_paths(command_line_of(DASHBOARD, operands=False))
    branches = {"": root.add_subparsers()}
    for command, summary in COMMANDS.items():
        group, _, name = command.rpartition(" ")
        if group not in branches:
            parent = branches[""].add_parser(group, help=f"the commands for a {group}")
            branches[group] = parent.add_subparsers()
        parents = [_with_paths(command_line_of(command))]
        branches[group].add_parser(name, help=summary, parents=parents, add_help=False)
    return root


def _with_paths(line: CommandLine) -> ArgumentParser:
    """Marks the arguments that are paths, by the attribute that shtab reads."""
    for action in line.actions:
        if paths := _PATHS.get(str(action.metavar)):
            vars(action)["complete"] = paths
    return line.parser
