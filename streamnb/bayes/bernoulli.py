"""Naive Bayes for features that are on or off."""

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from streamnb.bayes.counting import (
    CountingNB,
    laid_out,
    smoothed_log_ratio,
    stored,
    with_stored,
    without_nan,
)
from streamnb.bayes.inputs import REALS, Domain, SampleBlock
from streamnb.bayes.labels import Array, Priors
from streamnb.bayes.learner import check_amount
from streamnb.bayes.moments import Floats, Weigh, ones
from streamnb.bayes.tally import Columns

_SHARES = Domain(0.0, 1.0)


class BernoulliNB(CountingNB):
    """Each feature is on with a probability that depends on the class; off is evidence too.

        log P(x | c) = sum over features j of x_j log p[c, j] + (1 - x_j) log(1 - p[c, j])
        p[c, j] = (on[c, j] + alpha[j]) / (on[c, j] + off[c, j] + 2 alpha[j])

    X may be a scipy sparse matrix. A key absent from a dict is off. A NaN or None is left out, in
    learning and in prediction.

    Args:
        alpha: Added to the counts of on and of off: a number, or one for each feature.
        binarize: A value above this is on. With None, values are already 0 or 1.
        force_alpha: If false, an alpha below 1e-10 is raised to that, with a warning.
        fit_prior: Whether the prior is each class's share of the rows, or equal for all.
        class_prior: A fixed prior, as a list in the order of `classes_` or a dict by label.

    >>> model = BernoulliNB().fit([[1, 1], [0, 1], [0, 0]], ["alert", "normal", "normal"])
    >>> model.predict([[1, 1], [0, 0]]).tolist()
    ['alert', 'normal']
    """

    _STATISTICS = ("feature_count", "missing_count")

    def __init__(
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Priors = None,
    ) -> None:
        super().__init__(alpha, force_alpha, fit_prior, class_prior)
        self.binarize = binarize

    @property
    def feature_log_prob_(self) -> Floats:
        """log P(feature is on | class), with shape (classes, features)."""
        return self._log_probs()[0]

    def merge(self, other: Self) -> Self:
        """Take in all that another model has learned. Both must have the same `binarize`."""
        if isinstance(other, BernoulliNB) and other.binarize != self.binarize:
            raise ValueError(
                f"Cannot merge models whose binarize differs: {self.binarize} and {other.binarize}"
            )
        return super().merge(other)

    def _check_params(self, features: int) -> None:
        super()._check_params(features)
        if self.binarize is not None:
            check_amount("binarize", self.binarize)

    def _domain(self) -> Domain:
        return _SHARES if self.binarize is None else REALS

    def _on(self, values: Any, complete: bool) -> Any:
        """1 where a value is on, and 0 where it is off or missing."""
        if self.binarize is not None:
            return with_stored(values, stored(values) > self.binarize)
        return without_nan(values, complete)

    def _learn_block(self, block: SampleBlock, rows: Array, weights: Floats | None) -> None:
        self._add_by_class(0, self._on(block.values, block.complete), rows, weights)
        if not block.complete:
            self._add_by_class(1, _missing(block.values), rows, weights)

    def _learn_row(
        self, row: int, columns: Columns, values: Floats, weight: float, complete: bool
    ) -> None:
        self._cache.clear()
        self._tally.add_amounts(0, row, columns, self._on(values, complete) * weight)
        if not complete:
            self._tally.add_amounts(1, row, columns, _missing(values) * weight)

    def _log_probs(self) -> tuple[Floats, Floats]:
        """The log-probabilities of on and of off."""
        on, missing = self._learned.table
        alpha = self._check_alpha()
        seen = np.maximum(self.class_count_[:, None] - missing, on)
        total = seen + 2 * alpha
        return smoothed_log_ratio(on, alpha, total), smoothed_log_ratio(seen - on, alpha, total)

    def _log_likelihood(self, values: Any, weigh: Weigh, complete: bool) -> Floats:
        # A row that is all off, corrected where it is not, so that sparse values stay sparse.
        if "log_probs" not in self._cache:
            on, off = self._log_probs()
            self._cache["log_probs"] = laid_out(on - off), off
        log_odds, off = self._cache["log_probs"]
        result = weigh(log_odds, self._on(values, complete))
        if not complete:
            result -= weigh(off, _missing(values))
        result += weigh(off, ones(off.shape[1]))
        return result

    def _row_likelihood(self, x: dict[Any, Any], weigh: Weigh) -> tuple[Iterable[Any], Floats]:
        _, columns, given, complete = self._known(x)
        values = np.zeros(len(self._tally.names))
        values[columns] = given
        return self._tally.names, self._log_likelihood(values, weigh, complete)


def _missing(values: Any) -> Any:
    return with_stored(values, np.isnan(stored(values)))
