"""What a site hides of its limits, and what we cannot count."""

from collections.abc import Iterator, Sequence

from cluster_tui.model.limits import LIMITS, QOS
from cluster_tui.planning.limits.amounts import is_counted
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.limits.words import rule_words


def unknowns_of(use: LimitUse, holders: Sequence[Holder]) -> Iterator[str]:
    snapshot = use.snapshot
    is_enforced = "limits" in snapshot.about.enforced
    if not snapshot.has(LIMITS) and (LIMITS in snapshot.readings or is_enforced):
        yield "Limits of users and accounts could not be read, and are not counted."
    elif is_enforced and not (holders[0].account and holders[0].qos):
        yield "Your account or QOS is not known, so their limits are not counted; name them."
    elif is_enforced and not snapshot.has(QOS):
        yield "The QOS could not be read, so their limits may bind otherwise."
    if is_enforced and snapshot.about.hides_usage:
        yield "This site hides the limits of accounts."
    uncounted = {
        rule_words(limit, holder): None
        for holder in holders
        for limit in use.book.binding(holder)
        if not is_counted(limit)
    }
    if uncounted:
        yield f"Not counted: {'; '.join(uncounted)}."
