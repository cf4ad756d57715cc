"""Naive Bayes for features that are on or off."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, Self

import numpy as np

from streamnb.bayes.counting import (
    CountingNB,
    add_by_class,
    laid_out,
    log_ratio,
    stored,
    weigh,
    with_stored,
)
from streamnb.bayes.inputs import REALS, Chunk, Domain
from streamnb.bayes.labels import Array, Priors
from streamnb.bayes.learner import check_amount
from streamnb.bayes.moments import Floats
from streamnb.bayes.tally import Tally

_SHARES = Domain(0.0, 1.0)


class BernoulliNB(CountingNB):
    """Each feature is on with a probability that depends on the class; off is evidence too.

    X may be a scipy sparse matrix. A key absent from a dict is off. A NaN or None is left out, in
    learning and in prediction.

    Args:
        alpha: Added to the counts of on and of off: a number, or one for each feature.
        binarize: A value above this is on. With None, values are already 0 or 1.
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
        binarize: float | None = 0.0,
        fit_prior: bool = True,
        class_prior: Priors = None,
    ) -> None:
        super().__init__(alpha, fit_prior, class_prior)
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

    def _on(self, values: Any, complete: bool = False) -> Any:
        """1 where a value is on, and 0 where it is off or missing."""
        if self.binarize is not None:
            return with_stored(values, stored(values) > self.binarize)
        return values if complete else with_stored(values, np.fmax(stored(values), 0.0))

    def _learn_chunk(self, tally: Tally, chunk: Chunk, rows: Array, weights: Floats | None) -> None:
        add_by_class(tally.table[0], self._on(chunk.values, chunk.complete), rows, weights)
        if not chunk.complete:
            add_by_class(tally.table[1], _missing(chunk.values), rows, weights)

    def _learn_row(
        self, row: int, columns: list[int] | None, values: Floats, complete: bool, weight: float
    ) -> None:
        self._cache.clear()
        table, cells = self._tally.table, slice(None) if columns is None else columns
        table[0, row][cells] += self._on(values) * weight
        if not complete:
            table[1, row][cells] += _missing(values) * weight

    def _log_probs(self) -> tuple[Floats, Floats]:
        """The log-probabilities of on and of off."""
        on, missing = self._learned.table
        alpha = self._alpha()
        seen = np.maximum(self.class_count_[:, None] - missing, on)
        total = seen + 2 * alpha
        return log_ratio(on + alpha, total), log_ratio(seen - on + alpha, total)

    def _predictor(self) -> tuple[Floats, Floats, Floats]:
        """By class and feature, what on adds to off, and off itself; and a row that is all off."""
        if "predictor" not in self._cache:
            on, off = self._log_probs()
            self._cache["predictor"] = laid_out(on - off), off, off.sum(axis=1, keepdims=True)
        predictor: tuple[Floats, Floats, Floats] = self._cache["predictor"]
        return predictor

    def _terms(self, values: Floats) -> Floats:
        gain, off, _ = self._predictor()
        terms: Floats = self._on(values) * gain + ~np.isnan(values) * off
        return terms

    def _row_terms(self, x: dict[Any, Any]) -> tuple[Iterable[Any], Floats]:
        _, columns, given = self._known(x)
        values = np.zeros(len(self._tally.names))
        values[columns] = given
        return self._tally.names, self._terms(values)

    def _log_likelihood(self, chunk: Chunk) -> Floats:
        gain, off, all_off = self._predictor()
        scores = weigh(gain, self._on(chunk.values, chunk.complete))
        if not chunk.complete:
            scores -= weigh(off, _missing(chunk.values))
        scores += all_off
        return scores


def _missing(values: Any) -> Any:
    return with_stored(values, np.isnan(stored(values)))
