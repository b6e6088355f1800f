"""What changes seldom: `scontrol show partition`, `reservation` and `config`."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cluster_tui.model.about import About
from cluster_tui.model.cluster_queries import POLL
from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.job import Share
from cluster_tui.model.limits import PriorityWeights
from cluster_tui.model.node import DefaultMemory, GpuDefaults, Partition, Reservation, Rule
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean
from cluster_tui.model.units import MIB
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.parsing import parse_each
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.limits import parse_billing_weights
from cluster_tui.schedulers.slurm.records import pairs, records

_SETTING = re.compile(
    r"(ClusterName|PrivateData|SLURM_VERSION|MaxArraySize|DefMemPer\w+|AccountingStorageEnforce"
    r"|JobSubmitPlugins|CliFilterPlugins|MaxMemPer\w+|JobDefaults|SelectTypeParameters"
    r"|Priority\w+|PreemptType|PreemptMode|PreemptExemptTime|JobAcctGatherFrequency)"
    r"\s*=(.*)"
)
_PLUGINS_THAT_CHANGE_NOTHING = {"none", "log", "logging", "syslog", "throttle", "require_timelimit"}
_FIRST_WITH_SUBACCOUNTS, _FIRST_THAT_GROWS_TASKS = (23, 2), (24, 11)
_PREEMPTION = {"qos": "qos", "partition_prio": "partition"}
_RESERVED_CORES = re.compile(r"NodeName=(\S+) CoreIDs=([\d,-]+)")
_REPEATS = {
    "HOURLY": ("hourly", "FREQ=HOURLY"),
    "DAILY": ("daily", "FREQ=DAILY"),
    "WEEKLY": ("weekly", "FREQ=WEEKLY"),
    "WEEKDAY": ("on weekdays", "FREQ=DAILY;BYDAY=MO,TU,WE,TH,FR"),
    "WEEKEND": ("at weekends", "FREQ=DAILY;BYDAY=SA,SU"),
}
_RULES = {
    "AllowGroups": ("group", False),
    "AllowAccounts": ("account", False),
    "AllowQos": ("qos", False),
    "DenyAccounts": ("account", True),
    "DenyQos": ("qos", True),
}
_PARTITION_ACCESS = {
    "AllowGroups": "groups",
    "AllowAccounts": "accounts",
    "AllowQos": "QOS",
    "DenyAccounts": "not accounts",
    "DenyQos": "not QOS",
}
_RESERVATION_ACCESS = {"Users": "users", "Groups": "groups", "Accounts": "accounts", "QOS": "QOS"}


def parse_partitions(reply: Reply) -> Parsed[Partition]:
    listed = list(records(reply))
    tiers = [_tier(fields) for fields in map(pairs, listed) if _is_preemptable(fields)]
    return parse_each(listed, lambda record: _partition(record, tiers), "partition")


@dataclass(frozen=True)
class ReservationAnswer(Parsed[Reservation]):
    active_on: frozenset[str] = frozenset()
    """These nodes were in a running reservation when the list was made."""


def parse_reservations(reply: Reply) -> ReservationAnswer:
    def parse(record: str) -> tuple[Reservation, bool]:
        return _reservation(record), bool(re.search(r"\bState=ACTIVE\b", record))

    parsed = parse_each(records(reply), parse, "reservation")
    active = (name for each, is_active in parsed.records if is_active for name in each.nodes)
    reservations = tuple(each for each, _ in parsed.records)
    return ReservationAnswer(reservations, parsed.notices, active_on=frozenset(active))


def parse_config(reply: Reply) -> About:
    found = {match[1]: match[2].strip() for match in map(_SETTING.match, reply) if match}
    if "SLURM_VERSION" not in found:
        raise UnreadableError("not a Slurm configuration: no SLURM_VERSION")
    private = values.words(found.get("PrivateData", "").lower())
    plugins = values.words(
        f"{found.get('JobSubmitPlugins', '')},{found.get('CliFilterPlugins', '')}"
    )
    release = values.release(found["SLURM_VERSION"])
    return About(
        name=values.word(found.get("ClusterName", "")),
        version=values.word(found["SLURM_VERSION"]),
        hidden=frozenset(query.name for query in POLL if query.name in private),
        default_memory=_default_memory(found) or _all_memory(found),
        max_memory_per_core=_megabytes(found, "MaxMemPerCPU"),
        adds_whole_tasks=release < _FIRST_THAT_GROWS_TASKS,
        admits_subaccounts=release >= _FIRST_WITH_SUBACCOUNTS,
        gpu_defaults=_gpu_defaults(found),
        priority=_weights(found),
        preemption=_PREEMPTION.get(found.get("PreemptType", "").removeprefix("preempt/"), ""),
        preempt_mode=_preempt_mode(found),
        preempt_exempt=values.duration(found.get("PreemptExemptTime", "")) or 0,
        max_memory_per_node=_megabytes(found, "MaxMemPerNode"),
        sample_interval=_sample_interval(found.get("JobAcctGatherFrequency", "")),
        hides_usage="usage" in private,
        array_size=values.limit(found.get("MaxArraySize", "")),
        enforced=frozenset(values.words(found.get("AccountingStorageEnforce", ""))) - {"none"},
        rewrites_jobs=any(
            plugin.rpartition("/")[2] not in _PLUGINS_THAT_CHANGE_NOTHING for plugin in plugins
        ),
    )


def _sample_interval(text: str) -> int:
    """Reads 30, or energy=60,task=30."""
    match = re.search(r"(?:^|task=)(\d{1,9})", text)
    return int(match[1]) if match else 0


def _all_memory(settings: Mapping[str, str]) -> DefaultMemory | None:
    """Where memory is allocated and has no default, a job that names none gets all."""
    is_allocated = "MEMORY" in settings.get("SelectTypeParameters", "").upper()
    return DefaultMemory(whole=True) if is_allocated else None


def _gpu_defaults(fields: Mapping[str, str]) -> GpuDefaults | None:
    given = dict(re.findall(r"(\w+)=(\d{1,12})", fields.get("JobDefaults", "")))
    found = GpuDefaults(int(given.get("DefCpuPerGPU", 0)), _megabytes(given, "DefMemPerGPU"))
    return found if any(found) else None


def _weights(settings: Mapping[str, str]) -> PriorityWeights | None:
    if "multifactor" not in settings.get("PriorityType", ""):
        return None
    by_name = {key.lower(): text for key, text in settings.items()}
    names = ("fairshare", "qos", "partition", "jobsize")
    weights = (numbers.count(by_name.get(f"priorityweight{name}", "0"), 2**32) for name in names)
    flags = values.words(settings.get("PriorityFlags", ""))
    if settings.get("PriorityFavorSmall", "").lower() == "yes":
        flags += ("FAVOR_SMALL",)
    fair_share, qos, partition, size = weights
    period = values.duration(settings.get("PriorityCalcPeriod", "")) or 0
    return PriorityWeights(fair_share, qos, partition, size, flags, period)


def _preempt_mode(fields: Mapping[str, str]) -> str:
    modes = values.words(fields.get("PreemptMode", "").lower())
    return next((mode for mode in modes if mode in ("cancel", "requeue", "suspend")), "")


def _is_preemptable(fields: Mapping[str, str]) -> bool:
    return bool(_preempt_mode(fields))


def _tier(fields: Mapping[str, str]) -> int:
    tier = fields.get("PriorityTier", "")
    return int(tier[:9]) if tier.isdecimal() else 1


def _partition(record: str, preemptable_tiers: Sequence[int]) -> Partition:
    fields = pairs(record)
    preempts = any(tier < _tier(fields) for tier in preemptable_tiers)
    is_special = "YES" in (fields.get("Hidden"), fields.get("ReqResv"))
    is_for_some_hosts = fields.get("AllocNodes", "ALL") != "ALL"
    return Partition(
        name=clean(fields["PartitionName"]),
        default=fields.get("Default") == "YES",
        state=clean(fields["State"]).lower(),
        time_limit=values.duration(fields["MaxTime"]),
        max_nodes=values.limit(fields.get("MaxNodes", "")),
        max_cores_per_node=values.limit(fields.get("MaxCPUsPerNode", "")),
        access=_access(fields, _PARTITION_ACCESS),
        restricted=any(fields.get(key, "ALL") != "ALL" for key in ("AllowGroups", "AllowAccounts")),
        node_count=numbers.count(fields.get("TotalNodes", "0")),
        rules=_rules(fields),
        min_nodes=numbers.count(fields.get("MinNodes", "0")),
        max_memory_per_node=_megabytes(fields, "MaxMemPerNode") or None,
        # The second spelling is that of 26.05.
        exclusive=fields.get("OverSubscribe") == "EXCLUSIVE"
        or fields.get("Exclusive") in ("NODE", "TOPO"),
        max_memory_per_core=_megabytes(fields, "MaxMemPerCPU"),
        gpu_defaults=_gpu_defaults(fields),
        tier=_tier(fields),
        grace=numbers.count(fields.get("GraceTime", "0"), 2**32),
        job_factor=numbers.count(fields.get("PriorityJobFactor", "0")),
        preempt_mode=_preempt_mode(fields),
        billing=parse_billing_weights(fields.get("TRESBillingWeights", "")),
        default_memory=_default_memory(fields),
        default_time=values.duration(fields.get("DefaultTime", "")),
        qos=values.word(fields.get("QoS", "")),
        only_if_named=is_special or is_for_some_hosts or preempts or _is_preemptable(fields),
    )


def _rules(fields: Mapping[str, str]) -> tuple[Rule, ...]:
    lists = ((values.words(fields.get(key, "")), *kind) for key, kind in _RULES.items())
    rules = [Rule(kind, names, deny) for names, kind, deny in lists if names not in ((), ("ALL",))]
    if fields.get("RootOnly") == "YES":
        rules.append(Rule("user", ("root",)))
    return tuple(rules)


def _megabytes(fields: Mapping[str, str], key: str) -> int:
    return int(fields[key]) * MIB if fields.get(key, "").isdecimal() else 0


def _default_memory(fields: Mapping[str, str]) -> DefaultMemory | None:
    found = DefaultMemory(_megabytes(fields, "DefMemPerCPU"), _megabytes(fields, "DefMemPerNode"))
    return found if any(found) else None


def _reservation(record: str) -> Reservation:
    fields = pairs(record)
    name = clean(fields["ReservationName"])
    flags = values.words(fields.get("Flags", ""))
    if (start := values.moment(fields["StartTime"])) is None:
        raise KeyError("StartTime")
    repeats, rule = next((_REPEATS[flag] for flag in flags if flag in _REPEATS), ("", ""))
    nodes = values.hosts(fields["Nodes"])
    cores = {node: values.index_count(ids) for node, ids in _RESERVED_CORES.findall(record)}
    return Reservation(
        name=name,
        id=name,
        owners=tuple(user for user in values.words(fields.get("Users", "")) if user[0] != "-"),
        shares=tuple(Share(cores[node], 0) for node in nodes) if cores.keys() >= {*nodes} else (),
        rule=rule,
        magnetic="MAGNETIC" in flags,
        flexible="FLEX" in flags,
        floating="TIME_FLOAT" in flags,
        start=start,
        end=values.moment(fields["EndTime"]),
        nodes=nodes,
        maintenance="MAINT" in flags,
        whole_nodes="CoreIDs" not in fields,
        repeats=repeats,
        access=_access(fields, _RESERVATION_ACCESS),
        rules=tuple(_reservation_rules(fields)),
    )


def _reservation_rules(fields: Mapping[str, str]) -> Iterator[Rule]:
    for key, kind in _RESERVATION_ACCESS.items():
        if names := values.words(fields.get(key, "")):
            bare = tuple(name.removeprefix("-") for name in names)
            yield Rule(kind.removesuffix("s"), bare, deny=names != bare)


def _access(fields: Mapping[str, str], labels: Mapping[str, str]) -> str:
    phrases = []
    for key, label in labels.items():
        names = values.words(fields.get(key, ""))
        if names and names != ("ALL",):
            but = "not " if names[0].startswith("-") else ""
            phrases.append(f"{but}{label} {', '.join(name.removeprefix('-') for name in names)}")
    return "; ".join(phrases)
