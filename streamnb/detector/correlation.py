"""Take out of each deviation the part that the other sensors' deviations predict.

Naive Bayes holds its inputs independent. Errors of regressions on the same loads are not: what the
loads miss, they miss for many sensors at once.
"""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from streamnb.readings.block import Floats, State
from streamnb.readings.columns import PerSensor, clip, matching

_TRUSTED = 2.0
"""In sigmas. A faulty sensor must not drag its neighbours far, nor excuse a fault they share."""
_SHARPENING = 3.0
"""The most that peers multiply a deviation by. They must not make one out of their own faults."""
_SHRINK = 0.15
"""Of every correlation, as they change with time."""
_UNSURE_ROWS, _UNSURE_ROWS_EACH = 20, 2
"""They are halved at this many rows, and so many more for each sensor."""
_FREEDOM = 10.0
"""The t's degrees of freedom: with so many peers, their calm counts as much as the model."""


class ResidualCorrelation(PerSensor):
    """The deviations z of a row, in sigmas, are a multivariate Student's t with correlation C.

    With P the inverse of C, and o the n other sensors that have a value:

        mean(z_j | z_o)     = z_j - (P z)_j / P_jj
        variance(z_j | z_o) = (freedom + z_o' inverse(C_oo) z_o) / (freedom + n) / P_jj

    So a sensor is held to its peers closely while they agree, and loosely when they do not. The
    variance is never taken to be above 1, or a fault in many sensors would hide itself.
    """

    SAVED = ("rows",)

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        self.rows = np.zeros(len(names))
        self.products = np.zeros((len(names), len(names)))

    def state(self) -> State:
        return super().state() | {"products": self.products.copy()}

    def restore(self, state: State, kept: Collection[str]) -> None:
        super().restore(state, kept)
        ours, theirs = matching(self.names, state["names"], kept)
        self.products[np.ix_(ours, ours)] = state["products"][np.ix_(theirs, theirs)]

    def refresh(self) -> None:
        size = np.sqrt(self.products.diagonal()) + 1e-150
        unsure = _UNSURE_ROWS + _UNSURE_ROWS_EACH * len(size)
        trust = np.sqrt((1 - _SHRINK) * self.rows / (self.rows + unsure)) / size
        correlation = self.products * trust * trust[:, None]
        np.fill_diagonal(correlation, 1.0)
        self._precision = np.linalg.inv(correlation)
        self._variance = 1 / self._precision.diagonal()[:, None]
        self._slope_sizes = np.abs(np.eye(len(size)) - self._precision * self._variance)

    def condition(self, sigmas: Floats) -> tuple[Floats, Floats, Floats]:
        """The mean and spread of each of `sigmas` given the others in its row, and what is left."""
        z, missing = clip(sigmas.T, _TRUSTED), np.isnan(sigmas.T)
        variance = self._variance
        peers: int | NDArray[np.int64] = len(z) - 1
        if missing.any():
            # An absent peer counts as 0, give or take a sigma.
            z[missing] = 0.0
            variance = variance + (self._slope_sizes @ missing) ** 2
            peers = peers - missing.sum(axis=0)
        scores = self._precision @ z
        unexplained = scores * self._variance
        unrest = np.add.reduce(scores * z) - scores * unexplained
        mean = ((z - unexplained) * (variance < 1)).T
        spread = np.sqrt(np.minimum(variance * (_FREEDOM + unrest) / (_FREEDOM + peers), 1.0)).T
        return mean, spread, clip((sigmas - mean) / spread, _SHARPENING * np.abs(sigmas))

    def learn(self, sigmas: Floats, days: float, keep: float) -> None:
        """Keep a share of the past, and take in rows that stand for `days`."""
        seen = ~np.isnan(sigmas)
        peers = np.where(seen, clip(sigmas, _TRUSTED), 0.0)
        weight = days / max(int(seen.any(axis=1).sum()), 1)
        self.products = self.products * keep + weight * (peers.T @ peers)
        self.rows = self.rows + seen.sum(axis=0)
