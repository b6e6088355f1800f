"""How much a job asks for, in all the ways in which a script can say it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil

from cluster_tui.model.text import counted
from cluster_tui.model.units import GIB, MIB
from cluster_tui.planning.spec import JobSpec


@dataclass(frozen=True)
class Size:
    """A zero means that nothing is said. Unlike a `JobSpec`, it can leave the nodes open."""

    nodes: int = 0
    most_nodes: int = 0
    """With this, `nodes` is the lower end of a range."""
    total_tasks: int = 0
    tasks_per_node: int = 0
    cores_per_task: int = 0
    cores_per_gpu: int = 0
    least_cores_per_node: int = 0
    memory_per_node: int = 0
    memory_per_core: int = 0
    memory_per_gpu: int = 0
    all_memory: bool = False
    memory_cap: int = 0
    """Each slot may use this much, though the scheduler sets none aside for it."""
    gpus_per_node: int = 0
    gpus_per_task: int = 0
    total_gpus: int = 0
    gpu_type: str = ""
    exclusive: bool = False

    @classmethod
    def of(cls, spec: JobSpec) -> "Size":
        return cls(
            nodes=spec.node_count,
            tasks_per_node=spec.tasks,
            cores_per_task=spec.cores,
            memory_per_node=spec.memory,
            gpus_per_node=spec.gpus,
            gpu_type=spec.gpu_type,
            exclusive=spec.exclusive,
        )

    @property
    def node_counts(self) -> range:
        """Returns the numbers of nodes that the scheduler may give the job."""
        if self.nodes:
            least, most = self.nodes, max(self.nodes, self.most_nodes)
        elif self.total_tasks and self.tasks_per_node:
            least = most = ceil(self.total_tasks / self.tasks_per_node)
        elif self.total_gpus and self.gpus_per_node:
            least = most = ceil(self.total_gpus / self.gpus_per_node)
        else:
            least, most = 1, self.total_tasks or self.total_gpus or 1
        if self.total_tasks:  # each node has a task
            least, most = min(least, self.total_tasks), min(most, self.total_tasks)
        return range(least, most + 1)

    def tasks(self, nodes: int) -> int:
        """Returns the total on so many nodes, as do `cores`, `gpus` and `memory`."""
        if self.total_tasks:
            return self.total_tasks
        if self.gpus_per_task and self.total_gpus:
            return max(1, self.total_gpus // self.gpus_per_task)
        return nodes * (self.tasks_per_node or 1)

    def gpus(self, nodes: int) -> int:
        per_task = self.gpus_per_task * self.tasks(nodes)
        return self.total_gpus or self.gpus_per_node * nodes or per_task

    def cores(self, nodes: int) -> int:
        for_tasks = self.tasks(nodes) * (self.cores_per_task or 1)
        for_gpus = self.cores_per_gpu * self.gpus(nodes)
        return max(for_tasks, for_gpus, self.least_cores_per_node * nodes)

    def memory(self, nodes: int) -> int:
        return (
            self.memory_per_node * nodes
            or self.memory_per_core * self.cores(nodes)
            or self.memory_per_gpu * self.gpus(nodes)
        )

    def spread_over(self, nodes: int) -> JobSpec:
        """Returns what the fullest node needs if the job is spread evenly."""
        return self._one_node(
            ceil(self.tasks(nodes) / nodes), ceil(self.gpus(nodes) / nodes), nodes
        )

    def least_on(self, nodes: int) -> JobSpec:
        """Returns what each node needs at least, however the scheduler spreads the job."""
        if self.node_counts[-1] == 1:
            return self.spread_over(1)
        is_even = self.tasks(nodes) == nodes * self.tasks_per_node
        tasks = self.tasks_per_node if is_even else 1
        gpus = self.gpus_per_node or self.gpus_per_task * tasks or min(1, self.total_gpus // nodes)
        return self._one_node(tasks, gpus, nodes)

    def _one_node(self, tasks: int, gpus: int, nodes: int) -> JobSpec:
        gpus = max(gpus, self.gpus_per_task * tasks)
        cores = max(
            tasks * (self.cores_per_task or 1), gpus * self.cores_per_gpu, self.least_cores_per_node
        )
        memory = self.memory_per_node or self.memory_per_core * cores or self.memory_per_gpu * gpus
        return JobSpec(
            nodes=nodes,
            cores=cores if cores > 1 else 0,
            memory=ceil(memory / MIB) * MIB,
            gpus=gpus,
            gpu_type=self.gpu_type if gpus else "",
            exclusive=self.exclusive or self.all_memory,
        )

    def totals(self) -> list[str]:
        """Words the nodes, cores, GPUs and memory of the whole job."""
        least, most = self.node_counts[0], self.node_counts[-1]

        def total(amount: Callable[[int], int], spell: Callable[[int], str]) -> str:
            if amount(least) == amount(most):
                return spell(amount(least))
            return f"{spell(amount(least) // least)} on each"

        noun = "whole node" if self.exclusive else "node"
        words = [counted(least, noun) if least == most else f"{least} to {counted(most, noun)}"]
        if not self.exclusive or self.cores(least) > least:
            words.append(total(self.cores, lambda cores: counted(cores, "core")))
        if self.gpus(least):
            kind = f"{self.gpu_type} GPU".lstrip()
            words.append(total(self.gpus, lambda gpus: counted(gpus, kind)))
        if self.memory(least):
            words.append(total(self.memory, spell_memory))
        elif self.memory_cap:
            words.append(f"at most {spell_memory(self.memory_cap)} a slot")
        else:
            words.append("all memory" if self.all_memory else "default memory")
        return words

    def texts(self) -> dict[str, str]:
        """Returns what is said about each field of the form, in the form's own terms."""
        nodes = f"{self.nodes}-{self.most_nodes}" if self.most_nodes > self.nodes else self.nodes
        gpus = _first(
            (self.total_gpus, "{} in all"),
            (self.gpus_per_node, "{}"),
            (self.gpus_per_task, "{} a task"),
        )
        memory = _first(
            (self.all_memory, "all"),
            (spell_memory(self.memory_per_node), "{}"),
            (spell_memory(self.memory_per_core), "{} a core"),
            (spell_memory(self.memory_per_gpu), "{} a GPU"),
        )
        tasks = _first((self.tasks_per_node, "{}"), (self.total_tasks, "{} in all"))
        if self.tasks_per_node and self.total_tasks not in (0, self.nodes * self.tasks_per_node):
            tasks += f", {self.total_tasks} in all"
        return {
            "nodes": str(nodes or ""),
            "tasks": tasks,
            "cores": _first((self.cores_per_gpu, "{} a GPU"), (self.cores_per_task, "{}")),
            "memory": memory,
            "gpus": f"{self.gpu_type}:{gpus}" if gpus and self.gpu_type else gpus,
            "exclusive": "yes" if self.exclusive else "",
        }


def spell_memory(size: int) -> str:
    """Spells the size exactly, in a unit that can be typed. No memory gives an empty text."""
    megabytes = round(size / MIB)
    if not megabytes:
        return ""
    return f"{megabytes}M" if megabytes * MIB % GIB else f"{megabytes * MIB // GIB}G"


def _first(*choices: tuple[object, str]) -> str:
    """Formats the first value that is set with the template beside it."""
    return next((template.format(value) for value, template in choices if value), "")
