"""What the scheduler really gives a request on one node, by the site's defaults and rules."""

from math import ceil

from cluster_tui.model.about import About
from cluster_tui.model.booking import ANY_MEMORY, Need
from cluster_tui.model.limits import GPUS
from cluster_tui.model.node import DefaultMemory, GpuDefaults, Partition
from cluster_tui.planning.limits.amounts import Amounts
from cluster_tui.planning.node_calendar import NodeCalendar
from cluster_tui.planning.request import PlanRequest


def with_defaults(need: Need, about: About, partition: Partition, node: NodeCalendar) -> Need:
    """Fills in the cores for each GPU and the memory, and adds the cores that the memory costs."""
    if need.whole:
        return need
    for_gpus = partition.gpu_defaults or about.gpu_defaults or GpuDefaults()
    cores = need.cores if need.cores > 1 else max(need.cores, for_gpus.cores * need.gpus)
    most_per_core = partition.max_memory_per_core
    if not (most_per_core or partition.max_memory_per_node):
        most_per_core = about.max_memory_per_core
    default = partition.default_memory or about.default_memory or DefaultMemory()
    memory = need.memory or for_gpus.memory * need.gpus or default.per_node
    if not memory and default.whole:
        memory = node.memory or 0
    if most_per_core:
        cores = max(cores, ceil(memory / most_per_core))
    memory = memory or default.per_core * _whole_cores(cores, node)
    return need._replace(cores=cores, memory=memory or ANY_MEMORY)


def as_charged(need: Need, request: PlanRequest, about: About) -> Need:
    """The node must have all the cores that the memory costs, but the job may get fewer."""
    if not (about.adds_whole_tasks and need.cores > request.need.cores > 1):
        return need
    step = request.totals.core_step or request.need.cores
    return need._replace(cores=need.cores // step * step)


def amounts_of(
    request: PlanRequest, nodes: int, need: Need, node: NodeCalendar, *, exclusive: bool
) -> Amounts:
    """Returns what a job on so many such nodes holds against limits. `need` has its defaults."""
    totals, cores, gpus = request.totals, _whole_cores(need.cores, node) * nodes, need.gpus * nodes
    memory = need.memory * nodes if need.memory > ANY_MEMORY else None
    if need.whole or exclusive:
        cores, gpus = node.cores * nodes, sum(node.gpus.values()) * nodes
    elif totals.cores and need.cores == request.need.cores:
        cores, gpus = _whole_cores(totals.cores, node), totals.gpus
        memory = totals.memory or memory
    gpu_type = need.gpu_type if request.need.gpu_type else ""
    particulars = request.particulars
    return Amounts(
        nodes,
        cores,
        memory,
        gpus,
        gpu_type,
        walltime=min(request.walltime, particulars.least_walltime or request.walltime),
        licences=particulars.licences,
        most_nodes=totals.most_nodes,
        generic=tuple((name, count * nodes) for name, count in particulars.generic),
        submitted=particulars.tasks,
    )


def with_billing(amounts: Amounts, about: About, partition: Partition) -> Amounts:
    """A site bills the sum of the weighted resources, or only the dearest of them."""
    if partition.billing is None:
        return amounts._replace(billing=amounts.cores)
    costs = {name: (amounts.of_resource(name) or 0) * weight for name, weight in partition.billing}
    flags = about.priority.flags if about.priority else ()
    added = 0.0
    if "MAX_TRES_GRES" in flags:
        added = sum(costs.pop(name) for name in list(costs) if name.startswith(GPUS))
    bills_the_dearest = "MAX_TRES" in flags or "MAX_TRES_GRES" in flags
    total = max(costs.values(), default=0) if bills_the_dearest else sum(costs.values())
    return amounts._replace(billing=int(total + added))


def _whole_cores(cores: int, node: NodeCalendar) -> int:
    """The threads of a core go to one job."""
    return ceil(cores / node.node.threads) * node.node.threads
