"""A workload, whatever file it came from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cluster_tui.model.errors import InputError
from cluster_tui.model.units import DAY

MOST_JOBS = 2_000_000
LONGEST = 36_500 * DAY
"""Of any time in a workload."""
MOST_NODES = 100_000


class WorkloadJob(NamedTuple):
    """One job. Times are seconds, `submit` from the workload's start."""

    name: str
    user: str
    job_class: str
    submit: float
    runtime: float
    limit: float
    cores: int
    """In all."""
    nodes: int = 0
    """0 if its cores may lie anywhere."""
    memory: int = 0
    """On each node."""

    def shape(self, cores_per_node: int) -> tuple[int, int]:
        """Its nodes, and its cores on each."""
        nodes = self.nodes or -(-self.cores // cores_per_node)
        return nodes, -(-self.cores // nodes)


class Machine(NamedTuple):
    nodes: int
    cores: int
    """Like `memory`, of each node."""
    memory: int = 0

    @property
    def total_cores(self) -> int:
        return self.nodes * self.cores

    def holds(self, entry: WorkloadJob) -> bool:
        nodes, cores = entry.shape(self.cores)
        return nodes <= self.nodes and cores <= self.cores and entry.memory <= self.memory


class Workload(NamedTuple):
    name: str
    entries: Sequence[WorkloadJob]
    """In order of submission."""
    machine: Machine
    """It has no nodes if the file names none."""
    skipped: Mapping[str, int]
    """By reason."""

    @property
    def pooled(self) -> bool:
        """Its jobs count processors, and do not care about nodes."""
        return not self.entries[0].nodes

    def on(self, machine: Machine) -> "Workload":
        """Without the jobs that could never start there."""
        if not machine.nodes:
            raise InputError(
                f"{self.name} names no machine size: add a line such as '; MaxProcs: 128'"
            )
        if machine.nodes > MOST_NODES and not self.pooled:
            raise InputError(f"a simulated machine has up to {MOST_NODES:,} nodes")
        kept = list(filter(machine.holds, self.entries))
        if not kept:
            raise InputError(f"every job of {self.name} is larger than the machine")
        lost = len(self.entries) - len(kept)
        skipped = {**self.skipped, "larger than the machine": lost} if lost else self.skipped
        return Workload(self.name, kept, machine, skipped)

    def between(self, start: float, most: int | None) -> "Workload":
        """The first jobs from that time on, which becomes its start."""
        later = [entry for entry in self.entries if entry.submit >= start][:most]
        if not later:
            raise InputError(f"{self.name} has no job that late")
        shift = later[0].submit if start else 0
        return self._replace(entries=[e._replace(submit=e.submit - shift) for e in later])
