"""What a site lets a job, a user or an account have, and what decides the order of its queue."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Any, ClassVar, NamedTuple

from cluster_tui.model.query import Aliases, ListQuery

CORES, MEMORY, GPUS, NODES = "cores", "memory", "gpus", "nodes"
JOBS, SUBMITTED, WALLTIME = "jobs", "submitted_jobs", "walltime"
BILLING, LICENCE = "billing", "licence"
"""These are the usual resources. Others are gpus:TYPE and licence:NAME, or keep their own name."""
GENERIC = "gres/"
"""The names of the other resources that a job can ask for start with this."""


class Scope(StrEnum):
    """The scope says what a limit is set on."""

    QOS = "qos"
    USER = "user"
    ACCOUNT = "account"
    QUEUE = "queue"
    SERVER = "server"
    QUOTA = "quota"  # named SET/RULE; of the rules of a set, only the first that fits counts
    LICENCE = "licence"


class Measure(StrEnum):
    """The measure says what is held against a limit. The last three multiply by seconds."""

    AT_ONCE = "at_once"
    JOB = "job"
    NODE = "node"  # what one job has on each of its nodes
    MINIMUM = "minimum"  # what one job must have at least
    JOB_TIME = "job_time"
    RUNNING_TIME = "running_time"  # the time that the running jobs have left
    BUDGET = "budget"  # the time that has been spent


class Limit(NamedTuple):
    scope: Scope
    name: str
    """This is the name of the QOS, the user, the account or the queue."""
    resource: str
    amount: int
    measure: Measure = Measure.AT_ONCE
    each: str = ""
    """Each `user`, `account`, `group` or `partition` has the amount to itself; else all share it.

    Spaces separate several of these words.
    """
    accounts: tuple[str, ...] = ()
    users: tuple[str, ...] = ()
    groups: tuple[str, ...] = ()
    partitions: tuple[str, ...] = ()
    """The limit is only for jobs that are in each of these four lists, unless that is empty."""
    except_for: tuple[tuple[str, str], ...] = ()
    """Each pair is a word as in `each`, and a name that the limit is not for."""
    reported: tuple[tuple[str, int], ...] = ()
    """Pairs a holder, or "" for all, with the use that the scheduler reported."""
    elsewhere: int = 0
    """This much is held by no job, such as a licence that is reserved or used outside."""
    is_countable: bool = True
    """The job list tells which jobs the limit is for, and how much they hold of it."""
    scaled_by: str = ""
    """The amount is as it binds the jobs of this QOS, and not as it was set."""


class Qos(NamedTuple):
    name: str
    priority: int = 0
    flags: tuple[str, ...] = ()
    limit_factor: float = 1
    """The limits of users and accounts are multiplied by this for its jobs."""
    preempts: tuple[str, ...] = ()
    preempt_mode: str = ""
    limits: tuple[Limit, ...] = ()
    """These limits for each user and account are also in the limit list, which is fresher."""
    usage_factor: float = 1
    """The time of its jobs is charged at this rate."""
    grace: int = 0
    """A job of it that is preempted may go on for so many seconds."""
    exempt: int | None = None
    """Its jobs are not preempted before they have run for so many seconds."""


class Association(NamedTuple):
    """A user's right to run jobs under an account."""

    user: str
    account: str
    qos: tuple[str, ...] = ()
    """A job may name these, and gets the first if it names none."""
    accounts_above: tuple[str, ...] = ()
    """There are none if that is not known."""
    is_operator: bool = False
    partition: str = ""
    """It is for this partition only, where it replaces the one that names none."""


class FairShare(NamedTuple):
    user: str
    account: str
    factor: float
    """From 0 to 1; the less has been used of the share, the higher it is."""
    share: float | None = None
    usage: float | None = None
    """Both are fractions of what the account's users have together, or of the whole cluster."""


class PriorityWeights(NamedTuple):
    """A job's priority is the sum of its factors, each from 0 to 1, times these weights."""

    fair_share: int = 0
    qos: int = 0
    partition: int = 0
    size: int = 0
    flags: tuple[str, ...] = ()
    period: int = 0
    """The scheduler brings priorities and use up to date after so many seconds."""


@dataclass(frozen=True)
class LimitList(ListQuery[Limit]):
    """Lists the limits that are enforced. Of those on single users, it has only some users'."""

    user: str = ""
    """Commas separate several names. Without any, this is the user who asks."""

    name = "limits"
    every = 10
    optional = True
    record = Limit
    kept = "scope name resource amount measure each except_for reported elsewhere is_countable"
    aliased: ClassVar = {
        "accounts": "account",
        "users": "user",
        "groups": "group",
        "partitions": "part",
    }

    def anonymized(self, record: Limit, aliases: Aliases) -> Limit:
        def alias(kind: str, name: str) -> str:
            return aliases.alias("part" if kind in ("partition", "queue") else kind, name)

        name, slash, rule = record.name.partition("/")
        kind, _, licence = record.resource.partition(":")
        resource = record.resource if kind in _USUAL else alias("text", record.resource)
        anonymous = record._replace(
            name=alias(record.scope, name) + slash + alias("rule", rule),
            resource=f"{LICENCE}:{alias(LICENCE, licence)}" if kind == LICENCE else resource,
            except_for=tuple((each, alias(each, name)) for each, name in record.except_for),
            reported=tuple((alias(record.each, who), use) for who, use in record.reported),
        )
        return super().anonymized(anonymous, aliases)


class QosList(ListQuery[Qos]):
    name = "QOS"
    every = 120
    optional = True
    record = Qos
    kept = "priority flags limit_factor preempt_mode usage_factor grace exempt"
    aliased: ClassVar = {"name": "qos", "preempts": "qos"}


class AssociationList(ListQuery[Association]):
    """Lists the user's own, the default first."""

    name = "accounts"
    every = 120
    optional = True
    record = Association
    kept = "is_operator"
    aliased: ClassVar = {
        "user": "user",
        "account": "account",
        "qos": "qos",
        "accounts_above": "account",
        "partition": "part",
    }


class FairShareList(ListQuery[FairShare]):
    """Lists the user's own fair share in each of their accounts."""

    name = "fair shares"
    every = 10
    optional = True
    record = FairShare
    kept = "factor share usage"
    aliased: ClassVar = {"user": "user", "account": "account"}


QOS, LIMITS, FAIR_SHARES = QosList(), LimitList(), FairShareList()
ASSOCIATIONS = AssociationList()
LIMIT_LISTS: tuple[ListQuery[Any], ...] = (QOS, LIMITS, FAIR_SHARES)
_USUAL = (CORES, MEMORY, GPUS, NODES, JOBS, SUBMITTED, WALLTIME, BILLING)
