"""What a shell gets where its user has named nothing: little, and where it can start now."""

import asyncio
import re
from collections.abc import Iterator
from dataclasses import replace

from cluster_tui.batch.effective import Component
from cluster_tui.batch.layouts import Layouts
from cluster_tui.batch.size import Size
from cluster_tui.model.free import free_on
from cluster_tui.model.node import Node, is_mig_slice
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.units import GIB, HOUR, MINUTE
from cluster_tui.planning.answer import Verdict, answer_for
from cluster_tui.planning.spec import JobSpec
from cluster_tui.services.jobs.session import JobSession

_WALLTIMES = (HOUR, 30 * MINUTE, 15 * MINUTE)
_MOST_PARTITIONS = 4
_MEMORY_A_CORE, _MEMORY_A_GPU = 2 * GIB, 8 * GIB


async def defaults_for(session: JobSession, component: Component) -> dict[str, str]:
    """Returns the fields to add to a request that comes to this component."""
    layouts = (await session.admission()).layouts
    size, memory = component.size or Size(), 0
    default = layouts.calendar.snapshot.about.default_memory
    if default and default.whole and not (size.memory(1) or size.all_memory or size.exclusive):
        nodes = size.node_counts[0]
        memory = max(size.cores(nodes) * _MEMORY_A_CORE, size.gpus(nodes) * _MEMORY_A_GPU) // nodes
        component = replace(component, size=replace(size, memory_per_node=memory))
    best = await asyncio.to_thread(_soonest, layouts, component)
    spec = JobSpec(
        memory=memory,
        walltime=0 if component.walltime else best.walltime,
        partitions=() if component.partitions else best.partitions,
    )
    return {key: text for key, text in spec.texts().items() if text}


def _soonest(layouts: Layouts, component: Component) -> Component:
    choices, starts = list(_choices(layouts, component)), []
    if not component.size or len(choices) == 1:
        return choices[0]
    for choice in choices:
        answer = answer_for([layouts.calendar], layouts.request(*layouts.deciding([choice])))
        if answer.verdict is Verdict.NOW:
            return choice
        starts.append(answer.start)
    return choices[starts.index(min(starts))]


def _choices(layouts: Layouts, component: Component) -> Iterator[Component]:
    others = [] if component.partitions else _other_partitions(layouts, component)
    for walltime in [component.walltime] if component.walltime else _WALLTIMES:
        yield replace(component, walltime=walltime)
        for name in others:
            yield replace(component, walltime=walltime, partitions=(name,))


def _other_partitions(layouts: Layouts, component: Component) -> list[str]:
    """Lists those with room now. One that is all GPU nodes serves only a shell with a GPU."""
    calendar = layouts.calendar
    snapshot, wants_gpus = calendar.snapshot, bool(component.size and component.size.gpus(1))
    if calendar.timing.mixes_partitions:
        return []
    user = calendar.rules.identity.for_job(component.account, component.qos)
    names = []
    for partition in snapshot.partitions:
        if partition.default or partition.only_if_named or not user.admitted_to(partition):
            continue
        nodes = (node for node in snapshot.nodes if partition.name in node.partitions)
        fitting = (node for node in nodes if bool(node.gpus) == wants_gpus)
        if any(free_on(snapshot, node, [partition.name]).cores for node in fitting):
            names.append(partition.name_for_a_job)
    return names[:_MOST_PARTITIONS]


def fields_on(snapshot: Snapshot, node: Node, partition: str, wanted: str) -> dict[str, str]:
    """Returns the fields for a shell on a node. If a GPU is free there, it gets one.

    Of several types it takes one that the text `wanted` names, and else a whole GPU before a slice.
    """
    fields = {"hosts": node.name, "partition": partition}
    if free_on(snapshot, node, [partition] if partition else []).gpus:
        chosen = _preferred_type([gpus.type for gpus in node.gpus if gpus.idle], wanted)
        fields["gpus"] = f"{chosen}:1" if chosen else "1"
    return fields


def _preferred_type(types: list[str], wanted: str) -> str:
    words = set(re.findall(r"[\w.-]+", re.sub(r"!\S*", "", wanted.lower())))

    def preference(name: str) -> tuple[bool, bool, bool]:
        is_named_in_part = any(word in name.lower() for word in words if len(word) > 2)
        return name.lower() not in words, not is_named_in_part, is_mig_slice(name)

    return min(types, key=preference)
