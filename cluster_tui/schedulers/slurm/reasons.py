"""Slurm's reasons for a pending job, in plain words."""

import re
from functools import lru_cache

from cluster_tui.model.job import Outlook, Wait
from cluster_tui.schedulers import common

_QUEUED, _DEFERRED, _HELD, _NEVER = Outlook.QUEUED, Outlook.DEFERRED, Outlook.HELD, Outlook.NEVER

# Patterns for the start of the reason; the first that matches stands.
_REASONS = {
    "$|SchedDefer": Wait(_QUEUED, "just queued", "The scheduler has not looked at it yet."),
    "Priority": Wait(_QUEUED, "behind other jobs", "Jobs with a higher priority go first."),
    "Resources": Wait(
        _QUEUED, "nodes are busy", "It is its turn, but what it asks for is still in use."
    ),
    "Licenses": Wait(
        _QUEUED, "licences in use", "A software licence that it asks for is in use.", at_limit=True
    ),
    "Nodes required for job are": Wait(
        _QUEUED,
        "nodes unavailable",
        "The nodes that it needs are down, drained, or kept for jobs of another partition.",
    ),
    "ReqNodeNotAvail, Reserved for maintenance": Wait(
        _DEFERRED,
        "maintenance ahead",
        "It would still be running when maintenance begins, so it waits until that is over. "
        "With a shorter time limit it could start before.",
    ),
    "ReqNodeNotAvail, May be reserved": Wait(
        _DEFERRED,
        "nodes unavailable",
        "A node that it needs is out of service, reserved, or kept for another job.",
    ),
    "ReqNodeNotAvail|NodeDown|FrontEndDown": Wait(
        _DEFERRED, "nodes unavailable", "A node that it needs is down, drained or reserved."
    ),
    "DependencyNeverSatisfied": Wait(
        _NEVER,
        "dependency",
        "A job that it depends on did not end as required. Cancel it, or change its dependency.",
    ),
    "Dependency": common.DEPENDENT,
    "BeginTime": common.BEGINS_LATER,
    "JobArrayTaskLimit": common.THROTTLED,
    "JobHeldUser": Wait(_HELD, "held by owner", "Its owner put it on hold, and can release it."),
    "JobHeldAdmin": Wait(
        _HELD, "held by admin", "An administrator put it on hold; only they can release it."
    ),
    "JobHoldMaxRequeue|launch.failed|.*requeued.(in.)?held|REQUEUE_HOLD|SPECIAL_EXIT": Wait(
        _HELD, "held on requeue", "It was put back in the queue on hold, and must be released."
    ),
    "ReservationDeleted|Reservation .* was deleted|RESV_DEL_HOLD": Wait(
        _HELD, "reservation deleted", "Its reservation was deleted, which put it on hold."
    ),
    "ReservationInvalid|Reservation .* (is invalid|has ended)": Wait(
        _NEVER, "reservation", "Its reservation is over, or not open to it."
    ),
    "Reservation": Wait(
        _DEFERRED, "needs reservation", "Its reservation has not begun, or has no room left."
    ),
    "PartitionTimeLimit": Wait(
        _NEVER,
        "time limit",
        "It asks for more time than its partition allows. Shorten it, or change partition.",
    ),
    "PartitionNodeLimit": Wait(
        Outlook.UNKNOWN,  # it passes if nodes that are down come back
        "node limit",
        "It asks for more, or fewer, nodes than its partition allows or has in service.",
    ),
    "Constraints": Wait(
        _DEFERRED, "no fit for now", "No nodes with the features that it asks for can be had now."
    ),
    "PartitionConfig|BadConstraints|MaxMemPerLimit": Wait(
        _NEVER,
        "no fit",
        "Its partition cannot supply the time, nodes, memory, GPUs or features that it asks for.",
    ),
    "Partition(Down|Inactive)": Wait(
        _DEFERRED, "partition closed", "Its partition starts no jobs until it is opened again."
    ),
    "InvalidAccount": Wait(
        Outlook.UNKNOWN,  # without accounting, some releases say so of any job for a while
        "account",
        "Its account is not known to the scheduler, or not yet.",
    ),
    "AccountNotAllowed|Job's account not permitted": Wait(
        _NEVER, "account", "Its account may not use this partition."
    ),
    "InvalidQOS|QOSNotAllowed|Job's QOS not permitted": Wait(
        _NEVER, "wrong QOS", "Its QOS is unknown, or not allowed here."
    ),
    r"uid \d+ not in group": Wait(
        _NEVER, "Unix group", "Its owner is in no group that may use this partition."
    ),
    "DeadLine": Wait(_NEVER, "deadline", "It can no longer finish by its deadline."),
    "Prolog|Cleaning": Wait(_QUEUED, "being prepared", "Its nodes are being set up or cleaned."),
    "BurstBuffer": Wait(_DEFERRED, "burst buffer", "It waits for burst buffer space or staging."),
    "MaxPoweredUpNodes": Wait(_DEFERRED, "power limit", "No more nodes may be powered up now."),
    "AccountingPolicy|Association(Job|Resource|Time)|QOS(Job|Resource|Time|Usage)": Wait(
        _DEFERRED, "usage limit", "A limit of its account or QOS has been reached.", at_limit=True
    ),
}
_OF_THE_JOB = re.compile("Dependency|Reservation|DeadLine|InvalidQOS")
# Some two hundred more are spelt from parts: QOS + Max + Cpu + PerUser + Limit.
_LIMIT = re.compile(
    r"(QOS|Assoc)?(Grp|Max|Min)([A-Za-z]+?)(RunMin(?:ute)?s|Minutes)?"
    r"(?:Per(Job|Node|User|Account))?(?:Limit|NotSatisfied)?"
)
_RESOURCES = {
    "cpu": "cores",
    "mem": "memory",
    "memory": "memory",
    "node": "nodes",
    "gres": "GPUs (or other GRES)",
    "jobs": "running jobs",
    "submitjob": "submitted jobs",
    "submitjobs": "submitted jobs",
    "wall": "run time",
    "wallduration": "run time",
    "license": "licences",
    "bb": "burst buffer space",
    "billing": "billing units",
    "energy": "energy",
    "unknown": "a resource",
}


@lru_cache(maxsize=1_024)
def explain(reason: str, *, in_several_partitions: bool = False) -> Wait:
    """A job in several partitions has the reason of just one, and may start in another."""
    wait = _explain(reason)
    if in_several_partitions and wait.outlook is _NEVER and not _OF_THE_JOB.match(reason):
        words = f"{wait.explanation} That may hold for only one of its partitions."
        return Wait(Outlook.UNKNOWN, wait.summary, words)
    return wait


def _explain(reason: str) -> Wait:
    if (parts := _LIMIT.fullmatch(reason)) and parts[3].lower() in _RESOURCES:
        return _explain_limit(*parts.groups())
    for start, wait in _REASONS.items():
        if re.match(start, reason):
            return wait
    return Wait(Outlook.UNKNOWN, reason, "The scheduler gives a reason that is not known here.")


def _explain_limit(
    source: str | None, kind: str, what: str, time: str | None, per: str | None
) -> Wait:
    setter = "account" if source == "Assoc" else "QOS"
    resource = _RESOURCES[what.lower()]
    if time:
        resource = f"{resource} multiplied by time"
    if kind == "Min":
        words = f"It asks for less than its QOS's minimum of {resource}."
        return Wait(_NEVER, "QOS minimum", words)
    if per in ("Job", "Node"):
        words = f"It is over its {setter}'s limit on {resource} per {per.lower()}. Ask for less."
        return Wait(_NEVER, f"{setter} limit", words)
    if time == "Minutes" or what == "Wall":
        words = (
            f"Its {setter}'s budget of {resource} does not cover it. "
            "It waits until the budget is renewed or raised."
        )
        return Wait(Outlook.UNKNOWN, f"{setter} budget spent", words)
    scope = f" per {per.lower()}" if per else ""
    words = (
        f"Starting it would exceed its {setter}'s limit on {resource}{scope}. "
        "It can start when other jobs end, unless it exceeds the limit by itself."
    )
    return Wait(_DEFERRED, f"{setter} limit reached", words, at_limit=True)
