"""Running means and variances that can be merged, and the Gaussian density they describe."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

Floats = np.ndarray[Any, np.dtype[np.float64]]

LOG_2PI = math.log(2 * math.pi)
_TINY = 5e-324  # Raising a zero divisor to this turns 0 / 0 into 0 and changes nothing else.


class Moments(NamedTuple):
    """Weighted Welford statistics of each feature: three float64 arrays of one shape.

    A feature with no weight has mean 0 and m2 0. One that never varied has an m2 of exactly 0.
    Values are finite or NaN, which is skipped, and weights are finite and not negative; the
    caller checks that. Only `add` changes the arrays in place.

    >>> both = Moments.of(np.array([[0.0], [2.0]])).merge(Moments.of(np.array([[4.0], [np.nan]])))
    >>> both.weight, both.mean, both.m2
    (array([3.]), array([2.]), array([8.]))
    """

    weight: Floats
    mean: Floats
    m2: Floats
    """The weighted sum of squared distances from the mean."""

    @classmethod
    def zeros(cls, shape: int | tuple[int, ...]) -> Moments:
        """The statistics of no values."""
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(shape))

    @classmethod
    def of(cls, values: Floats, weights: Floats | None = None) -> Moments:
        """Summarise (rows, features) values, with a weight for each row or for each value."""
        rows, features = values.shape
        if not rows:
            return cls.zeros(features)
        # Sums are taken about the heaviest value. It is within sqrt(rows) deviations of the mean,
        # so one pass loses no more digits than the row count has, however large the offset.
        if weights is None or weights.ndim == 1:
            by_row = np.ones(rows) if weights is None else weights
            origin = values[0 if weights is None else weights.argmax()]
            centred = values - origin
            first = by_row @ centred
            if not math.isnan(first @ np.ones(features)):
                total = np.full(features, rows if weights is None else weights.sum(), np.float64)
                centred *= centred
                return cls._from_sums(total, origin, first, by_row @ centred)
            weights = by_row[:, None]
        known = ~np.isnan(values)
        weights = known * weights
        values = np.where(known, values, 0.0)
        origin = values[weights.argmax(axis=0), np.arange(features)]
        values -= origin
        ones = np.ones(rows)
        total = ones @ weights
        weights *= values
        values *= weights
        return cls._from_sums(total, origin, ones @ weights, ones @ values)

    @classmethod
    def _from_sums(cls, weight: Floats, origin: Floats, first: Floats, second: Floats) -> Moments:
        step = first / np.maximum(weight, _TINY)
        return cls(weight, (origin + step) * (weight > 0), np.maximum(second - first * step, 0.0))

    @property
    def variance(self) -> Floats:
        """The population variance; 0 where nothing has been seen."""
        return self.m2 / np.maximum(self.weight, _TINY)

    def add(self, row: Floats, weight: float = 1.0, *, complete: bool = False) -> None:
        """Take in one row, in place (Welford). `complete` promises no NaN and a weight above 0."""
        total, mean, m2 = self
        if not complete:
            known = ~np.isnan(row)
            total[:], mean[:], m2[:] = self.merge(
                Moments(known * float(weight), np.where(known, row, 0.0), np.zeros_like(m2))
            )
            return
        delta = row - mean
        before = total * delta
        total += weight
        step = delta / total if weight == 1 else delta * (weight / total)
        mean += step
        m2 += before * step

    def merge(self, other: Moments) -> Moments:
        """The statistics of both sets of values together (Chan, Golub and LeVeque)."""
        weight = self.weight + other.weight
        delta = other.mean - self.mean
        step = delta * (other.weight / np.maximum(weight, _TINY))
        return Moments(weight, self.mean + step, self.m2 + other.m2 + self.weight * delta * step)

    def scaled(self, factor: float | Floats) -> Moments:
        """Forget: the same means and variances, with every weight multiplied by `factor`."""
        weight = self.weight * factor
        return Moments(weight, self.mean * (weight > 0), self.m2 * factor)


def log_density(values: Floats, mean: Floats, variance: Floats) -> Floats:
    """The Gaussian log-density of each value, and 0 (no evidence) for NaN.

    The arguments broadcast, and every variance is above 0. Values are centred before they are
    squared, so a large offset costs no accuracy.
    """
    result: Floats = values - mean
    result *= result
    result = result / variance
    result += np.log(variance) + LOG_2PI
    result *= -0.5
    result[np.isnan(result)] = 0.0
    return result
