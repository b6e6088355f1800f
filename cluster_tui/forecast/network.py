"""A small neural network from a job's features to three quantiles of its scaled wait."""

import math
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from cluster_tui.forecast.pool import FEATURES

Floats = NDArray[np.float32]
_LAYERS = (FEATURES, 64, 64, 3)
WEIGHTS = sum((inputs + 1) * outputs for inputs, outputs in pairwise(_LAYERS))
_QUANTILES = np.array([0.1, 0.5, 0.9], np.float32)
_AT_FIRST = (-1.9, 0, 3)  # no wait, some minutes, two hours
_RATE, _DECAY, _SMOOTHING = 0.003, 0.3, 0.1


def _layers_in(weights: Floats) -> list[tuple[Floats, Floats]]:
    """Returns each layer's matrix and offsets, as views."""
    layers, at = [], 0
    for inputs, outputs in pairwise(_LAYERS):
        block = weights[at : at + (inputs + 1) * outputs].reshape(inputs + 1, outputs)
        layers.append((block[:-1], block[-1]))
        at += block.size
    return layers


def _forward(weights: Floats, features: Floats) -> list[Floats]:
    """Returns what goes into each layer, and then the quantiles."""
    values: list[Floats] = [features / np.float32(2)]
    *hidden, last = _layers_in(weights)
    for matrix, offsets in hidden:
        values.append(np.maximum(values[-1] @ matrix + offsets, 0))
    return [*values, values[-1] @ last[0] + last[1]]


def quantiles(weights: Floats, features: Floats) -> list[float]:
    return sorted(map(float, _forward(weights, features)[-1]))


class Training:
    """Lowers the quantile loss with AdamW. `weights` is a moving mean, which is steadier."""

    def __init__(self, chance: np.random.Generator) -> None:
        self._latest = np.zeros(WEIGHTS, np.float32)
        *hidden, (_, last_offsets) = _layers_in(self._latest)
        for matrix, _ in hidden:
            matrix[:] = chance.normal(size=matrix.shape) / math.sqrt(len(matrix))
        last_offsets[:] = _AT_FIRST
        self.weights = self._latest.copy()
        self._mean, self._square = np.zeros_like(self._latest), np.zeros_like(self._latest)
        self._steps = 0

    def step(self, features: Floats, waits: Floats, has_started: NDArray[np.bool_]) -> None:
        """Of a job that has not started, the wait so far can only show a quantile to be too low."""
        *inputs, outputs = _forward(self._latest, features)
        too_high = (1 - _QUANTILES) * has_started[:, None]
        errors = np.where(waits[:, None] > outputs, -_QUANTILES, too_high)
        gradient = np.zeros_like(self._latest)
        layers = zip(inputs, _layers_in(self._latest), _layers_in(gradient), strict=True)
        for values, (matrix, _), (of_matrix, of_offsets) in reversed(list(layers)):
            of_matrix[:], of_offsets[:] = values.T @ errors, errors.sum(axis=0)
            errors = (errors @ matrix.T) * (values > 0)
        self._steps += 1
        self._mean += 0.1 * (gradient - self._mean)
        self._square += max(0.002, 1 / self._steps) * (gradient * gradient - self._square)
        self._latest -= _RATE * (
            self._mean / (np.sqrt(self._square) + 1e-6) + _DECAY * self._latest
        )
        self.weights += max(_SMOOTHING, 1 / self._steps) * (self._latest - self.weights)
