"""Where in the queue a job would stand."""

from typing import NamedTuple

from cluster_tui.model.job import Job
from cluster_tui.model.limits import FAIR_SHARES, QOS
from cluster_tui.model.node import Partition
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.limits.book import Holder


def tier_of(job: Job, snapshot: Snapshot) -> int:
    """Jobs of a partition in a higher tier go first, whatever their priority."""
    return max((snapshot.partition_by_name[name].tier for name in job.partitions), default=1)


class Victim(NamedTuple):
    """The jobs of this QOS or partition can be preempted."""

    kind: str
    name: str
    mode: str
    """This is cancel, requeue or suspend."""
    grace: int


class Standing(NamedTuple):
    """Says how a job ranks among the others. The default is last in the queue."""

    tier: int = -1
    priority: int | None = None
    """Without a priority, the job is the last of its tier."""
    victims: frozenset[Victim] = frozenset()

    @classmethod
    def of_new(cls, snapshot: Snapshot, holder: Holder, nodes: int, cores: int) -> "Standing":
        partition = snapshot.partition_by_name.get(holder.partition, Partition(""))
        priority = priority_of_new(snapshot, holder, nodes, cores)
        return cls(partition.tier, priority, victims_of(snapshot, holder))

    def is_behind(self, job: Job, snapshot: Snapshot) -> bool:
        if self.victims and self.preempts(job):
            return False
        if (tier := tier_of(job, snapshot)) != self.tier:
            return tier > self.tier
        return self.priority is None or job.priority is None or job.priority >= self.priority

    def preempts(self, job: Job) -> Victim | None:
        names = {"qos": job.qos, "partition": job.partition}
        return next((victim for victim in self.victims if names[victim.kind] == victim.name), None)


def priority_of_new(snapshot: Snapshot, holder: Holder, nodes: int, cores: int) -> int | None:
    """Returns None where jobs go in the order of their submission, or a factor is not known."""
    weights = snapshot.about.priority
    if not weights:
        return None
    priorities = {qos.name: qos.priority for qos in snapshot.records(QOS)}
    shares = {(each.user, each.account): each.factor for each in snapshot.records(FAIR_SHARES)}
    share = shares.get((holder.user, holder.account))
    if (weights.fair_share and share is None) or (weights.qos and holder.qos not in priorities):
        return None

    def factor(own: int, highest: int, flag: str) -> float:
        is_raw = flag in weights.flags or "NO_NORMAL_ALL" in weights.flags
        return own if is_raw else own / (highest or 1)

    partition = snapshot.partition_by_name.get(holder.partition, Partition(""))
    highest = max((each.job_factor for each in snapshot.partitions), default=0)
    of_qos = factor(
        priorities.get(holder.qos, 0), max(priorities.values(), default=0), "NO_NORMAL_QOS"
    )
    return max(
        1,
        int(
            weights.fair_share * (share or 0)
            + weights.qos * of_qos
            + weights.partition * factor(partition.job_factor, highest, "NO_NORMAL_PART")
            + weights.size * _size_factor(snapshot, nodes, cores)
        ),
    )


def _size_factor(snapshot: Snapshot, nodes: int, cores: int) -> float:
    all_cores = sum(node.cores_total for node in snapshot.nodes) or 1
    share = (nodes / (len(snapshot.nodes) or 1) + cores / all_cores) / 2
    weights = snapshot.about.priority
    return 1 - share if weights and "FAVOR_SMALL" in weights.flags else share


def victims_of(snapshot: Snapshot, holder: Holder) -> frozenset[Victim]:
    about = snapshot.about
    if about.preemption == "partition" and holder.partition in snapshot.partition_by_name:
        tier = snapshot.partition_by_name[holder.partition].tier
        return frozenset(
            Victim("partition", each.name, each.preempt_mode, each.grace)
            for each in snapshot.partitions
            if each.tier < tier and each.preempt_mode
        )
    by_name = {qos.name: qos for qos in snapshot.records(QOS)}
    if about.preemption != "qos" or holder.qos not in by_name:
        return frozenset()
    named = (by_name[name] for name in by_name[holder.qos].preempts if name in by_name)
    victims = (
        Victim("qos", qos.name, qos.preempt_mode.replace("cluster", about.preempt_mode), qos.grace)
        for qos in named
    )
    return frozenset(victim for victim in victims if victim.mode not in ("", "off"))


def exempt_until(job: Job, snapshot: Snapshot) -> int:
    """Returns the moment before which a running job cannot be cancelled or requeued for another."""
    exempt = {qos.name: qos.exempt for qos in snapshot.records(QOS) if qos.exempt is not None}
    partition = snapshot.partition_by_name.get(job.partition, Partition(""))
    seconds = exempt.get(partition.qos, exempt.get(job.qos, snapshot.about.preempt_exempt))
    return (job.start or 0) + seconds
