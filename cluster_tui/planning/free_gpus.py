"""The nodes with a free GPU, and whether the user may have one."""

from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cache, partial
from typing import NamedTuple

from cluster_tui.model.filter import FilterField, Term
from cluster_tui.model.free import ANY_PARTITION, free_on
from cluster_tui.model.gpu_types import gpu_memory
from cluster_tui.model.limits import LIMITS, Measure
from cluster_tui.model.node import Gpus, Node, Partition, is_mig_slice
from cluster_tui.model.selection import Selection
from cluster_tui.model.units import HOUR, MINUTE
from cluster_tui.planning.cluster_calendar import ClusterCalendar
from cluster_tui.planning.limits.amounts import Amounts
from cluster_tui.planning.limits.check import check
from cluster_tui.planning.limits.words import breach_sentence
from cluster_tui.planning.rights import has_association


class Allowed(IntEnum):
    """The best comes first."""

    YES = 1
    UNKNOWN = 2
    AT_A_LIMIT = 3
    NO = 4


class Access(NamedTuple):
    allowed: Allowed
    cause: str = ""
    account: str = ""
    qos: str = ""
    """A job must name this account and QOS. Each is empty if the default will do."""


class FreeGpus(NamedTuple):
    node: Node
    partition: Partition
    """Of the node's partitions, this one suits the user best."""
    gpus: tuple[Gpus, ...]
    """Lists the free types, less those to which the user has worse access than to the first."""
    cores: int
    access: Access

    @property
    def fields(self) -> dict[str, str]:
        """Returns the fields of a job that gets one of these GPUs."""
        fields = {
            "hosts": self.node.name,
            "partition": "" if self.partition is ANY_PARTITION else self.partition.name_for_a_job,
            "gpus": f"{self.gpus[0].type}:1".removeprefix(":"),
            "account": self.access.account,
            "qos": self.access.qos,
        }
        return {key: text for key, text in fields.items() if text}


def free_gpus(selection: Selection, calendar: ClusterCalendar) -> list[FreeGpus]:
    """Lists each node once: first what the user may have, and whole GPUs before MIG slices.

    A filter that names some of a node's types or partitions leaves out its others.
    """
    snapshot, terms = selection.snapshot, selection.filter.terms
    access_to = cache(partial(_access, calendar))
    narrowed = cache(partial(_narrowed, terms))
    shown = {partition.name for partition in selection.partitions}

    def partitions_of(node: Node) -> list[Partition]:
        names = narrowed(FilterField.PARTITION, node.partitions)
        if node.pooled and names == node.partitions and not selection.filter.partitions:
            return [ANY_PARTITION]
        return [snapshot.partition_by_name[name] for name in names if name in shown]

    def free_types_of(node: Node) -> list[Gpus]:
        types = narrowed(FilterField.GPU, tuple(gpus.type for gpus in node.gpus))
        idle = {f"{g.type}={g.idle}": g for g in node.gpus if g.idle > 0 and g.type in types}
        wanted = (idle[amount] for amount in narrowed(FilterField.FREE, tuple(idle)))
        return sorted(wanted, key=lambda gpus: is_mig_slice(gpus.type))

    def choices(node: Node) -> Iterator[FreeGpus]:
        types = free_types_of(node)
        for partition in partitions_of(node):
            free = free_on(snapshot, node, [partition.name])
            if types and free.gpus and free.cores:
                accesses = {gpus: access_to(partition, gpus.type) for gpus in types}
                best = min(accesses.values(), key=lambda access: access.allowed)
                alike = tuple(gpus for gpus in types if accesses[gpus].allowed is best.allowed)
                yield FreeGpus(node, partition, alike, free.cores, best)

    with_idle = (node for node in selection.nodes if node.gpus_idle)
    best = (min(choices(node), key=_suitability, default=None) for node in with_idle)
    return sorted(filter(None, best), key=_listing_order)


def _narrowed(terms: Iterable[Term], field: FilterField, names: tuple[str, ...]) -> tuple[str, ...]:
    """Keeps the names that the terms ask for. A term that matches none is about something else."""
    kept = set(names)
    for term in terms:
        patterns = (pattern for tested, pattern in term.tests if tested is field)
        if matches := {name for pattern in patterns for name in pattern.matching(list(names))}:
            kept = kept - matches if term.negated else kept & matches
    return tuple(name for name in names if name in kept)


def _is_special(partition: Partition) -> bool:
    is_for_tests = (partition.time_limit or HOUR) < HOUR
    return partition.only_if_named or is_for_tests


def _suitability(found: FreeGpus) -> tuple[Allowed, bool, bool, bool]:
    access, partition = found.access, found.partition
    must_name = bool(access.account or access.qos)
    return access.allowed, _is_special(partition), must_name, not partition.default


def _listing_order(found: FreeGpus) -> tuple[Allowed, bool, bool, int, str, int]:
    first = found.gpus[0]
    kind = is_mig_slice(first.type), _is_special(found.partition)
    memory = gpu_memory(first.type, found.node) or 0
    return found.access.allowed, *kind, memory, first.type, -first.idle


def _access(calendar: ClusterCalendar, partition: Partition, gpu_type: str) -> Access:
    """Tries a job of one GPU under each account and QOS of the user's, the defaults first."""
    identity = calendar.rules.identity
    ways = [
        ("", ""),
        *((account, qos) for account, names in identity.qos_by_account.items() for qos in names),
        *((account, "") for account in identity.memberships.get("account", ())),
    ]
    tried = (_access_as(calendar, partition, gpu_type, account, qos) for account, qos in ways)
    return min(tried, key=lambda access: access.allowed)


def _access_as(
    calendar: ClusterCalendar, partition: Partition, gpu_type: str, account: str, qos: str
) -> Access:
    user = calendar.rules.identity.for_job(account, qos, partition.name)
    admitted = user.admitted_to(partition)
    only_for = f"Partition {partition.name} is restricted: {partition.access}."
    if admitted is False:
        return Access(Allowed.NO, only_for)
    if not has_association(calendar, account, qos, partition.name):
        return Access(Allowed.NO, f"None of your accounts is for partition {partition.name}.")
    holder = calendar.holder(partition.name, account, qos)
    smallest_job = Amounts(1, 1, None, 1, gpu_type, MINUTE)
    breaches = check(calendar.limit_use, holder, smallest_job).breaches
    # A minimum is met by asking for more.
    if breach := next(
        (each for each in breaches if each.limit.measure is not Measure.MINIMUM), None
    ):
        allowed = Allowed.NO if breach.is_final else Allowed.AT_A_LIMIT
        return Access(allowed, breach_sentence(breach))
    if admitted is None:
        return Access(Allowed.UNKNOWN, only_for)
    if error := calendar.snapshot.reading(LIMITS).error:
        return Access(Allowed.UNKNOWN, f"Your limits could not be read: {error}.")
    usual_account = calendar.holder(partition.name).account
    usual_qos = calendar.holder(partition.name, account).qos
    return Access(
        Allowed.YES,
        "",
        "" if account == usual_account else account,
        "" if qos == usual_qos else qos,
    )
