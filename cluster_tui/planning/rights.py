"""Whether a job may name its account, QOS and licences at all."""

from collections.abc import Iterator

from cluster_tui.model.errors import suggestion
from cluster_tui.model.limits import Scope
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.request import Particulars


def wrong_names(
    calendar: ClusterCalendar, account: str, qos: str, particulars: Particulars
) -> Iterator[tuple[str, str]]:
    """Yields a field and a message for each name that the site would refuse."""
    snapshot, user = calendar.snapshot, calendar.rules.identity
    accounts, used = user.memberships.get("account", ()), calendar.holder("", account).account
    if "associations" in snapshot.about.enforced and accounts and used not in accounts:
        yield (
            "account",
            f"the account {account} is not one of yours; {suggestion(account, accounts)}",
        )
    levels = [name for each in user.associations if each.account == used for name in each.qos]
    named = set(qos.lower().split(","))  # from Slurm 24.11 on, a job may name several
    if "qos" in snapshot.about.enforced and qos and levels and named.isdisjoint(levels):
        where = f" in account {used}" if named & set(user.memberships.get("qos", ())) else ""
        yield (
            "qos",
            f"the QOS {qos} is not one of yours{where}; {suggestion(qos, dict.fromkeys(levels))}",
        )
    licences = [limit.name.lower() for limit in snapshot.limits if limit.scope is Scope.LICENCE]
    for name, _ in particulars.licences:
        if licences and name.lower() not in licences:
            yield "extra", f"there is no licence {name}; {suggestion(name, licences)}"


def has_association(calendar: ClusterCalendar, account: str, qos: str, partition: str) -> bool:
    """A user can have an account, or a QOS in it, for some partitions only."""
    user, enforced = calendar.rules.identity, calendar.snapshot.about.enforced
    if "associations" not in enforced or not any(each.partition for each in user.associations):
        return True
    holder = calendar.holder(partition, account, qos)
    if not (found := user.association(holder.account, partition)):
        return False
    return "qos" not in enforced or not found.qos or holder.qos.partition(",")[0] in found.qos
