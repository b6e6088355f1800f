"""Picking sbatch's options out of a command line, which argparse would refuse."""

from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.cli.flags.command_line import CommandLine
from cluster_tui.schedulers.slurm.sbatch.options import (
    SBATCH,
    Setting,
    Word,
    is_option,
    read_options,
)

_AS_OURS = {
    "wait": "--wait",
    "array": "--array",
    "wrap": "--wrap",
    "help": "--help",
    "test-only": "--dry-run",
}
"""In any spelling, these options of sbatch stand for flags of ours, where the command has those."""


class SortedWords(NamedTuple):
    ours: list[str]
    operands: list[str]
    options: list[str]
    """These words are for sbatch."""
    typed_flags: set[str]
    """Holds our flags as they were spelt."""


def sorted_words(line: CommandLine, words: Sequence[str], *, passes_on: bool) -> SortedWords:
    """With `passes_on`, sbatch also gets an unknown option, unless that follows the script."""
    takes_a_value = {flag: each.nargs != 0 for each in line.actions for flag in each.option_strings}
    takes_a_value |= {"-h": False, "--help": False}
    result, position = SortedWords([], [], [], set()), 0
    while position < len(words):
        word, count = words[position], 1
        flag = word.partition("=")[0] if word.startswith("--") else word[:2]
        if not is_option(word):
            result.operands.append(word)
        elif flag in takes_a_value and not word.startswith("--exclusive="):
            count += _awaits_a_value(word, takes_a_value)
            result.ours.extend(words[position : position + count])
            result.typed_flags.add(flag)
        else:
            following = [Word(text, start=at) for at, text in enumerate(words[position:][:2])]
            settings = [each for each in read_options(following)[0] if each.words[0].start == 0]
            count, first = len(settings[-1].words), settings[0]
            if passes_on and result.operands and not _is_plainly_for_sbatch(flag, first):
                line.parser.error(
                    f"{word} is none of our flags; if it is for the script, put -- before it, "
                    "and if it is for sbatch, put it before the script"
                )
            elif (ours := _AS_OURS.get(first.name)) and ours in takes_a_value:
                result.ours.append(f"{ours}={first.value}" if first.value else ours)
            elif (first.name and not ours) or passes_on:
                if settings[-1].value is None:
                    line.parser.error(f"{word} needs a value")
                result.options.extend(text for each in settings for text in each.option)
            else:
                result.ours.append(word)  # argparse will complain of it
        position += count
    return result


def _is_plainly_for_sbatch(flag: str, setting: Setting) -> bool:
    """After the script, --out or -v is more likely the script's than an option of sbatch."""
    is_abbreviated = flag.startswith("--") and flag[2:] not in SBATCH.names | SBATCH.newer_names
    return not is_abbreviated and setting.name not in ("", "verbose", "version", "quiet")


def _awaits_a_value(word: str, takes_a_value: dict[str, bool]) -> bool:
    """Of several short flags in one word, the first that takes a value has the rest."""
    if word.startswith("--"):
        return takes_a_value.get(word, False)
    taking = (at for at, letter in enumerate(word[1:], 2) if takes_a_value.get(f"-{letter}"))
    return next(taking, 0) == len(word)
