"""One group of sensors' model of normal behaviour, as it stands and as it stood."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.bayes.moments import Moments
from streamnb.config import StationConfig
from streamnb.detector.expectation import Expectation
from streamnb.detector.kalman import MONTH, Batch, KalmanFilter
from streamnb.detector.rows import Rows
from streamnb.readings.block import Floats, State
from streamnb.readings.columns import PerSensor, hold, matching, selector
from streamnb.readings.units import DAY, YEAR

HALF_LIFE = 730.0
"""Of all that is learned. In days, as are all times here."""
_START, _FIT_START = 3.0, 1.5
"""The n-th reading weighs n to this power, so that a sensor's start is forgotten."""
_YOUTH = 100.0
"""After this long, readings weigh alike in the coefficients."""
READY = 20
"""The normal readings that a sensor needs before it is judged."""
_UNSURE = 10.0
"""A sigma from n readings is widened by this over n, as Student's t is wider than a Gaussian."""
_TRIALS = (75.0, 0.5), (15.0, 1.0)
"""The least ages of the old forecasts that are scored, each with its weight."""
_UNTRIED, _TRIED = 20.0, 60.0
"""Until old forecasts have been scored for so long, one that looks further ahead than the sensor
has learned has up to this many times more variance, other than noise."""
_YEAR_OLD, _SEASONED = 320.0, 300.0
"""The least age of the model that a trend is measured from, and how long it must have learned."""
_QUARTERS = 6
"""How many quarters' models are kept."""
_CHANGES = 3
"""A sensor that has changed less often than this has shown nothing of its noise."""
_RESOLUTION = 0.4
"""The least noise, in steps of the sensor's last digit."""


def remembered(
    count: Floats, new: NDArray[Any], lives: float, start: Floats | float = _START
) -> Floats:
    """The share of what `count` readings taught that is left after `new`, and half-`lives`."""
    share: Floats = np.exp2(-lives * (new > 0)) * ((count + 1) / (count + new + 1)) ** start
    return share


class Forecast(NamedTuple):
    """Each is (rows, sensors), and NaN where there is none."""

    expected: Floats
    predictive_variance: Floats
    fit: Floats
    """What the terms alone give, the same to the last bit however rows are grouped."""
    doubt: Floats
    """The part of the variance that is due to gaps in the loads."""
    wander: Floats
    """The part that is due to what the errors have done in the last month."""


class Hindsight(NamedTuple):
    """How readings stand to the model of a year before. Each is (rows, sensors)."""

    change: Floats
    """From its terms alone, which is where it held that the sensor would return to."""
    rate: Floats
    """From its terms and its slowest error as that then stood, for each year since."""
    yearly: Floats
    """The variance that it gave to what the errors do in a year."""
    monthly: Floats


class _Vintage(NamedTuple):
    """The model as it stood on one day."""

    day: float
    scaling: Floats
    mean: Floats
    """(sensors, terms and errors), NaN for a sensor that was too young."""
    facts: Floats
    """(sensors, 4) the origin, the days learned, and `yearly` and `monthly`."""


class Forecaster(PerSensor):
    """A kind of expectation and its filter, with the earlier states of both."""

    SAVED = ("origin", "moments", "count", "age", "last", "tick", "changes", "tried")

    def __init__(
        self, config: StationConfig, kind: type[Expectation], names: Sequence[str]
    ) -> None:
        super().__init__(names)
        self.columns = selector(names, config.names)
        self._expectation = kind(config, names)
        self._filter = KalmanFilter(names, len(self._expectation.prior), kind.TIME_CONSTANTS)
        self._vintages: list[_Vintage] = []
        self._whole = np.array([config.sensors[name].kind == "counts" for name in names])
        self.origin, self.last = np.full((2, len(names)), np.nan)
        self.moments = np.zeros((len(names), 3))
        self.count, self.age, self.changes, self.tried = np.zeros((4, len(names)))
        self.tick = np.full(len(names), np.inf)
        """The smallest change that it has made."""
        self._solve()

    def state(self) -> State:
        parts = {"expectation": self._expectation.state(), "filter": self._filter.state()}
        vintages = [[day, *map(np.copy, arrays)] for day, *arrays in self._vintages]
        return super().state() | parts | {"vintages": vintages}

    def restore(self, state: State, kept: Collection[str]) -> None:
        ours, theirs = matching(self.names, state["names"], kept)
        if not ours:
            return
        super().restore(state, kept)
        self._expectation.restore(state["expectation"])
        self._filter.restore(state["filter"], kept)
        for day, scaling, *saved in state["vintages"]:
            tables = [np.full((len(self.names), each.shape[1]), np.nan) for each in saved]
            tables[0][ours], tables[1][ours] = saved[0][theirs], saved[1][theirs]
            self._vintages.append(_Vintage(day, scaling.copy(), *tables))
        self._solve()

    def _solve(self) -> None:
        # A sensor is not known more finely than it reads, however steady it has been.
        tick = np.where(
            self.changes < _CHANGES, np.minimum(self.tick, _last_digit(self.last)), self.tick
        )
        least = np.fmax(_RESOLUTION * np.where(self._whole, 2.0, tick), 1e-9 * np.abs(self.last))
        least, moments = np.fmax(least, 1e-30) ** 2, Moments(*self.moments.T)
        self._filter.solve(self._expectation.prior, moments.variance, least)
        self._coefficients = np.ascontiguousarray(self._filter.coefficients)
        self._wanders, noise = self._filter.variances[:, 1:], self._filter.variances[:, 0]
        self._widening = (1 + _UNSURE / np.maximum(self.count, 1)) ** 2
        untried = _UNTRIED * np.maximum(1 - self.tried / _TRIED, 0)
        self._untried = untried if self._wanders.size and untried.any() else None
        monthly = self._filter.growth(MONTH)
        self._most_wander, self._mere_noise = monthly - noise, 2 * noise * self._widening
        young = (self.count < READY / 2) | (self.changes < _CHANGES)
        self.summary = np.array(
            (self.count, moments.mean, young, moments.variance, least, noise, monthly)
        )
        """By sensor: its readings, their mean, and whether its noise is yet to be seen. Then the
        variances of its readings, its resolution, its noise and a month's errors."""

    def forecast(self, rows: Rows) -> Forecast:
        terms = self._expectation.terms(rows, self._expectation.scaling)
        decay = self._filter.decay(ahead := np.abs(rows.days - self._filter.latest))
        mean, variance = self._filter.forecast(terms, decay)
        variance *= self._widening
        if self._untried is not None:
            beyond = 1 - self.age / (ahead[:, None] + self.age + 1e-9)
            variance += self._untried * beyond**2 * np.maximum(variance - self._mere_noise, 0.0)
        expected = mean + self.origin + rows.references[:, self.columns]
        wander = np.minimum(self._wanders.dot(1 - decay * decay).T, self._most_wander)
        doubt = self._expectation.doubt(rows, self._coefficients)
        fit = _dot(terms, self._coefficients) + self.origin
        return Forecast(expected, variance + doubt, fit, doubt, wander)

    def fit(self, rows: Rows) -> Floats:
        terms = self._expectation.terms(rows, self._expectation.scaling)
        fit: Floats = _dot(terms, self._coefficients) + self.origin
        return fit

    def hindsight(self, rows: Rows) -> Hindsight:
        if (vintage := self._vintage(rows, _YEAR_OLD)) is None:
            return Hindsight(*np.full((4, len(rows.days), len(self.names)), np.nan))
        origin, learned, yearly, monthly = vintage.facts.T
        change = self._departure(rows, vintage) - np.where(learned < _SEASONED, np.nan, origin)
        rate = (change - vintage.mean[:, -1]) * (YEAR / DAY) / (rows.days - vintage.day)[:, None]
        return Hindsight(change, rate, yearly + 0 * rate, monthly + 0 * rate)

    def score(self, rows: Rows, days: float) -> tuple[Floats, Floats]:
        """Learn how old forecasts fare on normal rows that stand for `days`.

        Gives the errors of those that are about a month old, and their sigmas.
        """
        errors = variance = np.full((len(rows.days), len(self.names)), np.nan)
        for age, weight in _TRIALS:
            if (vintage := self._vintage(rows, age)) is not None:
                decay = self._filter.decay(rows.days - vintage.day)
                carried = (vintage.mean[:, -len(decay) :] @ decay).T
                errors = self._departure(rows, vintage) - self.origin - carried
                terms = self._expectation.terms(rows, self._expectation.scaling)
                variance = self._filter.forecast(terms, decay)[1]
                variance += self._expectation.doubt(rows, self._coefficients)
                self._filter.score(errors, variance, decay, days * weight)
        self.tried = self.tried + days * ~np.isnan(errors).all(axis=0)
        return errors, np.sqrt(variance)

    def learn(self, rows: Rows, days: float, shift: Floats) -> None:
        """Learn normal rows, in order, that stand for `days`. Then move each level by `shift`."""
        own = rows.values[:, self.columns]
        values = own - rows.references[:, self.columns]
        used = self._expectation.told(rows) & ~np.isnan(values).all(axis=1)
        if not used.all():
            rows, values, own = rows.take(used), values[used], own[used]
        if used.any():
            self._fit(rows, own, values, days)
        self.origin, self.moments = self.origin + shift, self.moments + np.outer(shift, [0, 1, 0])
        self._solve()
        self._keep_vintage()

    def _fit(self, rows: Rows, own: Floats, values: Floats, days: float) -> None:
        varied = self.changes >= _CHANGES
        self._learn_tick(own)
        counts = (~np.isnan(values)).sum(axis=0)
        keep = remembered(
            self.count, counts, days / HALF_LIFE, np.where(self.age < _YOUTH, _FIT_START, 0.0)
        )
        keep_errors = remembered(self.count, counts, days / HALF_LIFE) * varied
        fresh = Moments.of(own).scaled(days / np.maximum(counts, 1))
        self.moments = np.column_stack(Moments(*self.moments.T).scaled(keep).merge(fresh))
        self.count, self.age = self.count + counts, self.age + days * (counts > 0)

        first = np.isnan(self.origin) & (counts > 0)
        change = self._expectation.learn(rows, days / len(own), 0.5 ** (days / HALF_LIFE))
        if change is not None:
            self._filter.restate(change)
        if change is not None or not varied.all():
            self.origin = np.where(first, Moments.of(values).mean, self.origin)
            self._solve()
        terms = self._expectation.terms(rows, self._expectation.scaling).T
        self._filter.learn(Batch(rows.days, terms, values - self.origin), keep, keep_errors)

    def _vintage(self, rows: Rows, age: float) -> _Vintage | None:
        """The newest that is `age` old at the first of these rows."""
        return next((v for v in reversed(self._vintages) if v.day <= rows.days[0] - age), None)

    def _departure(self, rows: Rows, vintage: _Vintage) -> Floats:
        terms = self._expectation.terms(rows, vintage.scaling)
        values = rows.values[:, self.columns] - rows.references[:, self.columns]
        return values - _dot(terms, np.ascontiguousarray(vintage.mean[:, : len(terms)]))

    def _keep_vintage(self) -> None:
        """Keep the first model of the last two months, and of each quarter before."""
        day, kept, ready = self._filter.latest, self._vintages, self.count >= READY
        if not (self._wanders.size and ready.any()) or (
            kept and kept[-1].day // MONTH == day // MONTH
        ):
            return
        mean = np.where(ready[:, None], self._filter.mean, np.nan)
        facts = np.column_stack(
            (self.origin, self.age, *map(self._filter.growth, (YEAR / DAY, MONTH)))
        )
        quarters = {each.day // (3 * MONTH): each for each in reversed(kept[:-1])}
        older = [quarters[quarter] for quarter in sorted(quarters)[-_QUARTERS:]]
        self._vintages = [*older, *kept[-1:], _Vintage(day, self._expectation.scaling, mean, facts)]

    def _learn_tick(self, values: Floats) -> None:
        held = hold(self.last, values)
        self.last = held[-1].copy()
        steps = np.abs(values - held[:-1])
        real = steps > 1e-12 * np.abs(values)
        self.tick = np.minimum(self.tick, np.where(real, steps, np.inf).min(axis=0))
        self.changes = self.changes + real.sum(axis=0)


def _dot(terms: Floats, coefficients: Floats) -> Floats:
    """(rows, sensors). Unlike a matrix product, its last bits do not depend on the other rows."""
    products: Floats = np.vecdot(np.ascontiguousarray(terms.T), coefficients[:, None])
    return products.T


def _last_digit(values: Floats) -> Floats:
    """The unit of each value's last decimal: 0.01 for 412.38. Zero shows none."""
    units = 10.0 ** -np.arange(10)
    steps = values[:, None] / units
    whole = np.abs(steps - steps.round()) < 1e-6 * np.minimum(np.abs(steps), 1)
    digit: Floats = np.where(whole, units, 0.0).max(axis=1)
    return digit
