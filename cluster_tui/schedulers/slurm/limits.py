"""Limits and their use from `scontrol show assoc_mgr`, the QOS from sacctmgr, and `sshare`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from cluster_tui.model import limits
from cluster_tui.model.command import Reply
from cluster_tui.model.errors import UnreadableError
from cluster_tui.model.limits import FairShare, Limit, Measure, Qos, Scope
from cluster_tui.model.query import Parsed
from cluster_tui.model.text import clean
from cluster_tui.model.units import MINUTE
from cluster_tui.schedulers.slurm import values

SHARE_FIELDS = "account,user,fairshare,normshares,effectvusage"
_QOS_FIELDS = (
    "Name Priority Flags Preempt PreemptMode GraceTime PreemptExemptTime UsageFactor "
    "MaxJobsPU MaxSubmitJobsPU MaxTRESPU MaxJobsPA MaxSubmitJobsPA MaxTRESPA"
)
_LATER_QOS_FIELDS = {(21, 8): "LimitFactor", (24, 5): "MaxTRESRunMinsPU MaxTRESRunMinsPA"}
_RESOURCES = {"cpu": limits.CORES, "mem": limits.MEMORY, "node": limits.NODES}
_TRES = ""  # the value is a list of resources
# Each key gives a resource, a measure, and who has the amount to themselves.
_KEYS = {
    "GrpJobs": (limits.JOBS, Measure.AT_ONCE, ""),
    "GrpSubmitJobs": (limits.SUBMITTED, Measure.AT_ONCE, ""),
    "GrpWall": (limits.JOBS, Measure.BUDGET, ""),
    "GrpTRES": (_TRES, Measure.AT_ONCE, ""),
    "GrpTRESMins": (_TRES, Measure.BUDGET, ""),
    "GrpTRESRunMins": (_TRES, Measure.RUNNING_TIME, ""),
    "MaxJobs": (limits.JOBS, Measure.AT_ONCE, "user"),
    "MaxSubmitJobs": (limits.SUBMITTED, Measure.AT_ONCE, "user"),
    "MaxWallPJ": (limits.WALLTIME, Measure.JOB, ""),
    "MaxTRESPJ": (_TRES, Measure.JOB, ""),
    "MaxTRESPN": (_TRES, Measure.NODE, ""),
    "MaxTRESMinsPJ": (_TRES, Measure.JOB_TIME, ""),
    "MinTRESPJ": (_TRES, Measure.MINIMUM, ""),
    "MaxJobsPU": (limits.JOBS, Measure.AT_ONCE, "user"),
    "MaxJobsPA": (limits.JOBS, Measure.AT_ONCE, "account"),
    "MaxSubmitJobsPU": (limits.SUBMITTED, Measure.AT_ONCE, "user"),
    "MaxSubmitJobsPA": (limits.SUBMITTED, Measure.AT_ONCE, "account"),
    "MaxTRESPU": (_TRES, Measure.AT_ONCE, "user"),
    "MaxTRESPA": (_TRES, Measure.AT_ONCE, "account"),
    "MaxTRESRunMinsPU": (_TRES, Measure.RUNNING_TIME, "user"),
    "MaxTRESRunMinsPA": (_TRES, Measure.RUNNING_TIME, "account"),
}
_IN_MINUTES = (Measure.JOB_TIME, Measure.RUNNING_TIME, Measure.BUDGET)
_FIELD = re.compile(r"(?:^| )(\w+)=(\S*)")
_ENTRY = re.compile(r"(\S+)=\{([^}]*)\}")
_WEIGHT = re.compile(r"(?:^|,)(cpu|mem|node|gres/gpu(?::[^=,]+)?)=(\d*\.?\d+)([kmgtp]?)")
_AMOUNT = re.compile(r"(\d+(?:\.\d+)?[KMGTP]?)(?:\((\d+)[\d.]*\))?")


def qos_fields(release: tuple[int, ...]) -> list[str]:
    later = (names for since, names in _LATER_QOS_FIELDS.items() if release >= since)
    return " ".join([_QOS_FIELDS, *later]).split()


def parse_qos(reply: Reply, names: Sequence[str]) -> Parsed[Qos]:
    found = []
    for line in reply:
        with suppress(ValueError):  # a wrapper's chatter
            fields = dict(zip(names, line.strip().split("|"), strict=True))
            name, flags = clean(fields["Name"]), values.words(fields["Flags"])
            factor = float(fields.get("LimitFactor") or 1)
            # Those of a relative QOS are percentages, which only the controller works out.
            own = () if "Relative" in flags else _limits(fields, Limit(Scope.QOS, name, "", 0))
            priority, mode = int(fields["Priority"] or 0), clean(fields["PreemptMode"].lower())
            preempts = values.words(fields["Preempt"])
            qos = Qos(name, priority, flags, factor, preempts, mode, tuple(own))
            qos = qos._replace(
                usage_factor=float(fields["UsageFactor"] or 1),
                grace=values.duration(fields["GraceTime"]) or 0,
                exempt=values.duration(fields["PreemptExemptTime"]),
            )
            found.append(qos)
    return Parsed(tuple(found))


def parse_shares(reply: Reply) -> Parsed[FairShare]:
    """An association for one partition has a row too. The row with the most use is kept."""
    found = []
    for line in reply:
        with suppress(ValueError):  # an account's own row has no factor
            account, user, factor, *fractions = map(str.strip, line.split("|"))
            share, usage = (float(text) if text else None for text in fractions)
            if user:
                found.append(FairShare(clean(user), clean(account), float(factor), share, usage))
    by_use = sorted(found, key=lambda each: each.usage or 0)
    kept = {(each.user, each.account): each for each in by_use}
    return Parsed(tuple(each for each in found if kept[each.user, each.account] is each))


def parse_limits(reply: Reply, known_qos: Iterable[Qos]) -> Parsed[Limit]:
    """The controller shows a QOS's limits for each user only while it counts somebody's use."""
    lines = list(reply)
    if not any("Association Manager state" in line for line in lines):
        raise UnreadableError("not the state of the association manager")
    # A comment is free text, and comes last.
    listed = (line.partition(" Comment=")[0] for line in lines if line.startswith("ClusterName="))
    associations = [dict(_FIELD.findall(line)) for line in listed]
    users = {each["UserName"] for each in associations if each.get("UserName")}
    found = [*_of_associations(associations)]
    stored = {qos.name: qos.limits for qos in known_qos}
    for line in lines:
        if line.startswith("QOS="):
            found += _of_qos(line, users, stored)
    return Parsed(tuple(found))


def parse_licences(reply: Reply) -> list[Limit]:
    found = []
    for fields in (dict(_FIELD.findall(line)) for line in reply if line.startswith("LicenseName=")):
        with suppress(KeyError, ValueError):
            name, total = clean(fields["LicenseName"]), int(fields["Total"])
            limit = Limit(Scope.LICENCE, name, f"{limits.LICENCE}:{name}", total)
            elsewhere = sum(int(fields.get(key, 0)) for key in ("Reserved", "LastDeficit"))
            reported = (("", int(fields["Used"])),)
            found.append(limit._replace(reported=reported, elsewhere=elsewhere))
    return found


def parse_billing_weights(text: str) -> tuple[tuple[str, float], ...] | None:
    """Reads CPU=1.0,Mem=0.25G,GRES/gpu=2. A rarer resource is left out, and so costs nothing."""
    weights = []
    for name, number, unit in _WEIGHT.findall(text.lower()):
        size = values.amount("1", unit or "M") if name == "mem" else 1
        weights.append((_resource(name), float(number) / size))
    return tuple(weights) if "=" in text else None


def without_others(lines: Iterable[str]) -> Iterator[str]:
    """Takes the comments and the names of other users out of a reply that is to be saved."""
    own: set[str] = set()

    def entry(match: re.Match[str]) -> str:
        return match[0] if match[1] in own or "PU=" not in match[2] else f"other={{{match[2]}}}"

    for line in lines:
        if user := re.search(r" UserName=(\S+\((\d+)\))", line):
            own.update(user.groups())
        yield re.sub(r" Comment=.*", "", _ENTRY.sub(entry, line))


def _of_associations(associations: Sequence[Mapping[str, str]]) -> Iterator[Limit]:
    """A user's record has inherited the limits on single jobs, so an account's own are left out."""
    children = defaultdict(list)
    for each in associations:
        if not each.get("UserName"):
            children[_name(each.get("ParentAccount", ""))].append(clean(each["Account"]))

    def with_subaccounts(account: str) -> list[str]:
        below = (child for child in children.get(account, ()) if child != account)
        return [account, *(name for child in below for name in with_subaccounts(child))]

    for fields in associations:
        account, partition = clean(fields["Account"]), clean(fields.get("Partition", ""))
        if user := _name(fields.get("UserName", "")):
            alike = (each for each in associations if _owner(each) == _owner(fields))
            others = (each.get("Partition", "") for each in alike)
            blank = Limit(Scope.USER, user, "", 0, accounts=(account,), users=(user,))
            if partition:
                blank = blank._replace(partitions=(partition,))
            else:
                replaced = (("partition", clean(name)) for name in others if name)
                blank = blank._replace(except_for=tuple(replaced))
            yield from _limits(fields, blank)
        else:
            shared = {key: text for key, text in fields.items() if key.startswith("Grp")}
            for limit in _limits(shared, Limit(Scope.ACCOUNT, account, "", 0)):
                yield limit._replace(accounts=tuple(with_subaccounts(account)))


def _of_qos(line: str, users: set[str], stored: Mapping[str, Sequence[Limit]]) -> Iterator[Limit]:
    """`users` has each user of interest as NAME(UID). Up to 22.05 an entry has only the uid."""
    fields = dict(_FIELD.findall(line.partition(" Account Limits=")[0]))
    blank = Limit(Scope.QOS, _name(fields["QOS"]), "", 0)
    yield from _limits(fields, blank)
    names = {key: _name(user) for user in users for key in (user, re.sub(r".*\(|\)", "", user))}
    shown: dict[Limit, list[tuple[str, int]]] = {}
    counted = set()
    for key, text in _ENTRY.findall(line):
        each = "user" if "PU=" in text else "account"
        counted.add(each)
        holder = names.get(key, "") if each == "user" else clean(key)
        for limit in _limits(dict(_FIELD.findall(text)), blank):
            uses = shown.setdefault(limit._replace(reported=()), [])
            uses += ((holder, use) for _, use in limit.reported if holder)
    yield from (limit._replace(reported=tuple(uses)) for limit, uses in shown.items())
    yield from (limit for limit in stored.get(blank.name, ()) if limit.each not in counted)


def _limits(fields: Mapping[str, str], blank: Limit) -> Iterator[Limit]:
    """Reads values such as 48, 48(16) or cpu=48(16),mem=N(0), in which N means no limit."""
    for key, (resource, measure, each) in _KEYS.items():
        for item in filter(None, fields.get(key, "").split(",")):
            name, _, text = item.rpartition("=")
            if not (match := _AMOUNT.fullmatch(text)):
                continue
            unit = MINUTE if measure in _IN_MINUTES or resource == limits.WALLTIME else 1
            amount, use = (
                values.amount(number, "M" if name == "mem" else "") * unit
                for number in (match[1], match[2] or "0")
            )
            holder = blank.name if each and blank.scope is Scope.USER else ""
            yield blank._replace(
                resource=resource or _resource(name),
                amount=amount,
                measure=measure,
                each=each,
                reported=((holder, use),) if match[2] else (),
            )


def _resource(tres: str) -> str:
    tres = re.sub("^license/", f"{limits.LICENCE}:", tres)
    return _RESOURCES.get(tres) or clean(re.sub(r"^gres/gpu(?=:|$)", limits.GPUS, tres))


def _name(text: str) -> str:
    """Drops the number from maya(1001)."""
    return clean(text.partition("(")[0])


def _owner(association: Mapping[str, str]) -> tuple[str, str]:
    return association.get("UserName", ""), association["Account"]
