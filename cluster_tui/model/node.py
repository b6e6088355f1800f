"""Hosts, and the partitions and reservations that group them."""

from enum import StrEnum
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
    """The state of a healthy node."""
    if not allocated:
        return NodeState.IDLE
    return NodeState.MIXED if allocated < total else NodeState.ALLOCATED


class Gpus(NamedTuple):
    """A node's GPUs of one type. A MIG slice counts as a GPU."""

    type: str
    total: int
    allocated: int = 0
    shared: int = 0
    """Lent out in shards: neither allocated nor free."""
    blocked: int = 0
    """Idle, but reserved, or without a core of their own to run on."""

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
    planned: bool = False
    """A pending job is to start here; shorter ones can until then."""
    features: tuple[str, ...] = ()
    reason: str = ""
    reason_by: str = ""
    reason_at: int | None = None
    comment: str = ""
    use_known: bool = True
    """False while only the job list, which is missing, could tell what is allocated."""
    cores_booked: int = 0
    """Of the allocated: held by a reservation, and running nothing."""
    cores_besteffort: int = 0
    """Of the allocated: given up as soon as another job wants them."""
    cores_blocked: int = 0
    """Of the others: kept from new jobs."""
    slots: tuple[str, ...] = ()
    """The id of the job on each core, or "", where the scheduler numbers them."""
    room: tuple[int, ...] = ()
    """For each of `partitions`, the most cores that it may still take here; () for no limit."""
    pooled: bool = False
    """Tied to no partition: its `partitions` are all that have no nodes of their own."""
    cores_out: int = 0
    """Of the blocked: for a reason that no job's end removes."""
    quotas: tuple[int, ...] = ()
    """For each of `partitions`, the most cores that its jobs may hold here; () for no limit."""
    threads: int = 1
    """How many of its "cores" make a physical one."""
    places: int = 0
    """A bit for each core in service, where the scheduler books cores by number."""
    gpu_places: tuple[tuple[str, int], ...] = ()
    """There: the type of each GPU in service, and the cores that come with it."""
    time_limit: int | None = None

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
        """Before any partition's limits; none on an unusable node, or without memory."""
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
    """What a job gets that asks for none."""

    per_core: int = 0
    per_node: int = 0


class Rule(NamedTuple):
    """Only these may use a partition; or with `deny`, all but these."""

    kind: str
    """user, group, account, qos or list"""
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
    """What all of the partition's jobs together may hold on one node."""
    access: str = ""
    """Who may use it, in words; empty for everyone."""
    restricted: bool = False
    """To some groups or accounts."""
    node_count: int = 0
    """With those that the node list leaves out, such as cloud nodes that are powered down."""
    max_memory: int | None = None
    max_running: int | None = None
    jobs_running: int | None = None
    jobs_pending: int | None = None
    """The scheduler's own counts, where it keeps them; they include jobs that are hidden."""
    rules: tuple[Rule, ...] = ()
    min_nodes: int = 0
    max_cores: int | None = None
    """Like `max_memory` and `max_nodes`, for one job."""
    max_memory_per_node: int | None = None
    exclusive: bool = False
    """Every job gets whole nodes."""
    default_memory: DefaultMemory | None = None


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
    """What the scheduler's commands call it."""
    owners: tuple[str, ...] = ()
    shares: tuple[Share, ...] = ()
    """One for each of `nodes`, in physical cores, unless it has them whole."""
    rule: str = ""
    """How it repeats from `start` on, as an iCalendar RRULE."""
    zone: str = ""
    """Whose clocks the rule follows; empty for the cluster's."""
    floating: bool = False
    """It stays the same distance ahead of the present."""
    of_job: bool = False
    """It is also in the job list."""


class Network(NamedTuple):
    """A VLAN or a subnet that a job can book. Subnets of different sizes share parts."""

    kind: str
    """VLAN, GLOBAL_VLAN, or a size such as slash_22."""
    parts: tuple[int, ...]


VLAN, GLOBAL_VLAN = "VLAN", "global VLAN"
