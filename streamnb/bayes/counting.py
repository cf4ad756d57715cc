"""What the models that add up counts share."""

import warnings
from typing import Any

import numpy as np

from streamnb.bayes.base import TabularNB
from streamnb.bayes.inputs import SampleBlock, floats, row_values
from streamnb.bayes.labels import WEIGHTS, Array, Priors
from streamnb.bayes.learner import check_amount
from streamnb.bayes.moments import Floats

# alpha=0 is taken as a limit, so that a row that is impossible in every class still gets an answer.
_LEAST_ALPHA = 1e-300
_UNFORCED_ALPHA = 1e-10  # scikit-learn's least alpha, when force_alpha is false.
_FEW_CLASSES = 3  # Up to here, a sparse product for each class beats one for all.


class CountingNB(TabularNB):
    """Additive smoothing and the class prior, as scikit-learn defines them."""

    def __init__(self, alpha: Any, force_alpha: bool, fit_prior: bool, class_prior: Priors) -> None:
        super().__init__()
        self.alpha = alpha
        self.force_alpha = force_alpha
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
        for name, value in (("fit_prior", self.fit_prior), ("force_alpha", self.force_alpha)):
            if value not in (True, False):
                raise ValueError(f"{name} must be True or False, not {value!r}")
        alpha = self._check_alpha()
        if features and not isinstance(alpha, float) and alpha.shape != (features,):
            raise ValueError(f"alpha has shape {alpha.shape}, but there are {features} features")

    def _check_alpha(self) -> Any:
        """The alpha to smooth with: a float, or an array with one for each feature."""
        least = _LEAST_ALPHA if self.force_alpha else _UNFORCED_ALPHA
        given: Any = self.alpha
        if np.isscalar(self.alpha) or given is None:
            check_amount("alpha", given)
            lowest, alpha = given, max(float(given), least)
        else:
            given = floats(given, lambda *_: "a value of alpha")
            if not WEIGHTS.complete(given):
                raise ValueError("Every value of alpha must be a finite number, and not negative")
            lowest, alpha = given.min(initial=least), np.maximum(given, least)
        if not self.force_alpha and lowest < least:
            warnings.warn(
                f"alpha too small will result in numeric errors, setting alpha = {least:.1e}. "
                "Use force_alpha=True to keep it",
                stacklevel=1,
            )
        return alpha

    def _add_by_class(
        self, statistic: int, values: Any, rows: Array, weights: Floats | None
    ) -> None:
        """Add each row of dense or sparse `values` to the class that `rows` gives it."""
        tally, features = self._tally, values.shape[1]
        classes, dense = len(tally.labels), isinstance(values, np.ndarray)
        if classes <= (32 if dense else 4):  # With few classes a matrix product is quickest.
            members = np.zeros((len(rows), classes))
            members[np.arange(len(rows)), rows] = 1.0 if weights is None else weights
            tally.add_sums(statistic, members.T @ values)
            return
        lengths = features if dense else np.diff(values.indptr)
        columns = np.tile(np.arange(features), len(rows)) if dense else values.indices
        amounts = stored(values).ravel()
        if weights is not None:
            amounts = amounts * np.repeat(weights, lengths)
        tally.add_cells(statistic, np.repeat(rows, lengths), columns, amounts)

    def _known(self, x: dict[Any, Any]) -> tuple[dict[Any, Any], list[int], Floats, bool]:
        """The part of a row that the model has features for, its columns, and its `row_values`."""
        names = self._tally.names
        known = {name: value for name, value in x.items() if name in names}
        return known, [names[name] for name in known], *row_values(known, self._domain())

    def _block_likelihood(self, block: SampleBlock) -> Floats:
        return self._log_likelihood(block.values, _dot, block.complete)


def smoothed_log_ratio(counts: Floats, alpha: Any, totals: Floats) -> Floats:
    """log((counts + alpha) / totals)"""
    logs: Floats = counts + alpha
    np.log(logs, out=logs)
    logs -= np.log(totals)
    logs[logs < -600] -= 1e4  # What only the least alpha allows gets a probability of just 0.
    return logs


def laid_out(slopes: Floats) -> Floats:
    """(classes, features) slopes in the memory order that `_dot` reads fastest."""
    return np.asarray(slopes, order="C" if len(slopes) <= _FEW_CLASSES else "F")


def _dot(slopes: Floats, values: Any) -> Floats:
    """Each class's weighted sum of each dense or sparse row, with shape (classes, rows)."""
    if len(slopes) <= _FEW_CLASSES and not isinstance(values, np.ndarray):
        return np.array([values @ each for each in slopes])
    sums: Floats = values @ slopes.T
    return sums.T.reshape(len(slopes), -1)


def stored(values: Any) -> Floats:
    """The numbers that a dense or sparse block holds."""
    numbers: Floats = values if isinstance(values, np.ndarray) else values.data
    return numbers


def with_stored(values: Any, numbers: Any) -> Any:
    """A block like `values` that holds other numbers."""
    numbers = numbers.astype(np.float64, copy=False)
    if isinstance(values, np.ndarray):
        return numbers
    twin = type(values)(values)  # Shares the index arrays.
    twin.data = numbers
    return twin


def without_nan(values: Any, complete: bool) -> Any:
    """A block of counts, with 0 for each NaN."""
    return values if complete else with_stored(values, np.fmax(stored(values), 0.0))
