"""The one way to change a cluster: claim, send once, look, confirm."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Generic, TypeVar

from cluster_tui.model import clock
from cluster_tui.model.errors import (
    ClusterTuiError,
    ForbiddenError,
    InputError,
    LoginError,
    NotInstalledError,
    SchedulerError,
    UnreachedError,
)
from cluster_tui.schedulers.responses import Response

T = TypeVar("T")
NEVER_SENT = (ForbiddenError, InputError, LoginError, NotInstalledError, UnreachedError)
"""After these errors, and only these, it is certain that the scheduler got nothing."""


class Change(ABC, Generic[T]):
    """A submission, a reservation, a release, or a change of some jobs."""

    def claim(self) -> AbstractContextManager[object]:
        """Takes the right to make the change, and records it, for as long as it is under way."""
        return nullcontext()

    @abstractmethod
    async def send(self) -> Response:
        """Sends the command. `act` calls this only once, whatever happens."""

    @abstractmethod
    def pauses(self, response: Response) -> Sequence[float]:
        """Returns the seconds to wait before each look."""

    @abstractmethod
    async def look(self, response: Response, *, last: bool) -> T | None:
        """Returns the outcome, if the scheduler's lists show that the change was made.

        After a `SchedulerError` or an `InputError` it is called again. Any other error is final.
        """

    @abstractmethod
    def unconfirmed(self, response: Response, failure: ClusterTuiError | None) -> T:
        """Returns or raises what is known after the last look. `failure` is that look's error."""


async def act(change: Change[T]) -> T:
    """Sends the change once, and looks for its effect until it shows or the pauses run out."""
    with change.claim():
        try:
            response = await change.send()
        except NEVER_SENT:
            raise
        except SchedulerError as error:
            response = Response(str(error))
        pauses, failure = change.pauses(response), None
        for count, pause in enumerate(pauses, 1):
            await clock.sleep(pause)
            try:
                outcome = await change.look(response, last=count == len(pauses))
                failure = None
            except (InputError, SchedulerError) as error:
                outcome, failure = None, error
            if outcome is not None:
                return outcome
        return change.unconfirmed(response, failure)
