"""The limits that bind one user, each with its use and with who holds it."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from cluster_tui.model import limits
from cluster_tui.model.access import Identity
from cluster_tui.model.limits import Limit, Measure, Scope
from cluster_tui.planning.limits.amounts import Amounts, is_counted
from cluster_tui.planning.limits.book import Holder, usage_key
from cluster_tui.planning.limits.check import SHARED
from cluster_tui.planning.limits.use import LimitUse


class OwnLimit(NamedTuple):
    limit: Limit
    holder: Holder
    """The limit binds such a job."""
    used: int | None
    """There is no use of a limit on single jobs."""
    by_user: Sequence[tuple[str, int]] = ()
    """Says how much each user holds, the largest first. The user "" has hidden jobs."""


def own_limits(use: LimitUse, user: Identity) -> list[OwnLimit]:
    """Lists each limit that binds a job in any account, QOS or partition of the user's."""
    found: dict[Hashable, OwnLimit] = {}
    for holder in holders_of(use, user):
        for limit in use.book.binding(holder):
            key = usage_key(limit, holder), limit.resource, limit.measure
            if key not in found:
                found[key] = _with_use(use, limit, holder)
    order = list(Scope)
    return sorted(found.values(), key=lambda each: (order.index(each.limit.scope), each.limit.name))


def holders_of(use: LimitUse, user: Identity) -> Iterator[Holder]:
    """Where the user's QOS are not known, any may be theirs."""
    all_qos = [limit.name for limit in use.snapshot.limits if limit.scope is Scope.QOS]
    for account in user.memberships.get("account") or [""]:
        for qos in dict.fromkeys(user.qos_by_account.get(account) or all_qos or [""]):
            as_job = user.under(account, qos)
            partitions = use.snapshot.partition_by_name.values()
            names = [each.name for each in partitions if as_job.admitted_to(each) is not False]
            yield from (
                Holder(user.user, account, qos, each, user.first("group")) for each in names or [""]
            )


def _with_use(use: LimitUse, limit: Limit, holder: Holder) -> OwnLimit:
    reported = dict(limit.reported).get(holder.under(limit))
    if limit.measure not in SHARED:
        return OwnLimit(limit, holder, None)
    if limit.measure is not Measure.AT_ONCE or not is_counted(limit):
        return OwnLimit(limit, holder, reported or 0)
    by_user: Counter[str] = Counter({"": use.unlisted(limit, holder)})
    for job in use.jobs(limit, holder):
        if limit.resource == limits.SUBMITTED or not job.wait:
            by_user[job.user] += (Amounts.of(job).of_resource(limit.resource) or 0) * job.tasks
    return OwnLimit(limit, holder, use.at(limit, holder, use.now), (+by_user).most_common())
