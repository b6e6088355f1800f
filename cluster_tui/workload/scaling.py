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
"""This scale makes the workload's machine as large as the whole cluster."""
OTHERS = ""
"""This class stands for all the classes that are not named."""
_MARGIN = MINUTE  # between a sleep's end and its walltime, for prologues
_LEAST_MEMORY_PER_CORE = 128 * MIB  # asking for none can mean a node's whole memory


class Routes(NamedTuple):
    """Routes map a job class to the partition and the QOS that its jobs go to."""

    partitions: Mapping[str, str]
    qos: Mapping[str, str]


class Sleeper(NamedTuple):
    """A sleeper is a job that only sleeps. `cores` and `memory` are per node."""

    job_class: str
    due: float
    seconds: int
    walltime: int
    nodes: int
    cores: int
    memory: int
    partition: str
    qos: str


class Fitted(NamedTuple):
    """A fitted workload has been scaled to one cluster."""

    sleepers: Sequence[Sleeper]
    scale: float
    cores: int
    """The nodes that the jobs may run on have this many cores in all."""
    changes: Mapping[str, int]
    """The jobs that had to be cut down are counted by the way in which they were cut."""


class _Target(NamedTuple):
    partition: Partition
    nodes: Sequence[Node]
    usual: Machine
    """This machine has the commonest size of node, and as many as one job can have."""


def fit(
    workload: Workload, snapshot: Snapshot, routes: Routes, speed: float, scale: float | None
) -> Fitted:
    """Fits the workload to a cluster.

    Without a scale, it shrinks to a smaller cluster, but never grows.
    """
    classes = dict.fromkeys(entry.job_class for entry in workload.entries)
    if unknown := {*routes.partitions, *routes.qos} - {*classes, OTHERS}:
        name = next(iter(unknown))
        choices = suggestion(name, filter(None, classes)) if any(classes) else "it has none"
        raise InputError(f"{workload.name} has no class {name}; {choices}")
    partitions = {name: _routed(routes.partitions, name) for name in classes}
    targets = {partition: _target(snapshot, partition) for partition in set(partitions.values())}
    usable = {node.name: node for target in targets.values() for node in target.nodes}
    cores = sum(node.cores_total for node in usable.values())
    filling_scale = cores / workload.machine.total_cores
    if scale is None:
        scale = min(1, filling_scale)
    elif scale == FILL:
        scale = filling_scale
    changes: Counter[str] = Counter()
    sleepers = []
    for entry in workload.entries:
        partition = partitions[entry.job_class]
        target = targets[partition]
        nodes, cores_per_node = _shape(max(1, round(entry.cores * scale)), target, changes)
        sleepers.append(
            Sleeper(
                entry.job_class,
                entry.submit / speed,
                *_times(entry, speed, target.partition, changes),
                nodes,
                cores_per_node,
                _memory(entry, workload.machine, cores_per_node, target),
                partition,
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
    members = [node for node in snapshot.nodes if partition and partition.name in node.partitions]
    nodes = [node for node in members or snapshot.nodes if node.usable and node.cores_total]
    if not nodes:
        raise RefusedError(f"{name or snapshot.name} has no node in service")
    partition = partition or Partition("")
    cores = min(multimode(node.cores_total for node in nodes))
    large_enough = [node for node in nodes if node.cores_total >= cores]
    memory = min(node.memory_total or 0 for node in large_enough)
    usual = Machine(
        min(len(large_enough), partition.max_nodes or len(large_enough)),
        min(cores, partition.max_cores_per_node or cores),
        min(memory, partition.max_memory_per_node or memory),
    )
    return _Target(partition, nodes, usual)


def _shape(wanted: int, target: _Target, changes: Counter[str]) -> tuple[int, int]:
    """Returns the fewest nodes that hold the wanted cores, and the cores on each."""
    usual = target.usual
    cores = min(wanted, usual.total_cores, target.partition.max_cores or wanted)
    if cores < wanted:
        changes["narrowed to what their partition allows"] += 1
    nodes = -(-cores // usual.cores)
    return nodes, cores // nodes


def _times(
    entry: WorkloadJob, speed: float, partition: Partition, changes: Counter[str]
) -> tuple[int, int]:
    """Returns how long the job sleeps, and its walltime."""
    longest = partition.time_limit or LONGEST_WINDOW
    seconds = max(1, round(entry.runtime / speed))
    if seconds > (most := max(longest - _MARGIN, longest // 2)):
        changes["shortened to their partition's time limit"] += 1
        seconds = most
    return seconds, min(longest, max(math.ceil(entry.limit / speed), seconds + _MARGIN))


def _memory(entry: WorkloadJob, machine: Machine, cores: int, target: _Target) -> int:
    """Returns the memory per node.

    Each core gets what it had, scaled down if these nodes have less memory.
    """
    usual = target.usual
    if usual.memory < GIB:  # the cluster does not count memory
        return 0
    per_core = entry.memory * entry.nodes / entry.cores
    if machine.memory:
        per_core *= min(1, usual.memory / usual.cores / (machine.memory / machine.cores))
    return min(usual.memory, int(max(per_core, _LEAST_MEMORY_PER_CORE) * cores)) // MIB * MIB
