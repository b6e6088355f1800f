"""A workload in place of the demo's own users, on the workload's machine."""

import math

from cluster_tui.model.node import Partition
from cluster_tui.model.units import GIB, format_duration
from cluster_tui.schedulers.demo.scenario import Family, JobKind
from cluster_tui.schedulers.demo.traffic import Traffic
from cluster_tui.workload.entries import Machine, Workload
from cluster_tui.workload.simulator import Resources

_PARTITION = "batch"
_MOST_NODES = 512  # the simulator looks at each of them for each job that waits
_GIGABYTES_PER_CORE = 4  # where the workload names no memory


class Playback(Traffic):
    partitions = (Partition(_PARTITION, default=True),)

    def __init__(self, start: int, workload: Workload) -> None:
        """Plays the workload so that its first job is submitted at `start`."""
        machine = _regrouped(workload.machine) if workload.pooled else workload.machine
        gigabytes = math.ceil(machine.memory / GIB) or machine.cores * _GIGABYTES_PER_CORE
        numbers = range(1, machine.nodes + 1)
        self._family = Family("node", numbers, _PARTITION, machine.cores, gigabytes, ())
        super().__init__(start, [self._family])
        self._start, self._workload = start, workload
        self._played = 0

    def advance(self, until: int) -> None:
        entries, family = self._workload.entries, self._family
        while self._played < len(entries):
            entry = entries[self._played]
            if (moment := self._start + round(entry.submit)) > until:
                break
            if moment > self.simulator.now:
                super().advance(moment)
            nodes, cores = entry.shape(family.cores)
            kind = JobKind(entry.name, entry.user, family, (), (), 0, (), qos=entry.job_class)
            times = (max(1, math.ceil(seconds)) for seconds in (entry.limit, entry.runtime))
            self.last_number += 1
            self.add_task(kind, 1, nodes, Resources(cores, entry.memory), *times)
            self._played += 1
        super().advance(until)

    def progress(self) -> str:
        workload, played = self._workload, format_duration(self.simulator.now - self._start)
        if self._played == len(workload.entries) and not self.tickets:
            return f"{workload.name} has played to its end"
        counts = f"{self._played:,} of {len(workload.entries):,} jobs submitted"
        return f"Playing {workload.name} · {played} in · {counts}"


def _regrouped(machine: Machine) -> Machine:
    """Returns a machine with the same cores, on fewer nodes if it has very many."""
    total = machine.total_cores
    nodes = next(n for n in range(min(machine.nodes, _MOST_NODES), 0, -1) if not total % n)
    return Machine(nodes, total // nodes)
