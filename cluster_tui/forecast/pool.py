"""One pool of cores or GPUs at one moment, and how it looks to a job that waits for it."""

import math
from collections import defaultdict, deque
from collections.abc import Hashable
from functools import partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from cluster_tui.model.forecast import QueuedJob
from cluster_tui.model.units import DAY, HOUR

Array = NDArray[np.float64]
FEATURES = 76
_WEEK = 7 * DAY
_OLDEST, _NEWEST, _MOST_RUNNING = 500, 1_500, 4_000  # so many jobs are looked at
_USUAL_SHARE = 0.4  # of its limit is what a job of a new user is taken to need
_NONE = -2.5  # stands for a time where there is no such job; `scaled(0)` is -1.9


def scaled(seconds: float) -> float:
    """Puts a time on the scale of the error, with some minutes at 0."""
    return math.log(max(seconds, 0) + 60) - 6


def unscaled(value: float) -> float:
    return max(0, math.exp(min(value, 12) + 6) - 60)


class Pool:
    """It is told of submissions, starts and ends as they happen, and so knows no future."""

    def __init__(self) -> None:
        self._rows: Array = np.zeros((256, 7))
        """Has each job's submit, start, size, limit, expected run time, user and queue."""
        self._jobs: list[QueuedJob] = []
        self._waiting: dict[int, None] = {}
        self._running: dict[int, None] = {}
        self._numbers: dict[str, int] = {}
        self._used = self._peak = self._peak_at = 0.0
        self._starts: deque[float] = deque()
        self._waits: dict[Hashable, deque[tuple[float, float]]] = defaultdict(
            partial(deque, maxlen=5)
        )
        self._run_times: dict[Hashable, deque[float]] = defaultdict(partial(deque, maxlen=3))
        self._shares: dict[str, deque[float]] = defaultdict(partial(deque, maxlen=3))

    def submit(self, job: QueuedJob) -> int:
        """Returns the number by which the pool knows the job."""
        number = len(self._jobs)
        if number == len(self._rows):
            self._rows = np.concatenate([self._rows, self._rows])
        self._rows[number] = self._row(job)
        self._jobs.append(job)
        self._waiting[number] = None
        return number

    def start(self, number: int, now: float) -> None:
        job = self._jobs[number]
        del self._waiting[number]
        self._running[number], self._rows[number, 1] = None, now
        self._used += job.size
        # The pool's size is not told. It is the most that was lately in use.
        self._peak = max(self._used, self._peak * math.exp((self._peak_at - now) / _WEEK))
        self._peak_at = now
        self._starts.append(now)
        for kind in _kinds(job):
            self._waits[kind].append((now, scaled(now - job.submit)))

    def end(self, number: int, now: float) -> None:
        job = self._jobs[number]
        self._waiting.pop(number, None)
        if number in self._running:
            del self._running[number]
            self._used -= job.size
            seconds = now - self._rows[number, 1]
            self._run_times[_kinds(job)[0]].append(seconds)
            self._shares[job.user].append(min(1, seconds / job.limit))

    def any_waiting(self, chance: float) -> int | None:
        """Picks a waiting job by a random number from 0 to 1."""
        return next(islice(self._waiting, int(chance * len(self._waiting)), None), None)

    def _row(self, job: QueuedJob) -> tuple[float, ...]:
        if times := self._run_times.get(_kinds(job)[0]):
            expected = min(job.limit, sum(times) / len(times))
        elif shares := self._shares.get(job.user):
            expected = job.limit * sum(shares) / len(shares)
        else:
            expected = job.limit * _USUAL_SHARE
        user, queue = (
            self._numbers.setdefault(n, len(self._numbers)) for n in (job.user, job.queue)
        )
        return job.submit, 0, job.size, job.limit, expected, user, queue

    def features(self, job: QueuedJob, now: float, number: int | None = None) -> list[float]:
        """Describes what stands before the job. With a `number`, it is in the queue already."""
        own, size = self._row(job), max(self._peak, job.size)
        free, waiting, running = size - self._used, self._ahead_of(number), self._in_use()
        while self._starts and self._starts[0] < now - HOUR:
            self._starts.popleft()
        return [
            *(math.log2(job.size) / 4, scaled(job.limit), scaled(own[4])),
            *(math.log(job.size / size) / 2, 3 * free / size, float(free >= job.size)),
            math.tanh((free - job.size) / job.size / 4),
            math.log1p(len(self._starts)) / 2,
            scaled(now - job.submit) - scaled(0),
            *_competition(own, waiting, running, size, free, now),
            *self._recent_waits(job, now),
            *_time_of_week(now),
        ]

    def _ahead_of(self, number: int | None) -> Array:
        numbers = np.fromiter(self._waiting, int, len(self._waiting))
        if number is not None:
            numbers = numbers[numbers < number]
        if len(numbers) > _OLDEST + _NEWEST:
            numbers = np.concatenate([numbers[:_OLDEST], numbers[-_NEWEST:]])
        return np.transpose(self._rows[numbers])

    def _in_use(self) -> Array:
        """Of very many running jobs, some stand for the others."""
        every = len(self._running) // _MOST_RUNNING + 1
        rows = self._rows[np.fromiter(islice(self._running, 0, None, every), int)]
        rows[:, 2] *= every
        return np.transpose(rows)

    def _recent_waits(self, job: QueuedJob, now: float) -> list[float]:
        """For each kind of like job: the last wait, the mean of a few, and their age."""
        features = []
        for kind in _kinds(job):
            if waits := self._waits.get(kind):
                at, last = waits[-1]
                features += [
                    last,
                    sum(wait for _, wait in waits) / len(waits),
                    scaled(now - at) / 2,
                ]
            else:
                features += [0, 0, 4]
        return features


def _kinds(job: QueuedJob) -> tuple[Hashable, ...]:
    """Lists the kinds that the job is of, the narrowest first."""
    size, length = int(math.log2(job.size)), int(math.log2(job.limit) / 1.5)
    same = job.user, job.size, job.limit, job.queue
    return same, job.user, (size, length), size, (length, job.queue), ()


def _competition(
    own: tuple[float, ...], waiting: Array, running: Array, pool: float, free: float, now: float
) -> list[float]:
    _, _, size, limit, _, user, queue = own
    submits, _, sizes, limits, expected, users, queues = waiting
    _, starts, held, held_limits, held_expected, holders, held_queues = running
    is_smaller, is_own = sizes <= size, users == user
    is_alike = (abs(np.log2(sizes / size)) <= 1) & (abs(np.log2(limits / limit)) <= 1.5)
    elapsed = now - starts
    left_by_limit = np.maximum(held_limits - elapsed, 0)
    overdue = np.minimum(left_by_limit, elapsed / 2 + 60)
    left_as_usual = np.where(held_expected > elapsed, held_expected - elapsed, overdue)
    features = []
    # The job is placed twice: by the time limits, and by each user's past run times.
    for left, lengths in ((left_by_limit, limits), (left_as_usual, expected)):
        order = np.argsort(left, kind="stable")
        ends, freed = np.append(0, left[order]), free + np.append(0, np.cumsum(held[order]))
        ahead = 0, sizes[is_own].sum(), sizes[is_smaller].sum(), sizes.sum()
        needs = [*(size + more for more in ahead), sizes[0] if len(sizes) else 0]
        *room_at, room_for_first = ends[np.minimum(np.searchsorted(freed, needs), len(ends) - 1)]
        work = sizes * lengths
        amounts = work.sum(), work[is_own].sum(), work[is_alike].sum(), (left * held).sum()
        features += [*map(scaled, room_at), *(scaled(amount / pool) for amount in amounts)]
        fits_before = scaled(room_for_first) - scaled(limit) if len(sizes) else 6
        features.append(math.tanh(fits_before / 2))
    is_same, is_easier = (
        is_own & (sizes == size) & (limits == limit),
        is_smaller & (limits <= limit),
    )
    for chosen in (sizes > 0, is_own, is_same, is_alike, is_easier, queues == queue):
        if len(ages := now - submits[chosen]):
            features += [math.log1p(len(ages)) / 2, scaled(ages.max()), scaled(ages.min())]
        else:
            features += [0, _NONE, _NONE]
    is_held = holders == user
    own_held = held[is_held].sum()
    return [
        *features,
        *(math.log1p(is_held.sum()) / 2, 3 * own_held / pool),
        scaled(left_as_usual[is_held].min()) if own_held else _NONE,
        scaled((sizes * expected)[is_own].sum() / max(size, own_held)),
        math.log1p((held_queues == queue).sum()) / 3,
    ]


def _time_of_week(now: float) -> list[float]:
    turns = (2 * math.pi * now / period for period in (DAY, DAY / 2, _WEEK, _WEEK / 2))
    return [wave(turn) for turn in turns for wave in (math.sin, math.cos)]
