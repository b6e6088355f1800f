"""Options in the style that PBS and Grid Engine share: a flag, and lists of resources after -l."""

import posixpath
import re
import shlex
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import datetime, tzinfo
from zoneinfo import ZoneInfo

from cluster_tui.model.user_queries import KeptRequest
from cluster_tui.schedulers.common import POSIX_TIME
from cluster_tui.schedulers.numbers import IN_UTC, in_utc

SIZE_FIELDS = {"nodes", "tasks", "cores", "memory", "gpus", "hosts", "exclusive", "constraint"}
Option = tuple[str, ...]
_FOR_ONE_SUBMISSION = ("-a", "-b", "-h", "-sync", "-terse", "-W block", "-W depend", "-z")


def one_by_one(options: Iterable[Option]) -> list[Option]:
    """Splits the lines of a script, which can hold several options, into one for each."""
    split: list[Option] = []
    for word in (word for option in options for word in option):
        if re.match(r"-l\w+=", word):
            split.append(("-l", word[2:]))
        elif re.match(r"--?[A-Za-z]", word) or not split:
            split.append((word,))
        else:
            split[-1] += (word,)
    return split


def last_values(options: Iterable[Option]) -> dict[str, str]:
    """Returns the values of each flag, where it stands last."""
    return {flag: " ".join(values) for flag, *values in one_by_one(options)}


def resources(options: Iterable[Option]) -> dict[str, str]:
    """Returns the last value of each resource. A resource that is only named has an empty one."""
    lists = (option[1] for option in one_by_one(options) if option[0] == "-l" and option[1:])
    items = (item.strip().partition("=") for text in lists for item in text.split(","))
    return {name: value for name, _, value in items if name}


def resource_option(wanted: Iterable[tuple[str, str]]) -> Option:
    items = ",".join(f"{name}={value}" if value else name for name, value in wanted)
    return ("-l", items) if items else ()


def without(options: Iterable[Option], replacing: Sequence[Option]) -> list[Option]:
    """Leaves out the flags and the resources that `replacing` has too."""
    subjects = set(map(_subject, one_by_one(replacing))) - {"-l"}
    kept = [option for option in one_by_one(options) if _subject(option) not in subjects]
    return without_resources(kept, resources(replacing).keys())


def _subject(option: Option) -> str:
    """Each attribute after PBS's -W is an option of its own."""
    return " ".join(option).partition("=")[0] if option[0] == "-W" else option[0]


def without_resources(options: Iterable[Option], names: Collection[str | None]) -> list[Option]:
    kept = []
    for option in one_by_one(options):
        if option[0] == "-l" and any(name in names for name in resources([option])):
            others = (item for item in resources([option]).items() if item[0] not in names)
            option = resource_option(others)
        kept.append(option)
    return list(filter(None, kept))


def start_time(moment: int | None, zone: tzinfo | None) -> tuple[str, Mapping[str, str]]:
    """Returns the value of -a, and the variables under which qsub reads it rightly.

    With -V the job inherits them, so the time is in the cluster's zone where that is possible.
    None stands for this machine's zone.
    """
    if not moment:
        return "", {}
    local = datetime.fromtimestamp(moment, zone)
    is_ambiguous = local.replace(fold=0).timestamp() != local.replace(fold=1).timestamp()
    if is_ambiguous or (zone and not isinstance(zone, ZoneInfo)):
        return in_utc(moment, POSIX_TIME), IN_UTC
    return local.strftime(POSIX_TIME), {"TZ": str(zone)} if zone else {}


def kept_request(words: Sequence[str], folder: str, arity: Callable[[str], int]) -> KeptRequest:
    """Reads the arguments of qsub that a scheduler has kept. `arity` counts a flag's values."""
    options: list[Option] = []
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] not in ("-", "--"):
        end = 1 + arity(rest[0])
        option = tuple(rest[:end])
        del rest[:end]
        if option[0].startswith("-W"):
            attributes = re.split(r",(?=\w+=)", "".join(option).removeprefix("-W"))
            options += (("-W", attribute) for attribute in attributes)
        else:
            options.append(option)
    repeated = (option for option in options if _subject(option) not in _FOR_ONE_SUBMISSION)
    fields = {"extra": shlex.join(word for option in repeated for word in option)}
    for option in options:
        if _subject(option) == "-W depend":
            fields["dependency"] = option[1].removeprefix("depend=")
    if ("-b", "y") in options or rest[:1] == ["--"]:
        return of_a_program(fields, folder, rest[1:] if rest[:1] == ["--"] else rest)
    if rest and rest[0] != "-":
        fields |= {"script": posixpath.join(folder, rest[0]), "arguments": shlex.join(rest[1:])}
    return KeptRequest(fields, folder, is_interactive=("-I",) in options)


def of_a_program(fields: Mapping[str, str], folder: str, words: Sequence[str]) -> KeptRequest:
    """Makes a script for a job that named a program. Its words are quoted, so none is shell text.

    Grid Engine gives them to a shell unless it is told not to, and does not show which it did.
    """
    command, doubt = shlex.join(words), ""
    if command != " ".join(words):
        doubt = f"it is unclear whether a shell has read its command: {' '.join(words)}"
    return KeptRequest(fields, folder, f"#!/bin/sh\n{command}\n", doubt=doubt)
