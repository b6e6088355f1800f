"""The commands that book a slot, and the check that it is still free."""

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
from cluster_tui.services.planner import Planner, now_and_lead

if TYPE_CHECKING:  # it loads pydantic, which a user who only looks never needs
    from cluster_tui.services.jobs.slot_jobs import SlotJob


class SlotLostError(RefusedError):
    """The slot was free when it was found, but is no longer. Nothing has been sent."""


class Step(NamedTuple):
    """A reservation, a job that takes its place, or a reservation with a job in it."""

    planner: Planner
    request: ReservationRequest
    nodes: tuple[str, ...]
    order: ReservationCommand | None
    job: "SlotJob | None"
    caveat: str = ""
    """Says why the scheduler does not promise the start. It is empty if the start is promised."""

    def commands(self, *, runnable: bool = False) -> list[str]:
        """Returns the commands for display. With `runnable`, a job's includes its script."""
        commands = []
        if self.order and self.planner.reserver:
            commands.append(self.planner.reserver.shown(self.order.command))
        if self.job:
            commands += [self.job.runnable] if runnable else self.job.draft.commands
        return commands


class Proposal(NamedTuple):
    """Holds the steps that book a slot. The user confirms exactly what will be sent."""

    slot: Slot
    steps: Sequence[Step]

    def check_changeable(self) -> None:
        for step in self.steps:
            step.planner.check_changeable()

    async def check_again(self) -> None:
        """Polls the clusters again, and raises SlotLostError if the slot is no longer free."""
        planners = {step.planner.name: step.planner for step in self.steps}
        polls = (planner.refresh(NODES, RESERVATIONS, JOBS) for planner in planners.values())
        for outcome in await asyncio.gather(*polls, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        now = max(planner.now for planner in planners.values())
        at_once = self.steps[0].request.at_once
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
    """Writes the steps that book a slot. A start that has passed, or is about to, is postponed."""
    by_name = {planner.name: planner for planner in planners}
    now, lead = now_and_lead([by_name[cluster_slot.cluster] for cluster_slot in slot.cluster_slots])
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
    if obstacle := planner.rules.timing.booking_obstacle:
        raise RefusedError(f"nothing is booked: {obstacle}")
    reserver, user = planner.reserver, planner.rules.identity
    obstacle = "this scheduler has no reservations"
    if reserver and not (obstacle := reserver.obstacle(request, user)):
        return [
            await _reservation(planner, request, command)
            for command in reserver.commands_to_reserve(request, user)
        ]
    from cluster_tui.services.jobs.slot_jobs import SlotJob

    caveat = f"{obstacle}; this is a job with a start time, and it may start later"
    steps = []
    for node_shares in as_jobs(request.node_shares):
        job = await SlotJob.holding(planner, request, node_shares)
        steps.append(Step(planner, request, node_names(node_shares), None, job, caveat))
    return steps


async def _reservation(
    planner: Planner, request: ReservationRequest, command: ReservationCommand
) -> Step:
    job = None
    if request.details.program and command.job_fields is not None:
        from cluster_tui.services.jobs.slot_jobs import SlotJob

        job = await SlotJob.inside(planner, request, command)
    return Step(planner, request, node_names(command.node_shares), command, job)
