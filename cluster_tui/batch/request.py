"""The job request, which serves every scheduler, and the form, flags, presets and records alike."""

import re
import shlex
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Annotated

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, model_validator

from cluster_tui.batch.dependency import Dependency
from cluster_tui.batch.paths import letters_of
from cluster_tui.model.errors import FieldError, InputError, suggestion
from cluster_tui.model.hosts import expand_hosts
from cluster_tui.model.indexes import parse_indexes
from cluster_tui.planning import typed_values
from cluster_tui.planning.spec import JobSpec

MAIL_EVENTS = ("begin", "end", "fail")
FOR_A_COMMAND = ("command", "modules", "input", "result", "scratch", "stage")
"""These fields shape the script that we write, so they do not go with a user's own script."""
NO_FILE = "-"
"""This stands in the field `script` for a script that the scheduler kept, and that has no file."""
_LONGEST_LINE, _LONGEST_COMMAND = 4_000, 100_000
_ADDRESS = re.compile(r"\w[\w.+=-]*(@\w[\w.-]*)?", re.ASCII)
_LAUNCHER = re.compile(r"\b(MPIRUN|srun|mpirun|mpiexec|aprun|ibrun|jsrun)\b")
Problems = dict[str, str]
"""Problems map the name of a field to what is wrong with it."""


def _line(value: object) -> str:
    text = ("yes" if value else "no") if isinstance(value, bool) else str(value).strip()
    typed_values.one_line(text)
    if len(text) > _LONGEST_LINE:
        raise InputError(f"it is longer than {_LONGEST_LINE:,} characters")
    return text


def _checked(
    parse: Callable[[str], object] = str, join: Callable[[list[str]], str] = ",".join
) -> BeforeValidator:
    """Returns a validator that checks a field with `parse`, and keeps its text.

    The value stays as it was typed, so that it reads the same wherever it is shown again.
    """

    def check(value: object) -> str:
        listed = isinstance(value, list | tuple | range)
        text = _line(join(list(map(str, value))) if listed else value)  # type: ignore[call-overload]
        if text:
            parse(text)
        return text

    return BeforeValidator(check)


def _command(value: object) -> str:
    text = shlex.join(map(str, value)) if isinstance(value, list | tuple) else str(value)
    text = text.replace("\r\n", "\n").strip()
    typed_values.one_line(re.sub(r"[\n\t]", "", text))
    if len(text) > _LONGEST_COMMAND:
        raise InputError(f"it is longer than {_LONGEST_COMMAND:,} characters; use a script")
    return text


def _arguments(value: object) -> str:
    text = shlex.join(map(str, value)) if isinstance(value, list | tuple) else str(value).strip()
    if len(text) > _LONGEST_COMMAND:
        raise InputError(f"they are longer than {_LONGEST_COMMAND:,} characters")
    typed_values.parse_options(text)
    return text


def _name(text: str) -> None:
    if not re.fullmatch(r"\w[\w.,+@/-]*", text):
        raise InputError(f"{text!r} is not a name: use letters, digits and _ . + - @ /")


def _modules(text: str) -> list[str]:
    names = text.replace(",", " ").split()
    for name in names:
        _name(name)
    return names


def _array(text: str) -> tuple[tuple[int, ...], int]:
    """Returns an array's indexes, and how many of its tasks may run at once (0 for any number)."""
    indexes, percent, throttle = re.sub(r" *([,:%-]) *", r"\1", text).partition("%")
    return parse_indexes(indexes), typed_values.parse_count(throttle) if percent else 0


def _not_empty(value: object) -> object:
    """Refuses an empty list of tasks, which would otherwise become one plain job."""
    if isinstance(value, list | tuple | range) and not value:
        raise InputError("it names no task")
    return value


def _address(text: str) -> None:
    if not _ADDRESS.fullmatch(text):
        raise InputError(f"{text!r} is not a mail address")


def _events(text: str) -> list[str]:
    words = text.lower().replace(",", " ").split()
    for word in words:
        if word not in (*MAIL_EVENTS, "all"):
            raise InputError(f"{word} is not an event; {suggestion(word, (*MAIL_EVENTS, 'all'))}")
    return [event for event in MAIL_EVENTS if event in words or "all" in words]


def _pattern(letters: str) -> Callable[[str], None]:
    """Returns a check that a path uses only these letters."""

    def check(text: str) -> None:
        if unknown := letters_of(text) - set(letters):
            known = " ".join(f"%{letter}" for letter in letters)
            raise InputError(f"%{min(unknown)} means nothing here; use {known}, or %% for a %")

    return check


def _options(text: str) -> list[tuple[str, ...]]:
    """Splits the text into options, each with its values."""
    options: list[tuple[str, ...]] = []
    for word in typed_values.parse_options(text):
        if re.match(r"--?[A-Za-z]", word):
            options.append((word,))
        elif options:
            options[-1] += (word,)
        else:
            raise InputError(f"{word!r} is not an option; those start with -")
    return options


_Text = Annotated[str, _checked()]
_Name = Annotated[str, _checked(_name)]
_Count = Annotated[
    int | None, BeforeValidator(lambda value: typed_values.parse_count(_line(value)))
]
_Switch = Annotated[bool, BeforeValidator(lambda value: typed_values.parse_yes(_line(value)))]
_LogPath = Annotated[str, _checked(_pattern("jAaxu"))]


class JobRequest(BaseModel):
    """docs/submitting.md explains each field. An empty field is left to the scheduler."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    command: Annotated[str, BeforeValidator(_command)] = ""
    script: _Text = ""
    arguments: Annotated[str, BeforeValidator(_arguments)] = ""
    name: _Text = ""
    partition: _Name = ""
    account: _Name = ""
    qos: _Name = ""
    nodes: _Count = None
    tasks: _Count = None
    cores: _Count = None
    memory: _Text = ""
    gpus: _Text = ""
    exclusive: _Switch = False
    constraint: _Text = ""
    hosts: Annotated[str, _checked(lambda text: list(map(_name, expand_hosts(text))))] = ""
    walltime: _Text = ""
    start: _Text = ""
    reservation: _Name = ""
    array: Annotated[str, _checked(_array), BeforeValidator(_not_empty)] = ""
    dependency: Annotated[str, _checked(Dependency.of)] = ""
    mail: Annotated[str, _checked(_address)] = ""
    mail_events: Annotated[str, _checked(_events)] = ""
    directory: _Text = ""
    output: _LogPath = ""
    error: _LogPath = ""
    modules: Annotated[str, _checked(_modules, " ".join)] = ""
    input: Annotated[str, _checked(_pattern("a"))] = ""
    result: Annotated[str, _checked(_pattern("jAaxs"))] = ""
    scratch: _Switch = False
    stage: Annotated[str, _checked(typed_values.parse_options, shlex.join)] = ""
    extra: Annotated[str, _checked(_options, shlex.join)] = ""

    @model_validator(mode="after")
    def _with_its_spec(self) -> "JobRequest":
        # The spec is parsed at once, so that a wrong value is refused and "+2h" means one moment.
        _ = self.spec
        return self

    @cached_property
    def spec(self) -> JobSpec:
        """Returns the parsed values of the fields that the planner uses too."""
        return JobSpec().with_texts(self.texts(), int(time.time()))

    @classmethod
    def read(cls, values: Mapping[str, object]) -> tuple["JobRequest", Problems]:
        """Returns the request that the valid values make, and what is wrong with the others."""
        good, problems = {}, {}
        for key, value in values.items():
            if key not in cls.model_fields:
                problems[key] = f"there is no such field; {suggestion(key, cls.model_fields)}"
            elif value is not None and str(value).strip():
                try:
                    cls.model_validate({key: value})
                    good[key] = value
                except FieldError as error:
                    problems[key] = error.words
                except InputError as error:
                    problems[key] = str(error)
                except ValidationError as error:
                    problems[key] = error.errors()[0]["msg"].removeprefix("Value error, ")
        return cls.model_validate(good), problems

    def texts(self) -> dict[str, str]:
        """Returns the fields that are set, as they can be typed."""
        given = self.model_dump(exclude_defaults=True)
        return {key: "yes" if value is True else str(value) for key, value in given.items()}

    def but(self, **changes: object) -> "JobRequest":
        """Returns a changed copy. The changes skip validation, so they must not be user input."""
        changed = self.model_construct(None, **(self.model_dump() | changes))
        texts = changed.texts()
        new_texts = {
            key: texts.get(key, "") for key in changes if changes[key] != getattr(self, key)
        }
        vars(changed)["spec"] = self.spec.with_texts(new_texts, int(time.time()))
        return changed

    def with_options(self, options: Iterable[Sequence[str]]) -> "JobRequest":
        """Returns a copy that has just these extra options."""
        return self.but(extra=shlex.join(word for option in options for word in option))

    def with_spec(self, spec: JobSpec) -> "JobRequest":
        """Returns a copy with the spec's values in its fields. The spec is not parsed again."""
        counts = {key: getattr(spec, key) or None for key in ("nodes", "tasks", "cores")}
        values = self.model_dump() | spec.texts() | counts | {"exclusive": spec.exclusive}
        changed = self.model_construct(None, **values)
        vars(changed)["spec"] = spec
        return changed

    @cached_property
    def indexes(self) -> tuple[int, ...]:
        return _array(self.array)[0] if self.array else ()

    @property
    def throttle(self) -> int:
        return int(self.array.partition("%")[2] or 0)

    @property
    def after(self) -> Dependency:
        return Dependency.of(self.dependency)

    @property
    def script_arguments(self) -> list[str]:
        return shlex.split(self.arguments)

    @property
    def events(self) -> list[str]:
        if self.mail and not self.mail_events:
            return ["end", "fail"]
        return _events(self.mail_events)

    @property
    def module_names(self) -> list[str]:
        return _modules(self.modules)

    @property
    def staged(self) -> tuple[str, ...]:
        """Returns the files to copy to scratch. An input with an absolute path needs no copy."""
        files = typed_values.parse_options(self.stage)
        if self.input and not self.input.startswith("/"):
            return (self.input, *files)
        return files

    @property
    def wants_launcher(self) -> bool:
        """Returns whether the job has several tasks, and its command names no launcher for them."""
        if not self.tasks or self.spec.node_count * self.tasks <= 1:
            return False
        return not _LAUNCHER.search(self.command)

    @property
    def extra_options(self) -> list[tuple[str, ...]]:
        return _options(self.extra)
