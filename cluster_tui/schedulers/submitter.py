"""What an adapter provides for submitting: a request in its dialect, and the command for it."""

import re
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import ClassVar, NamedTuple

from cluster_tui.batch.dependency import COMMON_CONDITIONS
from cluster_tui.batch.effective import Component, EffectiveRequest
from cluster_tui.batch.paths import LogPaths
from cluster_tui.batch.request import NO_FILE, JobRequest
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.indexes import progressions
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.schedulers import qsub
from cluster_tui.schedulers.answering import Asker
from cluster_tui.schedulers.responses import NO_PHRASES, Phrases, Response, response_to

Option = qsub.Option
Problem = tuple[str, str]
"""A problem is the name of a field, and a message about it."""
ALL_FIELDS = frozenset(JobRequest.model_fields)
_LOG_NOTE = re.compile(r"^# The (output|error) file: (.+)$", re.MULTILINE)


class SubmitCommand(NamedTuple):
    """One command submits one job or one array."""

    command: Command
    tasks: tuple[int, ...] = ()
    script: str = ""
    """The script is kept here if it does not travel in the command."""


class Overridden(NamedTuple):
    """A request and a user's script that no longer contradict each other."""

    job: JobRequest
    script: str
    remarks: tuple[str, ...] = ()


class Submitter(ABC):
    """Turns a job request into directives and commands in one scheduler's dialect."""

    dialect: ClassVar[str]
    """The script's template is DIALECT.sh.j2, beside the class."""
    prefix: ClassVar[str]
    """Each directive starts with this word, such as #SBATCH."""
    phrases: ClassVar[Phrases] = NO_PHRASES
    variables: ClassVar[Mapping[str, str]]
    """Maps each placeholder letter of a path to the shell expression for it inside the job."""
    flags: ClassVar[Mapping[str, str]] = {}
    """Maps the options that we must recognise in a script to the field that each sets."""
    fields: frozenset[str] = ALL_FIELDS
    conditions: ClassVar[Sequence[str]] = COMMON_CONDITIONS
    """A dependency can have one of these conditions."""
    labels: ClassVar[Mapping[str, str]] = {}
    constraint_hint: ClassVar[str] = "All of a&b; either of a|b"
    by_features: ClassVar[bool] = True
    attaches_values: ClassVar[bool] = True
    """The scheduler reads -Jname as -J name."""
    starts_at_home: ClassVar[bool] = False
    """A job starts in the home folder, so the script must change to its directory itself."""
    takes_arguments: ClassVar[bool] = False
    """The submit command can give arguments to a script that it reads from its input."""
    takes_sbatch_options: ClassVar[bool] = False
    alters_dependencies: ClassVar[bool] = False
    waits_for_ended_jobs: ClassVar[bool] = False
    """The scheduler refuses a dependency on a job that has ended, or never lets it pass."""
    makes_log_folders: bool = False
    hold_option: ClassVar[Option] = ("-h",)
    slot_options: ClassVar[Option] = ()
    """These options mark a job that holds a slot. Without them, its start time marks it."""
    slot_usage: ClassVar[str] = ""
    """This command, with NEW_ID for the id, makes use of a job that only holds a slot."""

    @property
    def whole_nodes(self) -> bool:
        """Says whether `exclusive` is enough to give a job all the cores of its nodes."""
        return "exclusive" in self.fields

    def settle(self, job: JobRequest) -> JobRequest:
        """Translates what users may say in another scheduler's terms into this one's."""
        return job

    def native_option(self, field: str, text: str) -> Option:
        """Returns the option for a value that only this scheduler's users write so, or nothing."""
        return ()

    def overlaid(self, earlier: JobRequest, later: JobRequest) -> JobRequest:
        """Puts the later request's fields and options in the place of what they replace."""
        without_size = later.but(
            script=NO_FILE, **JobRequest().model_dump(include=qsub.SIZE_FIELDS)
        )
        replacing = [*self.options(without_size), *later.extra_options]
        kept = qsub.without(earlier.extra_options, replacing)
        merged = earlier.but(**later.model_dump(exclude_defaults=True))
        return merged.with_options([*kept, *later.extra_options])

    def for_a_rerun(self, job: JobRequest) -> JobRequest:
        """Leaves out the extra options that say when to start, as those were for one submission."""
        kept = qsub.without(job.extra_options, [("-a",), self.hold_option])
        return job if kept == qsub.one_by_one(job.extra_options) else job.with_options(kept)

    def overridden(self, job: JobRequest, script: str, variables: Mapping[str, str]) -> Overridden:
        """Lets the request replace the directives that it means, and keeps all the others.

        Raises a FieldError where it is unclear which a field means.
        """
        return Overridden(job, script)

    def effective(
        self, job: JobRequest, script: str, variables: Mapping[str, str]
    ) -> EffectiveRequest:
        """Reads the script and the command as the scheduler will. Raises InputError for a fault."""
        options = self.command_line_options(job)
        declared = self.declared(script, options)
        array = f"1-{declared['count']}" if "count" in declared else declared.get("array", "")
        if array and "throttle" in declared:
            array += f"%{declared['throttle']}"
        component = Component.of(job)
        if job.script:
            component = self.component([*self.script_options(script), *options])
        return EffectiveRequest(
            components=(replace(component, start=job.spec.start),),
            name=declared.get("name", ""),
            array=job.array or array,
            dependency=job.after.spelled() if job.dependency else declared.get("dependency", ""),
            directory=re.sub(r"^\$HOME\b", "~", declared.get("directory", "")),
            output=declared.get("output", ""),
            logs=self.log_paths(job, declared),
        )

    def component(self, options: Sequence[Option]) -> Component:
        """Returns what the options of a user's own script, and those after them, ask for."""
        return Component(size=None)

    def alteration(
        self, ids: Sequence[str], before: JobRequest, after: JobRequest
    ) -> list[Command] | None:
        """Returns the commands that alter a waiting job in place, or None if there are none.

        `before` has the options that describe the job now, and `after` is `overlaid` on it.
        """
        return None

    def problems(self, job: JobRequest) -> Iterable[Problem]:
        """Lists what the scheduler cannot be asked for, or would silently get wrong."""
        return ()

    async def refusals(
        self, asker: Asker, snapshot: Snapshot, component: Component
    ) -> Iterable[Problem]:
        """Lists what the scheduler would accept and never run, beyond what the planner knows."""
        return ()

    def redirects(self, job: JobRequest) -> bool:
        """Says whether the script that we write opens its log files itself."""
        return False

    @abstractmethod
    def options(self, job: JobRequest) -> Iterable[Option]:
        """Returns the options that hold for every submission of the script, except the array's."""

    @abstractmethod
    def array_options(self, tasks: Sequence[int], throttle: int) -> list[Option]: ...

    @abstractmethod
    def command(self, job: JobRequest, options: Sequence[Option], script: str) -> Command:
        """Returns the submit command, adding the start and dependency of this one submission."""

    def log_paths(self, job: JobRequest, declared: Mapping[str, str]) -> LogPaths:
        """Returns the logs' paths as the scheduler will name them, given what `declared` found."""
        return LogPaths(declared.get("output", ""), declared.get("error", ""))

    def batches(self, tasks: Sequence[int]) -> list[tuple[int, ...]]:
        """Splits the tasks into the arrays that it takes to run just these tasks."""
        return [tuple(tasks)]

    def fits_a_script(self, tasks: Sequence[int]) -> bool:
        """Says whether directives alone can ask for just these tasks."""
        return len(self.batches(tasks)) == 1

    def directory_option(self, path: str) -> Option:
        """Returns the option that overrides the directory which a user's own script may name."""
        return ()

    def quote(self, word: str) -> str:
        """Quotes a word for a directive."""
        return f'"{word}"' if " " in word else word

    def directives(self, job: JobRequest) -> list[str]:
        options = [*self.options(job), *self._array_directives(job), *job.extra_options]
        return [" ".join([self.prefix, *map(self.quote, option)]) for option in options]

    def options_in(self, variables: Mapping[str, str], job: JobRequest) -> list[Option]:
        """Returns what the variables add to the job, as options for an interactive one."""
        return []

    def command_line_options(self, job: JobRequest) -> list[Option]:
        """A user's own script is left as it is, so its options go on the command line."""
        return [*self.options(job), *job.extra_options] if job.script else []

    def submit_commands(
        self, job: JobRequest, script: str, tasks: Sequence[int], once: Sequence[Option] = ()
    ) -> list[SubmitCommand]:
        """Returns the commands that submit the job, or the given tasks of it, with more options."""
        options = [*self.command_line_options(job), *once]
        if not tasks or (not job.script and tasks == job.indexes and self._array_directives(job)):
            return [SubmitCommand(self.command(job, options, script), tuple(tasks))]
        commands = []
        for batch in self.batches(tasks):
            with_array = [*options, *self.array_options(batch, job.throttle)]
            commands.append(SubmitCommand(self.command(job, with_array, script), batch))
        return commands

    def _array_directives(self, job: JobRequest) -> list[Option]:
        if job.indexes and self.fits_a_script(job.indexes):
            return self.array_options(job.indexes, job.throttle)
        return []

    def declared(self, script: str, options: Iterable[Option] = ()) -> dict[str, str]:
        """Returns the values that the script sets for the fields in `flags`.

        The values are as the scheduler spells them. `options` override the script's directives.
        """
        values = {}
        for option in [*self.script_options(script), *options]:
            for flag, value in zip(option, [*option[1:], ""], strict=True):
                key, equals, attached = flag.partition("=")
                if flag in self.flags:
                    values[self.flags[flag]] = value
                elif equals and flag.startswith("--") and key in self.flags:
                    values[self.flags[key]] = attached
                elif flag[:2] in self.flags and self.attaches_values:
                    values[self.flags[flag[:2]]] = flag[2:]
        return values

    def script_options(self, script: str) -> Iterator[Option]:
        for line in self.header(script):
            if line.startswith(self.prefix):
                with suppress(ValueError):  # the scheduler will say what is wrong with it
                    yield tuple(shlex.split(line.removeprefix(self.prefix), comments=True))

    def header(self, script: str) -> Iterable[str]:
        """Returns the lines in which directives count."""
        return leading_comments(script)

    async def send(self, run: Runner, submit_command: SubmitCommand, mark: str) -> Response:
        """Sends the command. A scheduler keeps the unique `mark` with the job, if that is safe."""
        return await response_to(run, replace(submit_command.command, as_login=True), self.phrases)

    def shown(self, command: Command) -> str:
        return f"{replace(command, stdin='').as_typed()} < SCRIPT"


def noted_paths(script: str) -> LogPaths | None:
    """Returns the paths noted in a script of ours that opens its own logs, even after edits."""
    paths = dict(_LOG_NOTE.findall(script))
    return LogPaths(paths["output"], paths.get("error", "")) if "output" in paths else None


def leading_comments(script: str) -> list[str]:
    lines = script.split("\n")
    commands = (n for n, line in enumerate(lines) if line.strip()[:1] not in ("", "#"))
    return lines[: next(commands, len(lines))]


def interpreter(script: str) -> list[str]:
    return script.partition("\n")[0].removeprefix("#!").split()


def is_shell(script: str) -> bool:
    return any(re.fullmatch(r"(.*/)?(ba|da|k|z)?sh", word) for word in interpreter(script))


def given(**options: object) -> list[Option]:
    """Returns a one-dash option for each keyword that has a value."""
    return [(f"-{flag}", str(value)) for flag, value in options.items() if value]


def words_of(options: Iterable[Option]) -> list[str]:
    return [word for option in options for word in option]


def stepped(tasks: Sequence[int]) -> list[tuple[int, ...]]:
    """Splits tasks for the schedulers whose arrays are one range with one step."""
    return list(map(tuple, progressions(tasks)))


def mail_letters(job: JobRequest) -> str:
    return "".join({"begin": "b", "end": "e", "fail": "a"}[event] for event in job.events)


def forbidden(job: JobRequest, fields: str, characters: str, why: str) -> Iterator[Problem]:
    """Yields a problem for each of the fields that holds a forbidden character.

    `characters` is a regular expression, and `why` has a place for the character that is found.
    """
    for field in fields.split():
        if match := re.search(characters, getattr(job, field)):
            yield field, why.format("a space" if match[0] == " " else match[0])
