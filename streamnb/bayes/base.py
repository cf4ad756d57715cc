"""Bayes' rule, for features that are independent within a class.

    log P(c | x) = log P(c) + sum over features j of log P(x_j | c) - log P(x)

Each model writes log P(x_j | c) once, in its `_log_likelihood`. Batches, single rows and
contributions all call that, and differ only in the `Weigh` that they pass.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from streamnb.bayes.inputs import BLOCK_ROWS, BLOCK_VALUES, SampleBatch, SampleBlock
from streamnb.bayes.labels import Array, check_priors, check_weights, column, encode
from streamnb.bayes.moments import Floats, Weigh
from streamnb.bayes.saving import Saveable

LEAST_LOG = -1e300
"""Stands for a log-likelihood that overflowed, so that no probability is NaN."""


class NaiveBayes(Saveable):
    """The methods that all four models share. Predicting never changes a model."""

    @abstractmethod
    def _block_likelihood(self, block: SampleBlock) -> Floats:
        """The log-likelihood of each row, as a new array of shape (classes, rows)."""

    @abstractmethod
    def _row_likelihood(self, x: dict[Any, Any], weigh: Weigh) -> tuple[Iterable[Any], Floats]:
        """The features with a say in one row, and its log-likelihood, with classes first."""

    def _shares(self) -> list[float]:
        """The prior when none is given, up to a factor."""
        return self._tally.counts

    def _priors(self) -> list[float]:
        labels, given = self._learned.labels, self._given_priors()
        if given is None:
            shares = self._shares()
            total = sum(shares) or 1.0
            return [share / total for share in shares]
        priors = check_priors(given, labels, final=len(labels) > 1)
        return priors if len(priors) == len(labels) else [1.0]

    def _odds(self) -> list[float]:
        """The prior, up to a factor. A class with no rows gets none, and some class gets some."""
        counts = self._tally.counts
        odds = self._shares() if self._given_priors() is None else self._priors()
        if 0.0 in counts:
            odds = [share if count else 0.0 for share, count in zip(odds, counts, strict=True)]
        return odds if any(odds) else counts

    @property
    def class_prior_(self) -> Floats:
        """The probability of each class before any feature is looked at."""
        return np.array(self._priors())

    @property
    def class_log_prior_(self) -> Floats:
        """The log of `class_prior_`."""
        with np.errstate(divide="ignore"):
            return np.log(self.class_prior_)

    def predict_log_likelihood(self, X: Any) -> Floats:
        """log P(x | class), without the prior, with shape (rows, classes)."""
        return self._table(X, lambda scores: scores, prior=False)

    def predict_joint_log_proba(self, X: Any) -> Floats:
        """log P(x | class) + log P(class), with shape (rows, classes)."""
        return self._table(X, lambda scores: scores)

    def predict_log_proba(self, X: Any) -> Floats:
        """log P(class | x), with shape (rows, classes)."""
        return self._table(X, _log_softmax)

    def predict_proba(self, X: Any) -> Floats:
        """P(class | x), with shape (rows, classes)."""
        return self._table(X, _softmax)

    def predict(self, X: Any) -> Array:
        """The most probable class of each row."""
        batch = self._query(X)
        classes = self.classes_
        result = np.empty(len(batch), classes.dtype)
        for rows, scores in self._scores(batch):
            result[rows] = classes[scores.argmax(axis=0)]
        return result

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The weighted share of rows that are predicted right."""
        batch = self._query(X)
        y = column(y, "y", len(batch))
        if sample_weight is None:
            sample_weight = np.broadcast_to(1.0, len(batch))
        sample_weight = column(sample_weight, "sample_weight", len(batch))
        right = total = 0.0
        for rows, scores in self._scores(batch):
            labels, codes = encode(y[rows])
            truth = np.take([self._tally.labels.get(label, -1) for label in labels], codes)
            weights = check_weights(sample_weight[rows], rows.start)
            right += float(weights[truth == scores.argmax(axis=0)].sum())
            total += float(weights.sum())
        if not total:
            raise ValueError("There is nothing to score: no row has a weight above zero")
        return right / total

    def predict_proba_one(self, x: Any) -> dict[Any, float]:
        """P(class | x) by label, for one row; empty before any learning.

        Features that the model has never met are ignored.
        """
        scores = self._scores_one(x)
        if not scores:
            return {}
        best, total = max(scores), 0.0
        for row, score in enumerate(scores):
            scores[row] = odds = math.exp(score - best)
            total += odds
        return {label: scores[row] / total for label, row in self._tally.labels.items()}

    def predict_one(self, x: Any) -> Any:
        """The most probable class of one row; None before any learning."""
        scores = self._scores_one(x)
        return [*self._tally.labels][scores.index(max(scores))] if scores else None

    def contributions_one(self, x: Any) -> dict[Any, dict[Any, float]]:
        """Each feature's log-likelihood under each class: `{feature: {label: value}}`.

        Summed over features, they give `predict_log_likelihood`. The difference between two
        classes is the feature's evidence for one against the other, in log odds.
        """
        if not any(self._tally.counts):
            return {}
        self._check_params(len(self._tally.names))
        names, terms = self._row_likelihood(self._row(x), np.multiply)
        return {
            name: dict(zip(self._tally.labels, values, strict=True))
            for name, values in zip(names, terms.T.tolist(), strict=True)
        }

    def _scores_one(self, x: Any) -> list[float]:
        """Joint log-probabilities, up to a constant. Plain floats beat numpy at this size."""
        tally = self._tally
        if not any(tally.counts):
            return []
        self._check_params(len(tally.names))
        scores: list[float] = self._row_likelihood(self._row(x), np.vecdot)[1].tolist()
        for row, odds in enumerate(self._odds()):
            score = scores[row] if scores[row] > LEAST_LOG else LEAST_LOG
            scores[row] = score + math.log(odds) if odds else -math.inf
        return scores

    def _query(self, X: Any) -> SampleBatch:
        if not any(self._tally.counts):
            raise self._not_fitted()
        self._check_params(len(self._tally.names))
        return self._batch(X, self._tally.names)

    def _scores(self, batch: SampleBatch, *, prior: bool = True) -> Iterator[tuple[slice, Floats]]:
        """The rows of each block, and their joint log-probabilities with shape (classes, rows)."""
        logs = _log_shares(self._odds())[:, None] if prior else 0.0
        rows = min(BLOCK_VALUES // len(self._tally.labels) + 1, BLOCK_ROWS)
        size = BLOCK_VALUES * (8 if batch.sparse else 1)  # A sparse matrix is costly to cut.
        for block in _blocks(batch, size, rows):
            scores = self._block_likelihood(block)
            scores += logs
            yield block.rows, scores

    def _table(self, X: Any, finish: Callable[[Floats], Floats], *, prior: bool = True) -> Floats:
        batch = self._query(X)
        result = np.empty((len(batch), len(self._tally.labels)))
        for rows, scores in self._scores(batch, prior=prior):
            result[rows] = finish(np.ascontiguousarray(scores)).T
        return result


def _blocks(batch: SampleBatch, size: int, rows: int) -> Iterator[SampleBlock]:
    start = 0
    while start < len(batch):
        block = batch.block(start, size, rows)
        yield block
        start = block.rows.stop


def _log_shares(odds: list[float]) -> Floats:
    total = math.log(sum(odds))
    return np.array([math.log(share) - total if share else -math.inf for share in odds])


def _softmax(scores: Floats) -> Floats:
    odds: Floats = scores - scores.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds


def _log_softmax(scores: Floats) -> Floats:
    logs: Floats = scores - scores.max(axis=0)
    logs -= np.log(np.exp(logs).sum(axis=0))
    return logs


class TabularNB(NaiveBayes):
    """A model whose batches are tables, with a column for each feature."""

    @abstractmethod
    def _log_likelihood(self, values: Any, weigh: Weigh, complete: bool) -> Floats:
        """log P(x | class), for values with the features along their last axis."""

    def _query(self, X: Any) -> SampleBatch:
        if not self._learned.names:
            raise ValueError("X has features, but the model has learned only rows with none")
        return super()._query(X)

    def contributions(self, X: Any) -> Floats:
        """Each feature's log-likelihood under each class, with shape (rows, classes, features).

        Summed over features, they give `predict_log_likelihood`.
        """
        batch = self._query(X)
        classes, features = len(self._tally.labels), self.n_features_in_
        result = np.empty((len(batch), classes, features))
        for block in _blocks(batch, BLOCK_VALUES, BLOCK_VALUES // (classes * features) + 1):
            values = block.values.toarray() if batch.sparse else block.values
            result[block.rows] = self._log_likelihood(values[:, None], np.multiply, block.complete)
        return result
