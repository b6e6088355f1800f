"""One cluster, ready to be searched."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.hosts import short_name
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.ledger import Ledger
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.limits.waiting import Held
from cluster_tui.planning.node_calendar import Cause, NodeCalendar
from cluster_tui.planning.policy import Policy
from cluster_tui.planning.spans import Opening, Spans


@dataclass(frozen=True)
class PlanningRules:
    """These rules are what the planner must know of a cluster besides its snapshot."""

    timing: TimingRules = field(default_factory=TimingRules)
    identity: Identity = field(default_factory=Identity)
    policy: Policy = field(default_factory=Policy)
    zone: tzinfo | None = None
    """Repeating reservations follow the clocks of this zone; None means this machine's zone."""
    can_reserve: bool = True


@dataclass(frozen=True, eq=False, repr=False)
class ClusterCalendar:
    """A cluster calendar holds the claims on all of a cluster's nodes and networks."""

    snapshot: Snapshot
    rules: PlanningRules
    now: int
    horizon: int
    """Repeating reservations are entered, and waiting jobs are placed, up to this moment."""
    node_calendars: Sequence[NodeCalendar]
    networks: Mapping[str, Sequence[Spans]]
    """Each kind of network maps to the free spans of each network of that kind."""
    limit_use: LimitUse
    queued: dict[Hashable, tuple["ClusterCalendar", bool, Sequence[Held]]] = field(
        default_factory=dict
    )
    """`behind_queue` takes long, so it caches its results here."""
    roughly_placed: int = 0
    """So many of the waiting jobs that it has are placed only roughly."""

    @classmethod
    def of(
        cls, snapshot: Snapshot, rules: PlanningRules, now: int, horizon: int
    ) -> "ClusterCalendar":
        cooldown = rules.timing.gap
        if rules.timing.holds_last_second:
            cooldown += 1
        ledger = Ledger(snapshot, now, horizon, rules.zone, cooldown)
        claims = ledger.node_calendars(), ledger.networks()
        return cls(snapshot, rules, now, horizon, *claims, LimitUse(snapshot, now))

    @classmethod
    def of_limits(cls, snapshot: Snapshot, rules: PlanningRules, now: int) -> "ClusterCalendar":
        """Returns a calendar without nodes, which is quick to make and enough to check limits."""
        return cls(snapshot, rules, now, now, (), {}, LimitUse(snapshot, now))

    @property
    def name(self) -> str:
        return self.snapshot.name

    @property
    def timing(self) -> TimingRules:
        return self.rules.timing

    @cached_property
    def longest_name(self) -> int:
        """Returns the length of the longest short node name."""
        return max((len(short_name(each.node.name)) for each in self.node_calendars), default=0)

    @cached_property
    def generic_resources(self) -> frozenset[str]:
        return frozenset(name for node in self.snapshot.nodes for name, _ in node.generic)

    def holder(self, partition: str, account: str = "", qos: str = "") -> Holder:
        """Says whose a job of the user's would be, with the defaults for what it does not name."""
        user = self.rules.identity.for_job(account, qos, partition)
        account, qos, group = map(user.first, ("account", "qos", "group"))
        return Holder(user.user, account, qos, partition, group)

    def network_starts(self, kind: str, number: int, walltime: int) -> Spans:
        """Returns the starts at which that many networks of a kind are free for the walltime."""
        return Opening(self.networks.get(kind, ()), number).starts(walltime + self.timing.gap)

    def copy(self, without: Cause | None = None) -> "ClusterCalendar":
        """Returns a copy whose claims can be changed, less the claims with the given cause."""
        node_calendars = [
            each.with_claims([claim for claim in each.claims if claim.cause is not without])
            for each in self.node_calendars
        ]
        return replace(
            self, node_calendars=node_calendars, limit_use=self.limit_use.copy(), queued={}
        )
