"""Turning the samples of a running job into busy cores and memory over time."""

from collections import defaultdict, deque
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

from cluster_tui.model.use import GpuUse, NodeSample, StepSample, Use, UseSample

_MOST_POINTS = 720
_SHORTEST_WINDOW = 20  # seconds; schedulers count processor time in whole seconds
_LAGS_IN_A_WINDOW = 8


class Point(NamedTuple):
    at: float
    cores_busy: float | None
    memory: int | None


class JobSeries:
    """Holds what the scheduler has reported of a whole job while it was watched."""

    def __init__(self) -> None:
        self.points: deque[Point] = deque(maxlen=_MOST_POINTS)
        self.samples: deque[UseSample] = deque(maxlen=_MOST_POINTS)
        self.is_mean = True
        """The busy cores are the mean since the start, as no earlier sample was old enough."""
        self._peak = 0

    def add(self, sample: UseSample) -> None:
        if self.samples and sample.at <= self.samples[-1].at:
            return
        window = max(_SHORTEST_WINDOW, _LAGS_IN_A_WINDOW * sample.lag)
        earlier = next(
            (each for each in reversed(self.samples) if each.at <= sample.at - window), None
        )
        rates = [_busy_cores(step, sample, earlier) for step in sample.steps]
        busy = None if None in rates else sum(filter(None, rates))
        memory = sum(step.memory or 0 for step in sample.steps)
        self._peak = max(self._peak, memory, *(step.peak_memory or 0 for step in sample.steps))
        self.is_mean = earlier is None
        self.samples.append(sample)
        self.points.append(Point(sample.at, busy, memory or None))

    @property
    def use(self) -> Use | None:
        if not self.points:
            return None
        _, busy, memory = self.points[-1]
        is_virtual = self.samples[-1].is_virtual
        return Use(None, self._peak or None, is_virtual=is_virtual, cores_busy=busy, memory=memory)


def _busy_cores(step: StepSample, sample: UseSample, earlier: UseSample | None) -> float | None:
    if step.cpu_seconds is None:
        return None
    before = next((each for each in earlier.steps if each.id == step.id), None) if earlier else None
    if earlier and before and before.cpu_seconds is not None:
        spent = step.cpu_seconds - before.cpu_seconds
        return spent / (sample.at - earlier.at) if spent >= 0 else None  # a process has left
    # Both the start and the time are rounded down, by half a second on average.
    age = sample.at - step.start - 0.5
    if age < max(4, 2 * sample.lag):
        return None
    return (step.cpu_seconds + 0.5) / age if step.cpu_seconds else 0


class NodeSeries:
    """Holds what was seen from inside a job, for each of its nodes and GPUs."""

    def __init__(self) -> None:
        self.points: dict[str, deque[Point]] = defaultdict(partial(deque, maxlen=_MOST_POINTS))
        self.loads: dict[tuple[str, int], deque[float | None]] = defaultdict(
            partial(deque, maxlen=_MOST_POINTS)
        )
        self.latest: dict[str, NodeSample] = {}
        self._idle_since: dict[tuple[str, int], float] = {}

    def add(self, samples: Iterable[NodeSample]) -> None:
        for sample in samples:
            before, busy = self.latest.get(sample.node), None
            if before and sample.at <= before.at:
                continue
            if before and sample.cpu_seconds >= before.cpu_seconds:
                busy = (sample.cpu_seconds - before.cpu_seconds) / (sample.at - before.at)
            self.latest[sample.node] = sample
            self.points[sample.node].append(Point(sample.at, busy, sample.memory))
            for gpu in sample.gpus:
                self.loads[gpu.node, gpu.number].append(gpu.load)
                if gpu.load == 0:
                    self._idle_since.setdefault((gpu.node, gpu.number), sample.at)
                else:
                    self._idle_since.pop((gpu.node, gpu.number), None)

    @property
    def gpus(self) -> list[GpuUse]:
        return [gpu for _, sample in sorted(self.latest.items()) for gpu in sample.gpus]

    @property
    def gpu_cause(self) -> str:
        return next((each.gpu_cause for each in self.latest.values() if each.gpu_cause), "")

    def idle_for(self, gpu: GpuUse) -> float:
        at = self.latest[gpu.node].at
        return at - self._idle_since.get((gpu.node, gpu.number), at)
