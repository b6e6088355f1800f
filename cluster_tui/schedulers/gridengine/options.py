"""What the options of a user's own script ask of Grid Engine, and how a request changes that."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from cluster_tui.batch.effective import Component
from cluster_tui.batch.request import JobRequest
from cluster_tui.batch.size import Size
from cluster_tui.model.errors import FieldError
from cluster_tui.schedulers import qsub
from cluster_tui.schedulers.gridengine import values
from cluster_tui.schedulers.gridengine.cell import Cell
from cluster_tui.schedulers.qsub import Option

_ONE_HOST = "$pe_slots"
_ENVIRONMENT = re.compile(r"(\S+) (\d{1,9})?-?(\d{1,9})?")


def component(cell: Cell, options: Sequence[Option]) -> Component:
    hard = _hard(options)
    flags, asked = qsub.last_values(hard), qsub.resources(hard)
    queues = tuple(filter(None, flags.get("-q", "").split(",")))
    memory, gpu = cell.names.memory(cell.consumables), cell.names.gpu(cell.consumables)
    uncounted = [name for name in asked if name not in ("h_rt", "s_rt", "exclusive", memory, gpu)]
    if any(re.search("[@*?]", queue) for queue in queues):
        queues, uncounted = (), [*uncounted, f"-q {flags['-q']}"]
    found = Component(None, queues, flags.get("-P", ""), reservation=flags.get("-ar", ""))
    with suppress(ValueError):  # qsub will say what is wrong
        found = replace(found, walltime=values.duration(asked.get("h_rt")) or 0)
        amounts = values.size(asked.get(memory or "")), values.number(asked.get(gpu or ""))
        size = _size(cell, flags.get("-pe", ""), amounts[0] or 0, amounts[1] or 0)
        cap = None if memory else values.size(asked.get(cell.memory or ""))
        is_exclusive = asked.get("exclusive", "false").lower() in ("", "true", "1")
        found = replace(found, size=replace(size, exclusive=is_exclusive, memory_cap=cap or 0))
    return replace(found, uncounted=(*uncounted, *(flag for flag in ("-a", "-h") if flag in flags)))


def with_slots_kept(cell: Cell, job: JobRequest, directives: Sequence[Option]) -> JobRequest:
    """Keeps the script's parallel environment, and shares the memory and GPUs among its slots."""
    amounts = {cell.memory: job.memory, cell.names.gpu(cell.consumables): job.gpus}
    extra = qsub.without_resources(job.extra_options, [name for name in amounts if amounts[name]])
    environment = qsub.last_values([*directives, *extra]).get("-pe", "")
    if not (job.spec.has_amounts or job.nodes) or not (
        match := _ENVIRONMENT.fullmatch(environment)
    ):
        return job.with_options(extra)
    name, least = match[1], int(match[2] or 1)
    others = [option for option in extra if option[0] != "-pe"]
    if cell.allocation_rules.get(name) == _ONE_HOST and job.spec.node_count == 1:
        if not (job.cores or job.tasks):
            job = job.but(cores=least)
        return job.with_options([*others, ("-pe", name, str(job.spec.cores_per_node))])
    if job.nodes and (job.cores or job.tasks):
        slots = str(job.nodes * job.spec.cores_per_node)
        return job.with_options([*others, ("-pe", name, slots)] if slots == "1" else others)
    field = next(key for key in ("cores", "tasks", "nodes", "memory", "gpus") if getattr(job, key))
    raise FieldError(
        field,
        f"it counts for each node, and -pe {environment} does not say how many slots each has; "
        "give the nodes and the tasks on each too, or write the option in --extra",
    )


def _hard(options: Sequence[Option]) -> list[Option]:
    hard, is_soft = [], False
    for option in qsub.one_by_one(options):
        if option[0] in ("-soft", "-hard"):
            is_soft = option[0] == "-soft"
        elif not (is_soft and option[0] in ("-l", "-q")):
            hard.append(option)
    return hard


def _size(cell: Cell, environment: str, memory: int, gpus: float) -> Size:
    """Takes the least of a range of slots. The memory and the GPUs are as they are written."""
    match = _ENVIRONMENT.fullmatch(environment)
    if environment and not match:
        raise ValueError(environment)
    slots = max(1, int(match[2] or 1)) if match else 1
    rule = cell.allocation_rules.get(match[1], "") if match else _ONE_HOST
    if rule == _ONE_HOST:
        size = Size(nodes=1, cores_per_task=slots)
    else:
        size = Size(total_tasks=slots, tasks_per_node=int(rule) if rule.isdecimal() else 0)
    if cell.names.memory(cell.consumables) in cell.names.counted:
        size = replace(size, memory_per_node=memory)
    else:
        size = replace(size, memory_per_core=memory)
    if cell.names.gpu(cell.consumables) in cell.names.counted:
        return replace(size, gpus_per_node=round(gpus))
    return replace(size, total_gpus=round(gpus * slots))
