"""Adding likely starts to a plan, and the places where its job would likely end sooner."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from cluster_tui.model.forecast import Likely
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.units import MINUTE
from cluster_tui.planning.alternatives import Alternative
from cluster_tui.planning.answer import Answer, Verdict, answer_for
from cluster_tui.planning.candidates import Candidates
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.plan import Plan
from cluster_tui.planning.request import RequestError
from cluster_tui.planning.search import SlotSearch
from cluster_tui.planning.spans import FOREVER
from cluster_tui.services.forecast.forecasts import Forecasts

_NODES_IN_ALL_TRIES = 12_000  # a try takes longer on a larger cluster
_PLACES = {"partition", "qos", "account"}


def wants_forecast(plan: Plan) -> bool:
    """A start now, at no known time, or at a time that the user has chosen needs none."""
    answer, request = plan.answer, plan.request
    is_free = not (request.reservation or request.charter or request.particulars.is_held_back)
    is_asap = request.start <= request.soonest
    is_later = answer is not None and answer.slot is not None and answer.verdict is Verdict.LATER
    return bool(request.nodes) and is_free and is_asap and is_later


def with_forecast(plan: Plan, forecasts: Mapping[str, Forecasts]) -> Plan:
    """`forecasts` has those of each cluster by its name. It is slow, so use a thread."""
    if not (plan.answer and wants_forecast(plan)):
        return plan
    nodes_free = plan.slot.start if plan.slot else 0
    plan = replace(plan, likely=_likely(plan.answer, forecasts, nodes_free))
    if not (plan.finished and plan.likely.starts):
        return plan
    found = {each.words: each for each in plan.alternatives}
    nodes = sum(len(calendar.node_calendars) for calendar in plan.calendars)
    tries = max(1, _NODES_IN_ALL_TRIES // max(1, nodes))
    for words, changes, calendar in islice(_places(plan), tries):
        request = replace(
            plan.request,
            partitions=(changes["partition"],)
            if "partition" in changes
            else plan.request.partitions,
            qos=changes.get("qos", plan.request.qos),
            account=changes.get("account", plan.request.account),
        )
        with suppress(RequestError):
            answer = answer_for([calendar], request)
            if answer.slot:
                bare = SlotSearch(Candidates([calendar], request), request).first()
                starts = _likely(answer, forecasts, bare.start if bare else 0).starts
                start = starts.p50 if starts else answer.start
                if words in found or start + MINUTE <= plan.likely.starts.p50:
                    found[words] = Alternative(words, changes, answer.slot, starts)
    return replace(plan, alternatives=sorted(found.values(), key=lambda each: each.likely_end))


def _places(plan: Plan) -> Iterator[tuple[str, Mapping[str, str], ClusterCalendar]]:
    """Yields the other clusters, or else the planner's other ways and all further partitions."""
    assert plan.answer
    assert plan.answer.slot
    first, calendar = plan.answer.slot.cluster_slots[0], plan.calendars[0]
    if len(plan.calendars) > 1:
        for other in plan.calendars:
            if other.name != first.cluster:
                yield f"cluster {other.name}", {"resources": other.name}, other
        return
    ways = {
        each.words: each.changes for each in plan.alternatives if each.changes.keys() <= _PLACES
    }
    user = calendar.rules.identity.for_job(plan.request.account, plan.request.qos)
    for partition in () if calendar.timing.mixes_partitions else calendar.snapshot.partitions:
        is_other = partition.name != first.node_shares[0].partition.name
        if is_other and user.admitted_to(partition) and not partition.only_if_named:
            ways.setdefault(f"partition {partition.name}", {"partition": partition.name})
    yield from ((words, changes, calendar) for words, changes in ways.items())


def _likely(answer: Answer, forecasts: Mapping[str, Forecasts], nodes_free: int) -> Likely:
    assert answer.slot
    cluster, shares, _ = answer.slot.cluster_slots[0]
    if answer.verdict is not Verdict.LATER:
        return Likely()
    if (none := forecasts[cluster].why_none()) is not None:
        return none
    request, first = answer.search.request, shares[0]
    calendar = next(each for each in answer.search.candidates.calendars if each.name == cluster)
    holder, need = calendar.holder(first.partition.name, request.account, request.qos), first.need
    usable = (offer.node_calendar.node.name for offer, _ in answer.search.openings())
    job = Job(
        id="",
        name="",
        user=holder.user,
        state=JobState.PENDING,
        native_state="",
        account=holder.account,
        qos=holder.qos,
        partitions=(holder.partition,) if holder.partition else (),
        node_count=len(shares),
        cores=len(shares) * (first.node.cores_total if need.whole else need.cores),
        gpus=len(shares) * (first.node.gpus_total if need.whole else need.gpus),
        time_limit=request.walltime,
        required_nodes=tuple(dict.fromkeys(usable)),
    )
    from cluster_tui.forecast.forecaster import Placement

    placement = Placement(
        within_limits=answer.start if answer.breach else 0,
        nodes_free=nodes_free,
        behind_queue=answer.start if answer.complete else FOREVER,
    )
    return forecasts[cluster].forecaster().of_planned(job, placement)
