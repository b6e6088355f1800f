"""The filter: its syntax, and the terms that flags and searches add to it."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from cluster_tui.model.errors import suggestion
from cluster_tui.model.hosts import expand_hosts
from cluster_tui.model.pattern import AtLeast, Matcher, Names, Pattern, PatternError


class FilterField(Enum):
    USER = auto()
    ACCOUNT = auto()
    GROUP = auto()  # the one that the job runs under
    MEMBERSHIP = auto()  # any Unix group of the job's user
    ID = auto()
    FULL_ID = auto()  # with the server's name, which would match too much as a pattern
    NAME = auto()
    NODE = auto()
    PARTITION = auto()
    STATE = auto()
    GPU = auto()
    FEATURE = auto()
    FREE = auto()
    CLUSTER = auto()


_ANY_GROUP = (FilterField.GROUP, FilterField.MEMBERSHIP)
BARE_FIELDS = (
    FilterField.USER,
    FilterField.ACCOUNT,
    FilterField.GROUP,
    FilterField.ID,
    FilterField.NAME,
    FilterField.NODE,
)
_SEARCHED = (FilterField.USER, FilterField.ACCOUNT, *_ANY_GROUP, FilterField.ID, FilterField.NODE)
PREFIXES = {
    "user": (FilterField.USER,),
    "account": (FilterField.ACCOUNT,),
    "group": _ANY_GROUP,
    "partition": (FilterField.PARTITION,),
    "state": (FilterField.STATE,),
    "node": (FilterField.NODE,),
    "name": (FilterField.NAME,),
    "id": (FilterField.ID,),
    "gpu": (FilterField.GPU,),
    "feature": (FilterField.FEATURE,),
    "free": (FilterField.FREE,),
    "cluster": (FilterField.CLUSTER,),
}
SAVED = "saved"
_TERM = re.compile(r"(!?)(?:([A-Za-z]+):)?(.*)")

_AMOUNT = re.compile(r"(.+?)(?:(>=?)(\d{0,9}))?$")
_ARRAY_ID = re.compile(r"\d+_?\[[^]]*\]\S*")
_HOST_LIST = re.compile(r"[\w-]+\[\d{1,9}[-,][\d,-]{0,500}\d\][\w-]*")

Test = tuple[FilterField, Matcher]


class Term(NamedTuple):
    """A term matches if any of its tests does."""

    tests: tuple[Test, ...]
    negated: bool = False


@dataclass(frozen=True)
class Filter:
    terms: tuple[Term, ...] = ()
    """All terms must match."""
    partitions: tuple[str, ...] = ()
    """If any partitions are named, nothing outside them is shown."""
    ignored: Pattern | None = None
    """The grid leaves out the partitions that match this, unless they are named."""

    @property
    def needs_memberships(self) -> bool:
        return any(
            field is FilterField.MEMBERSHIP for term in self.terms for field, _ in term.tests
        )


def parse_filter(
    text: str, saved: Mapping[str, str] | None = None, bare: Sequence[FilterField] = BARE_FIELDS
) -> tuple[Term, ...]:
    """Parses the text of a filter.

    `saved` has the filters that saved:NAME stands for. A term without a prefix searches the fields
    in `bare`.
    """
    terms: list[Term] = []
    for word in text.split():
        negated, prefix, source = _TERM.findall(word)[0]
        if prefix.lower() == SAVED:
            terms += _saved_terms(source, saved, negated=bool(negated))
            continue
        if prefix and prefix.lower() not in PREFIXES:
            known = (f"{name}:" for name in (*PREFIXES, SAVED))
            raise PatternError(f"{prefix}: is not a field; {suggestion(prefix, known)}")
        if source:  # a lone "!" or "user:" is a term still being typed
            fields = PREFIXES[prefix.lower()] if prefix else bare
            terms.append(Term(_tests(fields, source), bool(negated)))
    return tuple(terms)


def _saved_terms(name: str, saved: Mapping[str, str] | None, *, negated: bool) -> tuple[Term, ...]:
    if saved is None:
        raise PatternError("a saved filter cannot hold another")
    if negated:
        raise PatternError("a saved filter cannot be negated")
    if not saved:
        raise PatternError("no filter is saved; name some under [filters] in the settings")
    name = name.lower().replace("-", "_")
    if name and name not in saved:
        raise PatternError(f"no filter is saved as {name}; {suggestion(name, saved)}")
    return parse_filter(saved.get(name, ""))


def search_terms(
    patterns: Sequence[str], groups: Sequence[str] = (), accounts: Sequence[str] = ()
) -> tuple[Term, ...]:
    """Searches as gnodes does: a pattern must match a whole string, and one match is enough."""
    tests: list[Test] = []
    kinds = (patterns, _SEARCHED), (groups, _ANY_GROUP), (accounts, (FilterField.ACCOUNT,))
    for sources, fields in kinds:
        for source in sources:
            tests += _tests(fields, source, whole=True)
    return (Term(tuple(tests)),) if tests else ()


def user_term(user: str) -> Term:
    return Term(((FilterField.USER, Names(frozenset({user}))),))


def exact_filter(prefix: str, value: str) -> str:
    """Returns the filter text that matches exactly this value."""
    escaped = re.sub(r"[][\\.^$*+?{}|()]", r"\\\g<0>", value).replace(" ", r"\s")
    return f"{prefix}:^{escaped}$"


def _tests(fields: Sequence[FilterField], source: str, *, whole: bool = False) -> tuple[Test, ...]:
    """Ids and host lists copied from the screen mean themselves, whatever they mean as patterns."""
    if FilterField.FREE in fields:
        name, sign, count = _AMOUNT.findall(source)[0]
        least = int(count or 0)
        if sign == ">":
            least += 1
        return ((FilterField.FREE, AtLeast(Pattern(name), least)),)
    tests: list[Test] = []
    if FilterField.ID in fields and source[:1].isdigit() and not source.isalnum():
        tests += [
            (field, Names(frozenset({source}))) for field in (FilterField.ID, FilterField.FULL_ID)
        ]
    is_literal = FilterField.ID in fields and bool(_ARRAY_ID.fullmatch(source))
    if FilterField.NODE in fields and _HOST_LIST.fullmatch(source):
        with suppress(ValueError):
            tests.append((FilterField.NODE, Names(frozenset(expand_hosts(source)))))
            is_literal = True
    try:
        pattern = Pattern(source, whole=whole)
    except PatternError:
        if is_literal:  # cpu[01-02] and 11[] are not valid patterns
            return tuple(tests)
        raise
    return (*tests, *((field, pattern) for field in fields))
