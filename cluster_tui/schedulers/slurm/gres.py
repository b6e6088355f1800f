"""GPUs, from Slurm's two accounts of them.

GRES strings (gpu:a100:4(S:0-1),shard:8) are always complete. TRES strings
(cpu=8,gres/gpu=2,gres/gpu:a100=2) hold only what the site tracks, which may be no GPUs at all.
"""

import math
import re
from collections import Counter
from functools import lru_cache
from typing import NamedTuple

from cluster_tui.model.limits import GENERIC
from cluster_tui.model.node import Gpus
from cluster_tui.schedulers.numbers import MAX_GPUS_PER_NODE
from cluster_tui.schedulers.slurm import values

_SHARED_KINDS = ("shard", "mps")
_ENTRY = re.compile(r"([^,(]+)(?:\(([^)]*)\))?")  # commas occur inside the parentheses
_COUNT = re.compile(r"\d+[KMGTP]?", re.ASCII)
_DEVICE_USE = re.compile(r"(-|\d+)/\d+")


class Gres(NamedTuple):
    kind: str
    type: str
    number: int
    detail: str


class Tres(NamedTuple):
    memory: int | None
    gpus: dict[str, int]
    """The count of each type. The key "" counts all GPUs, the typed ones included."""
    shards: int
    billing: int
    generic: tuple[tuple[str, int], ...]


@lru_cache(maxsize=4_096)
def parse_gres(text: str) -> tuple[Gres, ...]:
    """Reads requests too, which each release spells anew: gpu:2, gres:gpu:2, gres/gpu=2."""
    entries = []
    for body, detail in _ENTRY.findall(values.word(text).replace(":(null)", "")):
        body = body.removeprefix("gres:").removeprefix("gres/").replace("=", ":")
        kind, *rest = body.replace(":no_consume", "").split(":")
        count = values.amount(rest.pop()) if rest and _COUNT.fullmatch(rest[-1]) else 1
        entries.append(Gres(kind, values.word(":".join(rest)), count, detail))
    return tuple(entries)


@lru_cache(maxsize=4_096)
def parse_tres(text: str) -> Tres:
    amounts = dict(item.partition("=")[::2] for item in values.words(text))
    gpus = {
        values.word(key.partition(":")[2]): values.amount(value)
        for key, value in amounts.items()
        if key.partition(":")[0] == "gres/gpu"
    }
    if gpus:
        gpus.setdefault("", sum(gpus.values()))
    memory = values.amount(amounts["mem"], unit="M") if "mem" in amounts else None
    shards, billing = (values.amount(amounts.get(key, "0")) for key in ("gres/shard", "billing"))
    generic = tuple(
        (key, values.amount(value))
        for key, value in amounts.items()
        if key.startswith(GENERIC) and key.partition(":")[0] != "gres/gpu"
    )
    return Tres(memory, gpus, shards, billing, generic)


@lru_cache(maxsize=4_096)
def generic_resources(text: str) -> tuple[tuple[str, int], ...]:
    """Returns what a GRES string has besides GPUs, under the names that limits have for it."""
    found: Counter[str] = Counter()
    for entry in (entry for entry in parse_gres(text) if entry.kind not in ("gpu", "none")):
        for name in {entry.kind, f"{entry.kind}:{entry.type}".removesuffix(":")}:
            found[GENERIC + name] += entry.number
    return tuple(sorted(found.items()))


@lru_cache(maxsize=4_096)
def node_gpus(
    gres: str, gres_used: str | None, configured_tres: str, allocated_tres: str
) -> tuple[tuple[Gpus, ...], bool]:
    """Returns a node's GPUs by type, and whether the record reports how many are in use."""
    offered = parse_gres(gres)
    tracked = parse_tres(configured_tres).gpus
    totals = _by_type(offered, "gpu") or Counter(_split_by_type(tracked))
    if totals.total() > MAX_GPUS_PER_NODE:
        raise ValueError(f"more than {MAX_GPUS_PER_NODE:,} GPUs on one node")
    if gres_used is None:
        allocated = parse_tres(allocated_tres)
        in_use = [Gres("gpu", *entry, "") for entry in _split_by_type(allocated.gpus).items()]
        in_use.append(Gres("shard", "", allocated.shards, ""))
    else:
        in_use = list(parse_gres(gres_used))

    # A type that TRES tracks has all its use under its own name.
    taken = _spread(_by_type(in_use, "gpu"), totals, last=set(tracked))
    lending: Counter[str] = Counter()
    for entry in in_use:
        if entry.kind in _SHARED_KINDS and entry.number:
            lending[entry.type] += _devices_lending(entry, offered, totals)
    shared = _spread(lending, totals - taken, last=set())
    gpus = tuple(Gpus(name, total, taken[name], shared[name]) for name, total in totals.items())
    return gpus, gres_used is not None or bool(tracked) or not gpus


def _by_type(entries: list[Gres] | tuple[Gres, ...], kind: str) -> Counter[str]:
    counts: Counter[str] = Counter()
    for entry in entries:
        if entry.kind == kind and entry.number:
            counts[entry.type] += entry.number
    return counts


def _split_by_type(gpus: dict[str, int]) -> dict[str, int]:
    """Turns the TRES total into the part of it that has no type."""
    typed = {name: count for name, count in gpus.items() if name}
    rest = gpus.get("", 0) - sum(typed.values())
    return typed | {"": rest} if rest > 0 else typed


def _spread(counts: Counter[str], room: Counter[str], last: set[str]) -> Counter[str]:
    """Fits the counts into each type's room. Those of no known type go where room is left."""
    placed = counts & room
    rest = counts.total() - placed.total()
    for name in sorted(room, key=last.__contains__):
        extra = min(rest, room[name] - placed[name])
        placed[name] += extra
        rest -= extra
    return placed


def _devices_lending(used: Gres, offered: tuple[Gres, ...], gpus: Counter[str]) -> int:
    if used.detail.startswith("IDX:"):  # up to 22.05: the devices themselves
        return values.index_count(used.detail.removeprefix("IDX:"))
    if uses := _DEVICE_USE.findall(used.detail):  # later: shards in use on each device
        return sum(use not in ("-", "0") for use in uses)
    # Only a number of shards: they fill at least this many devices.
    shards = _by_type(offered, used.kind)
    capacity = shards[used.type] or shards.total() or used.number
    return math.ceil(used.number * (gpus[used.type] or gpus.total()) / capacity)


class GpuRequest(NamedTuple):
    gpus: int
    types: tuple[str, ...]
    shards: int


@lru_cache(maxsize=4_096)
def job_gpus(tres: str, requests: tuple[tuple[str, int], ...]) -> GpuRequest:
    """Reads a job's GPUs from its TRES, or else from its requests, each with its multiplier."""
    counted = parse_tres(tres)
    types = dict.fromkeys(counted.gpus)
    gpus = shards = 0
    for text, times in requests:
        entries = parse_gres(text)
        asked = _by_type(entries, "gpu")
        types |= dict.fromkeys(asked)
        # --gpus=8 with --gpus-per-node=4 is one request, said twice.
        gpus = max(gpus, asked.total() * times)
        shards = max(shards, _by_type(entries, "shard").total() * times)
    gpus = max(gpus, counted.gpus.get("", 0))
    return GpuRequest(gpus, tuple(filter(None, types)), counted.shards or shards)
