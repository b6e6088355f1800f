"""Turning a workload into sleeping jobs that a real cluster can run."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import multimode
from typing import NamedTuple

from cluster_tui.model.errors import InputError, RefusedError, suggestion
from cluster_tui.model.node import Node, Partition
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import GIB, MIB, MINUTE
from cluster_tui.planning.typed_values import LONGEST_WINDOW
from cluster_tui.workload.entries import Machine, Workload, WorkloadJob

FILL = math.inf
"""As a scale: the workload's machine becomes the whole cluster."""
OTHERS = ""
"""As a class: all that are not named."""
_MARGIN = MINUTE  # between a sleep's end and its walltime, for prologues
_LEAST_MEMORY_PER_CORE = 128 * MIB  # asking for none can mean a node's whole memory


class Routes(NamedTuple):
    """By class."""

    partitions: Mapping[str, str]
    qos: Mapping[str, str]


class Sleeper(NamedTuple):
    job_class: str
    due: float
    seconds: int
    walltime: int
    nodes: int
    cores: int
    """Like `memory`, on each node."""
    memory: int
    partition: str
    qos: str


class Fitted(NamedTuple):
    sleepers: Sequence[Sleeper]
    scale: float
    cores: int
    """Of the nodes that they may run on."""
    changes: Mapping[str, int]
    """How many had to be cut down, by the way in which they were."""


class _Target(NamedTuple):
    partition: Partition
    nodes: Sequence[Node]
    usual: Machine
    """The commonest size of node, and how many of them one job can have."""


def fit(
    workload: Workload, snapshot: Snapshot, routes: Routes, speed: float, scale: float | None
) -> Fitted:
    """Without a scale, a workload shrinks to a smaller cluster, and never grows."""
    classes = dict.fromkeys(entry.job_class for entry in workload.entries)
    for name in {*routes.partitions, *routes.qos} - {*classes, OTHERS}:
        choices = suggestion(name, filter(None, classes)) if any(classes) else "it has none"
        raise InputError(f"{workload.name} has no class {name}; {choices}")
    places = {name: _routed(routes.partitions, name) for name in classes}
    targets = {place: _target(snapshot, place) for place in set(places.values())}
    cores = sum({n.name: n.cores_total for each in targets.values() for n in each.nodes}.values())
    filling = cores / workload.machine.total_cores
    scale = min(1, filling) if scale is None else filling if scale == FILL else scale
    changes: Counter[str] = Counter()
    sleepers = []
    for entry in workload.entries:
        target = targets[place := places[entry.job_class]]
        nodes, each = _shape(max(1, round(entry.cores * scale)), target, changes)
        sleepers.append(
            Sleeper(
                entry.job_class,
                entry.submit / speed,
                *_times(entry, speed, target.partition, changes),
                nodes,
                each,
                _memory(entry, workload.machine, each, target),
                place,
                _routed(routes.qos, entry.job_class),
            )
        )
    return Fitted(sleepers, scale, cores, changes)


def _routed(names: Mapping[str, str], job_class: str) -> str:
    return names.get(job_class, names.get(OTHERS, ""))


def _target(snapshot: Snapshot, name: str) -> _Target:
    known = snapshot.partition_by_name
    if name and name not in known:
        raise InputError(f"there is no partition {name}; {suggestion(name, known)}")
    partition = known.get(name) or next((p for p in snapshot.partitions if p.default), None)
    # Without a default, or through a queue that only routes, a job may land anywhere.
    own = [node for node in snapshot.nodes if partition and partition.name in node.partitions]
    if not (nodes := [node for node in own or snapshot.nodes if node.usable and node.cores_total]):
        raise RefusedError(f"{name or snapshot.name} has no node in service")
    partition = partition or Partition("")
    cores = min(multimode(node.cores_total for node in nodes))
    roomy = [node for node in nodes if node.cores_total >= cores]
    memory = min(node.memory_total or 0 for node in roomy)
    usual = Machine(
        min(len(roomy), partition.max_nodes or len(roomy)),
        min(cores, partition.max_cores_per_node or cores),
        min(memory, partition.max_memory_per_node or memory),
    )
    return _Target(partition, nodes, usual)


def _shape(wanted: int, target: _Target, changes: Counter[str]) -> tuple[int, int]:
    """On as few nodes as it takes."""
    usual = target.usual
    cores = min(wanted, usual.total_cores, target.partition.max_cores or wanted)
    if cores < wanted:
        changes["narrowed to what their partition allows"] += 1
    nodes = -(-cores // usual.cores)
    return nodes, cores // nodes


def _times(
    entry: WorkloadJob, speed: float, partition: Partition, changes: Counter[str]
) -> tuple[int, int]:
    longest = partition.time_limit or LONGEST_WINDOW
    seconds = max(1, round(entry.runtime / speed))
    if seconds > (most := max(longest - _MARGIN, longest // 2)):
        changes["shortened to their partition's time limit"] += 1
        seconds = most
    return seconds, min(longest, max(math.ceil(entry.limit / speed), seconds + _MARGIN))


def _memory(entry: WorkloadJob, machine: Machine, cores: int, target: _Target) -> int:
    """For each core what the job had, or less in proportion if these nodes have less."""
    usual = target.usual
    if usual.memory < GIB:  # the site does not count it
        return 0
    per_core = entry.memory * entry.nodes / entry.cores
    if machine.memory:
        per_core *= min(1, usual.memory / usual.cores / (machine.memory / machine.cores))
    return min(usual.memory, int(max(per_core, _LEAST_MEMORY_PER_CORE) * cores)) // MIB * MIB
