"""Running means and variances that can be merged, and the Gaussian density they describe."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

Floats = np.ndarray[Any, np.dtype[np.float64]]
Weigh = Callable[[Floats, Any], Floats]
"""How a likelihood joins its coefficients to a row's statistics.

`np.multiply` keeps each feature's term, and `np.vecdot` sums over the features.
"""

# On small arrays, numpy takes these sooner than it takes Python floats.
_ZERO, _ONE, _MINUS_HALF, _TWO_PI = map(np.array, (0.0, 1.0, -0.5, math.tau))
_ONES = np.ones(4096)
_ONES.flags.writeable = False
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
        if not len(values):
            return cls.zeros(values.shape[1])
        return cls._from_sums(*_sums(values, None, weights, complete=False))

    @classmethod
    def by_group(
        cls,
        values: Floats,
        groups: np.ndarray[Any, Any],
        count: int,
        weights: Floats | None = None,
        *,
        complete: bool = False,
    ) -> Moments:
        """`of` the rows in each of `count` groups, with shape (count, features).

        `groups` numbers each row's group from 0. `complete` promises that no value is NaN.
        """
        sums = np.zeros((4, count, values.shape[1]))
        order = groups.astype(np.min_scalar_type(count)).argsort(kind="stable")
        start = 0
        for group, stop in enumerate(np.bincount(groups).cumsum().tolist()):
            if stop > start:
                rows, start = order[start:stop], stop
                sums[:, group] = _sums(values, rows, weights, complete=complete)
        return cls._from_sums(*sums)

    @classmethod
    def _from_sums(cls, weight: Floats, origin: Floats, first: Floats, second: Floats) -> Moments:
        step = first / np.maximum(weight, _TINY)
        return cls(weight, (origin + step) * (weight > 0), np.maximum(second - first * step, 0.0))

    @property
    def variance(self) -> Floats:
        """The population variance; 0 where nothing has been seen."""
        variance: Floats = self.m2 / np.maximum(self.weight, _TINY)
        return variance

    def add(self, row: Floats, weight: float = 1.0, *, complete: bool = False) -> None:
        """Take in one row, in place (Welford). `complete` promises that no value is NaN."""
        total, mean, m2 = self
        delta = row - mean
        if not complete:
            missing = np.isnan(row)
            delta[missing] = 0.0
        before = total * delta
        if complete and weight == 1:
            total += _ONE
            delta /= total
        else:
            added = weight if complete else np.where(missing, 0.0, weight)
            total += added
            delta *= added / np.maximum(total, _TINY)
        mean += delta
        before *= delta
        m2 += before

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


def _sums(values: Floats, rows: Any, weights: Floats | None, *, complete: bool) -> Floats:
    """The weight, an origin, and the first and second moments about it, of some rows or all.

    The origin is the heaviest value. It is within sqrt(rows) deviations of the mean, so one pass
    loses no more digits than the row count has, however large the offset.
    """
    if rows is None:
        values = np.array(values, np.float64)
    else:  # `take` is quicker, but would first copy all of an array in another order.
        values = values.take(rows, 0) if values.flags.c_contiguous else values[rows]
        weights = None if weights is None else weights[rows]
    sums = np.empty((4, values.shape[1]))
    by_row = weights is None or weights.ndim == 1
    if by_row and (complete or not np.isnan(values).any()):
        add_up: Callable[[Floats], Floats] = (ones(len(values)) if weights is None else weights).dot
        sums[0] = len(values) if weights is None else weights.sum()
        sums[1] = values[0 if weights is None else weights.argmax()]
        values -= sums[1]
        sums[2] = add_up(values)
        sums[3] = add_up(np.square(values, values))
        return sums
    missing = np.isnan(values)
    weights = ~missing * (1.0 if weights is None else weights.reshape(len(values), -1))
    np.copyto(values, 0.0, where=missing)
    add_up = ones(len(values)).dot
    sums[0] = add_up(weights)
    sums[1] = values[weights.argmax(axis=0), np.arange(values.shape[1])]
    values -= sums[1]
    weights *= values
    values *= weights
    sums[2], sums[3] = add_up(weights), add_up(values)
    return sums


class Gaussian(NamedTuple):
    """Normal distributions, with features along the last axis.

        log N(x; mean, variance) = peak + curvature * (x - mean)^2

    Values are centred before they are squared, so a large offset costs no accuracy.
    """

    mean: Floats
    curvature: Floats
    """-1 / (2 variance)"""
    peak: Floats
    """-log(2 pi variance) / 2"""

    @classmethod
    def of(cls, mean: Floats, variance: Floats) -> Gaussian:
        """Every variance is above 0."""
        return cls(mean, _MINUS_HALF / variance, _MINUS_HALF * np.log(_TWO_PI * variance))

    def log_density(self, values: Floats, weigh: Weigh, complete: bool) -> Floats:
        """A NaN adds 0, which is no evidence. `complete` promises that there is none."""
        mean, curvature, peak = self
        squares = values - mean
        squares *= squares
        if complete:
            present = ones(values.shape[-1])
        else:
            present = 1.0 - np.isnan(values)
            np.fmax(squares, _ZERO, out=squares)
        result = weigh(curvature, squares)
        result += weigh(peak, present)
        return result


def ones(length: int) -> Floats:
    """Read-only ones. A product with them is numpy's quickest sum along a short axis."""
    return _ONES[:length] if length <= len(_ONES) else np.ones(length)
