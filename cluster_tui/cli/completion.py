"""`cluster-tui completion`."""

from argparse import ArgumentParser, Namespace

import shtab

from cluster_tui.cli.flags.commands import COMMANDS, DASHBOARD, parser_for

_PATHS = {
    **dict.fromkeys(("FILE", "FILES", "SCRIPT", "PROPERTIES"), shtab.FILE),
    "DIR": shtab.DIRECTORY,
}


def run(arguments: Namespace) -> None:
    print(shtab.complete(_tree(), arguments.shell))


def _tree() -> ArgumentParser:
    """Our own parsing lets a flag stand anywhere; shtab wants subparsers."""
    root = _with_paths(parser_for(DASHBOARD, operands=False))
    branches = {"": root.add_subparsers()}
    for command, summary in COMMANDS.items():
        group, _, name = command.rpartition(" ")
        if group not in branches:
            parent = branches[""].add_parser(group, help=f"the commands for a {group}")
            branches[group] = parent.add_subparsers()
        parents = [_with_paths(parser_for(command))]
        branches[group].add_parser(name, help=summary, parents=parents, add_help=False)
    return root


def _with_paths(parser: ArgumentParser) -> ArgumentParser:
    for action in parser._actions:
        if paths := _PATHS.get(str(action.metavar)):
            vars(action)["complete"] = paths
    return parser
