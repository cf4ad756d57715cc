"""Fixed limits on a sensor's value and on its rate of change. No model overrides them."""

from math import inf, isnan
from typing import Any, Final

from streamnb.config import LimitsConfig
from streamnb.readings.block import NEVER, State, Why
from streamnb.readings.series import Series
from streamnb.station.reading import ACTION, Value

_ROUNDING: Final = 1e-10
"""A share of a limit that is below any instrument's resolution, and above the errors of binary
arithmetic, in which 3 * 0.1 is over 0.3."""
_ROUNDING_AT_ZERO: Final = 1e-13
_SPARE: Final = 256
"""Old values are dropped so many at a time, as each drop moves all the others."""


class Limit:
    """One kind of limit, which sets `bit` on a value that breaks it.

    One that looks back, as far as `reach`, keeps its sensor's values in a Series and drops the old
    ones itself. They come in any order. A second value for one time replaces the first, and one
    that is marked Why.OUT_OF_RANGE must not be kept.
    """

    def __init__(self, bit: int, reach: int = 0) -> None:
        self.bit, self.reach = bit, reach

    def is_broken_by(self, value: Value) -> bool:
        """It changes nothing. The value has a number, which may lie outside the sensor's range."""
        raise NotImplementedError

    def holds_alarm(self, value: Value) -> bool:
        """Whether a value that does not break it is still too near to count as good."""
        return False

    def remember(self, value: Value) -> None:
        """For a limit that looks back. What it keeps must be in its `state`."""

    def state(self) -> Any:
        return None

    def restore(self, state: Any) -> None:
        pass


class Level(Limit):
    def __init__(self, bit: int, sign: float, level: float, deadband: float) -> None:
        super().__init__(bit)
        self._sign = sign
        self._edge = sign * level + (abs(level) * _ROUNDING or _ROUNDING_AT_ZERO)
        self._deadband = deadband

    def is_broken_by(self, value: Value) -> bool:
        """A gauge that reads beyond its range has passed any action limit on that side."""
        if value.why & Why.OUT_OF_RANGE and not self.bit & ACTION:
            return False
        return self._sign * value.number > self._edge

    def holds_alarm(self, value: Value) -> bool:
        return self._sign * value.number > self._edge - self._deadband


class Rate(Limit):
    """Compares each value with the one `per` away, so that noise is not taken for a trend."""

    def __init__(self, rise: float, fall: float, per: int) -> None:
        super().__init__(Why.RATE, 2 * per)
        self._rise, self._fall, self._per = rise, fall, per
        self._recent, self._backlog = Series(), Series()
        self._present = NEVER
        """With `_was_broken`: of the last value that was not late."""
        self._was_broken = False

    def state(self) -> Any:
        return [self._recent.state(), self._backlog.state(), self._present, self._was_broken]

    def restore(self, state: Any) -> None:
        recent, backlog, self._present, self._was_broken = state
        self._recent.restore(recent)
        self._backlog.restore(backlog)

    def _past_of(self, value: Value) -> Series:
        is_old = value.late and value.stamped < self._present - self._per
        return self._backlog if is_old else self._recent

    def is_broken_by(self, value: Value) -> bool:
        if value.why & Why.OUT_OF_RANGE:
            return False
        past, time, number = self._past_of(value), value.stamped, value.number
        if not value.revises and self._too_fast(past, past.find(time), time, number):
            return True  # it differs from another value of the same time
        earlier = self._earlier(past, time)
        if self._too_fast(past, earlier, time, number):
            return not self._is_echo(past, earlier, time, number)
        return value.late and self._too_fast(past, self._later(past, time), time, number)

    def _earlier(self, past: Series, time: int) -> int:
        """The place of the value `per` earlier. After a gap it is the first value since."""
        place, previous = past.place(time - self._per), past.place(time - 1)
        after_gap = place < 0 or time - past.times[place] > self.reach
        return place + 1 if after_gap and place < previous else place

    def _later(self, past: Series, time: int) -> int:
        """For a late value: the place of the one `per` later, or of the next if that is nearest."""
        place, following = past.place(time + self._per), past.place(time) + 1
        if place >= following:
            return place
        return following if past.nearest(time) == following else -1

    def _too_fast(self, past: Series, place: int, time: int, number: float) -> bool:
        """Between this value and the one at `place`. Over a longer time, more is allowed."""
        if place < 0:
            return False
        elapsed, other = time - past.times[place], past.values[place]
        change = number - other if elapsed >= 0 else other - number
        periods = max(abs(elapsed) / self._per, 1.0) * (1 + _ROUNDING)
        return change > self._rise * periods or -change > self._fall * periods

    def _is_echo(self, past: Series, spike: int, time: int, number: float) -> bool:
        """Whether the sensor is back at rest, and only differs from a spike that has alarmed."""
        previous, then = past.place(time - 1), past.times[spike]
        if self._was_broken or previous == spike:
            return False
        base = self._earlier(past, then)
        spike_broke_it = self._too_fast(past, base, then, past.values[spike])
        was_back_already = self._too_fast(past, spike, time, past.values[previous])
        return spike_broke_it and was_back_already and not self._too_fast(past, base, then, number)

    def remember(self, value: Value) -> None:
        if value.why & Why.OUT_OF_RANGE:
            return
        past, time = self._past_of(value), value.stamped
        past.put(time, value.number)
        # One time that is far ahead must not push the others out.
        old = past.place((time if value.late else min(time, self._present)) - self.reach)
        if old > _SPARE:
            past.delete(0, old)
        if not value.late:
            self._present, self._was_broken = time, value.why & Why.RATE != 0
        elif past is self._backlog:
            past.delete(past.place(time + self.reach) + _SPARE, past.size)


def limits_of(config: LimitsConfig) -> list[Limit]:
    limits: list[Limit] = []
    for bit, sign, level in (
        (Why.HIGH, 1.0, config.high),
        (Why.LOW, -1.0, config.low),
        (Why.WARN_HIGH, 1.0, config.warn_high),
        (Why.WARN_LOW, -1.0, config.warn_low),
    ):
        if level is not None:
            limits.append(Level(bit, sign, level, config.deadband))
    rise, fall = config.rise or config.rate or inf, config.fall or config.rate or inf
    if min(rise, fall) < inf:
        limits.append(Rate(rise, fall, config.per))
    return limits


class Limits:
    """All of one sensor's."""

    def __init__(self, config: LimitsConfig) -> None:
        self._limits = limits_of(config)
        self.reach = max([0, *[limit.reach for limit in self._limits]])
        self._has_action_limit = any(limit.bit & ACTION for limit in self._limits)

    def state(self) -> State:
        return {str(limit.bit): limit.state() for limit in self._limits}

    def restore(self, state: State) -> None:
        for limit in self._limits:
            if str(limit.bit) in state:
                limit.restore(state[str(limit.bit)])

    def update(self, value: Value) -> None:
        if not self._limits:
            return
        if value.former is not None:
            self.check(value.former)
        self.check(value)
        if not isnan(value.number):
            for limit in self._limits:
                limit.remember(value)

    def check(self, value: Value) -> None:
        """Mark the limits that a value breaks, or that it leaves them unchecked."""
        if isnan(value.number):
            if self._has_action_limit and not (value.is_evidence() or value.waits):
                value.why |= Why.UNCHECKED
            return
        for limit in self._limits:
            if limit.is_broken_by(value):
                value.why |= limit.bit
            elif limit.holds_alarm(value):
                value.near |= limit.bit
        if self._has_action_limit and value.why & Why.OUT_OF_RANGE and not value.why & ACTION:
            value.why |= Why.UNCHECKED
