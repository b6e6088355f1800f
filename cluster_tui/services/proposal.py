"""The orders for a slot, and whether it is still free."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.model.booking import Details, Order, Want
from cluster_tui.model.errors import RefusedError
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.snapshot import Part
from cluster_tui.planning.slot import Slot, lost
from cluster_tui.services.planner import Planner, clock


class SlotLostError(RefusedError):
    """It was free when it was found. Nothing has been sent."""


class Step(NamedTuple):
    planner: Planner
    want: Want
    order: Order

    @property
    def commands(self) -> list[str]:
        both = (self.order.command, self.order.follow_up)
        return [self.planner.desk.shown(command) for command in both if command]


class Proposal(NamedTuple):
    """What is shown for confirmation is what is sent."""

    slot: Slot
    steps: Sequence[Step]

    def check_live(self) -> None:
        for step in self.steps:
            step.planner.check_live()

    async def check_again(self) -> None:
        planners = {step.planner.name: step.planner for step in self.steps}
        polls = (p.refresh(Part.NODES, Part.RESERVATIONS, Part.JOBS) for p in planners.values())
        for outcome in await asyncio.gather(*polls, return_exceptions=True):
            if isinstance(outcome, BaseException):
                raise outcome
        now, at_once = max(each.now for each in planners.values()), self.steps[0].want.at_once
        slot = self.slot.moved_to(now) if at_once else self.slot
        if slot.start > slot.latest or (slot.start <= now and not at_once):
            raise SlotLostError("the slot's start has passed; nothing is booked")
        for stake in slot.stakes:
            site = await asyncio.to_thread(planners[stake.cluster].site, slot.end)
            if names := await asyncio.to_thread(lost, slot, stake, site):
                gone = compress_hosts(tuple(names)) if len(names) > 3 else ", ".join(names)
                raise SlotLostError(f"{stake.cluster}: no longer free: {gone}; nothing is booked")


def propose(planners: Sequence[Planner], slot: Slot, details: Details) -> Proposal:
    """A slot whose start has passed, or is about to, is moved up."""
    by_name = {planner.name: planner for planner in planners}
    now, lead = clock([by_name[stake.cluster] for stake in slot.stakes])
    if slot.start <= now + lead // 2:
        slot = slot.moved_to(now + lead)
    steps = []
    for cluster, grants, extras in slot.stakes:
        planner = by_name[cluster]
        want = Want(slot.start, slot.end - slot.start, slot.start <= now, grants, extras, details)
        orders = planner.desk.orders(want, planner.customs.identity)
        steps += [Step(planner, want, order) for order in orders]
    return Proposal(slot, steps)
