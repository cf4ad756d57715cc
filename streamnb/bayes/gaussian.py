"""Naive Bayes for measurements."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from streamnb.bayes.base import LEAST_LOG, TabularNB
from streamnb.bayes.inputs import REALS, SampleBlock, row_values
from streamnb.bayes.labels import Array, Priors
from streamnb.bayes.learner import check_amount
from streamnb.bayes.moments import Floats, Gaussian, Moments, Weigh, ones
from streamnb.bayes.tally import ALL, Columns, Tally

_LEAST_SMOOTHING = 1e-30  # So that a class that never varied has a density at var_smoothing=0.
_CACHED_VALUES = 1 << 17  # This many floats stay in the processor's cache.


class GaussianNB(TabularNB):
    """Each feature is normally distributed within each class.

        log P(x | c) = sum over features j of log N(x_j; theta_[c, j], var_[c, j])

    `theta_` is the mean of the class's values. `var_` is their variance, or `_unseen_variance` if
    they were all the same, plus `epsilon_`.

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
        return self._estimates()[0].copy()

    @property
    def var_(self) -> Floats:
        """The variance of each feature in each class, with `epsilon_` added."""
        return self._estimates()[1] + self.epsilon_

    @property
    def epsilon_(self) -> Floats:
        """The smoothing of each feature."""
        return self._estimates()[2] * self.var_smoothing

    def forget(self, keep: float) -> Self:
        """Multiply the weight of every row learned so far by `keep`, above 0 and at most 1.

        No mean or variance moves, but later rows count for more.
        """
        if not 0 < keep <= 1:
            raise ValueError(f"keep must be above 0 and at most 1, not {keep!r}")
        tally = self._tally
        table, counts = Moments(*tally.table).scaled(keep), np.multiply(tally.counts, keep)
        self._cache.clear()
        self._tally = Tally.restore(
            tally.names, list(tally.labels), counts, np.array(table), closed=tally.closed
        )
        return self

    def select_features(self, columns: Sequence[int | None]) -> Self:
        """A model of only these columns, in this order and unnamed. None is a new feature."""
        tally, model = self._learned, type(self)(**self.get_params())
        table = np.zeros((*tally.table.shape[:2], len(columns)))
        for place, column in enumerate(columns):
            if column is None:
                continue
            if not 0 <= column < len(tally.names):
                raise ValueError(f"No column {column}: the model has {len(tally.names)} features")
            table[:, :, place] = tally.table[:, :, column]
        model._tally = Tally.restore(
            range(len(columns)),
            list(tally.labels),
            np.array(tally.counts),
            table,
            closed=tally.closed,
        )
        return model

    def _given_priors(self) -> Priors:
        return self.priors

    def _check_params(self, features: int) -> None:
        check_amount("var_smoothing", self.var_smoothing)

    def _combine(self, ours: Floats, theirs: Floats) -> Floats:
        return np.array(Moments(*ours).merge(Moments(*theirs)))

    def _learn_block(self, block: SampleBlock, rows: Array, weights: Floats | None) -> None:
        classes = len(self._tally.labels)
        moments = Moments.by_group(block.values, rows, classes, weights, complete=block.complete)
        self._tally.add_moments(moments)

    def _learn_row(
        self, row: int, columns: Columns, values: Floats, weight: float, complete: bool
    ) -> None:
        self._cache.pop("gaussian", None)
        if columns is not ALL:  # Only a new feature can undo it, since m2 never falls.
            self._cache.pop("all varied", None)
        self._tally.add_values(row, columns, values, weight, complete)

    def _estimates(self) -> tuple[Floats, Floats, Floats, Array | None]:
        """The classes' means and unsmoothed variances, and each feature's overall variance.

        Last comes whether each feature has ever varied, or None if each has in every class.
        """
        table = self._learned.table
        weight, mean, m2 = table[0], table[1], table[2]
        if "all varied" in self._cache or m2.all():
            self._cache["all varied"] = True
            return mean, m2 / weight, _pool(weight, mean, m2, mean[0])[1], None
        seen = weight > 0
        origin = mean[seen.argmax(axis=0), np.arange(mean.shape[1])]
        # Any weight will do for a feature with no values at all: its sums are 0.
        shift, overall = _pool(weight + ~seen.any(axis=0), mean, m2, origin)
        variance = Moments(weight, mean, m2).variance
        variance = np.where(m2 > 0, variance, _unseen_variance(weight, variance, overall))
        mean, variance = np.where(seen, mean, origin + shift), np.where(seen, variance, overall)
        return mean, variance, overall, overall > 0

    def _gaussian(self) -> Gaussian:
        """The distributions to predict with, of shape (classes, features)."""
        gaussian: Gaussian | None = self._cache.get("gaussian")
        if gaussian is None:
            mean, variance, overall, varied = self._estimates()
            variance += overall * (self.var_smoothing or _LEAST_SMOOTHING)
            if varied is None:
                gaussian = Gaussian.of(mean, variance)
            else:  # A feature that never varied gets a log-density of 0 everywhere.
                _, curvature, peak = Gaussian.of(mean, np.where(varied, variance, 1.0))
                gaussian = Gaussian(mean, curvature * varied, peak * varied)
            self._cache["gaussian"] = gaussian
        return gaussian

    def _log_likelihood(self, values: Floats, weigh: Weigh, complete: bool) -> Floats:
        return self._gaussian().log_density(values, weigh, complete)

    def _row_likelihood(self, x: dict[Any, Any], weigh: Weigh) -> tuple[Iterable[Any], Floats]:
        names = self._tally.names
        if [*x] != [*names]:
            x = {name: x.get(name, math.nan) for name in names}
        values, complete = row_values(x, REALS)
        return names, self._log_likelihood(values, weigh, complete)

    def _block_likelihood(self, block: SampleBlock) -> Floats:
        # numpy is quickest on long loops that stay in cache and need no broadcasting. So classes
        # go outermost, rows are taken a few at a time, and the means are repeated for each row.
        mean, curvature, peak = (each[:, None] for each in self._gaussian())
        step = min(max(_CACHED_VALUES // mean.size, 2), len(block.values))
        mean = mean.repeat(step, axis=1)
        result = np.empty((len(mean), len(block.values)))
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(block.values), step):
                values = block.values[start : start + step]
                gaussian = Gaussian(mean[:, : len(values)], curvature, peak)
                result[:, start : start + step] = gaussian.log_density(values, _dot, block.complete)
        return np.fmax(result, LEAST_LOG, out=result)


def _dot(coefficients: Floats, statistics: Floats) -> Floats:
    """`np.vecdot` for coefficients of shape (classes, 1, features), as a quicker matrix product."""
    products: Floats = (statistics @ coefficients.mT).reshape(len(coefficients), -1)
    return products


def _unseen_variance(weight: Floats, variance: Floats, overall: Floats) -> Floats:
    """The variance of a feature in a class whose n values of it were all the same.

    Taken as 0, it would let one different value veto the class: the zero-frequency problem. As in
    add-one smoothing, the class gets one imagined value, as far out as its values usually are:

        unseen[c, j] = spread[c] * overall[j] / (n[c, j] + 1)
        spread[c] = mean over features k of variance[c, k] / overall[k]

    `spread` has no unit. It is 0 for a class that never varied in anything, which stays a point.
    """
    informative = (weight > 0) & (overall > 0)
    shares = np.divide(variance, overall, out=np.zeros_like(variance), where=informative)
    spread = shares.sum(axis=1) / np.maximum(informative.sum(axis=1), 1)
    unseen: Floats = spread[:, None] * overall / (weight + 1)
    return unseen


def _pool(weight: Floats, mean: Floats, m2: Floats, origin: Floats) -> tuple[Floats, Floats]:
    """All classes' mean, less `origin`, and their variance, by the law of total variance.

    With one class's mean as the origin, the variance of a constant feature is exactly 0.
    """
    add_up = ones(len(weight)).dot
    total = add_up(weight)
    distance = mean - origin
    moment = weight * distance
    shift = add_up(moment) / total
    return shift, add_up(moment * distance + m2) / total - shift * shift
