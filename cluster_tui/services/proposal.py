"""The orders for a slot, and whether it is still free."""

import asyncio
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from cluster_tui.model.booking import (
    BookingOptions,
    ReservationCommand,
    ReservationRequest,
    as_jobs,
    node_names,
)
from cluster_tui.model.cluster_queries import JOBS, NODES, RESERVATIONS
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.planning.slot import Slot, no_longer_free
from cluster_tui.services.planner import Planner, clock

if TYPE_CHECKING:  # it loads pydantic, which a user who only looks never needs
    from cluster_tui.services.jobs.slot_jobs import SlotJob


class SlotLostError(RefusedError):
    """It was free when it was found. Nothing has been sent."""


class Step(NamedTuple):
    """A reservation, a job that takes its place, or a reservation with a job in it."""

    planner: Planner
    request: ReservationRequest
    nodes: tuple[str, ...]
    order: ReservationCommand | None
    job: "SlotJob | None"
    caveat: str = ""
    """Why the scheduler does not promise the start; empty if it does."""

    def commands(self, *, runnable: bool = False) -> list[str]:
        """With `runnable`, a job's command has its script in it."""
        found = []
        if self.order and self.planner.reserver:
            found.append(self.planner.reserver.shown(self.order.command))
        if self.job:
            found += [self.job.runnable] if runnable else self.job.draft.commands
        return found


class Proposal(NamedTuple):
    """What is shown for confirmation is what is sent."""

    slot: Slot
    steps: Sequence[Step]

    def check_live(self) -> None:
        for step in self.steps:
            step.planner.check_live()

    async def check_again(self) -> None:
        planners = {step.planner.name: step.planner for step in self.steps}
        polls = (p.refresh(NODES, RESERVATIONS, JOBS) for p in planners.values())
        for outcome in await asyncio.gather(*polls, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        now, at_once = max(each.now for each in planners.values()), self.steps[0].request.at_once
        slot = self.slot.moved_to(now) if at_once else self.slot
        if slot.start > slot.latest or (slot.start <= now and not at_once):
            raise SlotLostError("the slot's start has passed; nothing is booked")
        for cluster_slot in slot.cluster_slots:
            calendar = await asyncio.to_thread(planners[cluster_slot.cluster].calendar, slot.end)
            if names := await asyncio.to_thread(no_longer_free, slot, cluster_slot, calendar):
                gone = compress_hosts(tuple(names)) if len(names) > 3 else ", ".join(names)
                raise SlotLostError(
                    f"{cluster_slot.cluster}: no longer free: {gone}; nothing is booked"
                )


async def propose(planners: Sequence[Planner], slot: Slot, details: BookingOptions) -> Proposal:
    """A slot whose start has passed, or is about to, is moved up."""
    by_name = {planner.name: planner for planner in planners}
    now, lead = clock([by_name[cluster_slot.cluster] for cluster_slot in slot.cluster_slots])
    if slot.start <= now + lead // 2:
        slot = slot.moved_to(now + lead)
    steps = []
    for cluster, node_shares, extras in slot.cluster_slots:
        planner = by_name[cluster]
        request = ReservationRequest(
            slot.start, slot.end - slot.start, slot.start <= now, node_shares, extras, details
        )
        steps += await _steps(planner, request)
    return Proposal(slot, steps)


async def _steps(planner: Planner, request: ReservationRequest) -> list[Step]:
    reserver, user = planner.reserver, planner.rules.identity
    obstacle = "this scheduler has no reservations"
    if reserver and not (obstacle := reserver.obstacle(request, user)):
        return [
            await _reservation(planner, request, each) for each in reserver.orders(request, user)
        ]
    from cluster_tui.services.jobs.slot_jobs import SlotJob

    caveat = f"{obstacle}; this is a job with a start time, and it may start later"
    steps = []
    for node_shares in as_jobs(request.node_shares):
        job = await SlotJob.holding(planner, request, node_shares)
        steps.append(Step(planner, request, node_names(node_shares), None, job, caveat))
    return steps


async def _reservation(
    planner: Planner, request: ReservationRequest, order: ReservationCommand
) -> Step:
    job = None
    if request.details.program and order.job_fields is not None:
        from cluster_tui.services.jobs.slot_jobs import SlotJob

        job = await SlotJob.inside(planner, request, order)
    return Step(planner, request, node_names(order.node_shares), order, job)
