"""One cluster, ready to be searched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import TimingRules
from cluster_tui.model.hosts import short_name
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.ledger import Ledger
from cluster_tui.planning.node_calendar import Cause, NodeCalendar
from cluster_tui.planning.policy import Policy
from cluster_tui.planning.spans import Opening, Spans


@dataclass(frozen=True)
class PlanningRules:
    """What a snapshot does not tell of a cluster."""

    timing: TimingRules = field(default_factory=TimingRules)
    identity: Identity = field(default_factory=Identity)
    policy: Policy = field(default_factory=Policy)
    zone: tzinfo | None = None
    """Whose clocks its reservations follow; None is this machine's."""


@dataclass(frozen=True, eq=False, repr=False)
class ClusterCalendar:
    snapshot: Snapshot
    rules: PlanningRules
    now: int
    horizon: int
    """What repeats is entered up to here."""
    hosts: Sequence[NodeCalendar]
    networks: Mapping[str, Sequence[Spans]]
    queued: dict[frozenset[str], tuple["ClusterCalendar", bool]] = field(default_factory=dict)
    """Itself once the queue of some partitions is placed, which takes long, and if all was."""

    @classmethod
    def of(
        cls, snapshot: Snapshot, rules: PlanningRules, now: int, horizon: int
    ) -> "ClusterCalendar":
        rest = rules.timing.gap + rules.timing.holds_last_second
        ledger = Ledger(snapshot, now, horizon, rules.zone, rest)
        return cls(snapshot, rules, now, horizon, ledger.hosts(), ledger.networks())

    @property
    def name(self) -> str:
        return self.snapshot.name

    @property
    def timing(self) -> TimingRules:
        return self.rules.timing

    @cached_property
    def longest_name(self) -> int:
        return max((len(short_name(host.node.name)) for host in self.hosts), default=0)

    def network_starts(self, kind: str, number: int, walltime: int) -> Spans:
        return Opening(self.networks.get(kind, ()), number).starts(walltime + self.timing.gap)

    def copy(self, without: Cause | None = None) -> "ClusterCalendar":
        """One whose claims can be changed."""
        hosts = [h.with_claims([c for c in h.claims if c.cause is not without]) for h in self.hosts]
        return replace(self, hosts=hosts, queued={})
