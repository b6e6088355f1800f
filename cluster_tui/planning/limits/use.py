"""Who holds how much of each limit, and until when."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from cluster_tui.model import limits
from cluster_tui.model.cluster_queries import JOBS
from cluster_tui.model.job import Job, JobState
from cluster_tui.model.limits import Limit, Measure
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.planning.limits.amounts import Amounts
from cluster_tui.planning.limits.book import Holder, LimitBook, usage_key
from cluster_tui.planning.spans import FOREVER, PAST

_HOLDING_STATES = (JobState.RUNNING, JobState.SUSPENDED)


class Holding(NamedTuple):
    """One job or task counts against its limits from its start to its end."""

    start: int
    end: int
    job: Job
    amounts: Amounts


class LimitUse:
    """Starts with the running jobs. A copy can be given the waiting ones, where we expect them."""

    def __init__(self, snapshot: Snapshot, now: int) -> None:
        self.snapshot, self.now = snapshot, now
        self.book = LimitBook(snapshot)
        self.looks = 0
        """Counts the jobs that have been looked at, so that a caller can bound its work."""
        self._usage_keys: dict[Holder, list[Hashable]] = {}
        self._running: dict[Hashable, list[Holding]] = {}
        self._expected: dict[Hashable, list[Holding]] = {}
        self._smallest: dict[Hashable, int] = {}
        self._sums: dict[tuple[Hashable, str], tuple[list[int], list[int]]] = {}

    def copy(self) -> "LimitUse":
        other = LimitUse.__new__(LimitUse)
        vars(other).update(vars(self), _listed=self._listed)
        other._expected = {key: list(holdings) for key, holdings in self._expected.items()}
        return other

    @property
    def sees_all_jobs(self) -> bool:
        return self.snapshot.has(JOBS) and not self.snapshot.jobs_hidden

    def usage_keys(self, holder: Holder) -> list[Hashable]:
        if holder not in self._usage_keys:
            keys = (usage_key(limit, holder) for limit in self.book.counting(holder))
            self._usage_keys[holder] = list(dict.fromkeys(keys))
        return self._usage_keys[holder]

    @cached_property
    def _listed(self) -> dict[Hashable, list[list[Job]]]:
        """Has the active jobs of each usage key, in one list for each holder."""
        by_holder = defaultdict(list)
        for job in () if self.book.is_empty else self.snapshot.jobs:
            if job.wait or job.state in _HOLDING_STATES:
                by_holder[job.user, job.account, job.qos, job.partitions[:1], job.group].append(job)
        listed = defaultdict(list)
        for jobs in by_holder.values():
            for key in self.usage_keys(Holder.of(jobs[0])):
                listed[key].append(jobs)
        return dict(listed)

    def jobs(self, limit: Limit, holder: Holder) -> Iterable[Job]:
        """Returns the running and waiting jobs that the limit counts together with the holder's."""
        return (job for jobs in self._listed.get(usage_key(limit, holder), ()) for job in jobs)

    def holdings(self, limit: Limit, holder: Holder) -> Sequence[Holding]:
        return [*self._of_running_jobs(limit, holder), *self._of_expected_jobs(limit, holder)]

    def _of_running_jobs(self, limit: Limit, holder: Holder) -> Sequence[Holding]:
        """Those that end first come first."""
        if (key := usage_key(limit, holder)) not in self._running:
            running = (job for job in self.jobs(limit, holder) if not job.wait)
            self._running[key] = sorted(map(self._of_running, running), key=lambda each: each.end)
        return self._running[key]

    def _of_expected_jobs(self, limit: Limit, holder: Holder) -> Sequence[Holding]:
        return self._expected.get(usage_key(limit, holder), ())

    def amounts(self, job: Job, holder: Holder) -> Amounts:
        """A job that waits for whole nodes is listed with less than the smallest of them have."""
        amounts = Amounts.of(job)
        partition = self.snapshot.partition_by_name.get(holder.partition)
        if not (job.wait and partition and (job.exclusive or partition.exclusive)):
            return amounts
        required = job.required_nodes if len(job.required_nodes) >= amounts.nodes else ()
        if (key := (partition.name, required, bool(job.gpus))) not in self._smallest:
            nodes = [
                node
                for node in self.snapshot.nodes
                if partition.name in node.partitions and (not required or node.name in required)
                if node.gpus or not job.gpus
            ]
            self._smallest[key] = min((node.cores_total for node in nodes), default=0)
        return amounts._replace(cores=max(job.cores, amounts.nodes * self._smallest[key]))

    def _of_running(self, job: Job) -> Holding:
        """A job that is past its limit is about to be ended."""
        has_end = job.end is not None and job.state is JobState.RUNNING
        end = max(job.end or 0, self.now + 1) if has_end else FOREVER
        return Holding(job.start or PAST, end, job, Amounts.of(job))

    def expect(self, job: Job, holder: Holder, start: int) -> int:
        """Counts one more task of a waiting job from that start on, and returns its end."""
        amounts = self.amounts(job, holder)
        holding = Holding(start, start + amounts.walltime, job, amounts)
        for key in self.usage_keys(holder):
            self._expected.setdefault(key, []).append(holding)
        return holding.end

    def at(self, limit: Limit, holder: Holder, moment: int) -> int:
        """Returns the use of the limit at a moment from now on."""
        if is_a_sum(limit):
            listed = self._of_listed(limit, holder, self._of_expected_jobs(limit, holder), moment)
            listed += self._running_sum(limit, holder, moment)
        else:
            listed = self._of_listed(limit, holder, self.holdings(limit, holder), moment)
        return listed + self.unlisted(limit, holder)

    def _running_sum(self, limit: Limit, holder: Holder, moment: int) -> int:
        """An account can have thousands of running jobs, so they are added up only once."""
        if (key := (usage_key(limit, holder), limit.resource)) not in self._sums:
            running = self._of_running_jobs(limit, holder)
            amounts = (each.amounts.of_resource(limit.resource) or 0 for each in running)
            self._sums[key] = [each.end for each in running], [0, *accumulate(amounts)]
        ends, freed = self._sums[key]
        return freed[-1] - freed[bisect_right(ends, moment)]

    def unlisted(self, limit: Limit, holder: Holder) -> int:
        """Returns the use that no listed job accounts for. When that ends is not known."""
        reported = dict(limit.reported).get(holder.under(limit), 0)
        if limit.measure is Measure.BUDGET:
            return reported
        is_own = limit.each == "user" or bool(limit.users)
        if self.sees_all_jobs or (is_own and self.snapshot.has(JOBS)):
            return limit.elsewhere
        running = self._of_running_jobs(limit, holder)
        return limit.elsewhere + max(
            0, reported - self._of_listed(limit, holder, running, self.now)
        )

    def _of_listed(
        self, limit: Limit, holder: Holder, holdings: Sequence[Holding], moment: int
    ) -> int:
        self.looks += len(holdings) + 1
        if limit.resource == limits.SUBMITTED:
            tasks = sum(job.tasks for job in self.jobs(limit, holder))
            return tasks - sum(each.end <= moment for each in holdings)
        active = [each for each in holdings if _has_begun(each, moment) and moment < each.end]
        if limit.measure is Measure.AT_ONCE and limit.resource == limits.NODES:
            named = {name for each in active for name in each.job.nodes}
            return len(named) + sum(each.amounts.nodes for each in active if not each.job.nodes)
        amounts = ((each, each.amounts.of_resource(limit.resource) or 0) for each in active)
        if limit.measure is Measure.AT_ONCE:
            return sum(amount for _, amount in amounts)
        if limit.measure is Measure.BUDGET and "safe" not in self.snapshot.about.enforced:
            return 0
        return sum(amount * self._time_left(each, moment) for each, amount in amounts)

    def _time_left(self, holding: Holding, moment: int) -> int:
        """The scheduler counts the time down only now and then, and some never do."""
        weights = self.snapshot.about.priority
        if not weights:
            return holding.amounts.walltime
        return min(holding.amounts.walltime, holding.end - moment + weights.period)


def is_a_sum(limit: Limit) -> bool:
    """Says whether the use is just what the running jobs hold together."""
    is_special = limit.resource in (limits.NODES, limits.SUBMITTED)
    return limit.measure is Measure.AT_ONCE and not is_special


def _has_begun(holding: Holding, moment: int) -> bool:
    """The cluster's clock may be ahead, so a running job has begun whatever its start says."""
    return holding.start <= moment or not holding.job.wait
