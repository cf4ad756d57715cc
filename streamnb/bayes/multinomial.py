"""Naive Bayes for counts."""

from collections.abc import Iterable
from typing import Any

from streamnb.bayes.counting import CountingNB, laid_out, smoothed_log_ratio, without_nan
from streamnb.bayes.inputs import COUNTS, Domain, SampleBlock
from streamnb.bayes.labels import Array, Priors
from streamnb.bayes.moments import Floats, Weigh
from streamnb.bayes.tally import ALL, Columns


class MultinomialNB(CountingNB):
    """A row counts events of several kinds, and each class has its own mix of them.

        log P(x | c) = sum over features j of x_j log p[c, j]
        p[c, j] = (count[c, j] + alpha[j]) / sum over k of (count[c, k] + alpha[k])

    X may be a scipy sparse matrix. A NaN, or a key absent from a dict, counts as 0.

    Args:
        alpha: Added to every count: a number, or one for each feature.
        force_alpha: If false, an alpha below 1e-10 is raised to that, with a warning.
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
        self,
        *,
        alpha: Any = 1.0,
        force_alpha: bool = True,
        fit_prior: bool = True,
        class_prior: Priors = None,
    ) -> None:
        super().__init__(alpha, force_alpha, fit_prior, class_prior)

    @property
    def feature_log_prob_(self) -> Floats:
        """log P(feature | class), with shape (classes, features)."""
        return self._log_prob(ALL)

    def _domain(self) -> Domain:
        return COUNTS

    def _input_tags(self) -> dict[str, bool]:
        return {**super()._input_tags(), "positive_only": True}

    def _learn_block(self, block: SampleBlock, rows: Array, weights: Floats | None) -> None:
        self._add_by_class(0, without_nan(block.values, block.complete), rows, weights)

    def _learn_row(
        self, row: int, columns: Columns, values: Floats, weight: float, complete: bool
    ) -> None:
        amounts = without_nan(values, complete) * weight
        self._tally.add_amounts(0, row, columns, amounts)
        self._cache.pop("log_prob", None)
        if "totals" in self._cache:  # Kept up to date, so that a row costs only its own features.
            self._cache["totals"][row] += amounts.sum()

    def _log_prob(self, columns: Columns) -> Floats:
        counts, alpha = self._learned.table[0], self._check_alpha()
        if "totals" not in self._cache:
            self._cache["totals"] = counts.sum(axis=1, keepdims=True)
        if isinstance(alpha, float):
            own, added = alpha, alpha * counts.shape[1] or 1.0
        else:
            own, added = alpha[columns], alpha.sum()
        return smoothed_log_ratio(counts[:, columns], own, self._cache["totals"] + added)

    def _log_likelihood(
        self, values: Any, weigh: Weigh, complete: bool, columns: Columns = ALL
    ) -> Floats:
        if columns is ALL and "log_prob" not in self._cache:
            self._cache["log_prob"] = laid_out(self._log_prob(ALL))
        log_prob = self._cache["log_prob"] if columns is ALL else self._log_prob(columns)
        return weigh(log_prob, without_nan(values, complete))

    def _row_likelihood(self, x: dict[Any, Any], weigh: Weigh) -> tuple[Iterable[Any], Floats]:
        known, columns, values, complete = self._known(x)
        return known, self._log_likelihood(values, weigh, complete, columns)
