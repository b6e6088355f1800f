"""A workload, whatever file it came from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from cluster_tui.model.errors import InputError
from cluster_tui.model.units import DAY

MOST_JOBS = 2_000_000
LONGEST = 36_500 * DAY
"""No time in a workload may exceed this."""
MOST_NODES = 100_000


class WorkloadJob(NamedTuple):
    """This is one job of a workload.

    Times are seconds, and `submit` counts from the workload's start.
    """

    name: str
    user: str
    job_class: str
    submit: float
    runtime: float
    limit: float
    cores: int
    """The cores are the total over all nodes."""
    nodes: int = 0
    """The count is 0 if the job's cores may lie on any nodes."""
    memory: int = 0
    """The memory is in bytes per node."""

    def shape(self, cores_per_node: int) -> tuple[int, int]:
        """Returns how many nodes the job takes, and how many cores on each."""
        nodes = self.nodes or -(-self.cores // cores_per_node)
        return nodes, -(-self.cores // nodes)


class Machine(NamedTuple):
    """A machine has identical nodes. `cores` and `memory` are per node."""

    nodes: int
    cores: int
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
    """The jobs are in order of submission."""
    machine: Machine
    """The machine has no nodes if the file names none."""
    skipped: Mapping[str, int]
    """The jobs that were left out are counted by reason."""

    @property
    def pooled(self) -> bool:
        """Returns whether the jobs only count processors, and do not care about nodes."""
        return not self.entries[0].nodes

    def on(self, machine: Machine) -> "Workload":
        """Returns the workload on this machine, without the jobs that could never start there."""
        if not machine.nodes:
            raise InputError(
                f"{self.name} names no machine size: add a line such as '; MaxProcs: 128'"
            )
        if machine.nodes > MOST_NODES and not self.pooled:
            raise InputError(f"a simulated machine has up to {MOST_NODES:,} nodes")
        kept = list(filter(machine.holds, self.entries))
        if not kept:
            raise InputError(f"every job of {self.name} is larger than the machine")
        too_large = len(self.entries) - len(kept)
        skipped = (
            {**self.skipped, "larger than the machine": too_large} if too_large else self.skipped
        )
        return Workload(self.name, kept, machine, skipped)

    def between(self, start: float, most: int | None) -> "Workload":
        """Returns at most `most` jobs from `start` on.

        Unless `start` is 0, the times are shifted so that the first job is submitted at 0.
        """
        later = [entry for entry in self.entries if entry.submit >= start][:most]
        if not later:
            raise InputError(f"{self.name} has no job that late")
        shift = later[0].submit if start else 0
        return self._replace(
            entries=[entry._replace(submit=entry.submit - shift) for entry in later]
        )
