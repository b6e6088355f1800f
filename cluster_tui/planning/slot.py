"""An answer: a start, and what is had on each cluster."""

from collections.abc import Iterator
from typing import NamedTuple

from cluster_tui.model.booking import Extra, Grant
from cluster_tui.planning.site import Site
from cluster_tui.planning.spans import FOREVER, covers


class Stake(NamedTuple):
    """One cluster's part."""

    cluster: str
    grants: tuple[Grant, ...]
    extras: tuple[Extra, ...] = ()


class Slot(NamedTuple):
    start: int
    end: int
    stakes: tuple[Stake, ...]
    latest: int = FOREVER
    """How far the start can slip within the window and the working hours."""

    @property
    def grants(self) -> Iterator[Grant]:
        return (grant for stake in self.stakes for grant in stake.grants)

    @property
    def nodes(self) -> tuple[str, ...]:
        return tuple(grant.node.name for grant in self.grants)

    def moved_to(self, start: int) -> "Slot":
        return self._replace(start=start, end=start + self.end - self.start)


def lost(slot: Slot, stake: Stake, site: Site) -> list[str]:
    """What of the stake is no longer to be had."""
    walltime = slot.end - slot.start
    hosts = {host.node.name: host for host in site.hosts}
    found = []
    for grant in stake.grants:
        host = hosts.get(grant.node.name)
        partition = site.snapshot.partition_by_name.get(grant.partition.name, grant.partition)
        need = grant.counted
        fits = host and host.fit(need)
        opening = host.opening(need, partition) if host and fits is not None else None
        free = opening and covers(opening.starts(walltime + site.terms.gap), slot.start)
        if not (free and host and walltime <= host.longest and partition.state == "up"):
            found.append(grant.node.name)
    for kind, number in stake.extras:
        if not covers(site.network_starts(kind, number, walltime), slot.start):
            found.append(f"the {kind}")
    return found
