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
    """Returns each name in a host list. Raises ValueError if it is malformed or too long."""
    if "[" not in text:
        return tuple(sys.intern(name) for name in text.split(",") if name)
    try:
        _charge_to_limits(sum(map(_count_names, _PART.findall(text))))
        return tuple(map(sys.intern, hostlist.expand_hostlist(text)))
    except (hostlist.BadHostlist, RecursionError) as error:
        raise ValueError(f"bad host list {text[:40]!r}") from error


@contextmanager
def one_reply() -> Iterator[None]:
    """Limits the total number of names in all the lists that are expanded within the block."""
    token = _names_left.set(MOST_IN_A_REPLY)
    try:
        yield
    finally:
        _names_left.reset(token)


def _count_names(part: str) -> int:
    """Counts the names that one part of a list stands for, without making them."""
    brackets = [[span.split("-") for span in text.split(",")] for text in _BRACKETS.findall(part)]
    digits = sum(max(len(end) for ends in ranges for end in ends) for ranges in brackets)
    if len(_BRACKETS.sub("", part)) + digits > _LONGEST_NAME:
        raise ValueError(f"a host's name can have {_LONGEST_NAME} characters at most")
    try:
        return prod(
            sum(abs(int(ends[-1]) - int(ends[0])) + 1 for ends in ranges) for ranges in brackets
        )
    except ValueError:
        raise hostlist.BadHostlist from None


def _charge_to_limits(count: int) -> None:
    if count > MOST_HOSTS:
        raise ValueError(f"a host list can name {MOST_HOSTS:,} hosts at most")
    if (left := _names_left.get()) is not None:
        if count > left:
            raise UnreadableError(f"its host lists name over {MOST_IN_A_REPLY:,} hosts in all")
        _names_left.set(left - count)


@lru_cache(maxsize=1024)
def compress_hosts(names: tuple[str, ...]) -> str:
    """Returns a host list for display: without domains, and without names that do not fit one."""
    return str(hostlist.collect_hostlist(list(map(short_name, names)), silently_discard_bad=True))


def host_list(names: tuple[str, ...]) -> str:
    """Returns a host list for a command: with the domains, and with no name left out."""
    try:
        return str(hostlist.collect_hostlist(list(names)))
    except hostlist.BadHostlist:
        return ",".join(names)


def short_name(host: str) -> str:
    """Returns the host's name without its domain. An IP address stays whole."""
    first = host.partition(".")[0]
    return host if first.isdigit() else first
