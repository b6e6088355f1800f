"""Booking a slot, on all of its clusters or on none, and giving a booking up."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.booking import (
    NEW_ID,
    Details,
    Holding,
    Order,
    Want,
    held_by_job,
    holdings,
)
from cluster_tui.model.command import Command
from cluster_tui.model.errors import (
    ClusterTuiError,
    InputError,
    LoginError,
    MissingError,
    RefusedError,
)
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.snapshot import Part
from cluster_tui.model.units import format_full
from cluster_tui.planning.slot import Slot, lost
from cluster_tui.services.planner import Planner, clock
from cluster_tui.services.source import Origin

_PAUSES = (0, 0.5, 1, 2, 4, 8)  # between looks at whether it is gone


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
    """What is shown for confirmation is what `book` sends."""

    slot: Slot
    steps: Sequence[Step]


class Booked(NamedTuple):
    step: Step
    holding: Holding
    job: str = ""
    """The user's program, where that is a job inside the reservation."""

    @property
    def usage(self) -> str:
        handle = self.step.planner.desk.handle(self.holding.id)
        return "" if self.job else self.step.order.usage.replace(NEW_ID, handle)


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


def check_live(planner: Planner) -> None:
    source = planner.collector.source
    if source.origin is Origin.SAVED:
        raise InputError(f"{planner.name} is a saved picture; nothing can be changed in it")
    if source.anonymizer:
        raise InputError("nothing can be changed under --anonymize, whose names are not real")


async def book(proposal: Proposal) -> list[Booked]:
    """If any step fails, or the caller gives up, what was booked is released. None is repeated."""
    for step in proposal.steps:
        check_live(step.planner)
    await _check_again(proposal)
    before = {step.planner: {each.id for each in mine(step.planner)} for step in proposal.steps}
    placed: list[tuple[Step, str]] = []
    step = proposal.steps[0]
    try:
        for step in proposal.steps:
            await _place(step, placed)
        booked = []
        for step, new_id in placed:
            booked.append(Booked(step, await _read_back(step, new_id)))
        for position, (step, holding, _) in enumerate(booked):
            if follow_up := step.order.follow_up:
                booked[position] = Booked(step, holding, await _submit(step, follow_up, holding))
    except asyncio.CancelledError:
        outcome = await _undo(placed, step, before[step.planner])
        raise RefusedError(f"interrupted; {outcome or 'nothing is booked'}") from None
    except ClusterTuiError as error:
        sent = not isinstance(error, InputError | LoginError)
        outcome = await _undo(placed, step if sent else None, before[step.planner])
        if sent and not isinstance(error, RefusedError) and not outcome:
            outcome = "none is listed now, but it may still come: look at your reservations"
        raise type(error)(
            f"{step.planner.name}: {str(error).rstrip('.')}; {outcome or 'nothing is booked'}"
        ) from error
    return booked


async def _check_again(proposal: Proposal) -> None:
    planners = {step.planner.name: step.planner for step in proposal.steps}
    parts = (Part.NODES, Part.RESERVATIONS, Part.JOBS)
    for outcome in await asyncio.gather(
        *(_refresh(each, *parts) for each in planners.values()), return_exceptions=True
    ):
        if isinstance(outcome, BaseException):
            raise outcome
    now, slot = max(each.now for each in planners.values()), proposal.slot
    if proposal.steps[0].want.at_once:
        slot = slot.moved_to(now)
    elif slot.start <= now:
        raise SlotLostError("the slot's start has passed; nothing is booked")
    for stake in slot.stakes:
        site = await asyncio.to_thread(planners[stake.cluster].site, slot.end)
        if names := await asyncio.to_thread(lost, slot, stake, site):
            gone = compress_hosts(tuple(names)) if len(names) > 3 else ", ".join(names)
            raise SlotLostError(f"{stake.cluster}: no longer free: {gone}; nothing is booked")


async def _refresh(planner: Planner, *parts: Part) -> None:
    for part in parts:
        if (error := await planner.collector.fetch(part)) and not isinstance(error, MissingError):
            raise error


async def _place(step: Step, placed: list[tuple[Step, str]]) -> None:
    """An order on its way is waited for, so that it can be undone."""
    planner = step.planner
    sending = asyncio.ensure_future(
        planner.desk.place(planner.collector.source.run, step.order.command)
    )
    try:
        placed.append((step, await asyncio.shield(sending)))
    except asyncio.CancelledError:
        with suppress(ClusterTuiError, asyncio.CancelledError):
            placed.append((step, await sending))
        raise


async def _submit(step: Step, follow_up: Command, holding: Holding) -> str:
    desk = step.planner.desk
    stands_in = (NEW_ID, f"--reservation={NEW_ID}")
    argv = (
        w.replace(NEW_ID, desk.handle(holding.id)) if w in stands_in else w for w in follow_up.argv
    )
    return await desk.place(step.planner.collector.source.run, replace(follow_up, argv=tuple(argv)))


async def _read_back(step: Step, new_id: str) -> Holding:
    planner, want, order = step
    await _refresh(planner, _part(order.as_job))
    job = planner.collector.snapshot.job_by_id.get(new_id) if order.as_job else None
    found = held_by_job(job) if job else next((h for h in mine(planner) if h.id == new_id), None)
    if found is None:
        raise RefusedError(f"{new_id} was granted, but is not listed")
    if found.fault:
        raise RefusedError(f"{new_id} would never start. {found.fault.rstrip('.')}")
    if found.nodes and set(found.nodes) != set(order.nodes):
        raise RefusedError(f"{new_id} came out on {compress_hosts(found.nodes)}")
    if not order.caveat:
        late, longer = (found.start or 0) - want.start, (found.end or want.end) - want.end
        if not (want.at_once or late == 0):
            told = format_full(found.start) if found.start else "an unknown time"
            raise RefusedError(
                f"{new_id} came out at {told}; is the cluster's time zone set right?"
            )
        if found.end and longer < (late if want.at_once else 0):
            raise RefusedError(f"{new_id} came out shorter, to {format_full(found.end)}")
    return found


async def _undo(placed: Sequence[tuple[Step, str]], last: Step | None, known: set[str]) -> str:
    """Words for the outcome, unless there was nothing to undo."""
    doomed = [
        (step.planner, Holding(new_id, "", None, None, (), step.order.as_job, False))
        for step, new_id in placed
    ]
    if last and all(step is not last for step, _ in placed):  # it may have gone through after all
        with suppress(ClusterTuiError):
            await _refresh(last.planner, _part(last.order.as_job))
            known = known | {new_id for step, new_id in placed if step.planner is last.planner}
            fresh = (each for each in mine(last.planner) if each.id not in known)
            doomed += [(last.planner, each) for each in fresh if _is_of(each, last)]
    released, kept = [], []
    for planner, holding in doomed:
        try:
            await release(planner, holding)
            released.append(f"{holding.id} on {planner.name}")
        except ClusterTuiError as error:
            kept.append(f"STILL BOOKED: {holding.id} on {planner.name} ({error})")
    if released:
        kept.insert(
            0, f"released {', '.join(released)}" + ("" if kept else ", so nothing is booked")
        )
    return "; ".join(kept)


def _is_of(holding: Holding, step: Step) -> bool:
    same_time = step.want.at_once or step.order.caveat or holding.start == step.want.start
    return bool(same_time) and set(holding.nodes) in (set(), set(step.order.nodes))


def _part(as_job: bool) -> Part:
    return Part.JOBS if as_job else Part.RESERVATIONS


def mine(planner: Planner) -> list[Holding]:
    return holdings(planner.collector.snapshot, planner.collector.user)


def release_commands(planner: Planner, holding: Holding) -> list[str]:
    return list(map(planner.desk.shown, planner.desk.releases(holding, planner.customs.identity)))


async def release(planner: Planner, holding: Holding) -> None:
    """Returns once it is no longer listed."""
    check_live(planner)
    refusal = None
    try:
        for command in planner.desk.releases(holding, planner.customs.identity):
            await planner.desk.release(planner.collector.source.run, command)
    except ClusterTuiError as error:  # perhaps because it is gone already
        refusal = error
    for pause in _PAUSES[:1] if refusal else _PAUSES:
        await asyncio.sleep(pause)
        await _refresh(planner, _part(holding.as_job))
        if all(each.id != holding.id for each in mine(planner)):
            return
    raise RefusedError(str(refusal or f"{holding.id} is still listed"))
