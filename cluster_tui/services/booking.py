"""Booking a slot on all of its clusters, or on none. No order is ever sent twice."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from cluster_tui.model.booking import NEW_ID, Holding, find_holding
from cluster_tui.model.command import Command
from cluster_tui.model.errors import (
    ClusterTuiError,
    InputError,
    LoginError,
    RefusedError,
    UnreachedError,
)
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.units import format_full
from cluster_tui.services.holdings import mine, release
from cluster_tui.services.proposal import Proposal, Step


class Booked(NamedTuple):
    step: Step
    holding: Holding
    job: str = ""
    """The user's program, where that is a job inside the reservation."""

    @property
    def usage(self) -> str:
        handle = self.step.planner.desk.handle(self.holding.id)
        return "" if self.job else self.step.order.usage.replace(NEW_ID, handle)


async def book(proposal: Proposal) -> list[Booked]:
    """Cancelling it stops it after the command in hand; it then raises once all is released."""
    proposal.check_live()
    await proposal.check_again()
    booking = _Booking(proposal)
    task = asyncio.ensure_future(booking.run())
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            booking.interrupted = True
    return task.result()


class _Booking:
    def __init__(self, proposal: Proposal) -> None:
        self.interrupted = False
        self._steps = proposal.steps
        self._step = self._steps[0]
        self._placed: list[tuple[Step, str]] = []
        self._unanswered = False
        """The order of the step in hand was sent, and may have been carried out."""
        self._known = {(s.planner, each.id) for s in self._steps for each in mine(s.planner)}

    async def run(self) -> list[Booked]:
        try:
            return await self._book()
        except ClusterTuiError as error:
            words = f"{self._step.planner.name}: {str(error).rstrip('.')}"
            raise type(error)(f"{words}; {await self._undo()}") from error
        except Exception:
            await self._undo()
            raise

    def _go_on(self, step: Step) -> None:
        self._step = step
        if self.interrupted:
            raise RefusedError("interrupted")

    async def _book(self) -> list[Booked]:
        for step in self._steps:
            self._go_on(step)
            await self._place(step)
        booked = []
        for step, new_id in self._placed:
            self._go_on(step)
            booked.append(Booked(step, await _read_back(step, new_id)))
        for position, (step, holding, _) in enumerate(booked):
            self._go_on(step)
            if follow_up := step.order.follow_up:
                booked[position] = Booked(step, holding, await _submit(step, follow_up, holding))
        return booked

    async def _place(self, step: Step) -> None:
        planner = step.planner
        try:
            new_id = await planner.desk.place(planner.collector.source.run, step.order.command)
        except ClusterTuiError as error:
            never_made = RefusedError | InputError | LoginError | UnreachedError
            self._unanswered = not isinstance(error, never_made)
            raise
        self._placed.append((step, new_id))
        self._known.add((planner, new_id))

    async def _undo(self) -> str:
        """Returns words for how things stand."""
        strays = await self._strays() if self._unanswered else []
        released, doubts = [], []
        for step, new_id in [*self._placed, *((self._step, each.id) for each in strays)]:
            where = f"{new_id} on {step.planner.name}"
            try:
                await release(step.planner, Holding(new_id, step.order.as_job))
                released.append(where)
            except ClusterTuiError as error:
                doubts.append(f"STILL BOOKED: {where} ({error})")
        if self._unanswered and not strays:
            doubts.append("that order may still be carried out, so look at your reservations")
        done = [f"released {', '.join(released)}"] if released else []
        return "; ".join([*done, *doubts]) if doubts else ", so ".join([*done, "nothing is booked"])

    async def _strays(self) -> list[Holding]:
        """What is new, and just as it was ordered."""
        planner, want, order = self._step
        with suppress(ClusterTuiError):
            await planner.refresh_list(as_job=order.as_job)
        return [
            each
            for each in mine(planner)
            if (planner, each.id) not in self._known and each.name == order.name
            if want.at_once or order.caveat or each.start == want.start
            if set(each.nodes) in (set(), set(order.nodes))
        ][:1]


async def _submit(step: Step, follow_up: Command, holding: Holding) -> str:
    desk = step.planner.desk
    places = {NEW_ID: "", f"--reservation={NEW_ID}": "--reservation="}  # not in the user's words
    argv = (places[w] + desk.handle(holding.id) if w in places else w for w in follow_up.argv)
    return await desk.place(step.planner.collector.source.run, replace(follow_up, argv=tuple(argv)))


async def _read_back(step: Step, new_id: str) -> Holding:
    planner, want, order = step
    await planner.refresh_list(as_job=order.as_job)
    if (found := find_holding(planner.collector.snapshot, new_id, as_job=order.as_job)) is None:
        raise RefusedError(f"{new_id} was granted, but is not listed")
    if found.fault:
        raise RefusedError(f"{new_id} would never start. {found.fault}")
    if found.nodes and set(found.nodes) != set(order.nodes):
        raise RefusedError(f"{new_id} came out on {compress_hosts(found.nodes)}")
    if order.caveat:
        return found
    if not want.at_once and found.start != want.start:
        told = format_full(found.start) if found.start else "an unknown time"
        raise RefusedError(f"{new_id} came out at {told}, so check the cluster's time zone")
    if found.start and found.end and found.end - found.start < want.walltime:
        raise RefusedError(f"{new_id} came out shorter, to {format_full(found.end)}")
    return found
