"""Paths with Slurm's letters, such as %x-%j.out, which we use for every scheduler."""

import posixpath
import re
import shlex
from collections.abc import Callable, Mapping
from typing import NamedTuple

from cluster_tui.model.job import Job
from cluster_tui.model.job_ids import without_cluster

_LETTER = re.compile(r"%(\d{0,2})(.?)", re.DOTALL)


class LogPaths(NamedTuple):
    output: str
    error: str = ""
    """The path is empty if the errors go to the output file."""

    def under(self, directory: str) -> "LogPaths":
        """Makes the paths absolute. One that starts with ~/ is in the home already."""

        def joined(path: str) -> str:
            is_complete = not path or path.startswith("~/")
            return path if is_complete else posixpath.join(literal(directory), path)

        return LogPaths(joined(self.output), joined(self.error))


def literal(text: str) -> str:
    """Escapes the text, so that none of it is read as a letter of a pattern."""
    return text.replace("%", "%%")


def letters_of(pattern: str) -> set[str]:
    """Returns the letters that the pattern uses, each with its width, as in "3a"."""
    return {width + letter for width, letter in _LETTER.findall(pattern)} - {"%"}


def filled(pattern: str, values: Mapping[str, str], text: Callable[[str], str] = str) -> str:
    """Replaces each letter with its value, and leaves a letter that has none.

    `text` is applied to what lies between the replaced letters.
    """
    parts, plain, position = [], "", 0
    for match in _LETTER.finditer(pattern):
        plain += pattern[position : match.start()]
        position = match.end()
        if (value := values.get(match[2])) is None:
            plain += "%" if match[0] == "%%" else match[0]
            continue
        padded = value.zfill(int(match[1] or 0)) if value.isdigit() else value
        parts += [text(plain) if plain else "", padded]
        plain = ""
    plain += pattern[position:]
    return "".join(parts) + (text(plain) if plain else "")


def path_of(pattern: str, job: Job, user: str) -> str:
    """Returns the path that the pattern gives for this job."""
    job_id, number, raw_id = map(without_cluster, (job.id, job.number, job.raw_id))
    numeric_id = job_id if job_id.isdecimal() else number
    values = {
        "j": raw_id or numeric_id,
        "J": raw_id or numeric_id,
        "A": number,
        "a": "4294967294" if job.task is None else str(job.task),  # Slurm's "none"
        "b": "4" if job.task is None else str(job.task % 10),
        "I": job_id,
        "x": job.name,
        "u": job.user or user,
        "n": "0",
        "t": "0",
        "s": "batch",
    }
    host = {"N": job.host.partition(".")[0]} if job.host else {}
    return posixpath.normpath(filled(pattern, values | host))


def for_shell(pattern: str, variables: Mapping[str, str]) -> str:
    """Returns the pattern as one shell word, in which only the letters are expanded."""
    return filled(pattern, {key: f'"{value}"' for key, value in variables.items()}, shlex.quote)


def from_native(path: str, letters: Mapping[str, str]) -> str:
    """Turns a scheduler's path into a pattern. `letters` maps its placeholders to our letters."""
    names = "|".join(map(re.escape, sorted(letters, key=len, reverse=True)))
    return re.sub(f"{names}|%", lambda match: letters.get(match[0], "%%"), path)
