"""Naive Bayes for counts."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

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
from streamnb.bayes.inputs import COUNTS, Chunk, Domain
from streamnb.bayes.labels import Array, Priors
from streamnb.bayes.moments import Floats
from streamnb.bayes.tally import Tally


class MultinomialNB(CountingNB):
    """A row counts events of several kinds, and each class has its own mix of them.

    X may be a scipy sparse matrix. A NaN, or a key absent from a dict, counts as 0.

    Args:
        alpha: Added to every count: a number, or one for each feature.
        fit_prior: Whether the prior is each class's share of the rows, or equal for all.
        class_prior: A fixed prior, as a list in the order of `classes_` or a dict by label.

    >>> model = MultinomialNB()
    >>> model.learn_one({"pump_starts": 9, "gate_moves": 1}, "alert")
    >>> model.learn_one({"pump_starts": 1, "gate_moves": 4}, "normal")
    >>> model.predict_one({"pump_starts": 5})
    'alert'
    """

    _STATISTICS = ("feature_count",)

    def __init__(
        self, *, alpha: Any = 1.0, fit_prior: bool = True, class_prior: Priors = None
    ) -> None:
        super().__init__(alpha, fit_prior, class_prior)

    @property
    def feature_log_prob_(self) -> Floats:
        """log P(feature | class), with shape (classes, features)."""
        return self._log_prob(slice(None))

    def _domain(self) -> Domain:
        return COUNTS

    def _input_tags(self) -> dict[str, bool]:
        return {**super()._input_tags(), "positive_only": True}

    def _learn_chunk(self, tally: Tally, chunk: Chunk, rows: Array, weights: Floats | None) -> None:
        add_by_class(tally.table[0], _counts(chunk), rows, weights)

    def _learn_row(
        self, row: int, columns: list[int] | None, values: Floats, complete: bool, weight: float
    ) -> None:
        amounts = np.fmax(values, 0.0) * weight
        self._tally.table[0, row][slice(None) if columns is None else columns] += amounts
        self._cache.pop("predictor", None)
        if "totals" in self._cache:  # Kept up to date, so that a row costs only its own features.
            self._cache["totals"][row] += amounts.sum()

    def _log_prob(self, columns: slice | list[int]) -> Floats:
        counts, alpha = self._learned.table[0], self._alpha()
        if "totals" not in self._cache:
            self._cache["totals"] = counts.sum(axis=1, keepdims=True)
        if isinstance(alpha, float):
            own, added = alpha, alpha * counts.shape[1] or 1.0
        else:
            own, added = alpha[columns], alpha.sum()
        return log_ratio(counts[:, columns] + own, self._cache["totals"] + added)

    def _slopes(self) -> Floats:
        if "predictor" not in self._cache:
            self._cache["predictor"] = laid_out(self.feature_log_prob_)
        slopes: Floats = self._cache["predictor"]
        return slopes

    def _terms(self, values: Floats) -> Floats:
        return np.fmax(values, 0.0) * self._slopes()

    def _row_terms(self, x: dict[Any, Any]) -> tuple[Iterable[Any], Floats]:
        known, columns, values = self._known(x)
        return known, np.fmax(values, 0.0) * self._log_prob(columns)

    def _log_likelihood(self, chunk: Chunk) -> Floats:
        return weigh(self._slopes(), _counts(chunk))


def _counts(chunk: Chunk) -> Any:
    values = chunk.values
    return values if chunk.complete else with_stored(values, np.fmax(stored(values), 0.0))
