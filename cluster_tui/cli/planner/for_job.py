"""The request of `plan` for a script, or for options of sbatch."""

from argparse import Namespace
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.batch.request import NO_FILE
from cluster_tui.batch.size import Size
from cluster_tui.model.errors import FieldError, InputError
from cluster_tui.model.hosts import host_list
from cluster_tui.model.units import HOUR
from cluster_tui.planning.request import PlanRequest, RequestError
from cluster_tui.planning.typed_request import TypedRequest
from cluster_tui.services.jobs.composing import Earlier, compose
from cluster_tui.services.jobs.own_script import OwnScript
from cluster_tui.services.jobs.requests import raise_first, read_request
from cluster_tui.services.jobs.session import JobSession
from cluster_tui.services.planner import Planner

_FIELDS = ("nodes", "cores", "memory", "gpus", "walltime", "partition", "start", "qos", "account")


class PlannedJob(NamedTuple):
    typed_request: TypedRequest
    request: PlanRequest
    remarks: list[str]

    def completed(self, request: PlanRequest) -> PlanRequest:
        """Adds what the planner's own fields cannot say."""
        return replace(
            request,
            exclusive=request.exclusive or self.request.exclusive,
            totals=self.request.totals,
            particulars=self.request.particulars,
        )


async def planned_job(arguments: Namespace, typed: TypedRequest, planner: Planner) -> PlannedJob:
    session = await JobSession.for_planner(planner)
    values = {key: getattr(typed, key) for key in (*_FIELDS, "reservation")}
    values |= {"tasks": arguments.tasks, "script": arguments.script or NO_FILE}
    if arguments.queue and not (typed.partition or planner.rules.timing.mixes_partitions):
        values["partition"] = arguments.queue
    earlier = Earlier(script=None if arguments.script else OwnScript(NO_FILE, ""))
    try:
        TypedRequest(walltime=typed.walltime).request(planner.now)  # here, -w 2 may be funk's hours
        request, problems = await read_request(session, values, arguments.sbatch_options)
        raise_first(problems)
        draft = await compose(session, request, {}, judged=bool(arguments.script), earlier=earlier)
        raise_first(draft.problems)
    except FieldError as error:
        if error.field in ("", "script"):
            raise InputError(error.words) from None
        raise RequestError(error.field, error.words) from None
    layouts, effective = (await session.admission()).layouts, draft.effective
    first = effective.components[0]
    if (why := draft.why_no_estimate) and not first.reservation:
        raise InputError(f"the planner cannot place this job: {why}")
    if arguments.script:
        component, spec = layouts.deciding(effective.components)
    else:
        component, spec = first, layouts.soonest(replace(first, walltime=first.walltime or HOUR))
    texts = spec.texts()
    has_amounts = replace(first.size or Size(), nodes=0, most_nodes=0) != Size()
    is_sized = arguments.script or has_amounts or first.generic or first.licences
    if is_sized and (spec.has_amounts or not spec.exclusive):
        texts["cores"] = str(spec.cores_per_node)
    if not (is_sized or first.size != Size()):  # plan's own default holds: all whole nodes
        texts["nodes"] = ""
    constraint = component.constraint if layouts.counts_constraint(component) else ""
    planned = layouts.request(component, spec)
    excluded = planned.avoided
    typed = replace(
        typed,
        **{key: texts[key] for key in _FIELDS},
        features=",".join(filter(None, [typed.features, constraint])),
        reservation=component.reservation,
        resources=texts["hosts"] or typed.resources,
        blacklist=",".join(
            filter(None, [typed.blacklist, host_list(excluded) if excluded else ""])
        ),
    )
    remarks = layouts.assumptions(effective, spec.walltime)
    if arguments.script:
        refusals = (f"It could not run: {words}" for words in draft.refusals.values())
        remarks = [f"It asks for {draft.totals}.", *draft.remarks, *refusals, *remarks]
    return PlannedJob(typed, planned, remarks)
