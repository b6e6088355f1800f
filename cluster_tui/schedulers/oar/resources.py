"""OAR's resources, each usually a core, and the nodes that they make up."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from cluster_tui.model.job import Job
from cluster_tui.model.node import GLOBAL_VLAN, VLAN, Gpus, Network, Node, NodeState, occupancy
from cluster_tui.model.text import natural_key, word
from cluster_tui.model.units import MIB

_NO_LIMIT = 2_147_483_647  # the column's default, which does not mean standby
_FEATURES = {
    "production": "production",
    "exotic": "exotic",
    "virtual": "virtual",
    "ib_count": "infiniband",
    "wattmeter": "wattmeter",
}
_ABSENT = ("", "0", "NO", "none")
VLAN_TYPES = {"kavlan": VLAN, "kavlan-global": GLOBAL_VLAN}
PRODUCTION_QUEUES = ("production", "abaca", "p1", "p2", "p3", "p4")
"""On Grid'5000, these queues have the nodes with the feature `production`."""
_IN_SERVICE = (NodeState.IDLE, NodeState.STANDBY)


class Resource(NamedTuple):
    id: int
    host: str
    """The host is empty for what is no part of a node: a VLAN, a subnet or a disk."""
    cpuset: str
    state: NodeState
    native_state: str
    cluster: str
    gpu: str
    """This id is unique across the site, and shared by the cores of one GPU."""
    gpu_model: str
    memory: int | None
    features: tuple[str, ...]
    comment: str
    time_limit: int | None
    networks: tuple[tuple[str, str], ...]
    """These are the kind and name of each network that the resource is a part of."""
    place: int = 0
    """This is one bit, which no other core of the host has."""


def resource(item: Mapping[str, Any], now: float) -> Resource:
    """Parses one resource.

    Most properties are a site's conventions, and may be missing, null, numbers or text.
    """

    def text(key: str) -> str:
        return "" if item.get(key) is None else word(str(item[key]))

    memory, longest, kind = text("memnode"), text("max_walltime"), text("type")
    networks = [(VLAN_TYPES[kind], text("vlan"))] if kind in VLAN_TYPES else []
    if kind == "subnet":
        networks = [(word(key), text(key)) for key in item if key[:6] == "slash_" and item[key]]
    is_core = item.get("type", "default") == "default"
    return Resource(
        id=int(item["id"]),
        host=word(item["network_address"] or "") if is_core else "",
        cpuset=text("cpuset"),
        state=_state(item, now),
        native_state=text("state"),
        cluster=text("cluster"),
        gpu=text("gpu")
        if text("gpu") not in ("NO", "YES")
        else "",  # a flag in old Grid'5000 lists
        gpu_model=text("gpu_model"),
        memory=int(memory) * MIB if memory.isdigit() and int(memory) else None,
        features=tuple(name for key, name in _FEATURES.items() if text(key) not in _ABSENT),
        comment="" if text("comment") == "OK" else text("comment"),
        time_limit=(int(longest) or None) if longest.isdecimal() else None,
        networks=tuple(networks),
    )


def numbered(resources: Iterable[Resource]) -> dict[int, Resource]:
    """Returns the resources by id, and gives each core its `place` on its host."""
    by_id = {each.id: each for each in resources}
    cores_seen: Counter[str] = Counter()
    placed = {}
    for number, each in sorted(by_id.items()):
        placed[number] = each._replace(place=1 << cores_seen[each.host]) if each.host else each
        cores_seen[each.host] += 1
    return placed


def as_networks(resources: Iterable[Resource]) -> tuple[Network, ...]:
    """Returns the networks whose resources are all in service."""
    parts = defaultdict(list)
    for member in resources:
        for network in member.networks:
            parts[network].append(member)
    return tuple(
        Network(kind, tuple(part.id for part in members))
        for (kind, _), members in parts.items()
        if all(part.state in _IN_SERVICE for part in members)
    )


def _state(item: Mapping[str, Any], now: float) -> NodeState:
    state = item["state"]
    asleep = state == "Absent" and now < int(item.get("available_upto") or 0) < _NO_LIMIT
    if state != "Alive" and not asleep:
        return NodeState.DOWN if state in ("Dead", "Absent") else NodeState.UNKNOWN
    if item.get("maintenance") == "YES":
        return NodeState.MAINTENANCE
    if item.get("drain") == "YES":
        return NodeState.DRAINED
    return NodeState.STANDBY if asleep else NodeState.IDLE


def as_nodes(resources: Iterable[Resource], holders: Mapping[int, Job] | None) -> tuple[Node, ...]:
    """Groups the cores into nodes.

    `holders` has the job on each resource, since the resources report nothing about jobs.
    """
    by_host = defaultdict(list)
    for core in resources:
        if core.host:
            by_host[core.host].append(core)
    return tuple(_node(by_host[host], holders) for host in sorted(by_host, key=natural_key))


def _node(cores: list[Resource], holders: Mapping[int, Job] | None) -> Node:
    cores.sort(key=lambda core: natural_key(core.cpuset))
    first = cores[0]
    jobs = [holders.get(core.id) if holders else None for core in cores]
    allocated = sum(job is not None for job in jobs)
    usable = [core.state in _IN_SERVICE for core in cores]
    if not any(usable):
        is_draining = first.state is NodeState.DRAINED and allocated
        state = NodeState.DRAINING if is_draining else first.state
    elif not allocated and first.state is NodeState.STANDBY:
        state = NodeState.STANDBY
    else:
        state = occupancy(allocated, len(cores))
    blocked = sum(not ok and not job for ok, job in zip(usable, jobs, strict=True))
    return Node(
        name=first.host,
        state=state,
        native_state=",".join(dict.fromkeys(core.native_state for core in cores)),
        partitions=(first.cluster,) if first.cluster else (),
        pooled=not first.cluster,
        cores_total=len(cores),
        cores_allocated=allocated,
        cores_besteffort=sum(job is not None and job.label == "besteffort" for job in jobs),
        cores_blocked=blocked,
        cores_out=blocked,
        places=sum(core.place for core in cores if core.state in _IN_SERVICE),
        gpu_places=_gpu_places(cores),
        time_limit=first.time_limit,
        slots=tuple(job.id if job else "" for job in jobs) if allocated else (),
        use_known=holders is not None,
        memory_total=first.memory,
        gpus=_gpus(cores, jobs, usable),
        gpu_use_known=holders is not None,
        features=first.features,
        reason=first.comment if any(usable) else first.comment or first.native_state,
    )


def _gpu_places(cores: Sequence[Resource]) -> tuple[tuple[str, int], ...]:
    by_gpu = defaultdict(list)
    for core in cores:
        if core.gpu:
            by_gpu[core.gpu].append(core)
    return tuple(
        (gpu_cores[0].gpu_model, sum(core.place for core in gpu_cores))
        for gpu_cores in by_gpu.values()
        if all(core.state in _IN_SERVICE for core in gpu_cores)
    )


def _gpus(
    cores: Sequence[Resource], jobs: Sequence[Job | None], usable: Sequence[bool]
) -> tuple[Gpus, ...]:
    """Counts the GPUs by model. A GPU comes with its cores, so a job on any of them holds it."""
    models = {core.gpu: core.gpu_model for core in cores if core.gpu}
    taken = {core.gpu for core, job in zip(cores, jobs, strict=True) if job}
    broken = {core.gpu for core, ok in zip(cores, usable, strict=True) if not ok} - taken
    return tuple(
        Gpus(
            model,
            total,
            sum(models.get(gpu) == model for gpu in taken),
            blocked=sum(models.get(gpu) == model for gpu in broken),
        )
        for model, total in Counter(models.values()).items()
    )
