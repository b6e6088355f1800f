"""`pbsnodes`, of either dialect."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.node import Gpus, Node, NodeState, occupancy
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean, word
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.numbers import MAX_CORES_PER_NODE, MAX_GPUS_PER_NODE
from cluster_tui.schedulers.parsing import parse_each
from cluster_tui.schedulers.pbs import listing, ties, values
from cluster_tui.schedulers.pbs.ties import Tags

# The first that a node has decides. A word that is not here makes it unknown.
_UNUSABLE = {
    "down": NodeState.DOWN,
    "offline": NodeState.DRAINED,
    "offline_by_mom": NodeState.DRAINED,
    "maintenance": NodeState.MAINTENANCE,
    "provisioning": NodeState.MAINTENANCE,
    "wait-provisioning": NodeState.MAINTENANCE,
    "initializing": NodeState.MAINTENANCE,
    "sleep": NodeState.DRAINED,
    "resv-exclusive": NodeState.RESERVED,
    "reserve": NodeState.RESERVED,
}
_FULL = {"job-exclusive", "job-busy", "busy"}
_HEALTHY = _FULL | {"free", "job-sharing", "time-shared", "<various>"}
_TORQUE_SLOTS = re.compile(r"([\d,\s-]+)/([^,\s]+),?")  # commas also occur inside one slot list
_STATUS = re.compile(r"\b(loadave|physmem)=([\w.]+)")
_GPU_STATE = re.compile(r"gpu_state=(\w+)")
_GPU_MODEL = re.compile(r"gpu_product_name=([^;,]+)")


class Vnode(NamedTuple):
    name: str
    node: Node
    """The node has the name of the vnode's host."""
    tags: Tags


def parse_nodes(reply: Reply) -> tuple[Parsed[Node], tuple[Vnode, ...]]:
    """Returns the hosts as nodes, which are in no queue yet, and the vnodes."""
    parsed = parse_each(listing.records(reply, listing.NODES), _vnode, "node", lambda r: r.name)
    if not parsed.records:
        raise UnreadableError("the list of nodes is empty")
    by_host = defaultdict(list)
    for vnode in parsed.records:
        by_host[vnode.node.name].append(vnode.node)
    return Parsed(tuple(map(_host, by_host.values())), parsed.notices), parsed.records


def _vnode(record: listing.PbsObject) -> Vnode:
    fields = record.attributes
    words = {part.strip().lower() for part in fields["state"].split(",")}
    node = _torque(record) if "np" in fields else _pro(record)
    if fields.get("power_state", "Running") != "Running":
        words.add("sleep")
    state = next((state for name, state in _UNUSABLE.items() if name in words), None)
    if state is NodeState.DRAINED and node.cores_busy:
        state = NodeState.DRAINING
    if state is None and not words <= _HEALTHY:
        state = NodeState.UNKNOWN
    # On OpenPBS, job-exclusive means that one job owns the node, however little of it it uses.
    blocked = max(0, node.cores_total - node.cores_allocated) if words & _FULL else 0
    return Vnode(
        record.name,
        node._replace(
            state=state or occupancy(node.cores_allocated, node.cores_total),
            native_state=word(fields["state"].strip()),
            cores_blocked=blocked,
        ),
        ties.of_a_node(record.name, fields),
    )


def _torque(record: listing.PbsObject) -> Node:
    fields = record.attributes
    cores = numbers.count(fields["np"].strip(), MAX_CORES_PER_NODE)
    taken = {
        slot: word(job)
        for slots, job in _TORQUE_SLOTS.findall(fields.get("jobs", ""))
        for slot in values.slot_numbers(slots.strip(", \n"))
    }
    status = dict(_STATUS.findall(fields.get("status", "")))
    count = values.amount(fields.get("gpus"), MAX_GPUS_PER_NODE)
    gpu_states = _GPU_STATE.findall(fields.get("gpu_status", ""))
    model = _GPU_MODEL.search(fields.get("gpu_status", ""))
    in_use = min(count, gpu_states.count("Exclusive") + gpu_states.count("Shared"))
    broken = min(count - in_use, gpu_states.count("Unavailable"))
    return Node(
        name=word(record.name),
        state=NodeState.UNKNOWN,
        native_state="",
        partitions=(),
        cores_total=cores,
        cores_allocated=len(taken),
        slots=_in_order(taken, cores),
        memory_total=values.size(status.get("physmem")),
        load=numbers.quantity(status["loadave"]) if "loadave" in status else None,
        gpus=(Gpus(word(model[1]) if model else "", count, in_use, blocked=broken),)
        if count
        else (),
        gpu_use_known=not taken or len(gpu_states) >= count,
        features=_words(fields.get("properties", "")),
        reason=clean(fields.get("note", "")),
    )


def _pro(record: listing.PbsObject) -> Node:
    fields = record.attributes
    if "resources_available.ncpus" not in fields and "Mom" not in fields:
        raise KeyError("np or resources_available.ncpus")
    cores = values.amount(fields.get("resources_available.ncpus"), MAX_CORES_PER_NODE)
    assigned = values.amount(fields.get("resources_assigned.ncpus"), MAX_CORES_PER_NODE)
    entries = [entry.strip().rpartition("/") for entry in fields.get("jobs", "").split(",")]
    # One entry a core in text; JSON names each job once, without slots.
    numbered = [(values.amount(slot), word(job)) for job, _, slot in entries if job]
    taken = dict(numbered)
    if len(taken) < len(numbered):  # vnodes that pbsnodes has merged repeat their numbers
        taken = dict(enumerate(job for _, job in numbered))
    slots_told = bool(taken) or not fields.get("jobs")
    count = values.amount(fields.get("resources_available.ngpus"), MAX_GPUS_PER_NODE)
    in_use = min(count, values.amount(fields.get("resources_assigned.ngpus")))
    model = fields.get(
        "resources_available.gpu_model", fields.get("resources_available.gputype", "")
    )
    memory = values.size(fields.get("resources_available.mem"))
    return Node(
        name=word(fields.get("resources_available.host", "").strip() or record.name),
        state=NodeState.UNKNOWN,
        native_state="",
        partitions=(),
        cores_total=cores,
        cores_allocated=assigned,
        cores_booked=max(0, assigned - len(taken)) if slots_told else 0,
        slots=_in_order(taken, cores),
        memory_total=memory or None,
        memory_allocated=values.size(fields.get("resources_assigned.mem")) or 0,
        gpus=(Gpus(word(model), count, in_use),) if count else (),
        reason=clean(fields.get("comment", "")),
    )


def _in_order(taken: dict[int, str], cores: int) -> tuple[str, ...]:
    """Returns the job on each core, or nothing if the cores' numbers do not fit the node."""
    return (
        tuple(taken.get(slot, "") for slot in range(cores))
        if max(taken, default=cores) < cores
        else ()
    )


def _words(text: str) -> tuple[str, ...]:
    return tuple(word(part.strip()) for part in text.split(",") if part.strip())


def _out_of_service(vnode: Node) -> bool:
    return not vnode.usable and vnode.state is not NodeState.RESERVED


def _host(vnodes: Sequence[Node]) -> Node:
    """A host is usable if any vnode with cores is; the others' cores are blocked."""
    if len(vnodes) == 1:
        return vnodes[0]
    parts = [vnode for vnode in vnodes if vnode.cores_total] or vnodes
    cores = sum(part.cores_total for part in parts)
    allocated = sum(part.cores_allocated for part in parts)
    usable = any(part.usable for part in parts)
    worst = next((part for part in parts if part.state is NodeState.DRAINING), parts[0])
    gpus = [(gpus, vnode) for vnode in vnodes for gpus in vnode.gpus]
    mapped = all(part.slots or not part.cores_busy for part in parts)
    slots = [slot for part in parts for slot in part.slots or ("",) * part.cores_total]
    return parts[0]._replace(
        state=occupancy(allocated, cores) if usable else worst.state,
        native_state=",".join(dict.fromkeys(part.native_state for part in parts)),
        cores_total=cores,
        cores_allocated=allocated,
        cores_booked=sum(part.cores_booked for part in parts),
        cores_blocked=max(0, cores - allocated - sum(part.cores_free for part in parts)),
        cores_out=sum(p.cores_total - p.cores_allocated for p in parts if _out_of_service(p)),
        slots=tuple(slots) if mapped and any(slots) else (),
        memory_total=sum(vnode.memory_total or 0 for vnode in vnodes) or None,
        memory_allocated=sum(vnode.memory_allocated or 0 for vnode in vnodes),
        gpus=(
            Gpus(
                gpus[0][0].type,
                sum(each.total for each, _ in gpus),
                sum(each.allocated for each, _ in gpus),
                blocked=sum(each.idle for each, vnode in gpus if not vnode.usable),
            ),
        )
        if gpus
        else (),
        reason="; ".join(dict.fromkeys(vnode.reason for vnode in vnodes if vnode.reason)),
    )
