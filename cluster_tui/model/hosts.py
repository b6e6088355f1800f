"""Host lists such as cpu[01-04],gpu1."""

import sys
from functools import lru_cache

import hostlist


@lru_cache(maxsize=32_768)
def expand_hosts(text: str) -> tuple[str, ...]:
    """Raises ValueError for a malformed list, or a range of over 100,000 names."""
    if "[" not in text:
        return tuple(sys.intern(name) for name in text.split(",") if name)
    try:
        return tuple(map(sys.intern, hostlist.expand_hostlist(text)))
    except (hostlist.BadHostlist, RecursionError) as error:
        raise ValueError(f"bad host list {text[:40]!r}") from error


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
