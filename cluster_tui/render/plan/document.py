"""The JSON of `plan`. docs/planner.md lists the keys; `cmd`, `options` and `slots` are funk's."""

from collections.abc import Sequence

from cluster_tui.model.booking import Booking
from cluster_tui.planning.answer import Answer
from cluster_tui.planning.plan import Plan, funk_slots
from cluster_tui.planning.request import CAPABILITIES
from cluster_tui.planning.slot import Slot
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.render.documents import Document
from cluster_tui.render.forecast import range_record
from cluster_tui.render.limits.document import limit_record
from cluster_tui.render.plan.words import why_no_start, why_then
from cluster_tui.services.booking import Booked
from cluster_tui.services.proposal import Proposal


def plan_content(
    plan: Plan, typed_request: TypedRequest, proposal: Proposal | None, booked: Sequence[Booked]
) -> Document:
    behind, walltime = plan.answer, plan.request.walltime
    steps = proposal.steps if proposal else ()
    behind_queue = None
    if behind and behind.slot:
        behind_queue = {**_slot(behind.slot), "not_before": not behind.complete}
    slot = proposal.slot if proposal and booked else plan.slot
    return {
        "slot": _slot(slot) if slot else None,
        "behind_queue": behind_queue,
        **(_verdict(behind, plan) if behind else {}),
        "likely": range_record(plan.likely.starts),
        "likely_remark": plan.likely.remark or None,
        "cause": plan.cause or None,
        "alternatives": [
            {
                "words": each.words,
                "changes": each.changes,
                "slot": _slot(each.slot),
                "likely": range_record(each.likely),
            }
            for each in plan.alternatives
        ],
        "right_now": [
            {
                "cluster": room.cluster,
                "partition": room.partition or None,
                "nodes": nodes,
                "walltime": seconds,
            }
            for room in plan.rooms
            for nodes, seconds in room.job_sizes
        ],
        "remarks": [*plan.remarks, *(behind.unknowns if behind else ())],
        "guaranteed": not any(step.caveat for step in steps) if steps else None,
        "booked": [each.booking.id for each in booked],
        "cmd": [
            f"{step.planner.name}: {command}"
            for step in steps
            for command in step.commands(runnable=True)
        ],
        "options": _options(plan, typed_request),
        "slots": [[start, start + walltime, counts] for start, counts in funk_slots(plan.search)],
    }


def _verdict(answer: Answer, plan: Plan) -> Document:
    breach, slot = answer.breach, answer.slot
    cluster = slot.cluster_slots[0].cluster if slot else plan.calendars[0].name
    frees = breach is not None and breach.frees_at is not None
    return {
        "verdict": answer.verdict,
        "explanation": (why_then(answer, plan) if slot else why_no_start(answer)) or None,
        "limit": limit_record(cluster, breach.limit, breach.used) if breach else None,
        "waits_for": [job.id for job in breach.jobs] if breach and frees else [],
    }


def _slot(slot: Slot) -> Document:
    clusters = [
        {
            "name": cluster,
            "nodes": [node_share.node.name for node_share in node_shares],
            "partitions": sorted({node_share.partition.name for node_share in node_shares} - {""}),
            "networks": dict(extras),
        }
        for cluster, node_shares, extras in slot.cluster_slots
    ]
    return {"start": slot.start, "end": slot.end, "nodes": slot.nodes, "clusters": clusters}


def _options(plan: Plan, typed_request: TypedRequest) -> Document:
    request = plan.request
    features = {"|".join(group) for group in request.features}
    return {
        "mode": request.mode,
        "resources_wanted": {
            element.name: element.wanted or request.nodes for element in request.elements
        },
        "ratio": request.ratio if typed_request.ratio else None,
        "walltime": request.walltime,
        "startdate": request.start,
        "enddate": request.end,
        "submission_options": typed_request.options or None,
        "job_name": typed_request.name or None,
        "subnet": typed_request.subnet or None,
        "kavlan": request.vlan,
        **{flag: spelling in features for flag, spelling in CAPABILITIES.items()},
        "charter": request.charter,
    }


def booking_record(cluster: str, booking: Booking) -> Document:
    keys = ("id", "name", "start", "end", "nodes", "guaranteed")
    return {"cluster": cluster, **{key: getattr(booking, key) for key in keys}}
