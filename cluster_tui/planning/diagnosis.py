"""Why a request has no slot."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.booking import Need
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.node import GLOBAL_VLAN, VLAN, Partition, is_mig_slice
from cluster_tui.model.text import counted
from cluster_tui.model.units import format_duration, format_size, format_zoned
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.limits.check import Breach
from cluster_tui.planning.limits.words import rule_words
from cluster_tui.planning.node_calendar import Cause, Claim, NodeCalendar
from cluster_tui.planning.offers import Objection
from cluster_tui.planning.request import EVERYTHING, PlanRequest
from cluster_tui.planning.search import Demand, SlotSearch
from cluster_tui.planning.spans import FOREVER

_NO_OBJECTION = max(Objection) + 1
_MOST_NAMED = 3


class _Verdict(NamedTuple):
    """A verdict judges one node, through the partition in which it comes nearest to serving."""

    stage: int
    """The stage is the node's Objection, or _NO_OBJECTION."""
    max_walltime: int
    partition: Partition
    breach: Breach | None
    node_calendar: NodeCalendar


class Obstacle(NamedTuple):
    """An obstacle keeps a request from running however long it waits."""

    objection: Objection
    words: str
    breach: Breach | None = None


class _Shortfall(NamedTuple):
    """A shortfall is the first objection that leaves too few nodes.

    Of two shortfalls, the greater is nearer to a slot.
    """

    stage: int
    max_walltime: int
    left: int
    words: str
    """The explanation is empty if enough nodes are left."""
    breach: Breach | None = None


def why_not(search: SlotSearch) -> str:
    """Explains why the search has no slot."""
    request = search.request
    if (window := request.end - request.start) < request.walltime:
        return f"The window of {format_duration(window)} is shorter than the walltime."
    if found := objection(search):
        return found.words
    return _why_never_free(search)


def objection(search: SlotSearch) -> Obstacle | None:
    """Returns what keeps the request from running however long it waits, with an explanation."""
    request, options = search.request, search.options
    if not options:
        words = "No node is in a partition, or none is left by the other choices."
        return Obstacle(Objection.SIZE, words)
    # An option is as near as its worst demand, and the nearest option is the one to explain.
    shortfalls = [
        min((_shortfall(search, demand) for demand in option.demands), key=_nearness)
        for option in options
    ]
    nearest = max(shortfalls, key=_nearness)
    if len(options) > 1 and nearest.stage <= Objection.SIZE and not nearest.left:
        # No partition has such a node, so blame the cluster, unless the user said where to look.
        names_a_place = request.partitions or request.elements[0].name not in EVERYTHING
        if not names_a_place:
            demand = options[shortfalls.index(nearest)].demands[0]
            nearest = _shortfall(search, demand, "the cluster")
    return (
        Obstacle(Objection(nearest.stage), nearest.words, nearest.breach) if nearest.words else None
    )


def _nearness(shortfall: _Shortfall) -> tuple[int, int, int, str]:
    return shortfall[:4]


def serving(search: SlotSearch) -> list[str]:
    """Returns the partitions in which one job could run, once they are free."""
    demands = (demand for option in search.options for demand in option.demands)
    return [demand.group.name for demand in demands if not _shortfall(search, demand).words]


def _verdicts(search: SlotSearch, demand: Demand) -> list[_Verdict]:
    nodes_per_job = demand.nodes_per_job
    by_kind: dict[tuple[ClusterCalendar, int, int], tuple[int, int, Partition, Breach | None]] = {}
    verdicts = []
    for calendar, node_calendar, partitions in demand.group.members:
        key = calendar, node_calendar.kind, id(partitions)  # as in Offers.of
        if key not in by_kind:
            outcomes = []
            for partition in partitions:
                stage = search.offers.objection(calendar, node_calendar, partition, nodes_per_job)
                max_walltime = min(node_calendar.max_walltime, partition.time_limit or FOREVER)
                breach = None
                if stage is Objection.LIMIT:
                    limits = search.offers.limit_check(
                        calendar, node_calendar, partition, nodes_per_job
                    )
                    breach = limits.final
                binding = search.offers.as_it_binds(calendar, partition)
                outcomes.append((stage or _NO_OBJECTION, max_walltime, binding, breach))
            by_kind[key] = max(outcomes, key=lambda outcome: outcome[:2])
        verdicts.append(_Verdict(*by_kind[key], node_calendar))
    return verdicts


def _shortfall(search: SlotSearch, demand: Demand, name: str = "") -> _Shortfall:
    """Drops the demand's nodes, one objection at a time, until too few are left."""
    request, wanted = search.request, max(1, demand.wanted)
    if not name:
        name = "the cluster" if demand.group.name.lower() in EVERYTHING else demand.group.name
    verdicts = _verdicts(search, demand)
    left = len(verdicts)
    for stage in Objection:
        refused = [verdict for verdict in verdicts if verdict.stage == stage]
        left -= len(refused)
        if left < wanted and stage is Objection.SIZE:
            return _Shortfall(stage, 0, left, _too_large(verdicts, left, name, request.need))
        if left < wanted and refused:
            best = max(refused, key=lambda verdict: verdict.max_walltime)
            words = _objection_words(stage, refused, best, f"{name} has {_only(left)}", request)
            max_walltime = best.max_walltime if stage is Objection.WALLTIME else 0
            return _Shortfall(stage, max_walltime, left, words, best.breach)
    return _Shortfall(_NO_OBJECTION, 0, left, "")


def _only(count: int) -> str:
    return f"only {counted(count, 'node')}" if count else "no node"


def _too_large(verdicts: Sequence[_Verdict], left: int, name: str, need: Need) -> str:
    if need.gpus and verdicts and not any(verdict.node_calendar.gpus for verdict in verdicts):
        return f"There are no GPUs in {name}."
    types = {each for verdict in verdicts for each in verdict.node_calendar.gpus}
    if need.gpus and not need.gpu_type and types and all(map(is_mig_slice, types)):
        return f"The GPUs in {name} are MIG slices; name one, as in {min(types)}:1."
    size = f" with {need.words}" if need.words else ""
    return f"Too large: {name} has {_only(left)}{size}."


def _objection_words(
    stage: Objection, refused: Sequence[_Verdict], best: _Verdict, left: str, request: PlanRequest
) -> str:
    partition = best.partition
    where = partition.name or best.node_calendar.node.name
    match stage:
        case Objection.LIMIT if best.breach:
            return f"Over the limit: {rule_words(best.breach.limit, best.breach.holder)}."
        case Objection.FEATURES:
            features = " and ".join(" or ".join(group) for group in request.features)
            return f"Missing feature: {left} with {features}."
        case Objection.GENERIC:
            asked = " and ".join(f"{count:,} {name}" for name, count in request.particulars.generic)
            return f"Missing resource: {left} with {asked}."
        case Objection.QUEUE:
            return f"Wrong queue: {left} for {request.details.queue or 'the default one'}."
        case Objection.BARRED if not partition.rules:
            return f"No access: you have no such account or QOS in {where}."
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
            cores = counted(best.node_calendar.quota(partition), "core")
            return f"Over the limit: {where} allows {cores} a node."
        case Objection.NODE_COUNT:
            return f"Over the limit: {where} allows {' and '.join(_job_limits(partition))} a job."
        case Objection.WALLTIME:
            return f"Over the limit: {where} allows {format_duration(best.max_walltime)}."
    names = compress_hosts(tuple(verdict.node_calendar.node.name for verdict in refused))
    reason = best.node_calendar.node.reason
    why = f" ({reason})" if reason and len(refused) == 1 else ""
    return f"Out of service: {names}{why}. Too few nodes are left."


def _job_limits(partition: Partition) -> Iterator[str]:
    if partition.min_nodes > 1:
        yield f"no fewer than {partition.min_nodes:,} nodes"
    if partition.max_nodes is not None:
        yield counted(partition.max_nodes, "node")
    if partition.max_cores is not None:
        yield counted(partition.max_cores, "core")
    if partition.max_memory is not None:
        yield format_size(partition.max_memory)


def _why_never_free(search: SlotSearch) -> str:
    """Explains why suitable nodes give no slot, by removing each possible obstacle in turn."""
    request, calendars = search.request, search.candidates.calendars
    walltime, until = format_duration(request.walltime), format_zoned(request.end, calendars[0].now)

    def fits(smaller: PlanRequest) -> bool:
        return SlotSearch(Candidates(calendars, smaller), smaller).first() is not None

    if request.charter and fits(replace(request, charter=False)):
        policy = calendars[0].rules.policy
        return f"The working hours leave no {walltime} on these nodes: {policy}."
    if request.vlan and fits(replace(request, vlan=False)):
        kind = GLOBAL_VLAN if any(len(option.calendars) > 1 for option in search.options) else VLAN
        if any(kind in calendar.networks for calendar in calendars):
            return f"No {kind} is free together with the nodes."
        return f"There is no {kind} here."
    if request.subnets and fits(replace(request, vlan=False, subnets=())):
        return "There are not that many subnets, or they are not free together with the nodes."
    for option in search.options:
        node_count = len({offer.node_calendar for offers in option.offers for offer in offers})
        if len(option.demands) > 1 and node_count < request.total:
            return f"Too large: the counts add up to {request.total:,}, of {_only(node_count)}."
    for cause in (Cause.MAINTENANCE, Cause.RESERVED, Cause.ENDLESS, Cause.KEPT):
        if claims := _blocking_claims(search, cause):
            names = list(dict.fromkeys(claim.holder.name for claim in claims if claim.holder))
            named = f" ({', '.join(names[:_MOST_NAMED])})" if names else ""
            if cause is Cause.ENDLESS:
                return (
                    f"Jobs with no known end{named} hold the nodes: unlimited, overdue or hidden."
                )
            if cause is Cause.KEPT:
                return "The nodes are kept for a waiting job, and its end is not known."
            what = "Maintenance" if cause is Cause.MAINTENANCE else "A reservation"
            return f"{what}{named} leaves no {walltime} free before {until}."
    return f"The nodes are not free for {walltime} before {until}."


def _blocking_claims(search: SlotSearch, cause: Cause) -> list[Claim]:
    """Finds a slot as if no claim had this cause, and returns the claims that are in its way."""
    calendars = search.candidates.calendars
    if not any(
        claim.cause is cause
        for calendar in calendars
        for node_calendar in calendar.node_calendars
        for claim in node_calendar.claims
    ):
        return []
    cleared = Candidates([calendar.copy(without=cause) for calendar in calendars], search.request)
    if not (slot := SlotSearch(cleared, search.request).first()):
        return []
    names = set(slot.nodes)
    return [
        claim
        for calendar in calendars
        for node_calendar in calendar.node_calendars
        if node_calendar.node.name in names
        for claim in node_calendar.claims
        if claim.cause is cause
        if claim.start < slot.end + calendar.timing.gap
        if slot.start < claim.end + node_calendar.cooldown
    ]
