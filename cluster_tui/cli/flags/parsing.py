"""Reading the command line. Any flag may stand before or after the command."""

import re
from argparse import ArgumentParser, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from functools import cache
from typing import NoReturn

from cluster_tui.cli.flags import examples, job_arguments, plan_arguments, workload_arguments
from cluster_tui.cli.flags.command_line import CommandLine
from cluster_tui.cli.flags.commands import (
    COMMANDS,
    DASHBOARD,
    FIRST_WORDS,
    PLAN,
    PRINTOUTS,
    SHELL,
    command_line_of,
    listing,
)
from cluster_tui.cli.flags.sbatch_options import sorted_words


def parse_arguments(argv: Sequence[str]) -> tuple[str, Namespace]:
    words = list(argv)
    command = _take_command(words)
    literal: list[str] = []
    if "--" in words:
        words, literal = words[: words.index("--")], words[words.index("--") + 1 :]
    line = command_line_of(command)
    parser = line.parser
    if command in (PLAN, *job_arguments.WITH_FIELDS):
        arguments = _with_sbatch_options(command, line, words, literal)
    elif command == SHELL:
        arguments = _with_sbatch_options(command, line, words, [])
        arguments.program = literal
    elif command in job_arguments.COMMANDS:
        arguments = (
            parser.parse_args([*words, "--", *literal])
            if literal
            else parser.parse_intermixed_args(words)
        )
    elif command == DASHBOARD or command in PRINTOUTS:
        arguments = parser.parse_intermixed_args(words)
        arguments.search += literal
    else:
        arguments = parser.parse_args([*words, "--", *literal] if literal else words)
    return command, arguments


def _with_sbatch_options(
    command: str, line: CommandLine, words: Sequence[str], literal: Sequence[str]
) -> Namespace:
    if command == PLAN:
        attached = plan_arguments.with_options_attached(words)
    else:
        attached = plan_arguments.with_options_attached(words, ("--extra",))
    ours, operands, options, typed = sorted_words(
        line, list(attached), passes_on=command == "submit"
    )
    operands += literal
    script_arguments = []
    if command == "submit":  # argparse would drop a further -- among them
        operands, script_arguments = operands[:1], operands[1:]
    arguments = line.parser.parse_args([*ours, "--", *operands] if operands else ours)
    arguments.sbatch_options, arguments.typed_flags = options, typed
    arguments.arguments = script_arguments or None
    return arguments


def _take_command(words: list[str]) -> str:
    """Removes the command from the words. Subparsers would not let its flags stand before it."""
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
        usage="%(prog)s prepare|simulate|run|forecast [OPTIONS] FILE",
        description=f"commands:\n{listing(workload_arguments.COMMANDS)}",
        epilog=examples.epilog("workload"),
        formatter_class=RawDescriptionHelpFormatter,
    )
    parser.parse_known_args(words)
    parser.error("choose prepare, simulate, run or forecast")


def _first_positional(words: Sequence[str]) -> int | None:
    """Returns the position of the first word that is neither a flag nor a flag's value."""
    is_value = False
    for position, word in enumerate(words):
        if word == "--":
            break
        flag = words[position - 1] if position and not is_value else ""
        if re.fullmatch("-[A-Za-z]{2,}", flag) and False in _takes_a_value().get(flag[:2], ()):
            flag = f"-{flag[-1]}"  # of several in one word, the last may take a value
        kinds = _takes_a_value().get(flag, set()) if flag.startswith("-") else set()
        # -c is a switch of one command, and takes a value in another.
        is_value = True in kinds and not (False in kinds and word in FIRST_WORDS)
        if not (is_value or word.startswith("-")):
            return position
    return None


@cache
def _takes_a_value() -> dict[str, set[bool]]:
    """Says for each flag whether it takes a value; commands can differ. This is slow to build."""
    kinds: dict[str, set[bool]] = {}
    for command in (DASHBOARD, *COMMANDS):
        for action in command_line_of(command).actions:
            for flag in action.option_strings:
                kinds.setdefault(flag, set()).add(action.nargs != 0)
    return kinds
