"""Fixed limits on a sensor's value and on its rate of change. No model overrides them."""

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.monitor.block import Floats, Mask, State, Times, Timing, Why

ACTION = Why.HIGH | Why.LOW | Why.RATE
WARNING = Why.WARN_HIGH | Why.WARN_LOW
_SIDES = {
    "high": (Why.HIGH, 1),
    "low": (Why.LOW, -1),
    "warn_high": (Why.WARN_HIGH, 1),
    "warn_low": (Why.WARN_LOW, -1),
}

Bits = NDArray[np.uint16]


class _Rate:
    """Compares each value with the one `per` earlier, so that noise is not taken for a trend."""

    def __init__(self, rate: float, per: int) -> None:
        self.rate, self.per = rate, per
        self.times: Times = np.empty(0, np.int64)
        self.values: Floats = np.empty(0)

    def exceeded(self, time: Times, value: Floats) -> Mask:
        times, values = np.concatenate((self.times, time)), np.concatenate((self.values, value))
        elapsed = np.maximum(np.diff(times, prepend=times[0]), 0).cumsum()
        now = elapsed[len(self.times) :]
        then = np.maximum(elapsed.searchsorted(now - self.per, "right") - 1, 0)
        then = np.minimum(then, np.arange(len(self.times), len(times)))
        self.times, self.values = times[then[-1] :], values[then[-1] :]
        allowed = self.rate * np.maximum((now - elapsed[then]) / self.per, 1)
        exceeded: Mask = np.abs(value - values[then]) > allowed
        return exceeded


class Limits:
    def __init__(self, config: StationConfig) -> None:
        self._names = config.names
        limits = [sensor.limits for sensor in config.sensors.values()]
        self._deadband = np.array([limit.deadband for limit in limits])
        self._bounds = [
            (np.uint16(bit), sign, np.array([getattr(limit, side) for limit in limits], float))
            for side, (bit, sign) in _SIDES.items()
            if any(getattr(limit, side) is not None for limit in limits)
        ]
        self._rates = {
            column: _Rate(limit.rate, limit.per)
            for column, limit in enumerate(limits)
            if limit.rate
        }

    def state(self) -> State:
        return {self._names[c]: [rate.times, rate.values] for c, rate in self._rates.items()}

    def restore(self, state: State) -> None:
        for column, rate in self._rates.items():
            rate.times, rate.values = state.get(self._names[column], (rate.times, rate.values))

    def check(self, values: Floats, timing: Timing) -> tuple[Bits, Bits]:
        """The limits that each value breaks, and those that it is within the deadband of."""
        broken, near = np.zeros((2, *values.shape[::-1]), np.uint16).mT
        for bit, sign, bound in self._bounds:
            beyond = (values - bound) * sign
            broken |= (beyond > 0) * bit
            near |= (beyond > -self._deadband) * bit
        for column, rate in self._rates.items():
            (rows,) = (~np.isnan(values[:, column]) & ~timing.late).nonzero()
            if len(rows):
                fast = rate.exceeded(timing.time[rows], values[rows, column])
                broken[rows[fast], column] |= Why.RATE
        return broken, near
