"""Failures that reach the user as one sentence."""

from collections.abc import Iterable
from difflib import get_close_matches

BAD_RECORD = (ValueError, LookupError, OverflowError, TypeError, AttributeError)
"""A parser raises these for a record that is not as it expects."""


class ClusterTuiError(Exception):
    exit_code = 1


class InputError(ClusterTuiError):
    """An argument, a setting or a file is wrong."""

    exit_code = 2


class FieldError(InputError):
    """One field of a request is wrong."""

    def __init__(self, field: str, words: str) -> None:
        super().__init__(f"{field}: {words}" if field else words)
        self.field, self.words = field, words


class RefusedError(ClusterTuiError):
    """There is no slot, or the scheduler did not do what was asked."""


class SchedulerError(ClusterTuiError):
    """The scheduler gave no usable answer."""

    exit_code = 3


class NotInstalledError(SchedulerError):
    """The scheduler's client is absent, or belongs to no cluster."""


class SlowError(SchedulerError):
    """The time for an answer has passed."""


class UnreachedError(SchedulerError):
    """The command did not reach the scheduler."""


class UndecidedError(SchedulerError):
    """The command was sent, and may have been carried out."""


class MissingError(SchedulerError):
    """Asking again will not help: the site hides the answer, or the saved folder lacks it."""


class LoginError(SchedulerError):
    """The login failed. Only the user can mend that, and retries could get them locked out."""


class ForbiddenError(SchedulerError):
    """The user may not run that command or get that page, so asking again will not help."""


class DeclinedError(SchedulerError):
    """A web service is up, and answered with an error."""


class NotFoundError(DeclinedError):
    """A web service has no such page."""


class UnreadableError(SchedulerError):
    """A reply came, but it holds no record that can be read."""


def suggestion(word: str, choices: Iterable[str]) -> str:
    """Returns the end of a message about a word that is not among the choices."""
    known = list(choices)
    if close := get_close_matches(word.lower(), known, n=1):
        return f"did you mean {close[0]}?"
    return f"choose from {', '.join(known)}"
