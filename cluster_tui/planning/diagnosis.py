"""Why a request has no slot."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cluster_tui.model.booking import Need
from cluster_tui.model.node import GLOBAL_VLAN, VLAN, Partition
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_duration, format_size, format_zoned
from cluster_tui.planning.host import Cause, Claim, Host
from cluster_tui.planning.offers import Objection
from cluster_tui.planning.request import Request
from cluster_tui.planning.scope import Scope
from cluster_tui.planning.search import Demand, Search

_PASSES = max(Objection) + 1
_MOST_NAMED = 3
_Verdict = tuple[int, Host, Partition]


def why_not(search: Search) -> str:
    request = search.request
    if (window := request.end - request.start) < request.walltime:
        return f"The window of {format_duration(window)} is shorter than the walltime."
    if not search.options:
        return "No node is in a partition, or none is left by the other choices."
    shortfalls = [
        min(_shortfall(search, demand) for demand in option.demands) for option in search.options
    ]
    stage, _, words = max(shortfalls)
    return words if stage < _PASSES else _no_time(search)


def _shortfall(search: Search, demand: Demand) -> tuple[int, int, str]:
    """The first objection that leaves too few nodes, how many it leaves, and the words for it."""
    request, name = search.request, demand.group.name
    wanted, together = max(1, demand.wanted), demand.together
    verdicts: list[_Verdict] = []
    for site, host, routes in demand.group.members:
        each = ((search.offers.verdict(site, host, route, together), route) for route in routes)
        ranked = ((_PASSES if isinstance(v, Need) else v, host, route) for v, route in each)
        verdicts.append(max(ranked, key=lambda verdict: verdict[0]))
    stages = Counter(stage for stage, _, _ in verdicts)
    left = len(verdicts)
    for objection in Objection:
        left -= stages[objection]
        if left < wanted and stages[objection]:
            refused = [verdict for verdict in verdicts if verdict[0] == objection]
            return objection, left, _words(objection, refused, left, name, request)
        if left < wanted and objection is Objection.SIZE:
            shape = _shape(request.need)
            return (
                objection,
                left,
                f"Too large: {name} has {_few(left)}{shape and f' with {shape}'}.",
            )
    return _PASSES, left, ""


def _few(count: int) -> str:
    return f"only {counted(count, 'node')}" if count else "no node"


def _shape(need: Need) -> str:
    amounts = (
        counted(need.cores, "core") if need.cores > 1 else "",
        format_size(need.memory) if need.memory else "",
        counted(need.gpus, f"{need.gpu_type} GPU".lstrip()) if need.gpus else "",
    )
    return " and ".join(filter(None, amounts))


def _words(
    objection: Objection, refused: Sequence[_Verdict], left: int, name: str, request: Request
) -> str:
    def longest(verdict: _Verdict) -> int:
        return min(verdict[1].longest, verdict[2].time_limit or verdict[1].longest)

    _, host, partition = nearest = max(refused, key=longest)
    where = partition.name or name
    match objection:
        case Objection.FEATURES:
            features = " and ".join(" or ".join(group) for group in request.features)
            return f"Too large: {name} has {_few(left)} with {features}."
        case Objection.SIZE:
            return f"Too large: {name} has {_few(left)} with {_shape(request.need) or 'a core'}."
        case Objection.QUEUE:
            return f"{name} has {_few(left)} for the queue {request.details.queue or 'default'}."
        case Objection.BARRED:
            return f"No access: {where} is for {partition.access or 'others'}."
        case Objection.RESTRICTED:
            return f"{where} is for {partition.access or 'some users'}; name it if you have access."
        case Objection.CLOSED:
            return f"The partition {where} is {partition.state}."
        case Objection.SHARE if request.need.memory > (partition.max_memory_per_node or 2**62):
            most = format_size(partition.max_memory_per_node or 0)
            return f"Over the limit: {where} allows {most} a node."
        case Objection.SHARE:
            return (
                f"Over the limit: {where} allows {counted(host.quota(partition), 'core')} a node."
            )
        case Objection.NODE_COUNT:
            return f"Over the limit: {where} allows {' and '.join(_job_limits(partition))} a job."
        case Objection.WALLTIME:
            return f"Over the limit: {where} allows {format_duration(longest(nearest))}."
    return (
        f"Out of service: {name} has {_few(left)} that could serve; the rest are down or drained."
    )


def _job_limits(partition: Partition) -> Iterator[str]:
    if partition.min_nodes > 1:
        yield f"no fewer than {partition.min_nodes:,} nodes"
    if partition.max_nodes is not None:
        yield counted(partition.max_nodes, "node")
    if partition.max_cores is not None:
        yield counted(partition.max_cores, "core")
    if partition.max_memory is not None:
        yield format_size(partition.max_memory)


def _no_time(search: Search) -> str:
    """There are nodes enough. What is in the way is found by taking it away."""
    request, sites = search.request, search.scope.sites
    walltime, until = format_duration(request.walltime), format_zoned(request.end, sites[0].now)

    def fits(smaller: Request) -> bool:
        return Search(Scope(sites, smaller), smaller).first() is not None

    if request.charter and fits(replace(request, charter=False)):
        policy = sites[0].customs.policy
        return f"The charter keeps {policy} free, which leaves no {walltime} on these nodes."
    if request.vlan and fits(replace(request, vlan=False)):
        kind = GLOBAL_VLAN if any(len(each.sites) > 1 for each in search.options) else VLAN
        there = any(kind in site.networks for site in sites)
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


def _in_the_way(search: Search, cause: Cause) -> list[Claim]:
    """The claims of that kind on a slot that there would be without them."""
    sites = search.scope.sites
    if not any(c.cause is cause for site in sites for host in site.hosts for c in host.claims):
        return []
    cleared = Scope([site.without(cause) for site in sites], search.request)
    if not (slot := Search(cleared, search.request).first()):
        return []
    names = set(slot.nodes)
    return [
        claim
        for site in sites
        for host in site.hosts
        if host.node.name in names
        for claim in host.claims
        if claim.cause is cause
        if claim.start < slot.end + site.terms.gap and slot.start < claim.end + host.rest
    ]
