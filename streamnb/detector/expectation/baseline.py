"""`baseline`: a sensor's own recent level, the median of samples spread over its period."""

from collections.abc import Sequence

import numpy as np

from streamnb.config import StationConfig
from streamnb.detector.expectation.base import CONSTANT_PRIOR, Expectation
from streamnb.detector.rows import Rows
from streamnb.readings.block import Floats, Mask
from streamnb.readings.columns import PerSensor, hold
from streamnb.readings.units import DAY

SAMPLES = 15
_WINDOW = np.arange(SAMPLES)
_GRACE = 1e-3
"""In slots, so that rounding does not move a reading on the hour to the slot before."""
_FEWEST = 7
"""A sensor that reports less often than this in a period looks back this many readings instead."""


class Baseline(Expectation):
    """value = its running median + a constant + noise. The median has taken the slow errors."""

    TIME_CONSTANTS = ()

    def __init__(self, config: StationConfig, names: Sequence[str]) -> None:
        super().__init__(config, names)
        self.prior = np.array([CONSTANT_PRIOR])

    @staticmethod
    def group(config: StationConfig, name: str) -> tuple[str, ...] | None:
        return () if config.sensors[name].baseline else None

    @staticmethod
    def follower(config: StationConfig, names: Sequence[str]) -> RunningMedian:
        return RunningMedian(config, names)

    @staticmethod
    def memory(config: StationConfig, name: str) -> float:
        return (config.sensors[name].baseline or 0) / DAY

    def terms(self, rows: Rows, scaling: Floats) -> Floats:
        return np.ones((1, len(rows.time)))


class RunningMedian(PerSensor):
    """A slot, a fifteenth of the period, gives its first value. At first, every value is taken."""

    SAVED = ("samples", "times", "level", "expires")

    def __init__(self, config: StationConfig, names: Sequence[str]) -> None:
        super().__init__(names)
        self.samples, self.times = np.full((2, len(names), SAMPLES), np.nan)
        self.level, self.expires = np.full((2, len(names)), np.nan)
        self._period = np.array([Baseline.memory(config, name) for name in names])
        self._slots = SAMPLES / self._period

    def advance(self, days: Floats, values: Floats) -> Floats:
        """The level before each row; NaN at first, and after a gap that has made it worthless."""
        now = days[:, None]
        level, expires = self.level, self.expires
        slots = np.floor(now * self._slots + _GRACE)
        last = np.floor(self.times[:, -1] * self._slots + _GRACE)
        filling = np.isnan(self.times[:, 0]).any()
        if filling or (slots[-1] > last).any():
            slots += values - values
            sampled = slots > hold(last, slots)[:-1]
            if filling:
                seen = ~np.isnan(values)
                sampled |= seen & (seen.cumsum(axis=0) <= np.isnan(self.times).sum(axis=1))
            if sampled.any():
                level, expires = self._sample(days, values, sampled)
        current: Floats = np.where(now <= expires, level, np.nan)
        return current

    def _sample(self, days: Floats, values: Floats, sampled: Mask) -> tuple[Floats, Floats]:
        """Take the samples, and give the level and its expiry as they stood before each row."""
        taken = sampled.cumsum(axis=0)
        rows, sensors = sampled.nonzero()
        number = taken[rows, sensors]
        tables = np.empty((2, len(self.names), SAMPLES + number.max()))
        tables[0, :, :SAMPLES], tables[1, :, :SAMPLES] = self.samples, self.times
        width = tables.shape[2]
        flat, first = tables.reshape(2, -1), sensors * width + number
        flat[0, first + (SAMPLES - 1)] = values[rows, sensors]
        flat[1, first + (SAMPLES - 1)] = now = days[rows]
        window, times = flat.take(first[:, None] + _WINDOW, axis=1)
        pace = np.fmin(now - times[:, -2], times[:, -2] - times[:, -3])
        reach = np.fmax(self._period[sensors], (_FEWEST - 0.5) * pace)
        usable = times >= (now - reach)[:, None]
        window = np.where(usable, window, np.inf)
        window.sort()
        found = np.empty((2, len(self.names), width))
        found[0, :, 0], found[1, :, 0] = self.level, self.expires
        flat_found = found.reshape(2, -1)
        flat_found[0, first] = window[np.arange(len(first)), usable.sum(axis=1) >> 1]
        flat_found[1, first] = np.where(np.isnan(times[:, -3]), np.nan, now + reach)
        starts = np.arange(0, flat.shape[1], width)
        ends = starts + taken[-1]
        self.samples, self.times = flat.take(ends[:, None] + _WINDOW, axis=1)
        self.level, self.expires = flat_found.take(ends, axis=1)
        level, expires = flat_found.take(taken - sampled + starts, axis=1)
        return level, expires
