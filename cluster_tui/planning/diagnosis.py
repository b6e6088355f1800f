"""Why a request has no slot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.booking import Need
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.node import GLOBAL_VLAN, VLAN, Partition
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_duration, format_size, format_zoned
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.node_calendar import Cause, Claim, NodeCalendar
from cluster_tui.planning.offers import Objection
from cluster_tui.planning.request import EVERYTHING, PlanRequest
from cluster_tui.planning.search import Demand, SlotSearch
from cluster_tui.planning.spans import FOREVER

_PASSES = max(Objection) + 1
_MOST_NAMED = 3


class _Verdict(NamedTuple):
    """On one node, through the partition in which it comes nearest to serving."""

    stage: int
    longest: int
    partition: Partition
    host: NodeCalendar


class _Shortfall(NamedTuple):
    """The first objection that leaves too few nodes. The greater, the nearer to a slot."""

    stage: int
    longest: int
    left: int
    words: str


def why_not(search: SlotSearch) -> str:
    request = search.request
    if (window := request.end - request.start) < request.walltime:
        return f"The window of {format_duration(window)} is shorter than the walltime."
    found = objection(search)
    return found[1] if found else _no_time(search)


def objection(search: SlotSearch) -> tuple[Objection, str] | None:
    """What stands against the request however long it waits."""
    if not search.options:
        return Objection.SIZE, "No node is in a partition, or none is left by the other choices."
    # An option is as near as its worst demand, and the nearest option is the one to explain.
    each = [min(_shortfall(search, d) for d in option.demands) for option in search.options]
    nearest = max(each)
    if len(each) > 1 and nearest.stage <= Objection.SIZE and not nearest.left:  # so none has one
        demand = search.options[each.index(nearest)].demands[0]
        chosen = search.request.partitions or search.request.elements[0].name not in EVERYTHING
        nearest = nearest if chosen else _shortfall(search, demand, "the cluster")
    return (Objection(nearest.stage), nearest.words) if nearest.words else None


def serving(search: SlotSearch) -> list[str]:
    """The partitions in which one job could run, once they are free."""
    demands = (demand for option in search.options for demand in option.demands)
    return [each.group.name for each in demands if not _shortfall(search, each).words]


def _shortfall(search: SlotSearch, demand: Demand, name: str = "") -> _Shortfall:
    request, wanted = search.request, max(1, demand.wanted)
    name = name or ("the cluster" if demand.group.name.lower() in EVERYTHING else demand.group.name)
    together = demand.together
    known: dict[tuple[ClusterCalendar, int, int], tuple[int, int, Partition]] = {}
    verdicts = []
    for calendar, host, routes in demand.group.members:
        if (key := (calendar, host.kind, id(routes))) not in known:
            each = (
                (
                    search.offers.objection(calendar, host, route, together) or _PASSES,
                    min(host.longest, route.time_limit or FOREVER),
                    route,
                )
                for route in routes
            )
            known[key] = max(each, key=lambda verdict: verdict[:2])
        verdicts.append(_Verdict(*known[key], host))
    left = len(verdicts)
    for stage in Objection:
        refused = [verdict for verdict in verdicts if verdict.stage == stage]
        left -= len(refused)
        if left < wanted and stage is Objection.SIZE:
            return _Shortfall(stage, 0, left, _too_large(verdicts, left, name, request.need))
        if left < wanted and refused:
            best = max(refused, key=lambda verdict: verdict.longest)
            words = _words(stage, refused, best, f"{name} has {_few(left)}", request)
            return _Shortfall(stage, best.longest * (stage is Objection.WALLTIME), left, words)
    return _Shortfall(_PASSES, 0, left, "")


def _few(count: int) -> str:
    return f"only {counted(count, 'node')}" if count else "no node"


def _too_large(verdicts: Sequence[_Verdict], left: int, name: str, need: Need) -> str:
    if need.gpus and verdicts and not any(verdict.host.gpus for verdict in verdicts):
        return f"There are no GPUs in {name}."
    return f"Too large: {name} has {_few(left)}{need.words and f' with {need.words}'}."


def _words(
    stage: Objection, refused: Sequence[_Verdict], best: _Verdict, left: str, request: PlanRequest
) -> str:
    partition = best.partition
    where = partition.name or best.host.node.name
    match stage:
        case Objection.FEATURES:
            features = " and ".join(" or ".join(group) for group in request.features)
            return f"Missing feature: {left} with {features}."
        case Objection.QUEUE:
            return f"Wrong queue: {left} for {request.details.queue or 'the default one'}."
        case Objection.BARRED:
            return f"No access: {where} is for {partition.access or 'others'}."
        case Objection.RESTRICTED:
            return f"{where} is for {partition.access or 'some users'}; name it if you have access."
        case Objection.CLOSED:
            return f"The partition {where} is {partition.state}."
        case Objection.SHARE if request.need.memory > (partition.max_memory_per_node or FOREVER):
            most = format_size(partition.max_memory_per_node or 0)
            return f"Over the limit: {where} allows {most} a node."
        case Objection.SHARE:
            cores = counted(best.host.quota(partition), "core")
            return f"Over the limit: {where} allows {cores} a node."
        case Objection.NODE_COUNT:
            return f"Over the limit: {where} allows {' and '.join(_job_limits(partition))} a job."
        case Objection.WALLTIME:
            return f"Over the limit: {where} allows {format_duration(best.longest)}."
    names = compress_hosts(tuple(verdict.host.node.name for verdict in refused))
    why = best.host.node.reason if len(refused) == 1 else ""
    return f"Out of service: {names}{why and f' ({why})'}. Too few nodes are left."


def _job_limits(partition: Partition) -> Iterator[str]:
    if partition.min_nodes > 1:
        yield f"no fewer than {partition.min_nodes:,} nodes"
    if partition.max_nodes is not None:
        yield counted(partition.max_nodes, "node")
    if partition.max_cores is not None:
        yield counted(partition.max_cores, "core")
    if partition.max_memory is not None:
        yield format_size(partition.max_memory)


def _no_time(search: SlotSearch) -> str:
    """There are nodes enough. What is in the way is found by taking it away."""
    request, calendars = search.request, search.scope.calendars
    walltime, until = format_duration(request.walltime), format_zoned(request.end, calendars[0].now)

    def fits(smaller: PlanRequest) -> bool:
        return SlotSearch(Candidates(calendars, smaller), smaller).first() is not None

    if request.charter and fits(replace(request, charter=False)):
        policy = calendars[0].rules.policy
        return f"The working hours leave no {walltime} on these nodes: {policy}."
    if request.vlan and fits(replace(request, vlan=False)):
        kind = GLOBAL_VLAN if any(len(each.calendars) > 1 for each in search.options) else VLAN
        there = any(kind in calendar.networks for calendar in calendars)
        return (
            f"No {kind} is free together with the nodes." if there else f"There is no {kind} here."
        )
    if request.subnets and fits(replace(request, vlan=False, subnets=())):
        return "There are not that many subnets, or they are not free together with the nodes."
    for option in search.options:
        hosts = {offer.host for offers in option.offers for offer in offers}
        if len(option.demands) > 1 and len(hosts) < request.total:
            return f"Too large: the counts add up to {request.total:,}, of {_few(len(hosts))}."
    for cause in (Cause.MAINTENANCE, Cause.RESERVED, Cause.ENDLESS):
        if claims := _in_the_way(search, cause):
            names = list(dict.fromkeys(c.holder.name for c in claims if c.holder))[:_MOST_NAMED]
            named = f" ({', '.join(names)})" if names else ""
            if cause is Cause.ENDLESS:
                return (
                    f"Jobs with no known end{named} hold the nodes: unlimited, overdue or hidden."
                )
            what = "Maintenance" if cause is Cause.MAINTENANCE else "A reservation"
            return f"{what}{named} leaves no {walltime} free before {until}."
    return f"The nodes are not free for {walltime} before {until}."


def _in_the_way(search: SlotSearch, cause: Cause) -> list[Claim]:
    """The claims of that kind on a slot that there would be without them."""
    calendars = search.scope.calendars
    if not any(
        c.cause is cause for calendar in calendars for host in calendar.hosts for c in host.claims
    ):
        return []
    cleared = Candidates([calendar.copy(without=cause) for calendar in calendars], search.request)
    if not (slot := SlotSearch(cleared, search.request).first()):
        return []
    names = set(slot.nodes)
    return [
        claim
        for calendar in calendars
        for host in calendar.hosts
        if host.node.name in names
        for claim in host.claims
        if claim.cause is cause
        if claim.start < slot.end + calendar.timing.gap and slot.start < claim.end + host.rest
    ]
