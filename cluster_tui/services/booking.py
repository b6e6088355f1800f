"""Booking a slot on all of its clusters, or on none. No order is ever sent twice."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.model.booking import NEW_ID, Booking, ReservationCommand, find_booking
from cluster_tui.model.errors import ClusterTuiError, RefusedError, SchedulerError, UndecidedError
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.units import format_full
from cluster_tui.schedulers.answers import Answer
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.services.acting import Change, act
from cluster_tui.services.planner import Planner
from cluster_tui.services.proposal import Proposal, Step
from cluster_tui.services.releasing import mine, release

_PAUSES = (0, 2, 5)  # between looks for a reservation


class Booked(NamedTuple):
    step: Step
    booking: Booking
    job: str = ""
    """The user's program, where that is a job inside the reservation."""
    remarks: Sequence[str] = ()

    @property
    def usage(self) -> str:
        planner, order, job = self.step.planner, self.step.order, self.step.job
        if order:
            return "" if self.job else order.usage.replace(NEW_ID, planner.handle(self.booking))
        return job.usage.replace(NEW_ID, self.booking.id) if job else ""


async def book(proposal: Proposal) -> list[Booked]:
    """Cancelling it stops it after the command in hand; it then raises once all is released."""
    proposal.check_live()
    await proposal.check_again()
    booking = _Attempt(proposal)
    task = asyncio.ensure_future(booking.run())
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            booking.interrupted = True
    return task.result()


class _Attempt:
    def __init__(self, proposal: Proposal) -> None:
        self.interrupted = False
        self._steps = proposal.steps
        self._step = self._steps[0]
        self._placed: list[tuple[Planner, Booking]] = []
        """What is to be released if the booking fails."""

    async def run(self) -> list[Booked]:
        try:
            return await self._book()
        except ClusterTuiError as error:
            words = f"{self._step.planner.name}: {str(error).rstrip('.')}"
            in_doubt = isinstance(error, UndecidedError)
            outcome = await self._undo(in_doubt=in_doubt)
            kind = UndecidedError if self._placed else type(error)
            raise kind(f"{words}; {outcome}") from error
        except Exception:
            await self._undo(in_doubt=True)
            raise

    def _go_on(self, step: Step) -> None:
        self._step = step
        if self.interrupted:
            raise RefusedError("interrupted")

    async def _book(self) -> list[Booked]:
        booked = []
        for step in self._steps:
            self._go_on(step)
            booked.append(await self._place(step))
            _check(step, booked[-1].booking)
        for position, (step, booking, *_) in enumerate(booked):
            self._go_on(step)
            if step.order and step.job:
                job_id, remarks = await step.job.submit(step.planner.handle(booking))
                booked[position] = Booked(step, booking, job_id, remarks)
        return booked

    async def _place(self, step: Step) -> Booked:
        planner = step.planner
        if step.order and planner.reserver:
            return Booked(
                step, await act(_Reserving(step, planner.reserver, step.order, self._placed))
            )
        assert step.job
        job_id, remarks = await step.job.submit()
        self._placed.append((planner, booking := Booking(job_id, as_job=True)))
        await planner.refresh_list(as_job=True)
        # The submission has confirmed it, and a short job may have left the list already.
        booking = find_booking(planner.cluster.snapshot, job_id, as_job=True) or booking
        return Booked(step, booking, remarks=remarks)

    async def _undo(self, *, in_doubt: bool) -> str:
        """Returns words for how things stand. `in_doubt`: the last order may yet be carried out."""
        released, doubts = [], []
        for planner, booking in list(self._placed):
            where = f"{booking.id} on {planner.name}"
            try:
                await release(planner, booking)
                released.append(where)
                self._placed.remove((planner, booking))
            except ClusterTuiError as error:
                doubts.append(f"STILL BOOKED: {where} ({error})")
        if in_doubt:
            doubts.append("that order may still be carried out, so look at your reservations")
        done = [f"released {', '.join(released)}"] if released else []
        return "; ".join([*done, *doubts]) if doubts else ", so ".join([*done, "nothing is booked"])


class _Reserving(Change[Booking]):
    """A reservation that was made but not confirmed is added to `placed`, and so released."""

    def __init__(
        self,
        step: Step,
        reserver: Reserver,
        order: ReservationCommand,
        placed: list[tuple[Planner, Booking]],
    ) -> None:
        self._step, self._reserver, self._order, self._placed = step, reserver, order, placed
        self._planner, self._as_job = step.planner, reserver.lists_as_jobs
        self._known = {each.id for each in mine(step.planner)}
        self._new_id = ""

    async def send(self) -> Answer:
        answer = await self._reserver.send(self._planner.cluster.source.run, self._order.command)
        self._new_id = next((each for each in answer.ids if each not in self._known), "")
        if self._new_id:
            self._placed.append((self._planner, Booking(self._new_id, self._as_job)))
        return answer

    def pauses(self, answer: Answer) -> Sequence[float]:
        """After a refusal, a like reservation can only be that of another session."""
        return () if answer.refused and not self._new_id else _PAUSES

    async def look(self, answer: Answer, *, last: bool) -> Booking | None:
        await self._planner.refresh_list(as_job=self._as_job)
        is_undecided = answer.certain and not answer.succeeded  # OAR 3 gives an id before a verdict
        if self._new_id and not is_undecided:
            return find_booking(self._planner.cluster.snapshot, self._new_id, as_job=self._as_job)
        if not self._new_id:
            if not (stray := next(filter(self._is_as_ordered, mine(self._planner)), None)):
                return None
            self._placed.append((self._planner, stray))
        raise _UnconfirmedError(answer.words or "no id came")

    def _is_as_ordered(self, booking: Booking) -> bool:
        request = self._step.request
        return (
            booking.id not in self._known
            and booking.name == self._order.name
            and (request.at_once or booking.start == request.start)
            and set(booking.nodes) in (set(), set(self._step.nodes))
        )

    def unconfirmed(self, answer: Answer, failure: ClusterTuiError | None) -> Booking:
        if self._new_id:
            raise failure or RefusedError(f"{self._new_id} was granted, but is not listed")
        if answer.refused:
            raise answer.refusal()
        raise UndecidedError(answer.words or "no id came")


class _UnconfirmedError(ClusterTuiError):
    """The reservation is there, but the scheduler has not said that it stands."""

    exit_code = SchedulerError.exit_code


def _check(step: Step, found: Booking) -> None:
    """Raises unless what the scheduler lists is what was shown."""
    request = step.request
    if found.fault:
        raise RefusedError(f"{found.id} would never start. {found.fault}")
    if found.nodes and set(found.nodes) != set(step.nodes):
        raise RefusedError(f"{found.id} came out on {compress_hosts(found.nodes)}")
    if step.caveat:
        return
    if not request.at_once and found.start != request.start:
        told = format_full(found.start) if found.start else "an unknown time"
        raise RefusedError(f"{found.id} came out at {told}, so check the cluster's time zone")
    if found.start and found.end and found.end - found.start < request.walltime:
        raise RefusedError(f"{found.id} came out shorter, to {format_full(found.end)}")
