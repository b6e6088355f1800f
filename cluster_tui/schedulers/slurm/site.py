"""What changes seldom: `scontrol show partition`, `reservation` and `config`."""

import re
from collections.abc import Mapping

from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.node import Partition, Reservation
from cluster_tui.model.snapshot import About, Part
from cluster_tui.model.text import clean
from cluster_tui.schedulers import numbers
from cluster_tui.schedulers.base import Parsed, parse_each
from cluster_tui.schedulers.slurm import values
from cluster_tui.schedulers.slurm.records import pairs, records

_SETTING = re.compile(r"(ClusterName|PrivateData|SLURM_VERSION)\s*=(.*)")
_REPEATS = {
    "HOURLY": "hourly",
    "DAILY": "daily",
    "WEEKLY": "weekly",
    "WEEKDAY": "on weekdays",
    "WEEKEND": "at weekends",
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
    return parse_each(records(reply), _partition, "partition")


def parse_reservations(reply: Reply) -> Parsed[Reservation]:
    return parse_each(records(reply), _reservation, "reservation")


def parse_config(reply: Reply) -> About:
    found = {match[1]: match[2].strip() for match in map(_SETTING.match, reply) if match}
    if "SLURM_VERSION" not in found:
        raise UnreadableError("not a Slurm configuration: no SLURM_VERSION")
    private = values.words(found.get("PrivateData", "").lower())
    return About(
        name=values.word(found.get("ClusterName", "")),
        version=values.word(found["SLURM_VERSION"]),
        hidden=frozenset(part for part in Part if part in private),
    )


def _partition(record: str) -> Partition:
    fields = pairs(record)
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
    )


def _reservation(record: str) -> Reservation:
    fields = pairs(record)
    name = clean(fields["ReservationName"])
    flags = values.words(fields.get("Flags", ""))
    if (start := values.moment(fields["StartTime"])) is None:
        raise KeyError("StartTime")
    return Reservation(
        name=name,
        start=start,
        end=values.moment(fields["EndTime"]),
        nodes=values.hosts(fields["Nodes"]),
        maintenance="MAINT" in flags,
        whole_nodes="CoreIDs" not in fields,
        repeats=next((_REPEATS[flag] for flag in flags if flag in _REPEATS), ""),
        access=_access(fields, _RESERVATION_ACCESS),
    )


def _access(fields: Mapping[str, str], labels: Mapping[str, str]) -> str:
    phrases = []
    for key, label in labels.items():
        names = values.words(fields.get(key, ""))
        if names and names != ("ALL",):
            but = "not " if names[0].startswith("-") else ""
            phrases.append(f"{but}{label} {', '.join(name.removeprefix('-') for name in names)}")
    return "; ".join(phrases)
