"""Single values as PBS prints them. Anything else is a ValueError."""

import re
from collections.abc import Iterator, Mapping
from datetime import tzinfo

from cluster_tui.model.job import Share
from cluster_tui.model.text import word
from cluster_tui.schedulers import numbers

_SIZE = re.compile(r"(\d{1,20})([kmgtp]?)([bw]?)", re.ASCII | re.IGNORECASE)
_WORD_BYTES = 8


def size(text: str | None) -> int | None:
    if not text or text[0] in "@<":  # borrowed from another vnode, or <various>
        return None
    if not (match := _SIZE.fullmatch(text.strip())):
        raise ValueError(f"{text[:20]!r} is not a size")
    unit = _WORD_BYTES if match[3].lower() == "w" else 1
    return int(match[1]) * unit << 10 * " kmgtp".index(match[2].lower() or " ")


def amount(text: str | None, most: int = 2**32) -> int:
    return 0 if not text or text[0] in "@<" else numbers.count(text.strip(), most)


def duration(text: str | None) -> int | None:
    return numbers.clock_seconds(text.strip()) if text else None


def moment(text: str | None, zone: tzinfo | None) -> int | None:
    if not (text := (text or "").strip()):
        return None
    if text.isdigit():
        return numbers.epoch(int(text))
    return numbers.calendar_time(text, zone)


def slot_numbers(text: str) -> Iterator[int]:
    """Yields the numbers in a list such as 0-3,8."""
    for part in text.split(","):
        first, _, last = part.strip().partition("-")
        most = numbers.MAX_CORES_PER_NODE
        yield from range(numbers.count(first, most), numbers.count(last or first, most) + 1)


def vnode_shares(text: str) -> Iterator[tuple[str, dict[str, str]]]:
    """Yields each vnode of (a[0]:ncpus=8+a[1]:ncpus=2)+(b:ncpus=4), with what is taken of it."""
    for part in text.replace("(", "").replace(")", "").split("+"):
        name, *resources = part.strip().split(":")
        if resources:
            yield name, dict(resource.partition("=")[::2] for resource in resources)


def host_shares(text: str, hosts: Mapping[str, str]) -> dict[str, Share]:
    """Adds up the vnodes' shares by host."""
    found: dict[str, Share] = {}
    for vnode, taken in vnode_shares(text):
        before = found.get(host := host_of(vnode, hosts), Share(0, 0))
        found[host] = Share(
            before.cores + amount(taken.get("ncpus")),
            before.gpus + amount(taken.get("ngpus")),
            memory=before.memory + (size(taken.get("mem")) or 0),
        )
    return found


def host_of(vnode: str, hosts: Mapping[str, str]) -> str:
    return hosts.get(vnode) or word(vnode.partition("[")[0])
