"""Host lists such as cpu[01-04],gpu1."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import lru_cache
from math import prod

import hostlist

from cluster_tui.model.errors import UnreadableError

MOST_HOSTS = 100_000
MOST_IN_A_REPLY = 3_000_000
_LONGEST_NAME = 255
_PART = re.compile(r"(?:[^,\[]+|\[[^\]]*\]?)+")
_BRACKETS = re.compile(r"\[([^\]]*)\]")
_names_left: ContextVar[int | None] = ContextVar("names_left", default=None)


@lru_cache(maxsize=32_768)
def expand_hosts(text: str) -> tuple[str, ...]:
    """Raises ValueError for a malformed list, or one of too many names."""
    if "[" not in text:
        return tuple(sys.intern(name) for name in text.split(",") if name)
    try:
        _spend(sum(map(_size, _PART.findall(text))))
        return tuple(map(sys.intern, hostlist.expand_hostlist(text)))
    except (hostlist.BadHostlist, RecursionError) as error:
        raise ValueError(f"bad host list {text[:40]!r}") from error


@contextmanager
def one_reply() -> Iterator[None]:
    """Within it, all the lists together have a limit too."""
    token = _names_left.set(MOST_IN_A_REPLY)
    try:
        yield
    finally:
        _names_left.reset(token)


def _size(part: str) -> int:
    """How many names it stands for, without making them."""
    lists = [[each.split("-") for each in found.split(",")] for found in _BRACKETS.findall(part)]
    digits = sum(max(len(end) for ends in ranges for end in ends) for ranges in lists)
    if len(_BRACKETS.sub("", part)) + digits > _LONGEST_NAME:
        raise ValueError(f"a host's name can have {_LONGEST_NAME} characters at most")
    try:
        return prod(sum(abs(int(e[-1]) - int(e[0])) + 1 for e in ranges) for ranges in lists)
    except ValueError:
        raise hostlist.BadHostlist from None


def _spend(names: int) -> None:
    if names > MOST_HOSTS:
        raise ValueError(f"a host list can name {MOST_HOSTS:,} hosts at most")
    if (left := _names_left.get()) is not None:
        if names > left:
            raise UnreadableError(f"its host lists name over {MOST_IN_A_REPLY:,} hosts in all")
        _names_left.set(left - names)


@lru_cache(maxsize=1024)
def compress_hosts(names: tuple[str, ...]) -> str:
    return str(hostlist.collect_hostlist(list(map(short_name, names)), silently_discard_bad=True))


def host_list(names: tuple[str, ...]) -> str:
    """For a command: with their domains, and none left out."""
    try:
        return str(hostlist.collect_hostlist(list(names)))
    except hostlist.BadHostlist:
        return ",".join(names)


def short_name(host: str) -> str:
    """Without its domain. An address has none."""
    first = host.partition(".")[0]
    return host if first.isdigit() else first
