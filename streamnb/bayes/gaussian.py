"""Naive Bayes for measurements."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from streamnb.bayes.base import LEAST_LOG, TabularNB
from streamnb.bayes.inputs import REALS, Chunk, row_values
from streamnb.bayes.labels import Array, Priors
from streamnb.bayes.learner import check_amount
from streamnb.bayes.moments import Floats, Moments, log_density, ones
from streamnb.bayes.tally import Tally

_LEAST_SMOOTHING = 1e-30  # So that a class that never varied has a density at var_smoothing=0.
_CACHED_VALUES = 1 << 16  # This many floats stay in the processor's cache.
_FEW_STATISTICS = 64


class GaussianNB(TabularNB):
    """Each feature is normally distributed within each class.

    A NaN, or a key absent from a dict, is left out, in learning and in prediction. A feature that
    has never varied is no evidence. A class with no value of a feature borrows all classes' mean
    and variance.

    Args:
        priors: The probability of each class, as a list in the order of `classes_` or a dict by
            label. By default, each class's share of the rows.
        var_smoothing: This share of a feature's own overall variance is added to its variance in
            each class, so the units of a feature never matter.

    >>> model = GaussianNB().fit([[1.0], [1.2], [3.0], [3.4]], ["dry", "dry", "wet", "wet"])
    >>> model.predict([[1.1], [2.9]]).tolist()
    ['dry', 'wet']
    """

    _STATISTICS = Moments._fields
    _DENSE = True

    def __init__(self, *, priors: Priors = None, var_smoothing: float = 1e-9) -> None:
        super().__init__()
        self.priors = priors
        self.var_smoothing = var_smoothing

    @property
    def theta_(self) -> Floats:
        """The mean of each feature in each class."""
        return self._fitted()[0].copy()

    @property
    def var_(self) -> Floats:
        """The variance of each feature in each class, with `epsilon_` added."""
        return self._fitted()[1] + self.epsilon_

    @property
    def epsilon_(self) -> Floats:
        """The smoothing of each feature."""
        return self._fitted()[2] * self.var_smoothing

    def _given_priors(self) -> Priors:
        return self.priors

    def _check_params(self, features: int) -> None:
        check_amount("var_smoothing", self.var_smoothing)

    def _combine(self, ours: Floats, theirs: Floats) -> Floats:
        return np.array(Moments(*ours).merge(Moments(*theirs)))

    def _learn_chunk(self, tally: Tally, chunk: Chunk, rows: Array, weights: Floats | None) -> None:
        table = tally.table
        part = Moments.by_group(
            chunk.values, rows, len(tally.labels), weights, complete=chunk.complete
        )
        table[0], table[1], table[2] = Moments(*table).merge(part) if chunk.rows.start else part

    def _learn_row(
        self, row: int, columns: list[int] | None, values: Floats, complete: bool, weight: float
    ) -> None:
        self._cache.clear()
        table = self._tally.table
        cells = table[:, row] if columns is None else table[:, row, columns]
        moments = Moments(cells[0], cells[1], cells[2])
        moments.add(values, weight, complete=complete)
        if columns is not None:
            table[:, row, columns] = cells

    def _fitted(self) -> tuple[Floats, Floats, Floats]:
        """The classes' means and unsmoothed variances, and each feature's overall variance."""
        table = self._learned.table
        weight, mean, m2 = table[0], table[1], table[2]
        if np.count_nonzero(weight) == weight.size:
            return mean, m2 / weight, _pool(weight, mean, m2, mean[0])[1]
        seen = weight > 0
        origin = mean[seen.argmax(axis=0), np.arange(mean.shape[1])]
        # Any weight will do for a feature with no values at all: its sums are 0.
        shift, overall = _pool(weight + ~seen.any(axis=0), mean, m2, origin)
        variance = np.where(seen, Moments(weight, mean, m2).variance, overall)
        return np.where(seen, mean, origin + shift), variance, overall

    def _normals(self) -> tuple[Floats, Floats]:
        """The mean and variance to predict with; a variance is NaN if it is no evidence."""
        normals: tuple[Floats, Floats] | None = self._cache.get("normals")
        if normals is None:
            mean, variance, smoothing = self._fitted()
            smoothing *= self.var_smoothing or _LEAST_SMOOTHING
            if np.count_nonzero(smoothing) < len(smoothing):
                smoothing[smoothing == 0] = np.nan
            variance += smoothing
            normals = self._cache["normals"] = mean, variance
        return normals

    def _terms(self, values: Floats) -> Floats:
        return log_density(values, *self._normals())

    def _values(self, x: dict[Any, Any]) -> Floats:
        names = self._tally.names
        if [*x] != [*names]:
            x = {name: x.get(name, math.nan) for name in names}
        return row_values(x, REALS)[0]

    def _row_terms(self, x: dict[Any, Any]) -> tuple[Iterable[Any], Floats]:
        return self._tally.names, self._terms(self._values(x))

    def _row_log_likelihood(self, x: dict[Any, Any]) -> list[float]:
        table = self._tally.table
        if table.size > _FEW_STATISTICS:
            return super()._row_log_likelihood(x)
        # `_normals` and `log_density` in plain floats: in a small model, calling numpy costs more
        # than the arithmetic does.
        share, log = float(self.var_smoothing) or _LEAST_SMOOTHING, math.log
        sums = [0.0] * table.shape[1]
        for value, classes in zip(self._values(x).tolist(), table.T.tolist(), strict=True):
            total = centre = squares = 0.0
            for weight, mean, m2 in classes:
                if weight:
                    delta = mean - centre
                    step = delta * (weight / (total + weight))
                    centre += step
                    squares += m2 + total * delta * step
                    total += weight
            smoothing = squares and squares / total * share
            if smoothing and value == value:
                for row, (weight, mean, m2) in enumerate(classes):
                    if not weight:
                        weight, mean, m2 = total, centre, squares
                    variance, delta = m2 / weight + smoothing, value - mean
                    sums[row] -= 0.5 * (delta * delta / variance + log(variance))
        return sums

    def _log_likelihood(self, chunk: Chunk) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            if "expansion" not in self._cache:
                self._cache["expansion"] = _Expansion(*self._normals())
            rows, features = chunk.values.shape
            result = np.empty((len(self._tally.labels), rows))
            step = max(_CACHED_VALUES // features, 32)
            for start in range(0, rows, step):
                values = chunk.values[start : start + step]
                scores = self._cache["expansion"].total(values, chunk.complete)
                np.fmax(scores, LEAST_LOG, out=result[:, start : start + step])
        return result


class _Expansion:
    """`log_density` summed over features, as two matrix products about a common centre.

    Expanding the square loses digits where a class is narrow and far from the centre, so those
    terms are worked out directly.
    """

    def __init__(self, mean: Floats, variance: Floats) -> None:
        centre = mean.sum(axis=0) / len(mean)
        offset = mean - centre
        slope = np.fmin(-0.5 / variance, 0.0)
        narrow = offset * offset > 1e4 * variance
        self.centre = centre[:, None]
        self.square = np.where(narrow, 0.0, slope)
        self.linear = -2 * self.square * offset
        self.constants = log_density(np.where(narrow, mean, centre), mean, variance)
        self.constant = self.constants.sum(axis=1, keepdims=True)
        self.direct = []
        for row in narrow.any(axis=1).nonzero()[0]:
            [columns] = narrow[row].nonzero()
            self.direct.append((row, columns, offset[row, columns, None], slope[row, columns]))

    def total(self, rows: Floats, complete: bool) -> Floats:
        """The log-likelihoods of some rows, with shape (classes, rows)."""
        # numpy's loops are fast only along a long axis, so few features are transposed in memory.
        values = np.subtract(rows.T, self.centre, order="C" if len(self.centre) < 12 else "K")
        constant = self.constant
        if not complete:
            missing = np.isnan(values)
            np.copyto(values, 0.0, where=missing)
            constant = self.constants @ ~missing
        scores: Floats = self.linear @ values
        scores += constant
        for row, columns, offset, slope in self.direct:
            distance = values[columns] - offset
            if not complete:
                distance[missing[columns]] = 0.0
            scores[row] += slope @ np.square(distance, out=distance)
        scores += self.square @ np.square(values, out=values)
        return scores


def _pool(weight: Floats, mean: Floats, m2: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """All classes' mean, less `origin`, and their variance: exactly 0 for a constant feature."""
    add_up = ones(len(weight)).dot
    total = add_up(weight)
    distance = mean - origin
    moment = weight * distance
    shift = add_up(moment) / total
    return shift, add_up(moment * distance + m2) / total - shift * shift
