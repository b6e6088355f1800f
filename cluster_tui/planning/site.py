"""One cluster, ready to be searched."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import tzinfo
from functools import cached_property

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Terms
from cluster_tui.model.hosts import short_name
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.host import Cause, Host
from cluster_tui.planning.ledger import Ledger
from cluster_tui.planning.policy import Policy
from cluster_tui.planning.spans import Opening, Spans


@dataclass(frozen=True)
class Customs:
    """What a snapshot does not tell of a cluster."""

    terms: Terms = field(default_factory=Terms)
    identity: Identity = field(default_factory=Identity)
    policy: Policy = field(default_factory=Policy)
    zone: tzinfo | None = None
    """Whose clocks its reservations follow; None is this machine's."""


@dataclass(frozen=True, eq=False, repr=False)
class Site:
    snapshot: Snapshot
    customs: Customs
    now: int
    horizon: int
    """What repeats is entered up to here."""
    hosts: Sequence[Host]
    networks: Mapping[str, Sequence[Spans]]
    queued: dict[frozenset[str], tuple["Site", bool]] = field(default_factory=dict)
    """Itself once the queue of some partitions is placed, which takes long, and if all was."""

    @classmethod
    def of(cls, snapshot: Snapshot, customs: Customs, now: int, horizon: int) -> "Site":
        rest = customs.terms.gap + customs.terms.holds_last_second
        ledger = Ledger(snapshot, now, horizon, customs.zone, rest)
        return cls(snapshot, customs, now, horizon, ledger.hosts(), ledger.networks())

    @property
    def name(self) -> str:
        return self.snapshot.name

    @property
    def terms(self) -> Terms:
        return self.customs.terms

    @cached_property
    def longest_name(self) -> int:
        return max((len(short_name(host.node.name)) for host in self.hosts), default=0)

    def network_starts(self, kind: str, number: int, walltime: int) -> Spans:
        return Opening(self.networks.get(kind, ()), number).starts(walltime + self.terms.gap)

    def copy(self, without: Cause | None = None) -> "Site":
        """One whose claims can be changed."""
        hosts = [h.with_claims([c for c in h.claims if c.cause is not without]) for h in self.hosts]
        return replace(self, hosts=hosts, queued={})
