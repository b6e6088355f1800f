"""Going through past jobs in order: each is forecast from what was known, and then learnt from."""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cluster_tui.forecast import network
from cluster_tui.forecast.pool import FEATURES, scaled, unscaled
from cluster_tui.forecast.timeline import Timeline
from cluster_tui.model.forecast import QueuedJob, Range, Score

_KEPT = 60_000  # examples; an older one makes way
_BATCH, _RECENT, _RECENT_SPAN = 128, 40, 1_000
_YOUNG, _JOBS_A_STEP = 2_000, 3  # a young model learns after each job
_WIDENING, _WIDEST = 0.01, 2.0


class Model(NamedTuple):
    weights: network.Floats
    below: float = 0
    above: float = 0
    """The range is widened by so much on the scale of the error, as it has missed."""

    def waits(self, features: Sequence[float]) -> Range:
        low, middle, high = network.quantiles(self.weights, np.array(features, np.float32))
        low, high = min(middle, low - self.below), max(middle, high + self.above)
        return Range(int(unscaled(low)), round(unscaled(middle)), math.ceil(unscaled(high)))


class Learner:
    def __init__(self) -> None:
        self._chance = np.random.default_rng(0)
        self._training = network.Training(self._chance)
        self._timeline = Timeline()
        self._jobs: dict[str, list[QueuedJob]] = defaultdict(list)
        self._features = np.zeros((_KEPT, FEATURES), np.float32)
        self._times = np.zeros((_KEPT, 3))
        """Has when each example was taken, when its job started, and when it left the queue."""
        self._examples = self._count = 0
        self._widening = [0.0, 0.0]
        self._promises: list[tuple[float, int, bool]] = []
        """Has the moment of each p10 and p90, which of the two it is, and whether it missed."""

    @property
    def model(self) -> Model:
        return Model(self._training.weights, *self._widening)

    def replay(self, jobs: Sequence[QueuedJob], since: float = -math.inf) -> Iterator[Range | None]:
        """Yields a forecast for each job. They must be in the order of their submission.

        Before `since` not all jobs are known, so those are neither forecast nor learnt from.
        """
        for job in jobs:
            self._timeline.advance(job.submit)
            yield self._forecast(job) if job.submit >= since else None
            if job.is_recorded:
                self._timeline.submit(job)
                self._jobs[job.pool].append(job)

    def _forecast(self, job: QueuedJob) -> Range:
        now, pool = job.submit, self._timeline.pools[job.pool]
        self._count += 1
        if self._examples and (self._count < _YOUNG or self._count % _JOBS_A_STEP == 0):
            self._learn(now)
        self._keep_score(now)
        features = pool.features(job, now)
        waits = self.model.waits(features)
        if job.is_recorded:
            self._remember(job, now, features)
            self._promise(job, waits)
        # A job that has waited for a while teaches how long the rest of a wait is.
        if self._count % 2 and (number := pool.any_waiting(self._chance.random())) is not None:
            other = self._jobs[job.pool][number]
            self._remember(other, now, pool.features(other, now, number))
        return waits

    def _remember(self, job: QueuedJob, now: float, features: Sequence[float]) -> None:
        start = math.inf if job.start is None else job.start
        row = self._examples % _KEPT
        self._features[row], self._times[row] = features, (now, start, _left_queue(job))
        self._examples += 1

    def _learn(self, now: float) -> None:
        """The batch leans towards the latest examples, since a cluster's habits drift."""
        kept = min(self._examples, _KEPT)
        recent = np.minimum(_RECENT_SPAN ** self._chance.random(_RECENT), kept).astype(int)
        ages = np.append(recent, 1 + self._chance.integers(kept, size=_BATCH - _RECENT))
        rows = (self._examples - ages) % _KEPT
        taken, started, left = self._times[rows].T
        waits = np.log(np.minimum(left, now) - taken + 60) + scaled(0) - math.log(60)
        self._training.step(self._features[rows], waits.astype(np.float32), started <= now)

    def _promise(self, job: QueuedJob, waits: Range) -> None:
        """Whether a bound has held is known once its moment has come, and not before."""
        for side, wait in enumerate((waits.p10, waits.p90)):
            moment = job.submit + wait
            if job.start is None and _left_queue(job) <= moment:
                continue
            start = math.inf if job.start is None else job.start
            has_missed = start > moment if side else start < moment
            heapq.heappush(self._promises, (moment, side, has_missed))

    def _keep_score(self, now: float) -> None:
        while self._promises and self._promises[0][0] <= now:
            _, side, has_missed = heapq.heappop(self._promises)
            change = _WIDENING * (0.9 if has_missed else -0.1)
            self._widening[side] = min(_WIDEST, max(0, self._widening[side] + change))


def _left_queue(job: QueuedJob) -> float:
    return next((moment for moment in (job.start, job.end) if moment is not None), math.inf)


def score_of(pairs: Sequence[tuple[Range, float]]) -> Score:
    """Scores forecasts against the real waits. The first fifth is left out, as time to learn."""
    if not (scored := pairs[len(pairs) // 5 :]):
        return Score()
    errors = [abs(scaled(forecast.p50) - scaled(wait)) for forecast, wait in scored]
    low, middle, high = (sum(wait <= each[n] for each, wait in scored) for n in range(3))
    count, close = len(scored), sum(error <= math.log(2) for error in errors)
    within = low / count, middle / count, high / count
    return Score(count, sum(errors) / count, close / count, within)
