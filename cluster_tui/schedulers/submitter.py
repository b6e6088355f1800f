"""What an adapter provides for submitting: a request in its dialect, and the command for it."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, NamedTuple

from cluster_tui.batch.paths import LogPaths
from cluster_tui.batch.request import JobRequest
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.indexes import progressions
from cluster_tui.schedulers.answering import Asker
from cluster_tui.schedulers.answers import NO_PHRASES, Answer, Phrases, answer_to

Option = tuple[str, ...]
Problem = tuple[str, str]
"""A field, and words."""
ALL_FIELDS = frozenset(JobRequest.model_fields)
_LOG_NOTE = re.compile(r"^# The (output|error) file: (.+)$", re.MULTILINE)


class SubmitCommand(NamedTuple):
    command: Command
    tasks: tuple[int, ...] = ()
    script: str = ""
    """The script, where it does not travel in the command."""


class Submitter(ABC):
    dialect: ClassVar[str]
    """Its template is DIALECT.sh.j2, beside the class."""
    prefix: ClassVar[str]
    phrases: ClassVar[Phrases] = NO_PHRASES
    variables: ClassVar[Mapping[str, str]]
    """For each letter of a path, what the job's shell expands to it."""
    flags: ClassVar[Mapping[str, str]]
    """The options of a script that we must know of, and the field that each sets."""
    fields: frozenset[str] = ALL_FIELDS
    labels: ClassVar[Mapping[str, str]] = {}
    constraint_hint: ClassVar[str] = "All of a&b; either of a|b"
    by_features: ClassVar[bool] = True
    attaches_values: ClassVar[bool] = True
    """-Jname is -J name."""
    starts_at_home: ClassVar[bool] = False
    """The script must change to its directory itself."""
    slot_options: ClassVar[Option] = ()
    """They tell a job that holds a slot from others. Without them, a start time does."""
    slot_usage: ClassVar[str] = ""
    """How to make use of a job that only holds a slot, with NEW_ID."""

    @property
    def whole_nodes(self) -> bool:
        """Whether `exclusive` is enough to give a job all the cores of its nodes."""
        return "exclusive" in self.fields

    def settle(self, job: JobRequest) -> JobRequest:
        """Puts into the scheduler's own terms what users may say in another's."""
        return job

    def problems(self, job: JobRequest) -> Iterable[Problem]:
        """What the scheduler cannot be told, or would silently get wrong."""
        return ()

    async def doubts(self, asker: Asker, job: JobRequest) -> Iterable[Problem]:
        """What it would accept and never run, beyond what the planner knows."""
        return ()

    def redirects(self, job: JobRequest) -> bool:
        """The script that we write opens its log files itself."""
        return False

    @abstractmethod
    def options(self, job: JobRequest) -> Iterable[Option]:
        """Those that belong to the script, whenever it is submitted; the array is apart."""

    @abstractmethod
    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]: ...

    @abstractmethod
    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        """Adds the start and the dependency, which hold for one submission only."""

    @abstractmethod
    def log_paths(self, job: JobRequest, said: Mapping[str, str]) -> LogPaths:
        """As the scheduler will name them, given what `declared` found."""

    def batches(self, tasks: Sequence[int]) -> list[tuple[int, ...]]:
        """The arrays that it takes to run just these tasks."""
        return [tuple(tasks)]

    def fits_a_script(self, tasks: Sequence[int]) -> bool:
        """Whether directives alone can ask for just these tasks."""
        return len(self.batches(tasks)) == 1

    def directory_option(self, path: str) -> Option:
        """For a user's own script, whose directives may name another."""
        return ()

    def quote(self, word: str) -> str:
        """For a directive."""
        return f'"{word}"' if " " in word else word

    def directives(self, job: JobRequest) -> list[str]:
        options = [*self.options(job), *self._own_array(job), *job.extra_options]
        return [" ".join([self.prefix, *map(self.quote, option)]) for option in options]

    def submit_commands(
        self, job: JobRequest, script: str, tasks: Sequence[int]
    ) -> list[SubmitCommand]:
        """A user's own script is left as it is, so its options go on the command line."""
        options = [*self.options(job), *job.extra_options] if job.script else []
        if not tasks or (not job.script and tasks == job.indexes and self._own_array(job)):
            return [SubmitCommand(self.command(job, options, script), tuple(tasks))]
        arrays = ((self.array_options(each, job.throttle), each) for each in self.batches(tasks))
        return [
            SubmitCommand(self.command(job, [*options, *a], script), each) for a, each in arrays
        ]

    def _own_array(self, job: JobRequest) -> list[Option]:
        fits = job.indexes and self.fits_a_script(job.indexes)
        return self.array_options(job.indexes, job.throttle) if fits else []

    def declared(self, script: str, options: Iterable[Option] = ()) -> dict[str, str]:
        """By the fields in `flags`, as the scheduler spells them. The options come last."""
        found = {}
        for option in [*self.script_options(script), *options]:
            for flag, value in zip(option, [*option[1:], ""], strict=True):
                key, equals, attached = flag.partition("=")
                if flag in self.flags:
                    found[self.flags[flag]] = value
                elif equals and flag.startswith("--") and key in self.flags:
                    found[self.flags[key]] = attached
                elif flag[:2] in self.flags and self.attaches_values:
                    found[self.flags[flag[:2]]] = flag[2:]
        return found

    def script_options(self, script: str) -> Iterator[Option]:
        for line in self.header(script):
            if line.startswith(self.prefix):
                with suppress(ValueError):  # the scheduler will say what is wrong with it
                    yield tuple(shlex.split(line.removeprefix(self.prefix), comments=True))

    def header(self, script: str) -> Iterable[str]:
        """The lines in which directives count."""
        return leading_comments(script)

    async def send(self, run: Runner, submit_command: SubmitCommand, mark: str) -> Answer:
        """`mark` is unique. A scheduler that can do so without harm keeps it with the job."""
        return await answer_to(run, submit_command.command, self.phrases)

    def shown(self, command: Command) -> str:
        return f"{replace(command, stdin='').as_typed()} < SCRIPT"


def noted_paths(script: str) -> LogPaths | None:
    """Of a script of ours that opens its log files itself, even after it was edited."""
    found = dict(_LOG_NOTE.findall(script))
    return LogPaths(found["output"], found.get("error", "")) if "output" in found else None


def leading_comments(script: str) -> list[str]:
    lines = script.split("\n")
    commands = (n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))
    return lines[: next(commands, len(lines))]


def interpreter(script: str) -> list[str]:
    return script.partition("\n")[0].removeprefix("#!").split()


def is_shell(script: str) -> bool:
    return any(re.fullmatch(r"(.*/)?(ba|da|k|z)?sh", word) for word in interpreter(script))


def given(**options: object) -> list[Option]:
    """Single-letter flags, for those that have a value."""
    return [(f"-{flag}", str(value)) for flag, value in options.items() if value]


def words_of(options: Iterable[Option]) -> list[str]:
    return [word for option in options for word in option]


def stepped(tasks: Sequence[int]) -> list[tuple[int, ...]]:
    """For schedulers whose arrays are one range with one step."""
    return list(map(tuple, progressions(tasks)))


def mail_letters(job: JobRequest) -> str:
    return "".join({"begin": "b", "end": "e", "fail": "a"}[event] for event in job.events)


def forbidden(job: JobRequest, fields: str, characters: str, why: str) -> Iterator[Problem]:
    """`characters` is a regular expression, and `why` has a place for the one that is found."""
    for field in fields.split():
        if found := re.search(characters, getattr(job, field)):
            yield field, why.format("a space" if found[0] == " " else found[0])
