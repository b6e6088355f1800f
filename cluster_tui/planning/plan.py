"""All that is said about one request."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.snapshot import Part
from cluster_tui.model.text import counted
from cluster_tui.planning.alternatives import Alternative, nearest, trade_offs
from cluster_tui.planning.at_once import Room, rooms
from cluster_tui.planning.diagnosis import why_not
from cluster_tui.planning.host import Cause
from cluster_tui.planning.queue import behind_queue
from cluster_tui.planning.request import EVERYTHING, Mode, Request
from cluster_tui.planning.scope import Scope
from cluster_tui.planning.search import Option, Search
from cluster_tui.planning.site import Site
from cluster_tui.planning.slot import Slot
from cluster_tui.planning.spans import covers

MOST_SLOTS = 10
BEHIND = "behind"
_MOST_LETTERS = 40


class Behind(NamedTuple):
    """The answer once the jobs that wait have had their turn."""

    slot: Slot | None
    complete: bool
    """All of them were seen and placed. Otherwise the true start is not before this one."""
    option: Option | None


@dataclass(frozen=True, eq=False, repr=False)
class Plan:
    search: Search
    ranked: Sequence[tuple[Slot, Option]]
    remarks: Sequence[str]
    rooms: Sequence[Room] = ()
    cause: str = ""
    behind: Behind | None = None
    """None until it is worked out."""
    alternatives: Sequence[Alternative] = ()
    finished: bool = False

    @property
    def request(self) -> Request:
        return self.search.request

    @property
    def sites(self) -> Sequence[Site]:
        return self.search.scope.sites

    @property
    def slot(self) -> Slot | None:
        return self.ranked[0][0] if self.ranked else None

    def slot_named(self, name: str) -> Slot | None:
        """By its rank, or BEHIND."""
        if name == BEHIND:
            return self.behind.slot if self.behind else None
        return {str(rank): slot for rank, (slot, _) in enumerate(self.ranked)}.get(name)


def plans(sites: Sequence[Site], request: Request) -> Iterator[Plan]:
    """The same plan again and again, each time with more in it; the quick parts come first."""
    scope = Scope(sites, request)
    search = Search(scope, request)
    plan = Plan(search, list(islice(search.ranked(), MOST_SLOTS)), list(_remarks(search)))
    yield (plan := replace(plan, cause="" if plan.slot else why_not(search)))
    yield (plan := replace(plan, rooms=rooms(scope, request)))
    if slot := plan.slot:
        yield (plan := replace(plan, behind=_behind(search)))
        tries = trade_offs(scope, request, slot) if request.mode is not Mode.MAX else iter(())
    else:
        tries = nearest(scope, request)
    for alternative in tries:
        if alternative:
            plan = replace(plan, alternatives=[*plan.alternatives, alternative])
        yield plan
    yield replace(plan, finished=True)


def _behind(search: Search) -> Behind:
    used: dict[Site, set[str]] = {}
    for offer, _ in search.openings():
        used.setdefault(offer.site, set()).add(offer.partition.name)
    placed = {site: behind_queue(site, partitions) for site, partitions in used.items()}
    seen = all(site.snapshot.has(Part.JOBS) and not site.snapshot.jobs_hidden for site in used)
    sites = [placed[site][0] if site in placed else site for site in search.scope.sites]
    best = next(Search(Scope(sites, search.request), search.request).ranked(), (None, None))
    return Behind(best[0], seen and all(complete for _, complete in placed.values()), best[1])


def _remarks(search: Search) -> Iterator[str]:
    offers = (offer for offer, _ in search.openings())
    endless = {o.host for o in offers for claim in o.host.claims if claim.cause is Cause.ENDLESS}
    if endless:
        names = compress_hosts(tuple(sorted(host.node.name for host in endless)))
        where = names if len(names) <= _MOST_LETTERS else counted(len(endless), "node")
        yield f"Jobs with no known end, on {where}, are assumed to keep running."
    if any(Part.RESERVATIONS in (site.snapshot.about.hidden or ()) for site in search.scope.sites):
        yield "Other users' reservations are hidden, and may be in the way."
    scope = search.scope
    if search.request.charter:
        yield from _working_hours(scope.sites)
    skipped = [
        partition.name
        for site in scope.sites
        for partition in site.snapshot.partitions
        if site.customs.identity.admitted_to(partition) is None and not scope.named
    ]
    if skipped:
        yield f"Left out, as your access is not known: {', '.join(skipped)}. Name one to use it."


def _working_hours(sites: Sequence[Site]) -> Iterator[str]:
    """No scheduler reports them, so the user must see which were assumed."""
    policies = {site.name: str(site.customs.policy) for site in sites}
    for policy in dict.fromkeys(policies.values()):
        names = [name for name in policies if policies[name] == policy]
        where = "" if len(names) == len(policies) else f" on {', '.join(names)}"
        yield f"Working hours{where} are taken to be {policy} (the settings policy_*)."


def candidates(search: Search, most: int = MOST_SLOTS) -> Iterator[tuple[int, Counter[str]]]:
    """The first moments at which a node comes free, and how many of each element could start."""
    request = search.request
    rows = list(search.openings())
    changes = {start for _, spans in rows for start, _ in spans}
    for moment in sorted({request.start} | changes)[:most]:
        if moment + request.walltime <= request.end:
            names = {
                (name, offer.host)
                for offer, spans in rows
                if covers(spans, moment)
                for name in (*EVERYTHING, offer.site.name, offer.partition.name)
            }
            zeros = [*EVERYTHING, *(n for o, _ in rows for n in (o.site.name, o.partition.name))]
            counts = Counter(dict.fromkeys(filter(None, zeros), 0))
            counts.update(name for name, _ in names if name)
            yield moment, counts
