"""What the user has booked on a cluster, and giving it up."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from cluster_tui.model.booking import Booking, bookings_of, find_booking
from cluster_tui.model.errors import ClusterTuiError, RefusedError, UndecidedError
from cluster_tui.model.job import Verb
from cluster_tui.model.job_ids import Ref
from cluster_tui.schedulers.reserver import Reserver
from cluster_tui.schedulers.responses import Response
from cluster_tui.services.acting import Change, act
from cluster_tui.services.planner import Planner

if TYPE_CHECKING:  # it loads pydantic, which a user who only looks never needs
    from cluster_tui.services.jobs.statuses import StatusReader

_PAUSES = (0, 0.5, 1, 2, 4, 8)  # between looks at whether a booking is gone


def mine(planner: Planner) -> list[Booking]:
    return bookings_of(planner.cluster.snapshot, planner.cluster.user)


async def release_commands(planner: Planner, booking: Booking) -> list[str]:
    if reserver := _reserver_of(planner, booking):
        return list(
            map(reserver.shown, reserver.commands_to_release(booking, planner.rules.identity))
        )
    planner.check_changeable()
    tracker = (await _statuses(planner)).session.tracker
    return list(map(tracker.shown, tracker.commands(Verb.CANCEL, [booking.id])))


async def release(planner: Planner, booking: Booking) -> None:
    """Gives up a booking, and returns once it is no longer listed under any owner."""
    planner.check_changeable()
    if reserver := _reserver_of(planner, booking):
        await act(_Releasing(planner, reserver, booking))
        return
    from cluster_tui.services.jobs import actions

    try:
        await actions.act_without_asking(
            await _statuses(planner),
            Verb.CANCEL,
            [Ref.of(booking.id, exact=True)],
            follows_reruns=False,
        )
    except RefusedError:
        if not await _is_gone(planner, booking):  # it may have ended by itself
            raise
    else:
        await planner.refresh_list(as_job=True)


def _reserver_of(planner: Planner, booking: Booking) -> Reserver | None:
    """Returns the reserver that releases the booking, or None if it is an ordinary job."""
    reserver = planner.reserver
    return reserver if reserver and booking.as_job == reserver.lists_as_jobs else None


async def _statuses(planner: Planner) -> "StatusReader":
    from cluster_tui.services.jobs.session import JobSession
    from cluster_tui.services.jobs.statuses import StatusReader

    return StatusReader(await JobSession.open(planner.cluster, planner))


async def _is_gone(planner: Planner, booking: Booking) -> bool:
    await planner.refresh_list(as_job=booking.as_job)
    listed = find_booking(planner.cluster.snapshot, booking.id, as_job=booking.as_job)
    return listed is None or listed.over


class _Releasing(Change[Booking]):
    def __init__(self, planner: Planner, reserver: Reserver, booking: Booking) -> None:
        self._planner, self._reserver, self._booking = planner, reserver, booking

    async def send(self) -> Response:
        planner, response = self._planner, Response()
        for command in self._reserver.commands_to_release(self._booking, planner.rules.identity):
            response = await self._reserver.send(planner.cluster.source.run, command)
        return response

    def pauses(self, response: Response) -> Sequence[float]:
        if response.refused:  # perhaps because it is gone already
            return _PAUSES[:1]
        return _PAUSES if response.succeeded else _PAUSES[:4]

    async def look(self, response: Response, *, last: bool) -> Booking | None:
        return self._booking if await _is_gone(self._planner, self._booking) else None

    def unconfirmed(self, response: Response, failure: ClusterTuiError | None) -> Booking:
        if response.unreached:
            raise response.refusal()
        if failure:
            raise UndecidedError(
                f"{failure}, so it is not known whether {self._booking.id} is gone"
            )
        message = "" if response.succeeded else response.words
        raise RefusedError(message or f"{self._booking.id} is still listed")
