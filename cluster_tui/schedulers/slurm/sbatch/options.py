"""The options of sbatch, read as getopt reads them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

_WITH_A_VALUE = """
    account acctg-freq array batch bb bbf begin chdir cluster cluster-constraint clusters comment
    constraint container core-spec cores-per-socket cpu-freq cpus-per-gpu cpus-per-task deadline
    delay-boot dependency distribution error exclude export export-file extra-node-info gid gpu-bind
    gpu-freq gpus gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint input job-name
    licenses mail-type mail-user mcs-label mem mem-bind mem-per-cpu mem-per-gpu mincpus network
    nodefile nodelist nodes ntasks ntasks-per-core ntasks-per-gpu ntasks-per-node ntasks-per-socket
    ntasks-per-tres open-mode output partition power prefer priority profile qos reservation signal
    sockets-per-node switches tasks-per-node thread-spec threads-per-core time time-min tmp uid
    kill-on-invalid-dep wait-all-nodes wckey wrap
"""
_WITH_AN_OPTIONAL_VALUE = "exclusive get-user-env nice no-kill propagate requeue"
_WITHOUT_A_VALUE = """
    contiguous help hold ignore-pbs no-requeue overcommit oversubscribe parsable quiet reboot
    spread-job test-only usage use-min-nodes verbose version wait
"""
_SINCE_23_02 = """
    container-id= extra= mem-update= resources= runtime= segment= tres-bind= tres-per-task=
    consolidate-segments external oom-kill-step resv-ports spread-segments stepmgr
"""
_LETTERS = """
    A:account a:array B:extra-node-info b:begin C:constraint c:cpus-per-task D:chdir d:dependency
    e:error F:nodefile G:gpus H:hold h:help i:input J:job-name k:no-kill L:licenses M:clusters
    m:distribution N:nodes n:ntasks O:overcommit o:output p:partition Q:quiet q:qos S:core-spec
    s:oversubscribe t:time V:version v:verbose W:wait w:nodelist x:exclude
"""
_SYNONYMS = {"cluster": "clusters", "tasks-per-node": "ntasks-per-node"}
FOR_ONE_SUBMISSION = ("begin", "deadline", "hold", "parsable", "quiet", "verbose", "wait")
"""A rerun does not repeat these options."""


class Syntax(NamedTuple):
    letters: Mapping[str, str]
    """Maps each short option to its name."""
    with_value: frozenset[str]
    """Any other option takes a value only if that is attached to it."""
    names: frozenset[str] = frozenset()
    """These long options can be abbreviated."""
    newer_names: frozenset[str] = frozenset()
    """These count only where no other name fits, since an older sbatch lacks them."""

    def long_name(self, typed: str) -> str:
        """Returns the option that the name or its abbreviation means, or else nothing."""
        if typed in self.names | self.newer_names:
            return typed
        for names in (self.names, self.newer_names):
            if fitting := [name for name in names if name.startswith(typed)]:
                return fitting[0] if len(fitting) == 1 else ""
        return ""


SBATCH = Syntax(
    letters={pair[0]: pair[2:] for pair in _LETTERS.split()},
    with_value=frozenset(_WITH_A_VALUE.split())
    | {name.removesuffix("=") for name in _SINCE_23_02.split() if name.endswith("=")},
    names=frozenset(f"{_WITH_A_VALUE} {_WITH_AN_OPTIONAL_VALUE} {_WITHOUT_A_VALUE}".split()),
    newer_names=frozenset(_SINCE_23_02.replace("=", "").split()),
)
_MAY_HAVE_A_VALUE = SBATCH.with_value | set(_WITH_AN_OPTIONAL_VALUE.split())


class Word(NamedTuple):
    """A word of a command line, or of a script. There it has its line and its columns."""

    text: str
    line: int = 0
    start: int = 0
    end: int = 0


class Setting(NamedTuple):
    """One option with its value, wherever it was set."""

    name: str
    """This is the option's long name. It is empty if we do not know the option."""
    value: str | None = ""
    """The value is None if the option needs one, and the words ran out."""
    words: tuple[Word, ...] = ()
    variable: str = ""
    """The setting comes from this environment variable."""
    is_translated: bool = False
    """The setting comes from a #PBS or #BSUB line."""

    @property
    def line(self) -> int:
        return self.words[0].line if self.words else 0

    @property
    def option(self) -> tuple[str, ...]:
        """Returns the words with which a command line says the same."""
        if not self.name:
            return tuple(word.text for word in self.words)
        has_value = self.value or self.name in SBATCH.with_value
        return (f"--{self.name}={self.value or ''}" if has_value else f"--{self.name}",)

    def __str__(self) -> str:
        """Words the setting for a message, with the place where the user can find it."""
        if self.variable:
            return f"{self.variable}={self.value}"
        typed = " ".join(word.text for word in self.words) or " ".join(self.option)
        return f"{typed} (line {self.line})" if self.line else typed


def read_options(
    words: Sequence[Word], syntax: Syntax = SBATCH
) -> tuple[list[Setting], Sequence[Word]]:
    """Returns the options that the words start with, and the rest."""
    settings: list[Setting] = []
    position = 0
    while position < len(words) and is_option(words[position].text):
        word = words[position]
        position += 1
        for name, value in _split(word.text, syntax):
            taken: tuple[Word, ...] = (word,)
            if value is None and name not in syntax.with_value:
                value = ""
            elif value is None and position < len(words):
                value, taken = words[position].text, (word, words[position])
                position += 1
            settings.append(Setting(_SYNONYMS.get(name, name), value, taken))
    return settings, words[position:]


def read_all_options(words: Sequence[Word]) -> tuple[list[Setting], Sequence[Word]]:
    """Gives an unknown option, such as a site's plugin adds, the word after it, and reads on."""
    settings, rest = read_options(words)
    while rest and settings and not settings[-1].name and len(settings[-1].words) == 1:
        if "=" in settings[-1].words[0].text:
            break
        settings[-1] = settings[-1]._replace(words=(*settings[-1].words, rest[0]))
        more, rest = read_options(rest[1:])
        settings += more
    return settings, rest


def flag_settings(options: Iterable[Sequence[str]]) -> list[Setting]:
    """Reads the options of a request. A stray word is kept as an unknown option."""
    settings: list[Setting] = []
    rest: Sequence[Word] = [Word(word) for option in options for word in option]
    while rest:
        more, rest = read_all_options(rest)
        settings += [*more, *(Setting("", "", (stray,)) for stray in rest[:1])]
        rest = rest[1:]
    return settings


def is_option(word: str) -> bool:
    return word.startswith("-") and word not in ("-", "--")


def _split(word: str, syntax: Syntax) -> list[tuple[str, str | None]]:
    """Returns each option in the word, with its attached value or None."""
    if word.startswith("--"):
        typed, equals, value = word[2:].partition("=")
        return [(syntax.long_name(typed), value if equals else None)]
    options: list[tuple[str, str | None]] = []
    for position, letter in enumerate(word[1:], 2):
        name = syntax.letters.get(letter, "")
        if not name:
            return [("", None)]
        if name in syntax.with_value | _MAY_HAVE_A_VALUE:
            return [*options, (name, word[position:] or None)]
        options.append((name, None))
    return options
