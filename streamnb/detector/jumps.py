"""The jump feature: how far a sensor is from what its own previous reading foretold."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from streamnb.config import StationConfig
from streamnb.detector.expectation import groups
from streamnb.detector.forecaster import Forecast, remembered
from streamnb.detector.holds import HELD, Hold, Track, follow
from streamnb.readings.block import Floats, Mask, State
from streamnb.readings.columns import PerSensor, clip, earlier, hold

_USUAL, _ACTIVITY, _ROUGHNESS = 0.2, 0.25, 0.55
"""The shares of a step's scale that are constant, follow the fit's step, and follow past steps."""
_STEPS, _BENDS = 8, 32
"""Roughness is the mean of so many past steps, and volatility of so many bends."""
_WILD_STEP, _WILD_BEND = 5.0, 10.0
"""Neither counts for more than this many times its usual size."""
_OUTSIDE = 2.0
"""In the level's sigmas: a jump that halves a larger deviation is a return, and no fault."""
_YOUNG = 20.0
"""After n steps, a jump's sigma is at least this over n of the level's, as the fit is unsure."""
SIGMA_OF_MEAN_SIZE = np.sqrt(np.pi / 2)


class Steps(NamedTuple):
    """Each is (rows, sensors): a change since that sensor's previous reading."""

    residual: Floats
    """Its size, as over the usual interval. So are the next two."""
    fit: Floats
    bend: Floats
    """How much the residual's step differs from the one before it. A ramp has none."""
    days: Floats


class JumpScale(PerSensor):
    """The usual sizes of `Steps` under normal labels."""

    SAVED = ("sums", "count")

    def __init__(self, names: Sequence[str]) -> None:
        super().__init__(names)
        self.sums, self.count = np.zeros((len(names), 5)), np.zeros(len(names))

    def refresh(self, noise: Floats, least: Floats) -> None:
        """Until steps are seen, they are those of `noise`. No sigma is below `least`."""
        weight, residual, fit, bend, days = self.sums.T
        self.step, self.bend = (residual + noise) / (weight + 1), (bend + 2 * noise) / (weight + 1)
        self.interval = np.divide(days, weight, np.full_like(days, np.inf), where=days > 0)
        self._per_fit = np.divide(_ACTIVITY * self.step * weight, fit, 0 * fit, where=fit > 0)
        self._constant, self.least = self.step * (_USUAL + _ACTIVITY * (fit == 0)), least

    def sigma(self, fit: Floats, roughness: Floats) -> Floats:
        size = self._constant + _ROUGHNESS * roughness + fit * self._per_fit
        sigma: Floats = np.maximum(size * SIGMA_OF_MEAN_SIZE, self.least)
        return sigma

    def learn(self, steps: Steps, normal: Mask, lives: float) -> None:
        seen = normal & ~np.isnan(steps.residual)
        parts = (
            seen,
            np.minimum(steps.residual, _WILD_STEP * self.step),
            steps.fit,
            np.minimum(steps.bend, _WILD_BEND * self.bend),
            np.minimum(steps.days, _WILD_STEP * self.interval),
        )
        found = np.column_stack([np.where(seen, part, 0.0).sum(axis=0) for part in parts])
        self.sums = self.sums * remembered(self.count, found[:, 0], lives)[:, None] + found
        self.count = self.count + found[:, 0]


class Jump(NamedTuple):
    """Each is (rows, sensors). The last three are None while no jump is held or just back."""

    sigmas: Floats
    """The largest jump that is held, or else this reading's own."""
    steps: Steps
    volatility: Floats
    """The residual's recent bends, against the usual."""
    restlessness: Floats
    """In the sensor's unit: a larger deviation has lasted three readings, and is not noise."""
    recent: Floats
    """How far the residual has moved over its last steps."""
    held: Floats | None = None
    """The size of the jump that is held, in the sensor's unit, or 0."""
    outlasted: Mask | None = None
    """It has been held for so long that the sensor's reference has followed it."""
    returned: Floats | None = None
    """Until the reference has followed a jump back: the distance from where that started."""


class Jumps(PerSensor):
    """A jump is a step in the residual r = value - fit, in sigmas:

        (r(t) - r(previous)) / sigma,  sigma ~ usual step + step of the fit + recent steps of r

    Errors are smooth, so this shows a fault that is far inside the level's band. Over a longer
    interval than usual, sigma grows as in a random walk.
    """

    SAVED = ("last", "steps", "bends", "home")

    def __init__(self, config: StationConfig) -> None:
        kinds = {name: kind for kind, names in groups(config) for name in names}
        super().__init__(list(kinds))
        self.memories = np.array([kind.memory(config, name) for name, kind in kinds.items()])
        self.last = np.full((len(kinds), 4), np.nan)
        """The residual, the fit, the loads' doubt and the day at each sensor's last reading."""
        self.steps, self.bends = np.zeros((len(kinds), _STEPS)), np.zeros((len(kinds), _BENDS))
        """The last steps; and at the last readings, the running total of bends above the usual."""
        self.home = np.full((len(kinds), 2), -np.inf)
        """The anchor of the last jump that came back, and the day until which that counts."""
        self._holds: dict[int, list[Hold]] = {}

    def state(self) -> State:
        holds = {self.names[c]: list(map(list, self._holds[c])) for c in sorted(self._holds)}
        return super().state() | {"holds": holds}

    def restore(self, state: State, kept: Collection[str]) -> None:
        super().restore(state, kept)
        saved = {name: holds for name, holds in state["holds"].items() if name in kept}
        self._holds = {self.names.index(n): list(map(Hold._make, saved[n])) for n in saved}

    def refit(self, change: Floats) -> None:
        """The fit has moved by `change`, which is no jump."""
        change = np.where(np.isnan(change), 0.0, change)
        self.last = self.last + np.outer(change, [-1, 1, 0, 0])
        self.home = self.home - np.outer(change, [1, 0])
        for column, holds in self._holds.items():
            by = float(change[column])
            holds[:] = [h._replace(anchor=h.anchor - by, level=h.level - by) for h in holds]

    def release(self, sensors: Mask, readings: int) -> None:
        """Drop those sensors' jumps that have been held for so many readings."""
        self._holds = {
            column: left
            for column, holds in self._holds.items()
            if (left := [h for h in holds if h.readings < readings or not sensors[column]])
        }

    def advance(
        self,
        days: Floats,
        values: Floats,
        forecast: Forecast,
        scale: JumpScale,
        vouched: Floats | None,
    ) -> Jump:
        """`vouched` is the day on which each value is known to be normal, if any ever is."""
        residuals, count = values - forecast.fit, len(self.names)
        now = np.empty((4, count, len(days)))
        now[0], now[1], now[2], now[3] = residuals.T, forecast.fit.T, forecast.doubt.T**0.5, days
        now += (residuals - residuals).T
        table = hold(self.last.T.ravel(), now.reshape(-1, len(days)).T).T
        self.last = table[:, -1].reshape(4, count).T.copy()
        changes = now - table[:, :-1].reshape(now.shape)
        step, (size, moved, doubt, gap) = changes[0].T, np.abs(changes).mT
        stretch = np.sqrt(np.maximum(gap / scale.interval, 1.0))
        before, self.steps = earlier(self.steps, paced := step / stretch)
        steps = Steps(size / stretch, moved / stretch, np.abs(paced - before[-1]), gap)
        *older, previous = map(np.abs, before)
        roughness = sum(older, previous) / _STEPS
        sigmas = step / (scale.sigma(steps.fit, roughness) * stretch + doubt)
        restlessness = 2 * np.maximum(np.maximum(size, previous), roughness)
        volatility = self._volatility(steps.bend / scale.bend)
        jump = Jump(sigmas, steps, volatility, restlessness, sum(before[1:], paced))
        large = np.abs(sigmas) > HELD
        if not (self._holds or large.any() or days.min() < self.home[:, 1].max(initial=-np.inf)):
            return jump

        found = np.full((4, count, len(days)), np.nan)
        found[0], found[1] = sigmas.T, 0.0
        if len(at := np.flatnonzero(large.any(axis=1))):
            deviation = values[at] - forecast.expected[at]
            band = np.sqrt(forecast.predictive_variance[at])
            was = np.abs(deviation - step[at])
            homing = (was > 2 * np.abs(deviation)) & (was > _OUTSIDE * band)
            # Rounding keeps the band's last bits, which depend on the block, out of the state.
            unsure = np.exp2(np.log2(band).round()) * _YOUNG / (scale.count + 1)
            own = clip(sigmas[at] * ~homing, np.fmin(size[at] / unsure, np.inf))
            found[0][:, at] = np.where(large[at], own, sigmas[at]).T
        levels = np.where(self.memories > 0, forecast.expected - forecast.fit, np.nan)
        for column in {*np.flatnonzero(large[at].any(axis=0)).tolist(), *self._holds}:
            absent = np.isnan(residuals[:, column])
            rows = ~absent if absent.any() else slice(None)
            own_series = (each[rows, column] for each in (residuals, levels, step, found[0].T))
            known = days + np.inf if vouched is None else vouched[:, column]
            series = Track(days[rows], known[rows], *own_series)
            found[:, column, rows], holds = follow(self._holds.pop(column, []), series)
            self._holds.update({column: holds} if holds else {})
        sigmas, held, since, anchors = found.mT
        outlasted = (days[:, None] - since > self.memories / 2) & (self.memories > 0)
        returned = residuals - self._homes(days, anchors)
        return jump._replace(sigmas=sigmas, held=held, outlasted=outlasted, returned=returned)

    def _homes(self, days: Floats, anchors: Floats) -> Floats:
        """The anchor of each sensor's last jump that came back, while its reference is away."""
        homes = np.full_like(anchors, np.nan)
        for column in np.flatnonzero(self.memories).tolist():
            anchor, until = self.home[column]
            homes[days < until, column] = anchor
            for row in np.flatnonzero(~np.isnan(anchors[:, column])).tolist():
                anchor, until = anchors[row, column], days[row] + self.memories[column]
                homes[row:, column] = np.where(days[row:] < until, anchor, np.nan)
            self.home[column] = anchor, until
        return homes

    def _volatility(self, bends: Floats) -> Floats:
        excess = np.minimum(bends, _WILD_BEND) - 1
        # An absent bend is NaN, which `fmax` turns into -1 and the mask then cancels.
        added = np.fmax(excess, -1.0) + np.isnan(excess)
        totals = np.add.accumulate(np.concatenate((self.bends[:, -1:], added.T), axis=1), axis=1).T
        (oldest,), self.bends = earlier(self.bends, totals[1:] + (excess - excess), 1)
        volatility: Floats = 1 + (totals[:-1] - oldest) / (_BENDS - 1)
        return volatility
