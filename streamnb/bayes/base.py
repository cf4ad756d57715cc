"""Bayes' rule. A model gives each feature's log-likelihood, and this base does the rest."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np

from streamnb.bayes.inputs import Chunk, row_values
from streamnb.bayes.labels import Array, check_priors, check_weights, column, encode
from streamnb.bayes.moments import Floats
from streamnb.bayes.saving import Saveable


class NaiveBayes(Saveable):
    """The methods that all four models share. Predicting never changes a model."""

    @abstractmethod
    def _log_likelihood(self, chunk: Chunk) -> Floats:
        """A new array of shape (classes, rows)."""

    @abstractmethod
    def _row_terms(self, x: dict[Any, Any]) -> tuple[Iterable[Any], Floats]:
        """The features with a say in one row, and their (classes, features) log-likelihoods."""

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

    def _log_priors(self) -> list[float]:
        """A class with no rows is never predicted, and some class with rows always can be."""
        counts = self._tally.counts
        logs = [
            math.log(prior) if prior and count else -math.inf
            for prior, count in zip(self._priors(), counts, strict=True)
        ]
        if max(logs) == -math.inf:
            return [math.log(count / sum(counts)) if count else -math.inf for count in counts]
        return logs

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
        if not any(self._tally.counts):
            return {}
        likelihoods = np.add.reduce(self._terms_one(x)[1], 1).tolist()
        scores = [
            prior + max(likelihood, LEAST_LOG)
            for prior, likelihood in zip(self._log_priors(), likelihoods, strict=True)
        ]
        best = max(scores)
        odds = [math.exp(score - best) for score in scores]
        total = sum(odds)
        return {label: odds[row] / total for label, row in self._tally.labels.items()}

    def predict_one(self, x: Any) -> Any:
        """The most probable class of one row; None before any learning."""
        probabilities = self.predict_proba_one(x)
        return max(probabilities, key=probabilities.__getitem__, default=None)

    def contributions_one(self, x: Any) -> dict[Any, dict[Any, float]]:
        """Each feature's log-likelihood under each class: `{feature: {label: value}}`.

        Summed over features, they give `predict_log_likelihood`. The difference between two
        classes is the feature's evidence for one against the other, in log odds.
        """
        if not any(self._tally.counts):
            return {}
        names, terms = self._terms_one(x)
        return {
            name: dict(zip(self._tally.labels, values, strict=True))
            for name, values in zip(names, terms.T.tolist(), strict=True)
        }

    def _terms_one(self, x: Any) -> tuple[Iterable[Any], Floats]:
        self._check_params(len(self._tally.names))
        return self._row_terms(self._row(x))

    def _known(self, x: dict[Any, Any]) -> tuple[dict[Any, Any], list[int], Floats]:
        """The part of a row that the model has features for, its columns and its values."""
        names = self._tally.names
        known = {name: value for name, value in x.items() if name in names}
        return known, [names[name] for name in known], row_values(known, self._domain())[0]

    def _query(self, X: Any) -> Any:
        if not any(self._tally.counts):
            raise self._not_fitted()
        self._check_params(len(self._tally.names))
        return self._batch(X, self._tally.names)

    def _scores(self, batch: Any, *, prior: bool = True) -> Iterator[tuple[slice, Floats]]:
        logs = np.array(self._log_priors())[:, None] if prior else 0.0
        for chunk in self._chunks(batch, 1 << 18):
            yield chunk.rows, np.add(self._log_likelihood(chunk), logs, order="C")

    def _table(self, X: Any, finish: Callable[[Floats], Floats], *, prior: bool = True) -> Floats:
        batch = self._query(X)
        result = np.empty((len(batch), len(self._tally.labels)))
        for rows, scores in self._scores(batch, prior=prior):
            result[rows] = finish(scores).T
        return result


LEAST_LOG = -1e300
"""Stands for a log-likelihood that overflowed, so that no probability is NaN."""


def _softmax(scores: Floats) -> Floats:
    scores -= scores.max(axis=0)
    np.exp(scores, out=scores)
    scores /= scores.sum(axis=0)
    return scores


def _log_softmax(scores: Floats) -> Floats:
    scores -= scores.max(axis=0)
    scores -= np.log(np.exp(scores).sum(axis=0))
    return scores


class TabularNB(NaiveBayes):
    """A model whose batches are tables, with a column for each feature."""

    @abstractmethod
    def _terms(self, values: Floats) -> Floats:
        """Log-likelihoods (..., classes, features) of values (..., 1, features)."""

    def contributions(self, X: Any) -> Floats:
        """Each feature's log-likelihood under each class, with shape (rows, classes, features).

        Summed over features, they give `predict_log_likelihood`.
        """
        batch = self._query(X)
        result = np.empty((len(batch), *self._tally.table.shape[1:]))
        for chunk in batch.chunks(self._domain(), 1 << 15, dense=True):
            result[chunk.rows] = self._terms(chunk.values[:, None])
        return result
