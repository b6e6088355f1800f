"""What an adapter provides for true reservations. A slot without one is booked as a job."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from cluster_tui.model.access import Identity
from cluster_tui.model.booking import Booking, ReservationCommand, ReservationRequest
from cluster_tui.model.command import Command, Runner
from cluster_tui.model.errors import InputError
from cluster_tui.schedulers.responses import NO_PHRASES, Phrases, Response, response_to

_PLAIN_NAME = re.compile(r"[A-Za-z][\w.+-]{0,63}", re.ASCII)


class Reserver(ABC):
    """Writes and sends the commands that make and cancel reservations."""

    phrases: ClassVar[Phrases] = NO_PHRASES
    lists_as_jobs: ClassVar[bool] = False
    """The scheduler's reservations appear in the job list."""

    def is_open_to(self, user: Identity) -> bool:
        """Says whether the user can make reservations at all."""
        return True

    def obstacle(self, request: ReservationRequest, user: Identity) -> str:
        """Says why the user cannot make this reservation. The text is empty if they can."""
        return ""

    @abstractmethod
    def commands_to_reserve(
        self, request: ReservationRequest, user: Identity
    ) -> list[ReservationCommand]:
        """Returns one command for each reservation that the request takes."""

    @abstractmethod
    def commands_to_release(self, booking: Booking, user: Identity) -> Sequence[Command]:
        """Returns the commands that cancel the reservation, in the order in which to send them."""

    async def send(self, run: Runner, command: Command) -> Response:
        """Sends a command that makes or cancels a reservation."""
        return await response_to(run, command, self.phrases)

    def shown(self, command: Command) -> str:
        """Returns the command as the user sees it in a preview."""
        return command.as_typed()

    def handle(self, reservation_id: str) -> str:
        """Returns the name that a job must give to run in the reservation."""
        return reservation_id


def plain_name(request: ReservationRequest, default: str = "slot") -> str:
    """Returns the reservation's name, or raises InputError if a scheduler might not take it."""
    if not _PLAIN_NAME.fullmatch(name := request.details.name or default):
        raise InputError(
            f"{name!r} cannot be a name here: start with a letter, then up to 63 letters, digits "
            "or _ . + -"
        )
    return name
