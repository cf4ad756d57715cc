"""What the models that add up counts share."""

from __future__ import annotations

from typing import Any

import numpy as np

from streamnb.bayes.base import TabularNB
from streamnb.bayes.inputs import floats
from streamnb.bayes.labels import WEIGHTS, Array, Priors
from streamnb.bayes.learner import check_amount
from streamnb.bayes.moments import Floats

# alpha=0 is taken as a limit, so that a row that is impossible in every class still gets an answer.
_LEAST_ALPHA = 1e-300
_FEW_CLASSES = 3  # Up to here, a sparse product for each class beats one for all.


class CountingNB(TabularNB):
    """Additive smoothing and the class prior, as scikit-learn defines them."""

    def __init__(self, alpha: Any, fit_prior: bool, class_prior: Priors) -> None:
        super().__init__()
        self.alpha = alpha
        self.fit_prior = fit_prior
        self.class_prior = class_prior

    @property
    def feature_count_(self) -> Floats:
        """The weighted sum of each feature in each class."""
        counts: Floats = self._learned.table[0].copy()
        return counts

    def _given_priors(self) -> Priors:
        return self.class_prior

    def _shares(self) -> list[float]:
        return self._tally.counts if self.fit_prior else [1.0] * len(self._tally.counts)

    def _check_params(self, features: int) -> None:
        if self.fit_prior not in (True, False):
            raise ValueError(f"fit_prior must be True or False, not {self.fit_prior!r}")
        if np.isscalar(self.alpha) or self.alpha is None:
            check_amount("alpha", self.alpha)
            return
        alpha = floats(self.alpha, lambda *_: "a value of alpha")
        if features and alpha.shape != (features,):
            raise ValueError(f"alpha has shape {alpha.shape}, but there are {features} features")
        if not WEIGHTS.complete(alpha):
            raise ValueError("Every value of alpha must be a finite number that is not negative")

    def _alpha(self) -> Any:
        """A float, or one for each feature."""
        if np.isscalar(self.alpha):
            return max(float(self.alpha), _LEAST_ALPHA)  # type: ignore[arg-type]
        return np.maximum(np.asarray(self.alpha, np.float64), _LEAST_ALPHA)


def log_ratio(counts: Floats, totals: Floats) -> Floats:
    """log(counts / totals), for smoothed counts, which are overwritten."""
    np.log(counts, out=counts)
    counts -= np.log(totals)
    counts[counts < -600] -= 1e4  # What only the least alpha allows gets a probability of just 0.
    return counts


def add_by_class(sums: Floats, values: Any, rows: Array, weights: Floats | None) -> None:
    """Add each row of dense or sparse `values` to the row of `sums` that `rows` gives it."""
    classes, features = sums.shape
    dense = isinstance(values, np.ndarray)
    if classes <= (32 if dense else 4):  # With few classes a matrix product is quickest.
        members = np.zeros((len(rows), classes))
        members[np.arange(len(rows)), rows] = 1.0 if weights is None else weights
        sums += members.T @ values
        return
    lengths = features if dense else np.diff(values.indptr)
    cells = np.repeat(rows * features, lengths)
    cells += np.tile(np.arange(features), len(rows)) if dense else values.indices
    amounts = stored(values).ravel()
    if weights is not None:
        amounts = amounts * np.repeat(weights, lengths)
    np.add.at(sums.reshape(-1), cells, amounts)


def laid_out(slopes: Floats) -> Floats:
    """(classes, features) slopes in the memory order that `weigh` reads fastest."""
    return np.asarray(slopes, order="C" if len(slopes) <= _FEW_CLASSES else "F")


def weigh(slopes: Floats, values: Any) -> Floats:
    """Each class's weighted sum of each dense or sparse row, with shape (classes, rows)."""
    if len(slopes) <= _FEW_CLASSES and not isinstance(values, np.ndarray):
        return np.array([values @ each for each in slopes])
    sums: Floats = values @ slopes.T
    return sums.T


def stored(values: Any) -> Floats:
    """The numbers that a dense or sparse chunk holds."""
    numbers: Floats = values if isinstance(values, np.ndarray) else values.data
    return numbers


def with_stored(values: Any, numbers: Any) -> Any:
    """A chunk like `values` that holds other numbers."""
    numbers = numbers.astype(np.float64, copy=False)
    if isinstance(values, np.ndarray):
        return numbers
    twin = type(values)(values)  # Shares the index arrays.
    twin.data = numbers
    return twin
