"""Limits in plain words, with their numbers and their level."""

from cluster_tui.model import limits
from cluster_tui.model.limits import Limit, Measure, Scope
from cluster_tui.model.text import counted
from cluster_tui.model.units import HOUR, MINUTE, format_duration, format_size
from cluster_tui.planning.limits.amounts import ENDLESS, TIMED
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import Breach

_NOUNS = {
    limits.CORES: "core",
    limits.NODES: "node",
    limits.GPUS: "GPU",
    limits.LICENCE: "licence",
    limits.JOBS: "running job",
    limits.SUBMITTED: "submitted job",
    limits.BILLING: "billing unit",
}
_FOR_EACH = {
    "user": " a user",
    "account": " an account",
    "group": " a group",
    "partition": " in each queue",
}
_EXTENTS = {
    Measure.JOB: " a job",
    Measure.MINIMUM: " a job",
    Measure.JOB_TIME: " a job",
    Measure.NODE: " on each node of a job",
    Measure.RUNNING_TIME: " for running jobs",
}


def level_words(limit: Limit, holder: Holder) -> str:
    match limit.scope:
        case Scope.QOS if holder.partition and holder.qos and limit.name != holder.qos:
            return f"QOS {limit.name} of partition {holder.partition}"
        case Scope.QOS:
            return f"QOS {limit.name}"
        case Scope.USER:
            where = f" and partition {limit.partitions[0]}" if limit.partitions else ""
            return f"user {limit.name} in account {limit.accounts[0]}{where}"
        case Scope.SERVER:
            return "the server"
        case Scope.LICENCE:
            return "the cluster"
    return f"{limit.scope} {limit.name}"


def amount_words(limit: Limit, amount: int, *, bare: bool = False) -> str:
    """Words an amount of the limit's resource. A `bare` count has no noun."""
    kind, _, name = limit.resource.partition(":")
    noun = f"{name} {_NOUNS[kind]}".lstrip() if kind in _NOUNS else limit.resource
    if limit.resource == limits.WALLTIME:
        return "unlimited time" if amount >= ENDLESS else format_duration(amount)
    if limit.measure in TIMED:
        in_hours = limit.amount >= (1_000 if limit.amount % HOUR else 10) * HOUR
        unit, span = (HOUR, "hour") if in_hours else (MINUTE, "minute")
        if kind == limits.MEMORY:
            return format_size(amount // unit) + ("" if bare else f"-{span}s of memory")
        amount, noun = round(amount / unit), f"{noun.removeprefix('running ')}-{span}"
    elif kind == limits.MEMORY:
        return format_size(amount) + ("" if bare else " of memory")
    elif kind not in _NOUNS:
        return f"{amount:,}" + ("" if bare else f" {noun}")
    return f"{amount:,}" if bare else counted(amount, noun)


def extent_words(limit: Limit) -> str:
    """Says for whom or what the amount is, as in " a user"."""
    kinds = [] if limit.scope is Scope.USER else limit.each.split()
    whose = "".join(_FOR_EACH[kind] for kind in kinds)
    scaled = f" (as QOS {limit.scaled_by} scales it)" if limit.scaled_by else ""
    return whose + _EXTENTS.get(limit.measure, "") + scaled


def rule_words(limit: Limit, holder: Holder) -> str:
    """Returns a clause such as "QOS normal allows 48 cores a user"."""
    verb = "may have" if limit.scope in (Scope.USER, Scope.ACCOUNT) else "allows"
    if limit.measure is Measure.MINIMUM:
        verb = "requires at least"
    elif limit.measure is Measure.BUDGET:
        verb = "has a budget of"
    elif limit.scope is Scope.LICENCE:
        verb = "has"
    amount = amount_words(limit, limit.amount)
    return f"{level_words(limit, holder)} {verb} {amount}{extent_words(limit)}"


def use_words(breach: Breach) -> str:
    """Returns a phrase such as "48 of 48 cores for QOS normal"."""
    limit = breach.limit
    used = amount_words(limit, breach.used or 0, bare=True)
    return f"{used} of {amount_words(limit, limit.amount)} for {level_words(limit, breach.holder)}"


def breach_sentence(breach: Breach) -> str:
    limit = breach.limit
    rule, asked = rule_words(limit, breach.holder), amount_words(limit, breach.asked, bare=True)
    rule = rule[0].upper() + rule[1:]
    if breach.is_final:
        return f"{rule}, and it asks for {asked}."
    used = amount_words(limit, breach.used or 0, bare=True)
    if limit.measure is Measure.BUDGET:
        return f"{rule}, with {used} spent or promised; it asks for {asked}."
    if limit.resource in (limits.JOBS, limits.SUBMITTED):
        return f"{rule}, with {used} in use."
    return f"{rule}, with {used} in use; it asks for {asked}."


def freeing_words(breach: Breach, user: str) -> str:
    """Says whose end makes room, as in "your job 812 ends". It is empty if no job's does."""
    if not breach.jobs or breach.frees_at is None or breach.limit.measure is Measure.RUNNING_TIME:
        return ""
    job = breach.jobs[-1]
    whose = "your job" if job.user == user else f"{job.user}'s job"
    if job.tasks > 1:
        return f"enough tasks of {whose} {job.number} have ended"
    return f"{whose} {job.short_id} ends"
