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
"""funk's flags, as features. That no node has one is no typing mistake."""


class RequestError(InputError):
    def __init__(self, field: str, words: str) -> None:
        """`field` is that of `Wording`."""
        super().__init__(words)
        self.field = field


class Mode(StrEnum):
    DATE = "date"
    FREE = "free"
    MAX = "max"


class Element(NamedTuple):
    name: str
    wanted: int = 0
    """0 for all that is free."""


@dataclass(frozen=True)
class PlanRequest:
    start: int
    end: int
    walltime: int
    mode: Mode = Mode.FREE
    nodes: int = 0
    """For one job, and so of one cluster and partition. Without it, the elements have counts."""
    need: Need = field(default_factory=Need)
    elements: tuple[Element, ...] = (Element(EVERYTHING[0]),)
    avoided: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    account: str = ""
    qos: str = ""
    """Where either is empty, any of the user's may count."""
    features: tuple[tuple[str, ...], ...] = ()
    """One of each group."""
    only: frozenset[tuple[str, str]] | None = None
    """The cluster and name of the nodes that a filter leaves."""
    ratio: float = 1
    charter: bool = False
    vlan: bool = False
    subnets: tuple[tuple[str, NetworkCount], ...] = ()
    """Each with its cluster, or "" for every one that gives nodes."""
    details: BookingOptions = field(default_factory=BookingOptions)
    soonest: int = 0
    """A start up to here is "now"."""

    @classmethod
    def for_job(cls, spec: JobSpec, now: int, lead: int = 0) -> "PlanRequest":
        """`lead` is how far ahead a booking must start."""
        start = now + lead if spec.start is None else max(now, spec.start)
        if start > now + LONGEST_WINDOW:
            raise RequestError("start", TOO_FAR_AHEAD)
        walltime = spec.walltime or HOUR
        return cls(
            start=start,
            end=start + min(max(WINDOW, 2 * walltime), LONGEST_WINDOW),
            walltime=walltime,
            nodes=spec.node_count,
            need=spec.need,
            elements=tuple(map(Element, spec.hosts or EVERYTHING[:1])),
            partitions=spec.partitions,
            account=spec.account,
            qos=spec.qos,
            soonest=now + lead,
        )

    @property
    def total(self) -> int:
        return self.nodes or sum(element.wanted for element in self.elements)
