"""What a user asks the planner."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from cluster_tui.model.booking import BookingOptions, Need, NetworkCount
from cluster_tui.model.errors import InputError
from cluster_tui.model.units import DAY, HOUR
from cluster_tui.planning.spec import JobSpec
from cluster_tui.planning.typed_values import LONGEST_WINDOW

WINDOW = 21 * DAY
TOO_FAR_AHEAD = "a slot can start a year ahead at most, and end two ahead"
EVERYTHING = ("all", "grid5000")
CAPABILITIES = {"virtual": "virtual", "infiniband": "infiniband|ib", "green": "wattmeter|green"}
"""These flags of funk select features. It is not an error if no node has such a feature."""


class RequestError(InputError):
    """The request has a mistake in the field of `TypedRequest` that `field` names."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


class Mode(StrEnum):
    """The mode says what to look for, as in funk.

    DATE takes all that is free at the first moment when anything is, FREE takes the requested
    counts, and MAX finds the moment with the most nodes.
    """

    DATE = "date"
    FREE = "free"
    MAX = "max"


class Element(NamedTuple):
    """An element names a cluster, a partition, a host list or "all", as in funk's `-r`."""

    name: str
    wanted: int = 0
    """This many nodes are wanted; 0 takes all that are free."""


class Particulars(NamedTuple):
    """Holds what only a job's script or options can say. `Component` describes the fields."""

    licences: tuple[tuple[str, int], ...] = ()
    generic: tuple[tuple[str, int], ...] = ()
    tasks: int = 1
    least_walltime: int = 0
    is_held_back: bool = False


class Totals(NamedTuple):
    """A job that need not be spread evenly asks for exactly this much in all. 0 is not named."""

    cores: int = 0
    gpus: int = 0
    memory: int = 0
    most_nodes: int = 0
    core_step: int = 0
    """A node gives the job a multiple of so many cores."""


@dataclass(frozen=True)
class PlanRequest:
    """A request asks for a slot of `walltime` seconds between `start` and `end`."""

    start: int
    end: int
    walltime: int
    mode: Mode = Mode.FREE
    nodes: int = 0
    """One job needs this many nodes, of one cluster and partition.

    If 0, the elements' counts apply.
    """
    need: Need = field(default_factory=Need)
    elements: tuple[Element, ...] = (Element(EVERYTHING[0]),)
    exclusive: bool = False
    """The nodes must have what is needed, and are then taken whole."""
    avoided: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    account: str = ""
    qos: str = ""
    """If the account or the QOS is empty, any of the user's may give access to a partition."""
    features: tuple[tuple[str, ...], ...] = ()
    """A node must have one feature of each group."""
    only: frozenset[tuple[str, str]] | None = None
    """If a filter is given, only these nodes may serve. Each is a cluster and a node name."""
    ratio: float = 1
    charter: bool = False
    """If true, the slot must lie outside the working hours."""
    vlan: bool = False
    subnets: tuple[tuple[str, NetworkCount], ...] = ()
    """Each count comes with its cluster's name, or with "" for every cluster that gives nodes."""
    details: BookingOptions = field(default_factory=BookingOptions)
    soonest: int = 0
    """A start up to this moment counts as "now"."""
    as_job: bool = False
    """The slot is for a job, which has just one account and QOS, and must keep to their limits."""
    totals: Totals = Totals()  # noqa: RUF009 (immutable)
    particulars: Particulars = Particulars()  # noqa: RUF009 (immutable)
    reservation: str = ""
    takes_slices: bool = False
    """MIG slices count as GPUs although the request does not name them."""

    @classmethod
    def for_job(cls, spec: JobSpec, now: int, lead: int = 0) -> "PlanRequest":
        """Returns the request for one job. `lead` is how far ahead a booking must start."""
        start = now + lead if spec.start is None else max(now, spec.start)
        if start > now + LONGEST_WINDOW:
            raise RequestError("start", TOO_FAR_AHEAD)
        walltime = spec.walltime or HOUR
        names = spec.hosts or (EVERYTHING[0],)
        return cls(
            start=start,
            end=start + min(max(WINDOW, 2 * walltime), LONGEST_WINDOW),
            walltime=walltime,
            nodes=spec.node_count,
            need=spec.need,
            exclusive=spec.exclusive,
            elements=tuple(Element(name) for name in names),
            partitions=spec.partitions,
            account=spec.account,
            qos=spec.qos,
            soonest=now + lead,
        )

    @property
    def total(self) -> int:
        """Returns how many nodes the request's counts add up to."""
        return self.nodes or sum(element.wanted for element in self.elements)
