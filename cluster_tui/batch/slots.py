"""The job that would take a slot, whether it is booked or goes to the form."""

from collections.abc import Sequence
from dataclasses import replace

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import NodeShare, as_jobs, node_names
from cluster_tui.model.errors import InputError
from cluster_tui.planning.request import EVERYTHING, PlanRequest
from cluster_tui.planning.slot import Slot
from cluster_tui.planning.spec import JobSpec


def spec_for(
    node_shares: Sequence[NodeShare], walltime: int, user: Identity, *, can_be_exclusive: bool
) -> JobSpec:
    """Returns the spec of a job that takes these similar shares, on exactly their nodes."""
    _, partition, need, _ = node_shares[0]
    exclusive = need.whole and can_be_exclusive
    cores = 0 if exclusive else min(node_share.cores for node_share in node_shares)
    return JobSpec(
        nodes=len(node_shares),
        cores=cores if cores > 1 else 0,
        memory=need.memory,
        gpus=min(node_share.gpus for node_share in node_shares),
        gpu_type=need.gpu_type,
        exclusive=exclusive,
        hosts=node_names(node_shares),
        partitions=(partition.name_for_a_job,) if partition.name else (),
        account=user.choice("account", partition),
        qos=user.choice("qos", partition),
        walltime=walltime,
    )


def spec_for_the_form(
    slot: Slot, request: PlanRequest, user: Identity, *, timed: bool, can_be_exclusive: bool
) -> JobSpec:
    """Returns the spec with which a slot fills the job form.

    It names the nodes and the start only if the request cared about them, as a job that leaves them
    open starts sooner.
    """
    if len(slot.cluster_slots) > 1 or len(jobs := as_jobs(slot.node_shares)) > 1:
        raise InputError("this slot takes several jobs; ask for a number of nodes, or book it")
    spec = spec_for(jobs[0], slot.end - slot.start, user, can_be_exclusive=can_be_exclusive)
    partitions = {*spec.partitions, jobs[0][0].partition.name}
    anywhere = {*EVERYTHING, *partitions, slot.cluster_slots[0].cluster}
    places = {element.name for element in request.elements} - anywhere
    if not (request.avoided or request.features or places):
        spec = replace(spec, hosts=())
    if (queue := request.details.queue) and queue not in partitions:
        spec = replace(spec, qos=queue)
    return replace(spec, start=slot.start) if timed and slot.start > request.soonest else spec
