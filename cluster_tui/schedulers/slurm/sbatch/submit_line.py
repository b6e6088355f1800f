"""Reading the submit line that accounting keeps. Its words are joined without any quotes."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from cluster_tui.model.errors import InputError
from cluster_tui.model.job import Job
from cluster_tui.schedulers.slurm.sbatch import values
from cluster_tui.schedulers.slurm.sbatch.options import Setting, Word, is_option, read_options
from cluster_tui.schedulers.slurm.sbatch.reading import Settings

WRAP_HEADER = "#!/bin/sh\n# This script was created by sbatch --wrap.\n\n"
_SPACE = "\0"  # stands for a space that is known to lie inside a word
_WRAP = re.compile(r"--wr(?:ap?)?(?:=(.*))?", re.DOTALL)
_FREE_TEXT = ("", "chdir", "comment", "constraint", "error", "export", "extra", "input", "output")
_ONLY_SBATCH_HAS = re.compile(
    r"--(array|chdir|cpus-per|dependency|exclusive|export|gpus-per|gres|hold|mail-|mem-per|nodelist"
    r"|ntasks|parsable)"
)


class SubmitLine(NamedTuple):
    """One way to read a line."""

    settings: Sequence[Setting]
    file: str = ""
    arguments: Sequence[str] = ()
    command: str = ""
    """This was given to --wrap."""
    unclear: str = ""
    """These words were taken for options, but may be the end of the command."""


def readings(line: str, job: Job, script: str, file_name: str) -> Iterator[SubmitLine]:
    """Yields the ways to read the line, those that name a script first.

    `script` and `file_name` are the text and the name of the job's script, if they are known.
    """
    wrapped = script.removeprefix(WRAP_HEADER).removesuffix("\n") if WRAP_HEADER in script else ""
    known = {"--wr[ap]*[= ]": wrapped, "-J ?|--job[a-z-]*[= ]": job.name, "[ /]": file_name}
    for before, text in known.items():
        if " " in text and (match := re.search(f"(?:{before})({re.escape(text)})", line)):
            line = line[: match.start(1)] + text.replace(" ", _SPACE) + line[match.end(1) :]
    words = [Word(text.replace(_SPACE, " ")) for text in line.split(" ")[1:]]
    wraps = (index for index, word in enumerate(words) if _WRAP.fullmatch(word.text))
    wrap = next(wraps, len(words))
    settings: list[Setting] = []
    for settings, rest in _with_spaces_in_values(words[:wrap]):
        if rest:
            texts = [word.text for word in (*rest, *words[wrap:])]
            file, *arguments = texts[1:] if texts[0] == "--" and texts[1:] else texts
            yield SubmitLine(settings, file, arguments)
    if wrap == len(words):
        yield SubmitLine(settings)
    else:
        attached = _WRAP.sub(r"\1", words[wrap].text)
        tail = [Word(attached), *words[wrap + 1 :]] if attached else words[wrap + 1 :]
        yield _with_command(settings, tail, job, wrapped)


def _with_spaces_in_values(words: Sequence[Word]) -> Iterator[tuple[list[Setting], Sequence[Word]]]:
    """A word that is no option may be the script, or more of the last value. Yields both ways."""
    settings, rest = read_options(words)
    yield settings, rest
    while rest and settings and settings[-1].name in _FREE_TEXT:
        last = settings[-1]
        longer = last._replace(value=f"{last.value} {rest[0].text}", words=(*last.words, rest[0]))
        more, rest = read_options(rest[1:])
        settings = [*settings[:-1], longer, *more]
        yield settings, rest


def _with_command(before: list[Setting], words: Sequence[Word], job: Job, known: str) -> SubmitLine:
    """Finds where the command of --wrap ends: at the first option that fits the job as it ran."""
    for end in (index for index, word in enumerate(words) if index and is_option(word.text)):
        *_, (after, rest) = _with_spaces_in_values(words[end:])
        fits = True if known else _fits(after, job)
        if known or (not rest and fits is not False):
            command, tail = (" ".join(w.text for w in part) for part in (words[:end], words[end:]))
            return SubmitLine([*before, *after], command=command, unclear="" if fits else tail)
    return SubmitLine(before, command=" ".join(word.text for word in words))


def _fits(settings: Sequence[Setting], job: Job) -> bool | None:
    """Says whether these were options of sbatch, going by the first, or None if they may be."""
    if not all(setting.name and setting.value is not None for setting in settings):
        return False
    with suppress(InputError, ValueError):
        Settings(settings).component(None)
        return _shows_in(settings[0], job)
    return False


def _shows_in(setting: Setting, job: Job) -> bool | None:
    text = setting.value or ""
    told = {"job-name": job.name, "account": job.account, "qos": job.qos}
    if told.get(setting.name):
        return text.lower() == told[setting.name].lower()
    if setting.name == "partition" and job.partitions:
        return job.partitions[0] in text.split(",")
    if setting.name == "time" and job.limit_known:
        return values.walltime(text) == job.time_limit
    if setting.name == "mem" and job.memory and job.node_count:
        return values.memory(text) * job.node_count == job.memory
    if setting.name in ("ntasks", "cpus-per-task") and job.cores and values.count(text) > 1:
        return None if values.count(text) < job.cores else values.count(text) == job.cores
    if setting.name == "array":
        return job.task is not None
    if setting.name in ("output", "error") and re.search("%[jAx]", text):
        return True
    return True if _ONLY_SBATCH_HAS.match(setting.words[0].text) else None
