"""Distinguishing a failure that will pass from one that will not."""

import re

from cluster_tui.model.errors import (
    ForbiddenError,
    LoginError,
    MissingError,
    NotInstalledError,
    SchedulerError,
    SlowError,
)

_FORBIDDEN = re.compile(
    r"permission denied|access denied|not (?:permitted|allowed|authori[sz]ed)|unauthori[sz]ed",
    re.IGNORECASE,
)
_OUTAGE = re.compile(
    r"connect|cannot reach|contact|timed? ?out|socket|temporar|try again|unavailable|maintenance"
    r"|\bdown\b|not responding|communicat|HTTP 50[234]|killed by signal",
    re.IGNORECASE,
)


def is_permanent(error: SchedulerError) -> bool:
    """Says whether it is certain that asking again will not help."""
    if isinstance(error, ForbiddenError | LoginError | MissingError | NotInstalledError):
        return True
    return bool(_FORBIDDEN.search(str(error))) and not is_outage(error)


def is_outage(error: SchedulerError) -> bool:
    """Says whether the error reads as a server or a link that is down for now."""
    return isinstance(error, SlowError) or bool(_OUTAGE.search(str(error)))
