"""Nodes, and the partitions and reservations that group them."""

import re
from enum import StrEnum
from functools import lru_cache
from typing import NamedTuple

from cluster_tui.model.job import Share


class NodeState(StrEnum):
    IDLE = "idle"
    MIXED = "mixed"
    ALLOCATED = "allocated"
    STANDBY = "standby"  # powered down; a job wakes it
    PLANNED = "planned"  # kept empty for a pending job
    RESERVED = "reserved"
    MAINTENANCE = "maintenance"
    DRAINING = "draining"
    DRAINED = "drained"
    DOWN = "down"
    UNKNOWN = "unknown"


_USABLE = frozenset({NodeState.IDLE, NodeState.MIXED, NodeState.ALLOCATED, NodeState.STANDBY})


def occupancy(allocated: int, total: int) -> NodeState:
    """Returns the state of a healthy node with that many cores allocated."""
    if not allocated:
        return NodeState.IDLE
    return NodeState.MIXED if allocated < total else NodeState.ALLOCATED


@lru_cache(maxsize=256)
def is_mig_slice(gpu_type: str) -> bool:
    """Recognises the name of a MIG profile, as in 1g.10gb, nvidia_a100_3g.40gb or a100_3g."""
    return bool(re.search(r"\dg[._]\d+gb|[-_][1-7]g(?![a-z0-9])", gpu_type, re.IGNORECASE))


class Gpus(NamedTuple):
    """A node's GPUs of one type. A MIG slice counts as a GPU."""

    type: str
    total: int
    allocated: int = 0
    shared: int = 0
    """These GPUs are in use as shards, so they are neither allocated nor free."""
    blocked: int = 0
    """These GPUs are idle, but are reserved or have no core of their own to run on."""

    @property
    def idle(self) -> int:
        return self.total - self.allocated - self.shared - self.blocked


class Node(NamedTuple):
    name: str
    state: NodeState
    native_state: str
    partitions: tuple[str, ...]
    cores_total: int
    cores_allocated: int
    memory_total: int | None = None
    memory_allocated: int | None = None
    load: float | None = None
    gpus: tuple[Gpus, ...] = ()
    gpu_use_known: bool = True
    gpu_total_known: bool = True
    """If this is False, `gpus` has only those that no job holds."""
    planned: bool = False
    """A pending job is to start here. Shorter jobs can run until then."""
    features: tuple[str, ...] = ()
    reason: str = ""
    reason_by: str = ""
    reason_at: int | None = None
    comment: str = ""
    use_known: bool = True
    """This is False while only the job list could say what is allocated, and it is missing."""
    cores_booked: int = 0
    """Counts the allocated cores that a reservation holds, and that run nothing."""
    cores_besteffort: int = 0
    """Counts the allocated cores that are given up as soon as another job wants them."""
    cores_blocked: int = 0
    """Counts the unallocated cores that new jobs cannot have."""
    slots: tuple[str, ...] = ()
    """Lists the id of the job on each core, or "", where the scheduler numbers its cores."""
    room: tuple[int, ...] = ()
    """Lists the most cores that each of `partitions` may still take here, or () for no limit."""
    pooled: bool = False
    """The node is tied to no partition. Its `partitions` are all those without their own nodes."""
    cores_out: int = 0
    """Counts the blocked cores that will stay blocked whichever jobs end."""
    quotas: tuple[int, ...] = ()
    """Lists the most cores that each of `partitions` may hold here in all, or () for no limit."""
    threads: int = 1
    """This many of the node's "cores" make one physical core."""
    places: int = 0
    """This mask has a bit for each core in service, where the scheduler books cores by number."""
    gpu_places: tuple[tuple[str, int], ...] = ()
    """Pairs the type of each GPU in service with the mask of its cores, as in `places`."""
    time_limit: int | None = None
    generic: tuple[tuple[str, int], ...] = ()
    """Pairs each further resource that jobs can ask for, such as gres/shard, with its total."""

    @property
    def cores_busy(self) -> int:
        return self.cores_allocated - self.cores_booked

    @property
    def usable(self) -> bool:
        return self.state in _USABLE

    @property
    def memory_free(self) -> int | None:
        if self.state not in _USABLE:
            return 0
        if self.memory_total is None or self.memory_allocated is None:
            return None
        return max(0, self.memory_total - self.memory_allocated)

    @property
    def cores_free(self) -> int:
        """Ignores the partitions' limits. A node that is unusable or out of memory has none."""
        if self.memory_free == 0 or not self.use_known:
            return 0
        return max(0, self.cores_total - self.cores_allocated - self.cores_blocked)

    @property
    def gpus_total(self) -> int:
        return sum(gpus.total for gpus in self.gpus) if self.gpus else 0

    @property
    def gpus_allocated(self) -> int | None:
        if not self.gpus:
            return 0
        return sum(gpus.allocated for gpus in self.gpus) if self.gpu_use_known else None

    @property
    def gpus_shared(self) -> int:
        return sum(gpus.shared for gpus in self.gpus) if self.gpus else 0

    @property
    def gpus_idle(self) -> int | None:
        if not self.gpus:
            return 0
        return sum(gpus.idle for gpus in self.gpus) if self.gpu_use_known else None


class Free(NamedTuple):
    cores: int | None
    gpus: int | None


class DefaultMemory(NamedTuple):
    """The memory that a job gets if it asks for none."""

    per_core: int = 0
    per_node: int = 0
    whole: bool = False
    """The job gets all the memory of its nodes."""


class GpuDefaults(NamedTuple):
    """What a job gets for each of its GPUs, if it names no cores or no memory."""

    cores: int = 0
    memory: int = 0


class Rule(NamedTuple):
    """Admits only these names to a partition or, with `deny`, all but these."""

    kind: str
    """The kind is user, group, account, qos or list."""
    names: tuple[str, ...]
    deny: bool = False


class Partition(NamedTuple):
    name: str
    default: bool = False
    state: str = "up"
    """Only "up" takes and starts jobs; any other word is the scheduler's own."""
    time_limit: int | None = None
    max_nodes: int | None = None
    max_cores_per_node: int | None = None
    """All of the partition's jobs together may hold this many cores on one node."""
    access: str = ""
    """Says in words who may use the partition. It is empty if everyone may."""
    restricted: bool = False
    """Only some groups or accounts may use the partition."""
    node_count: int = 0
    """Includes the nodes that the node list leaves out, such as powered-down cloud nodes."""
    max_memory: int | None = None
    max_running: int | None = None
    jobs_running: int | None = None
    jobs_pending: int | None = None
    """Both counts are the scheduler's own, if it keeps any. They include hidden jobs."""
    rules: tuple[Rule, ...] = ()
    min_nodes: int = 0
    max_cores: int | None = None
    """This limit applies to one job, as do `max_memory` and `max_nodes`."""
    max_memory_per_node: int | None = None
    exclusive: bool = False
    """Every job gets whole nodes."""
    default_memory: DefaultMemory | None = None
    default_time: int | None = None
    """A job that names no walltime gets this, or else `time_limit`."""
    qos: str = ""
    """The limits of this QOS override those of a job's own."""
    only_if_named: bool = False
    """The partition is hidden, needs a reservation or has preemption, so we never choose it."""
    max_memory_per_core: int = 0
    """A job that asks for more than this is given more cores."""
    gpu_defaults: GpuDefaults | None = None
    tier: int = 1
    """The jobs of a higher tier go first, whatever their priority."""
    grace: int = 0
    """A job of it that is preempted may go on for so many seconds."""
    job_factor: int = 0
    billing: tuple[tuple[str, float], ...] | None = None
    """Pairs resources with the billing units that one of each costs. Without it, a core costs 1."""
    preempt_mode: str = ""
    """Says what happens to its jobs if they are preempted. It is empty if they cannot be."""
    routes_to: tuple[str, ...] = ()
    """A routing queue has no nodes, and hands each job to one of these partitions."""
    entrance: str = ""
    """A job cannot name the partition, and gets there through this routing queue."""

    @property
    def name_for_a_job(self) -> str:
        return self.entrance or self.name


class Reservation(NamedTuple):
    name: str
    start: int
    end: int | None
    nodes: tuple[str, ...]
    maintenance: bool = False
    whole_nodes: bool = True
    repeats: str = ""
    access: str = ""
    id: str = ""
    """The scheduler's commands know the reservation by this id."""
    owners: tuple[str, ...] = ()
    shares: tuple[Share, ...] = ()
    """There is one share for each of `nodes`, in physical cores, unless they are held whole."""
    rule: str = ""
    """This iCalendar RRULE says how the reservation repeats from `start` on."""
    zone: str = ""
    """The rule follows this time zone, or the cluster's if it is empty."""
    floating: bool = False
    """The reservation stays the same distance ahead of the present."""
    rules: tuple[Rule, ...] = ()
    """These say who may run jobs in it. There are none if that is not known."""
    magnetic: bool = False
    """A job that may use it does so without naming it."""
    flexible: bool = False
    """A job that names it can also run outside of it."""
    of_job: bool = False
    """The reservation is also in the job list."""


class Network(NamedTuple):
    """A VLAN or a subnet that a job can book. Subnets of different sizes share parts."""

    kind: str
    """The kind is VLAN, GLOBAL_VLAN, or a size such as slash_22."""
    parts: tuple[int, ...]


VLAN, GLOBAL_VLAN = "VLAN", "global VLAN"
