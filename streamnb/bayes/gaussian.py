"""Naive Bayes for measurements."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from streamnb.bayes.base import LEAST_LOG, TabularNB
from streamnb.bayes.inputs import REALS, Chunk, row_values
from streamnb.bayes.labels import Array, Priors
from streamnb.bayes.learner import check_amount
from streamnb.bayes.moments import Floats, Moments, log_density
from streamnb.bayes.tally import Tally

_LEAST_SMOOTHING = 1e-30  # So that a class that never varied has a density at var_smoothing=0.
_CACHED_VALUES = 1 << 15  # Two arrays of this many floats stay in the processor's cache.
_ones = lru_cache(maxsize=8)(np.ones)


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
        table, values = tally.table, chunk.values
        part = np.zeros_like(table)
        order = rows.astype(np.min_scalar_type(table.shape[1])).argsort(kind="stable")
        start = 0
        for row, stop in enumerate(np.bincount(rows).cumsum().tolist()):
            if stop > start:
                members, start = order[start:stop], stop
                own = values.take(members, 0) if values.flags.c_contiguous else values[members]
                part[:, row] = Moments.of(own, None if weights is None else weights[members])
        table[:] = self._combine(table, part) if chunk.rows.start else part

    def _learn_row(
        self, row: int, columns: list[int] | None, values: Floats, complete: bool, weight: float
    ) -> None:
        table = self._tally.table
        cells = table[:, row] if columns is None else table[:, row, columns]
        if not complete:
            Moments(cells[0], cells[1], cells[2]).add(values, weight)
        elif weight:
            Moments(cells[0], cells[1], cells[2]).add(values, weight, complete=True)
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
        normals: tuple[Floats, Floats] | None = self._cache.get("predictor")
        if normals is None:
            mean, variance, overall = self._fitted()
            smoothing = overall * max(self.var_smoothing, _LEAST_SMOOTHING)
            smoothing[smoothing < 1e-300] = np.nan
            variance += smoothing
            normals = self._cache["predictor"] = mean, variance
        return normals

    def _terms(self, values: Floats) -> Floats:
        return log_density(values, *self._normals())

    def _row_terms(self, x: dict[Any, Any]) -> tuple[Iterable[Any], Floats]:
        names = self._tally.names
        if list(x) != list(names):
            x = {name: x.get(name, np.nan) for name in names}
        return names, self._terms(row_values(x, REALS)[0])

    def _log_likelihood(self, chunk: Chunk) -> Floats:
        # The sum of `_terms` over features, as its peak less a weighted squared distance.
        mean, variance = self._normals()
        peaks = log_density(mean, mean, variance)
        slopes = np.fmin(-0.5 / variance, 0.0)
        rows, features = chunk.values.shape
        result = np.empty((len(mean), rows))
        step = max(1, _CACHED_VALUES // features)
        with np.errstate(over="ignore"):
            for start in range(0, rows, step):
                values, scores = chunk.values[start : start + step], result[:, start : start + step]
                if features < 64:  # numpy's loops are fast only along a long axis.
                    values = np.asfortranarray(values)
                missing = None if chunk.complete else np.isnan(values)
                squares = np.empty_like(values)
                for row, centre in enumerate(mean):
                    np.square(np.subtract(values, centre, out=squares), out=squares)
                    if missing is not None:
                        np.fmax(squares, 0.0, out=squares)
                    np.dot(squares, slopes[row], out=scores[row])
                scores += (
                    peaks.sum(axis=1, keepdims=True) if missing is None else peaks @ ~missing.T
                )
        return np.maximum(result, LEAST_LOG, out=result)


def _pool(weight: Floats, mean: Floats, m2: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """All classes' mean, less `origin`, and their variance: exactly 0 for a constant feature."""
    add_up = _ones(len(weight)).dot
    total = add_up(weight)
    distance = mean - origin
    moment = weight * distance
    shift = add_up(moment) / total
    return shift, add_up(moment * distance + m2) / total - shift * shift
