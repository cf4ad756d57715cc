"""`explained_by`: a regression on the loads, with lags, kinks and seasons."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from streamnb.bayes.moments import Moments
from streamnb.config import StationConfig
from streamnb.detector.expectation.base import Expectation
from streamnb.detector.loads import LAGS, WIDTH
from streamnb.detector.rows import Rows
from streamnb.readings.block import Floats, Mask, State, Times
from streamnb.readings.columns import clip, selector

_VALUE_PRIOR, _LAG_PRIOR, _KINK_PRIOR, _PRODUCT_PRIOR = 1.0, 0.05, 0.003, 0.002
"""A response is mostly to the load itself. The data may stretch any of these."""
_DAYS = np.append(0.0, LAGS)
_KINKED, _SEASONAL, _CROSSED = slice(0, 6, 5), slice(4, 7, 2), 6
"""Places in `_DAYS`: the value and the 10-day mean; the 3- and 30-day means; the 30-day mean."""
_KNOTS, _ROUNDING = np.array([-1.0, 0.0, 1.0])[:, None, None, None], 0.1
_LEAST_SPREAD = np.sqrt(1 / (1 + 2 * _DAYS))[:, None, None]
"""Of each mean, as a share of the load's: what it would be if each day were independent."""
_DRIFT = 0.4
"""In standard deviations: the scaling is renewed when a mean or a spread has moved this far."""
_LARGEST = 1e6
"""In standard deviations, so that squares of wild loads stay finite."""


class Regression(Expectation):
    """The hydrostatic-season-time model, extended. For each load, with u its value or one of its
    exponential means, each standardised by its own spread, the terms are:

        u                                      lags of up to a year, and rain
        sqrt((u - k)^2 + 0.1), k = -1, 0, 1    kinks, as when a joint closes or a well runs dry
        u sin(2 pi t), u cos(2 pi t)           a response that changes with the season
        u v, with v another load's mean        one that changes with that load
    """

    def __init__(self, config: StationConfig, names: Sequence[str]) -> None:
        super().__init__(config, names)
        loads = sorted(config.sensors[names[0]].explained_by)
        self._loads, self._first = selector(loads, sorted(config.loads)), len(self.prior)
        each = [_VALUE_PRIOR] + [_LAG_PRIOR] * len(LAGS) + [_KINK_PRIOR] * 2 * _KNOTS.size
        each += [_PRODUCT_PRIOR] * (4 + len(loads) - 1)
        self.prior = np.append(self.prior, np.repeat(each, len(loads)))
        self.scaling = np.full((2, WIDTH, len(loads), 1), np.nan)
        """The centre and the spread of each u."""
        self._moments = Moments.zeros(WIDTH * len(loads))
        self._absorbed = np.zeros((len(loads), WIDTH))
        """The loads' errors at the last row learned, whose effect the filter has taken in."""

    @staticmethod
    def group(config: StationConfig, name: str) -> tuple[str, ...] | None:
        return tuple(sorted(config.sensors[name].explained_by)) or None

    def terms(self, rows: Rows, scaling: Floats) -> Floats:
        inputs = clip((rows.loads[:, self._loads].T - scaling[0]) / scaling[1], _LARGEST)
        return _expand(super().terms(rows, scaling), inputs)

    def told(self, rows: Rows) -> Mask:
        return np.asarray(~np.isnan(rows.loads[:, self._loads]).any(axis=(1, 2)))

    def doubt(self, rows: Rows, coefficients: Floats) -> Floats:
        """A load's errors all lean one way, and those of different loads are independent."""
        errors = rows.load_errors[:, self._loads]
        if not (errors.any() or self._absorbed.any()):
            return super().doubt(rows, coefficients)
        spread = self.scaling[1, :, :, 0]
        slopes = coefficients[:, self._first : self._first + spread.size].reshape(-1, *spread.shape)
        new_errors = np.subtract(errors, self._absorbed, order="C")
        effects = np.vecdot(new_errors, np.ascontiguousarray((slopes / spread).mT)[:, None])
        variance: Floats = np.vecdot(effects, effects)
        return variance.T

    def learn(self, rows: Rows, weight: float, keep: float) -> Floats | None:
        if not rows.late[-1]:
            self._absorbed = rows.load_errors[-1, self._loads] * (_DAYS >= 1).astype(float)
        inputs = rows.loads[:, self._loads].T.reshape(-1, len(rows.time)).T
        self._moments = self._moments.scaled(keep).merge(Moments.of(inputs).scaled(weight))
        centre = self._moments.mean.reshape(self.scaling[0].shape)
        spread = np.sqrt(self._moments.variance).reshape(centre.shape)
        spread = np.maximum(spread, spread[0] * _LEAST_SPREAD) + 1e-9 * np.abs(centre) + 1e-30
        gain, offset = self.scaling[1] / spread, (self.scaling[0] - centre) / spread
        if (np.maximum(np.abs(np.log(gain)), np.abs(offset)) < _DRIFT).all():
            return None
        self.scaling = np.array((centre, spread))
        if np.isnan(gain).any():
            return np.eye(len(self.prior))
        # Least squares over scattered points. It is exact but for the kinks, whose knots move.
        season, points, inverse = _probes(gain.shape[1], self._first, len(self.prior))
        change: Floats = _expand(season, clip(points * gain + offset, _LARGEST)) @ inverse
        return change

    def state(self) -> State:
        arrays = {"scaling": self.scaling, "moments": self._moments, "absorbed": self._absorbed}
        return {key: np.array(each) for key, each in arrays.items()}

    def restore(self, state: State) -> None:
        self.scaling, self._absorbed = state["scaling"].copy(), state["absorbed"].copy()
        self._moments = Moments(*state["moments"].copy())


def _expand(season: Floats, inputs: Floats) -> Floats:
    """(terms, rows), from the constant and harmonics, and (WIDTH, loads, rows) of u."""
    kinks = np.sqrt((inputs[_KINKED] - _KNOTS) ** 2 + _ROUNDING)
    seasonal = inputs[_SEASONAL] * season[1:3, None, None]
    ones, others = _pairs(inputs.shape[1])
    crossed = inputs[0].take(ones, 0) * inputs[_CROSSED].take(others, 0)
    parts = season, inputs, kinks, seasonal, crossed
    return np.concatenate([part.reshape(-1, season.shape[1]) for part in parts])


@cache
def _pairs(loads: int) -> tuple[Times, ...]:
    return np.nonzero(1 - np.eye(loads))


@cache
def _probes(loads: int, first: int, terms: int) -> tuple[Floats, Floats, Floats]:
    """Scattered seasons and values of u, and the pseudo-inverse of the terms at them."""
    scatter = np.sin(np.arange((first + WIDTH * loads) * 4 * terms) ** 2.0).reshape(-1, 4 * terms)
    scatter[0] = 1.0
    season, points = scatter[:first], (2 * scatter[first:] ** 3).reshape(WIDTH, loads, -1)
    old = _expand(season, points)
    return season, points, np.linalg.pinv(old).astype(float)
