"""The fields of the job that would take a slot."""

from datetime import datetime

from cluster_tui.model.booking import as_jobs, node_names
from cluster_tui.model.errors import InputError
from cluster_tui.model.hosts import host_list
from cluster_tui.model.units import GIB, MIB, spell_duration
from cluster_tui.planning.request import EVERYTHING, Request
from cluster_tui.planning.slot import Slot


def fields_for(
    slot: Slot, request: Request, *, timed: bool, can_be_exclusive: bool
) -> dict[str, str]:
    """Nodes and start are named only if the request cared: a job left free starts sooner."""
    if len(slot.stakes) > 1 or len(jobs := as_jobs(slot.grants)) > 1:
        raise InputError("this slot takes several jobs; ask for a number of nodes, or book it")
    node, partition, need, _ = jobs[0][0]
    places = {element.name for element in request.elements} - {*EVERYTHING, partition.name}
    chosen = request.avoided or request.features or places - {slot.stakes[0].cluster}
    cores = need.cores or (0 if can_be_exclusive else node.cores_total - node.cores_out)
    gpus = need.gpus or (node.gpus_total if need.whole else 0)
    memory = f"{need.memory // GIB}G" if need.memory % GIB == 0 else f"{need.memory // MIB}M"
    start = datetime.fromtimestamp(slot.start).astimezone().isoformat(" ")
    values = {
        "partition": partition.name,
        "qos": request.details.queue if request.details.queue != partition.name else "",
        "nodes": len(jobs[0]),
        "hosts": chosen and host_list(node_names(jobs[0])),
        "cores": cores > 1 and cores,
        "memory": need.memory and memory,
        "gpus": gpus and f"{need.gpu_type}:{gpus}".removeprefix(":"),
        "exclusive": need.whole and can_be_exclusive and "yes",
        "walltime": spell_duration(slot.end - slot.start),
        "start": timed and slot.start > request.soonest and start,
        "tasks": "",
    }
    return {key: str(value or "") for key, value in values.items()}
