"""Booking a slot on all of its clusters, or on none. No command is ever sent twice."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from cluster_tui.model.booking import NEW_ID, Booking, ReservationCommand, find_booking
from cluster_tui.model.errors import ClusterTuiError, RefusedError, SchedulerError, UndecidedError
from cluster_tui.model.hosts import compress_hosts
from cluster_tui.model.units import format_full
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.responses import Response
from cluster_tui.services.acting import Change, act
from cluster_tui.services.planner import Planner
from cluster_tui.services.proposal import Proposal, Step
from cluster_tui.services.releasing import mine, release

_PAUSES = (0, 2, 5)  # between looks for a reservation


class Booked(NamedTuple):
    step: Step
    booking: Booking
    job: str = ""
    """This is the id of the job that runs the user's program inside the reservation, if any."""
    remarks: Sequence[str] = ()

    @property
    def usage(self) -> str:
        planner, command, job = self.step.planner, self.step.order, self.step.job
        if command:
            return "" if self.job else command.usage.replace(NEW_ID, planner.handle(self.booking))
        return job.usage.replace(NEW_ID, self.booking.id) if job else ""


async def book(proposal: Proposal) -> list[Booked]:
    """Books every step of the proposal, or releases them all and raises.

    If this is cancelled, it finishes the running command, releases what it has booked, and raises.
    """
    proposal.check_changeable()
    await proposal.check_again()
    attempt = _Attempt(proposal)
    task = asyncio.ensure_future(attempt.run())
    while not task.done():
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            attempt.interrupted = True
    return task.result()


class _Attempt:
    def __init__(self, proposal: Proposal) -> None:
        self.interrupted = False
        self._steps = proposal.steps
        self._step = self._steps[0]
        self._placed: list[tuple[Planner, Booking]] = []
        """These bookings are to be released if a later step fails."""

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

    def _begin_step(self, step: Step) -> None:
        self._step = step
        if self.interrupted:
            raise RefusedError("interrupted")

    async def _book(self) -> list[Booked]:
        booked = []
        for step in self._steps:
            self._begin_step(step)
            booked.append(await self._place(step))
            _check_as_shown(step, booked[-1].booking)
        for position, (step, booking, *_) in enumerate(booked):
            self._begin_step(step)
            if step.order and step.job:
                job_id, remarks = await step.job.submit(step.planner.handle(booking))
                booked[position] = Booked(step, booking, job_id, remarks)
        return booked

    async def _place(self, step: Step) -> Booked:
        planner = step.planner
        if step.order and planner.reserver:
            booking = await act(_Reserving(step, planner.reserver, step.order, self._placed))
            return Booked(step, booking)
        assert step.job
        job_id, remarks = await step.job.submit()
        booking = Booking(job_id, as_job=True)
        self._placed.append((planner, booking))
        await planner.refresh_list(as_job=True)
        # The submission has confirmed it, and a short job may have left the list already.
        booking = find_booking(planner.cluster.snapshot, job_id, as_job=True) or booking
        return Booked(step, booking, remarks=remarks)

    async def _undo(self, *, in_doubt: bool) -> str:
        """Releases what was booked, and describes the result.

        `in_doubt` means that the last command may yet be carried out.
        """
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
        if doubts:
            return "; ".join([*done, *doubts])
        return ", so ".join([*done, "nothing is booked"])


class _Reserving(Change[Booking]):
    """A reservation that was made but not confirmed is added to `placed`, and so released."""

    def __init__(
        self,
        step: Step,
        reserver: Reserver,
        command: ReservationCommand,
        placed: list[tuple[Planner, Booking]],
    ) -> None:
        self._step, self._reserver, self._command, self._placed = step, reserver, command, placed
        self._planner, self._as_job = step.planner, reserver.lists_as_jobs
        self._earlier_ids = {booking.id for booking in mine(step.planner)}
        self._new_id = ""

    async def send(self) -> Response:
        response = await self._reserver.send(
            self._planner.cluster.source.run, self._command.command
        )
        self._new_id = next((id for id in response.ids if id not in self._earlier_ids), "")
        if self._new_id:
            self._placed.append((self._planner, Booking(self._new_id, self._as_job)))
        return response

    def pauses(self, response: Response) -> Sequence[float]:
        """After a refusal there is no look, since a match could only be another process's."""
        return () if response.refused and not self._new_id else _PAUSES

    async def look(self, response: Response, *, last: bool) -> Booking | None:
        await self._planner.refresh_list(as_job=self._as_job)
        if self._new_id:
            return find_booking(self._planner.cluster.snapshot, self._new_id, as_job=self._as_job)
        if not (stray := next(filter(self._is_as_requested, mine(self._planner)), None)):
            return None
        self._placed.append((self._planner, stray))
        raise _UnconfirmedError(response.words or "no id came")

    def _is_as_requested(self, booking: Booking) -> bool:
        request = self._step.request
        return (
            booking.id not in self._earlier_ids
            and booking.name == self._command.name
            and (request.at_once or booking.start == request.start)
            and set(booking.nodes) in (set(), set(self._step.nodes))
        )

    def unconfirmed(self, response: Response, failure: ClusterTuiError | None) -> Booking:
        if self._new_id:
            raise failure or RefusedError(f"{self._new_id} was granted, but is not listed")
        if response.refused:
            raise response.refusal()
        raise UndecidedError(response.words or "no id came")


class _UnconfirmedError(ClusterTuiError):
    """The reservation is listed, but the scheduler has not said that it accepts it."""

    exit_code = SchedulerError.exit_code


def _check_as_shown(step: Step, booking: Booking) -> None:
    """Raises unless what the scheduler lists is what was shown."""
    request = step.request
    if booking.fault:
        raise RefusedError(f"{booking.id} would never start. {booking.fault}")
    if booking.nodes and set(booking.nodes) != set(step.nodes):
        raise RefusedError(f"{booking.id} came out on {compress_hosts(booking.nodes)}")
    if step.caveat:
        return
    if not request.at_once and booking.start != request.start:
        start = format_full(booking.start) if booking.start else "an unknown time"
        raise RefusedError(f"{booking.id} came out at {start}, so check the cluster's time zone")
    if booking.start and booking.end and booking.end - booking.start < request.walltime:
        raise RefusedError(f"{booking.id} came out shorter, to {format_full(booking.end)}")
