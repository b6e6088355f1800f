"""The directives of a script, and the variables that override them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from cluster_tui.model.errors import InputError
from cluster_tui.schedulers.slurm.sbatch import translated
from cluster_tui.schedulers.slurm.sbatch.options import Setting, Word, read_all_options

VARIABLES = {
    "account": "SBATCH_ACCOUNT",
    "array": "SBATCH_ARRAY_INX",
    "clusters": "SBATCH_CLUSTERS",
    "constraint": "SBATCH_CONSTRAINT",
    "cpus-per-gpu": "SBATCH_CPUS_PER_GPU",
    "error": "SBATCH_ERROR",
    "exclusive": "SBATCH_EXCLUSIVE",
    "export": "SBATCH_EXPORT",
    "gpus": "SBATCH_GPUS",
    "gpus-per-node": "SBATCH_GPUS_PER_NODE",
    "gpus-per-socket": "SBATCH_GPUS_PER_SOCKET",
    "gpus-per-task": "SBATCH_GPUS_PER_TASK",
    "gres": "SBATCH_GRES",
    "hint": "SBATCH_HINT",
    "ignore-pbs": "SBATCH_IGNORE_PBS",
    "job-name": "SBATCH_JOB_NAME",
    "mem": "SBATCH_MEM_PER_NODE",
    "mem-per-cpu": "SBATCH_MEM_PER_CPU",
    "mem-per-gpu": "SBATCH_MEM_PER_GPU",
    "output": "SBATCH_OUTPUT",
    "overcommit": "SBATCH_OVERCOMMIT",
    "partition": "SBATCH_PARTITION",
    "qos": "SBATCH_QOS",
    "reservation": "SBATCH_RESERVATION",
    "threads-per-core": "SBATCH_THREADS_PER_CORE",
    "time": "SBATCH_TIMELIMIT",
    "tres-per-task": "SBATCH_TRES_PER_TASK",
}
"""Maps the options that we read to their variables. Any other variable just reaches sbatch."""

_PREFIX = re.compile("#SBATCH|#SLURM")
_QUOTED = r""""(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'"""
_WORD = re.compile(rf"""\s*((?:\\.?|{_QUOTED}|[^\s#"'\\])+)""", re.ASCII)
_NEXT_COMPONENT = ("hetjob", "packjob")
_FOREIGN_LINES = 100  # sbatch stops looking for #PBS and #BSUB after so many other lines


def script_settings(script: str, *, translates: bool = True) -> list[list[Setting]]:
    """Returns the directives of each component, of which a later one overrides an earlier one.

    Raises an InputError that names the line, where sbatch would refuse the script.
    """
    lines = script.split("\n")
    components: list[list[Word]] = [[]]
    for number, line in enumerate(lines[: _first_command(lines)], 1):
        if prefix := _PREFIX.match(line):
            words = list(_words(line, number, prefix.end()))
            if words and words[0].text.lower() in _NEXT_COMPONENT:
                components.append(words[1:])
            else:
                components[-1] += words
    own = [_settings(words) for words in components]
    if translates and not any(setting.name == "ignore-pbs" for setting in own[0]):
        foreign = _foreign_settings(lines)
        return [[*settings, *foreign] for settings in own]
    return own


def variable_settings(variables: Mapping[str, str]) -> list[Setting]:
    return [
        Setting(name, variables[variable], variable=variable)
        for name, variable in VARIABLES.items()
        if variable in variables
    ]


def ignored_lines(script: str) -> list[int]:
    """Returns the lines that look like directives, and come too late or are indented.

    The text of a here-document is left out, since it may be the script of another job.
    """
    lines = script.partition("<<")[0].split("\n")
    first_command = _first_command(lines)
    return [
        index + 1
        for index, line in enumerate(lines)
        if re.match(r"\s*#SBATCH\s+-", line) and (index >= first_command or line[0] != "#")
    ]


def without(script: str, settings: Iterable[Setting]) -> str:
    """Takes the settings out of their lines. A line that has no others becomes a comment."""
    lines = script.split("\n")
    by_line = defaultdict(set)
    for word in (word for setting in settings for word in setting.words):
        by_line[word.line].add(word)
    for number, words in by_line.items():
        rest = line = lines[number - 1]
        for word in sorted(words, key=lambda word: word.start, reverse=True):
            rest = rest[: word.start] + rest[word.end :]
        is_empty = not _PREFIX.sub("", rest, count=1).partition("#")[0].strip()
        lines[number - 1] = f"#{line}" if is_empty else rest
    return "\n".join(lines)


def _first_command(lines: Sequence[str]) -> int:
    commands = (index for index, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))
    return next(commands, len(lines))


def _words(line: str, number: int, position: int) -> Iterator[Word]:
    """Splits as sbatch does: a backslash also escapes between single quotes, and # ends a word."""
    while match := _WORD.match(line, position):
        position = match.end()
        text = re.sub(rf"\\(.?)|{_QUOTED}", _unquoted, match[1])
        if not text:  # sbatch takes empty quotes for the end of the line
            return
        yield Word(text, number, match.start(), position)
    if (quote := line[position:].lstrip()[:1]) in ('"', "'"):
        raise InputError(f"line {number}: the quote {quote} is not closed")


def _unquoted(match: re.Match[str]) -> str:
    return re.sub(r"\\(.)", r"\1", match[0][1:-1]) if match[1] is None else match[1]


def _settings(words: Sequence[Word]) -> list[Setting]:
    settings, rest = read_all_options(words)
    if rest:
        _refuse_stray(rest[0])
    return settings


def _refuse_stray(word: Word) -> None:
    advice = "quote a value that has spaces, and put none around ="
    if not word.text[0].isascii():
        advice = "its first character is not a plain -"
    raise InputError(f"line {word.line}: {word.text[:40]!r} is not an option; {advice}")


def _foreign_settings(lines: Sequence[str]) -> list[Setting]:
    """Reads the #BSUB lines or, if there are none, the #PBS lines. They override #SBATCH lines."""
    others = [index for index, line in enumerate(lines) if not line.startswith("#")]
    end = others[_FOREIGN_LINES] if len(others) > _FOREIGN_LINES else len(lines)
    for prefix, translate in translated.DIALECTS.items():
        numbered = [pair for pair in enumerate(lines[:end], 1) if pair[1].startswith(prefix)]
        if numbered:
            words = [
                word for number, line in numbered for word in _words(line, number, len(prefix))
            ]
            settings, rest = translate(words)
            if rest:
                _refuse_stray(rest[0])
            return settings
    return []
