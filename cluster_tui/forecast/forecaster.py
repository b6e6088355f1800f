"""Likely starts on a cluster as it is now. Limits and reservations overrule what was learnt."""

import statistics
import time
from collections import defaultdict
from collections.abc import Sequence
from datetime import tzinfo
from functools import cache
from typing import NamedTuple

import numpy as np

from cluster_tui.forecast.learning import Model
from cluster_tui.forecast.openings import Openings
from cluster_tui.forecast.timeline import Timeline
from cluster_tui.model.forecast import Likely, QueuedJob, Range
from cluster_tui.model.job import Job, JobState, Outlook
from cluster_tui.model.snapshot import Snapshot
from cluster_tui.model.waiting import in_the_way
from cluster_tui.planning.limits.book import Holder
from cluster_tui.planning.limits.check import ALWAYS, LimitCheck, check
from cluster_tui.planning.limits.use import LimitUse
from cluster_tui.planning.spans import FOREVER
from cluster_tui.planning.why import Why, why_it_waits

_MOST_TASKS = 20  # of one waiting array
_UNSEEN_QUEUE = 0.5  # the range is so much wider, on the scale of the error
_NOT_AT_ONCE = 30  # seconds; a job that the planner holds back is like one that has waited so long
_HOURS_A_STRETCH, _STRETCHES = 4, 42
_FEWEST_FOR_A_CHART = 6  # stretches with jobs
_FEWEST_AS_LONG = 10  # past jobs that tell how much of a long time limit is used


def _is_ready(job: Job) -> bool:
    return job.wait is not None and job.wait.outlook is Outlook.QUEUED


def with_present_jobs(past: Sequence[QueuedJob], snapshot: Snapshot) -> list[QueuedJob]:
    """Returns them with the running jobs and those that are ready, in the order of submission."""
    found = list(past)
    for job in snapshot.jobs:
        if job.submit and (_is_ready(job) or (job.state is JobState.RUNNING and job.start)):
            queued = QueuedJob.of(job)
            found += [queued, *[queued._replace(id="")] * (min(job.tasks, _MOST_TASKS) - 1)]
    return sorted(found, key=lambda job: job.submit)


class Placement(NamedTuple):
    """Has the planner's starts, which take all jobs to use their whole time limit."""

    within_limits: int = 0
    nodes_free: int = 0
    """The running jobs leave room then."""
    behind_queue: int = FOREVER


class Forecaster:
    def __init__(
        self,
        snapshot: Snapshot,
        now: float,
        past: Sequence[QueuedJob],
        model: tuple[Sequence[float], Sequence[float]],
        *,
        is_own_only: bool,
        zone: tzinfo | None = None,
    ) -> None:
        """`model` has the weights, and how far the range is widened on each side."""
        self.snapshot, self._now, self._past = snapshot, int(now), past
        below, above = (each + _UNSEEN_QUEUE * is_own_only for each in model[1])
        self._model = Model(np.array(model[0], np.float32), below, above)
        self._remark = "from your own jobs only" if is_own_only else ""
        self._timeline = Timeline.at(now, with_present_jobs(past, snapshot))
        self._ran = [
            (job.limit, job.size, job.end - job.start) for job in past if job.start and job.end
        ]
        self._use = LimitUse(snapshot, self._now)
        self._openings = Openings(snapshot, self._now, zone)
        self._typical = cache(self._typical_waits)
        self._waiting: dict[str, Likely] = {}

    def of_waiting(self, job: Job) -> Likely:
        if job.id not in self._waiting:
            self._waiting[job.id] = self.of_explained(why_it_waits(job, self._use))
        return self._waiting[job.id]

    def of_explained(self, why: Why) -> Likely:
        """A job that waits for anything but its turn or a limit has no forecast."""
        job = why.job
        if not (job.wait and why.can_be_forecast) or job.reservation or job.has_reserved_start:
            return Likely()
        is_held_for_good = why.breaches and why.start is None
        is_held_unseen = job.wait.at_limit and not why.breaches
        if is_held_for_good or is_held_unseen:
            return Likely(remark="it is not known when its limit has room")
        number = self._timeline.numbers.get(job.id) if _is_ready(job) else None
        queued = QueuedJob.of(job)
        if number is None:
            queued = queued._replace(submit=self._now)
        blockers, _ = in_the_way(job, self.snapshot, self._now)
        nodes_free = max((other.end or 0 for other in blockers), default=0)
        return self._likely(job, queued, number, Placement(why.start or 0, nodes_free))

    def _limits(self, job: Job) -> LimitCheck:
        holder = Holder.of(job)
        return check(self._use, holder, self._use.amounts(job, holder), is_new=False)

    def of_planned(self, job: Job, placement: Placement) -> Likely:
        """The planner says that the job cannot start now."""
        queued = QueuedJob.of(job)._replace(submit=self._now - _NOT_AT_ONCE, start=None)
        return self._likely(job, queued, None, placement)

    def _likely(self, job: Job, queued: QueuedJob, number: int | None, placed: Placement) -> Likely:
        if queued.pool not in self._timeline.pools or self._typical(queued.pool) is None:
            return Likely(remark=f"no past job like it in {queued.pool or 'the history'}")
        features = self._timeline.pools[queued.pool].features(queued, self._now, number)
        low, middle, high = (self._now + wait for wait in self._model.waits(features))
        # The model counts cores, but only the planner knows which nodes would do.
        for_nodes = self._likely_part(placed.nodes_free - self._now)
        middle, high = max(middle, self._now + for_nodes // 2), max(high, self._now + for_nodes)
        learnt = min(low, placed.behind_queue), min(middle, placed.behind_queue), high
        room = self._limits(job).starts or ALWAYS  # none: it was accepted in spite of a limit
        starts = (self._openings.first(job, max(placed.within_limits, at), room) for at in learnt)
        if (found := Range(*starts)).p90 >= FOREVER:
            return Likely(remark="its nodes are reserved or out of service, with no known end")
        remark = self._remark
        if placed.within_limits > middle:
            remark = "if the jobs that fill its limit use all of their time"
        if job.tasks > 1:
            remark = ", ".join(filter(None, ("for its next task", remark)))
        return Likely(found, remark, self._typical(queued.pool) or ())

    def _likely_part(self, seconds: int) -> int:
        """Of the time that running jobs may still take. Short jobs say nothing of long ones."""
        if seconds <= 0:
            return 0
        as_long = [each for each in self._ran if each[0] >= seconds / 2]
        if len(as_long) < _FEWEST_AS_LONG:
            return seconds
        allowed = sum(size * limit for limit, size, _ in as_long)
        return int(seconds * min(1, sum(size * used for _, size, used in as_long) / allowed))

    def _typical_waits(self, pool: str) -> tuple[float | None, ...] | None:
        """Returns None if no job has started there, and nothing if too few have for a chart."""
        waits = defaultdict(list)
        for job in self._past:
            if job.pool == pool and job.start is not None:
                at = time.localtime(job.submit)
                stretch = (24 * at.tm_wday + at.tm_hour) // _HOURS_A_STRETCH
                waits[stretch].append(job.start - job.submit)
        if len(waits) < _FEWEST_FOR_A_CHART:
            return () if waits else None
        return tuple(statistics.median(waits[n]) if n in waits else None for n in range(_STRETCHES))
