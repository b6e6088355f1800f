"""`scontrol show node`."""

import re
from collections.abc import Mapping
from functools import lru_cache

from cluster_tui.model.command import Reply
from cluster_tui.model.node import Node, NodeState, occupancy
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean
from cluster_tui.model.units import MIB
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.parsing import parse_each
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.gres import generic_resources, node_gpus
from cluster_tui.schedulers.slurm.records import records

# Text typed by administrators follows all the keys that we read, and may look like any of them.
_FREE_TEXT = re.compile(r" (?:Reason|Comment|Extra)=")
_NEXT_KEY = r"(?=\s+(?:Reason|Comment|Extra|Instance\w+|ReservationName|Topology|TLS\w+)=|\s*\Z)"
_STAMPED_REASON = re.compile(
    rf" Reason=(.*?) \[([^\s@\]]+)@([\dT:-]+)\](.*?){_NEXT_KEY}", re.DOTALL
)
_REASON = re.compile(rf" Reason=(.*?){_NEXT_KEY}", re.DOTALL)
_COMMENT = re.compile(rf" Comment=(.*?){_NEXT_KEY}", re.DOTALL)
_PAIR = re.compile(
    r" (CPU(?:Alloc|Efctv|Tot|Load)|AvailableFeatures|Gres(?:Used)?|RealMemory|AllocMem|State"
    r"|CoreSpecCount|CPUSpecList|MemSpecLimit|ThreadsPerCore|Owner|Partitions|(?:Cfg|Alloc)TRES)"
    r"=(\S*)"
)
_NAME = re.compile(r"NodeName=(\S+)")
_LONGEST_TEXT = 4_000

# Up to 20.11 a flag is a sign after the word, and some words are abbreviated or stand for several.
_SIGNS = {
    "*": "NOT_RESPONDING",
    "$": "MAINTENANCE",
    "@": "REBOOT_REQUESTED",
    "^": "REBOOT_ISSUED",
    "#": "POWERING_UP",
    "%": "POWERING_DOWN",
    "~": "POWERED_DOWN",
    "!": "POWER_DOWN",
    "-": "PLANNED",
}
_OLD_WORDS = {
    "MAINT": "MAINTENANCE",
    "POWER": "POWERED_DOWN",
    "DRAINED": "DRAIN",
    "DRAINING": "DRAIN",
    "FAILING": "FAIL",
    "REBOOT": "REBOOT_ISSUED",
}
_HEALTHY = {"IDLE", "MIXED", "ALLOCATED", "COMPLETING", "POWER_UP", "POWER_DOWN"}
_ASLEEP = {"POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"}


def parse_nodes(reply: Reply) -> Parsed[Node]:
    return parse_each(records(reply), _node, "node")


def _node(record: str) -> Node:
    if not (name := _NAME.match(record)):
        raise KeyError("NodeName")
    end = free.start() if (free := _FREE_TEXT.search(record)) else len(record)
    fields = dict(reversed(_PAIR.findall(record, 0, end)))
    cores = _usable_cores(fields)
    allocated = numbers.count(fields["CPUAlloc"], numbers.MAX_CORES_PER_NODE)
    flags = _flags(fields["State"])
    state = _state(flags, allocated, cores)
    reason, reason_by, reason_at, comment = _notes(record[end : end + _LONGEST_TEXT])
    if state is NodeState.MIXED and (owner := values.word(fields.get("Owner", ""))):
        state, reason = NodeState.RESERVED, f"only for jobs of {owner.partition('(')[0]}"

    gres = fields.get("Gres", "")
    gpus, use_known = node_gpus(
        gres,
        fields.get("GresUsed"),
        # Most nodes have no GPU, and their ever-changing TRES would only defeat the cache.
        *(_if_gres(fields.get(key, "")) for key in ("CfgTRES", "AllocTRES")),
    )
    memory = numbers.count(fields["RealMemory"]) - numbers.count(fields.get("MemSpecLimit", "0"))
    silent = "NOT_RESPONDING" in flags or "POWERED_DOWN" in flags  # 26.05 says load 0.00 for these
    return Node(
        name=values.word(name[1]) or clean(name[1]),
        state=state,
        generic=generic_resources(gres),
        native_state=values.word(fields["State"]),
        partitions=values.words(fields.get("Partitions", "")),
        cores_total=cores,
        cores_allocated=allocated,
        memory_total=max(0, memory) * MIB,
        memory_allocated=numbers.count(fields["AllocMem"]) * MIB,
        load=None if silent else values.load(fields.get("CPULoad", "")),
        gpus=gpus,
        gpu_use_known=not allocated or (use_known and ("AllocTRES" in fields or not gpus)),
        planned="PLANNED" in flags,
        threads=_threads(fields),
        features=values.words(fields.get("AvailableFeatures", "")),
        reason=reason,
        reason_by=reason_by,
        reason_at=reason_at,
        comment=comment,
    )


def _if_gres(tres: str) -> str:
    return tres if "gres/" in tres else ""


def _usable_cores(fields: dict[str, str]) -> int:
    """Counts the CPUs less those kept for the system. From 22.05 on, Slurm does that itself."""
    if "CPUEfctv" in fields:
        return numbers.count(fields["CPUEfctv"], numbers.MAX_CORES_PER_NODE)
    threads = numbers.count(fields.get("ThreadsPerCore", "1"))
    set_aside = values.index_count(fields.get("CPUSpecList", "")) or threads * numbers.count(
        fields.get("CoreSpecCount", "0")
    )
    return max(0, numbers.count(fields["CPUTot"], numbers.MAX_CORES_PER_NODE) - set_aside)


@lru_cache(maxsize=256)
def _flags(state: str) -> frozenset[str]:
    flags = set()
    for part in state.upper().split("+"):
        bare = part.rstrip("".join(_SIGNS))
        flags.add(_OLD_WORDS.get(bare, bare))
        flags.update(_SIGNS[sign] for sign in part[len(bare) :])
    return frozenset(flags)


@lru_cache(maxsize=1_024)
def _state(flags: frozenset[str], allocated: int, cores: int) -> NodeState:
    if flags & {"DOWN", "ERROR"}:
        return NodeState.DOWN
    if flags & {"DRAIN", "FAIL", "INVALID_REG", "INVAL"}:
        return NodeState.DRAINING if allocated else NodeState.DRAINED
    if flags & {"MAINTENANCE", "REBOOT_ISSUED"}:
        return NodeState.MAINTENANCE
    if flags & {"RESERVED", "BLOCKED", "PERFCTRS"}:
        return NodeState.RESERVED
    if not flags & _HEALTHY or ("NOT_RESPONDING" in flags and not flags & _ASLEEP):
        return NodeState.UNKNOWN
    if not allocated and "PLANNED" in flags:
        return NodeState.PLANNED
    if not allocated and flags & _ASLEEP:
        return NodeState.STANDBY
    return occupancy(allocated, cores)


@lru_cache(maxsize=64)
def _notes(text: str) -> tuple[str, str, int | None, str]:
    """Returns the reason, who gave it and when, and the comment."""
    reason, by, at = "", "", None
    if found := _STAMPED_REASON.search(text):
        reason, by, at = f"{found[1]} {found[4]}", clean(found[2]), values.moment(found[3])
    elif found := _REASON.search(text):
        reason = found[1]
    comment = _COMMENT.search(text, found.end()) if found else None
    comment = comment or _COMMENT.match(text)
    return _one_line(reason), by, at, _one_line(comment[1]) if comment else ""


def _one_line(text: str) -> str:
    return values.word(" ".join(text.split()))


def _threads(fields: Mapping[str, str]) -> int:
    """Counts the CPUs of one core. A site can count just the cores, despite their threads."""
    sockets, cores, threads = (
        numbers.count(fields.get(key, "1"))
        for key in ("Sockets", "CoresPerSocket", "ThreadsPerCore")
    )
    return 1 if numbers.count(fields["CPUTot"]) == sockets * cores else max(1, threads)
