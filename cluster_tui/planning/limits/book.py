"""Which limits count a job, and which of those hold it back."""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from typing import Any, NamedTuple

from cluster_tui.model import limits
from cluster_tui.model.access import Identity
from cluster_tui.model.job import Job
from cluster_tui.model.limits import ASSOCIATIONS, QOS, Limit, Measure, Qos, Scope
from cluster_tui.model.node import Partition
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.limits.amounts import TIMED

_COUNTS_OF_JOBS = (limits.JOBS, limits.SUBMITTED)
_OF_ASSOCIATIONS = (Scope.USER, Scope.ACCOUNT)
_SCALED = (Measure.AT_ONCE, Measure.JOB)
_LIFTING_FLAGS: dict[str, dict[str, Any]] = {
    "PartitionTimeLimit": {"time_limit": None},
    "PartitionMaxNodes": {"max_nodes": None},
    "PartitionMinNodes": {"min_nodes": 0},
}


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
        return cls(job.user, job.account, job.qos.partition(",")[0], partition, job.group)

    @classmethod
    def choices(cls, job: Job) -> tuple["Holder", ...]:
        """A waiting job can name several partitions and QOS, and may run with any of them."""
        return tuple(
            cls(job.user, job.account, qos, partition, job.group)
            for partition in job.partitions or [""]
            for qos in job.qos.split(",")
        )

    def under(self, limit: Limit) -> str:
        """Returns the name under which the limit counts this holder, or "" if all share it."""
        return " ".join(getattr(self, kind) for kind in limit.each.split())


def usage_key(limit: Limit, holder: Holder) -> Hashable:
    """Returns a key that is the same for all the jobs that the limit counts together."""
    account = () if limit.scope is Scope.ACCOUNT else limit.accounts  # its name says as much
    chosen = account, limit.users, limit.groups, limit.partitions, limit.except_for
    return limit.scope, limit.name, chosen, limit.each, holder.under(limit)


class LimitBook:
    def __init__(self, snapshot: Snapshot) -> None:
        self.qos: Mapping[str, Qos] = {qos.name: qos for qos in snapshot.records(QOS)}
        self.is_empty = not snapshot.limits
        self._partitions = snapshot.partition_by_name
        self._about = snapshot.about
        self._accounts_above = {
            each.account: each.accounts_above for each in snapshot.records(ASSOCIATIONS)
        }
        self._of_qos: dict[str, list[Limit]] = defaultdict(list)
        self._by_account: dict[str, list[Limit]] = defaultdict(list)
        for limit in snapshot.limits:
            if limit.scope is Scope.QOS:
                self._of_qos[limit.name].append(limit)
            else:
                for account in limit.accounts or ("",):
                    self._by_account[account].append(limit)
        self._positions = {limit: position for position, limit in enumerate(snapshot.limits)}
        self._barred: dict[Holder, bool] = {}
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

    def is_barred(self, holder: Holder) -> bool:
        """Says whether the partition is certainly closed to the holder's account or QOS.

        A scheduler may queue such a job, and give a limit or the priority as its reason.
        """
        if holder not in self._barred:
            self._barred[holder] = self._find_barred(holder)
        return self._barred[holder]

    def _find_barred(self, holder: Holder) -> bool:
        partition = self._partitions.get(holder.partition)
        if not (partition and partition.rules and "associations" in self._about.enforced):
            return False
        above = self._accounts_above.get(holder.account, ())
        is_unsure = self._about.admits_subaccounts and not above
        identity = Identity(
            incomplete=frozenset(["account"] if is_unsure else []),
            accounts_above={holder.account: above},
        )
        return identity.under(holder.account, holder.qos).admitted_to(partition) is False

    def bars_everywhere(self, job: Job) -> bool:
        return all(map(self.is_barred, Holder.choices(job)))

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
            found, is_free = [], self.qos.get(holder.qos, Qos("")).usage_factor == 0
            set_by_qos: set[tuple[str, Measure, str]] = set()
            for limit in self.counting(holder):
                kind = limit.resource, limit.measure, limit.each
                if kind in set_by_qos or _gives_way(limit, set_by_qos):
                    continue
                if limit.scope is Scope.QOS:
                    set_by_qos.add(kind)
                if not (is_free and limit.measure in TIMED):
                    found.append(self._scaled(limit, holder))
            self._binding[holder] = found
        return self._binding[holder]

    def _scaled(self, limit: Limit, holder: Holder) -> Limit:
        """A QOS can multiply the limits of associations, and charge less or more for its time."""
        own = self.qos.get(holder.qos, Qos(""))
        if limit.measure in TIMED and "UsageFactorSafe" in own.flags and own.usage_factor != 1:
            return limit._replace(amount=int(limit.amount / own.usage_factor), scaled_by=own.name)
        is_of_a_resource = limit.resource not in (*_COUNTS_OF_JOBS, limits.WALLTIME)
        if limit.scope in _OF_ASSOCIATIONS and limit.measure in _SCALED and is_of_a_resource:
            for qos in (self.qos[name] for name in self.qos_of(holder) if name in self.qos):
                if qos.limit_factor != 1 and qos.limit_factor > 0:
                    amount = int(limit.amount * qos.limit_factor)
                    return limit._replace(amount=amount, scaled_by=qos.name)
        return limit

    def as_it_binds(self, partition: Partition, qos: str) -> Partition:
        """A job's own QOS can lift the partition's limits on time and on nodes."""
        for flag, lifted in _LIFTING_FLAGS.items():
            if self.has_flag(qos, flag):
                partition = partition._replace(**lifted)
        return partition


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
