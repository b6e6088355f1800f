"""Which limits count a job, and which of those hold it back."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import NamedTuple

from cluster_tui.model import limits
from cluster_tui.model.job import Job
from cluster_tui.model.limits import QOS, Limit, Measure, Qos, Scope
from cluster_tui.model.snapshot import Snapshot

_COUNTS_OF_JOBS = (limits.JOBS, limits.SUBMITTED)
_OF_ASSOCIATIONS = (Scope.USER, Scope.ACCOUNT)


class Holder(NamedTuple):
    """Says whose a job is, and where it runs. An empty name is not known."""

    user: str
    account: str = ""
    qos: str = ""
    partition: str = ""
    group: str = ""

    @classmethod
    def of(cls, job: Job, partition: str = "") -> "Holder":
        partition = partition or next(iter(job.partitions), "")
        return cls(job.user, job.account, job.qos, partition, job.group)

    def under(self, limit: Limit) -> str:
        """Returns the name under which the limit counts this holder, or "" if all share it."""
        return " ".join(getattr(self, kind) for kind in limit.each.split())


def counter(limit: Limit, holder: Holder) -> Hashable:
    """Returns a key that is the same for all the jobs that the limit counts together."""
    account = () if limit.scope is Scope.ACCOUNT else limit.accounts  # its name says as much
    chosen = account, limit.users, limit.groups, limit.partitions, limit.except_for
    return limit.scope, limit.name, chosen, limit.each, holder.under(limit)


class LimitBook:
    def __init__(self, snapshot: Snapshot) -> None:
        self.qos: Mapping[str, Qos] = {qos.name: qos for qos in snapshot.records(QOS)}
        self.is_empty = not snapshot.limits
        self._partitions = snapshot.partition_by_name
        self._of_qos: dict[str, list[Limit]] = defaultdict(list)
        self._by_account: dict[str, list[Limit]] = defaultdict(list)
        for limit in snapshot.limits:
            if limit.scope is Scope.QOS:
                self._of_qos[limit.name].append(limit)
            else:
                for account in limit.accounts or ("",):
                    self._by_account[account].append(limit)
        self._positions = {limit: position for position, limit in enumerate(snapshot.limits)}
        self._binding: dict[Holder, list[Limit]] = {}

    def qos_of(self, holder: Holder) -> list[str]:
        """Returns the job's own QOS and that of its partition, the one that overrides first."""
        partition = self._partitions.get(holder.partition)
        names = [partition.qos if partition else "", holder.qos]
        if self.has_flag(holder.qos, "OverPartQOS"):
            names.reverse()
        return list(dict.fromkeys(filter(None, names)))

    def has_flag(self, qos: str, flag: str) -> bool:
        return qos in self.qos and flag in self.qos[qos].flags

    def counting(self, holder: Holder) -> list[Limit]:
        """Returns the limits whose use includes such a job, also those that do not bind it."""
        of_qos = (limit for name in self.qos_of(holder) for limit in self._of_qos.get(name, ()))
        accounts = dict.fromkeys([holder.account, ""])
        others = (limit for name in accounts for limit in self._by_account.get(name, ()))
        found = [*of_qos, *(limit for limit in others if _selects(limit, holder))]
        first_rules: dict[str, str] = {}
        for limit in sorted(found, key=self._positions.__getitem__):
            if limit.scope is Scope.QUOTA:
                first_rules.setdefault(limit.name.partition("/")[0], limit.name)
        first = first_rules.values()
        return [limit for limit in found if limit.scope is not Scope.QUOTA or limit.name in first]

    def binding(self, holder: Holder) -> list[Limit]:
        """Returns the limits that such a job must keep to.

        The first QOS that sets a kind of limit decides, even if a later level's is smaller.
        """
        if holder not in self._binding:
            found = []
            set_by_qos: set[tuple[str, Measure, str]] = set()
            for limit in self.counting(holder):
                kind = limit.resource, limit.measure, limit.each
                if kind in set_by_qos or _gives_way(limit, set_by_qos):
                    continue
                if limit.scope is Scope.QOS:
                    set_by_qos.add(kind)
                found.append(self._scaled(limit, holder))
            self._binding[holder] = found
        return self._binding[holder]

    def _scaled(self, limit: Limit, holder: Holder) -> Limit:
        is_scaled = limit.scope in _OF_ASSOCIATIONS and limit.measure in (
            Measure.AT_ONCE,
            Measure.JOB,
        )
        if not is_scaled or limit.resource in (*_COUNTS_OF_JOBS, limits.WALLTIME):
            return limit
        factors = (self.qos[name].limit_factor for name in self.qos_of(holder) if name in self.qos)
        factor = next((factor for factor in factors if factor != 1 and factor > 0), 1)
        return limit._replace(amount=int(limit.amount * factor))


def _selects(limit: Limit, holder: Holder) -> bool:
    chosen = (
        (limit.users, holder.user),
        (limit.groups, holder.group),
        (limit.partitions, holder.partition),
    )
    is_excepted = any(getattr(holder, kind) == name for kind, name in limit.except_for)
    return not is_excepted and all(name in names for names, name in chosen if names)


def _gives_way(limit: Limit, set_by_qos: set[tuple[str, Measure, str]]) -> bool:
    """A QOS's number of jobs for each account also overrides a user's own number."""
    is_own_number = limit.scope is Scope.USER and limit.each and limit.resource in _COUNTS_OF_JOBS
    return bool(is_own_number) and (limit.resource, limit.measure, "account") in set_by_qos
