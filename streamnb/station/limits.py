"""Fixed limits on a sensor's value and on its rate of change. No model overrides them."""

from math import inf, isnan
from typing import Any, Final

from streamnb.config import LimitsConfig
from streamnb.readings.block import State, Why
from streamnb.readings.series import Series
from streamnb.station.reading import ACTION, Value

_ROUNDING: Final = 1e-10
"""A share of a limit that is below any instrument's resolution, and above the errors of binary
arithmetic, in which 3 * 0.1 is over 0.3."""
_ROUNDING_AT_ZERO: Final = 1e-13
_TRIM_EVERY: Final = 256
"""Values. Dropping old ones one at a time would move a long period's worth for each."""


class Limit:
    """One kind of limit. `bit` is what it sets on a value that breaks it."""

    def __init__(self, bit: int) -> None:
        self.bit = bit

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
        super().__init__(Why.RATE)
        self._rise, self._fall, self._per = rise, fall, per
        self._past = Series()
        self._was_broken = False
        self._present = 0
        """The time of the last value that was not late."""
        self._taken = 0

    def state(self) -> Any:
        return [self._past.state(), self._was_broken, self._present, self._taken]

    def restore(self, state: Any) -> None:
        past, self._was_broken, self._present, self._taken = state
        self._past.restore(past)

    def is_broken_by(self, value: Value) -> bool:
        if value.why & Why.OUT_OF_RANGE:
            return False
        time, number = value.time, value.number
        if not value.revises and self._too_fast(self._past.find(time), time, number):
            return True  # it differs from another value of the same time
        earlier = self._earlier(time)
        if self._too_fast(earlier, time, number) and not self._is_echo(earlier, time, number):
            return True
        return value.late and self._too_fast(self._later(time), time, number)

    def _earlier(self, time: int) -> int:
        """The place of the value `per` earlier. After a gap it is the first value since."""
        past = self._past
        place, previous = past.place(time - self._per), past.place(time - 1)
        after_gap = place < 0 or time - past.times[place] > 2 * self._per
        return place + 1 if after_gap and place < previous else place

    def _later(self, time: int) -> int:
        """For a late value: the place of the one `per` later, or of the next if that is nearest."""
        past = self._past
        place, following = past.place(time + self._per), past.place(time) + 1
        if place >= following:
            return place
        return following if past.nearest(time) == following else -1

    def _too_fast(self, place: int, time: int, number: float) -> bool:
        """Between this value and the one at `place`. Over a longer time, more is allowed."""
        if place < 0:
            return False
        elapsed: int = time - self._past.times[place]
        other: float = self._past.values[place]
        change = number - other if elapsed >= 0 else other - number
        periods = max(abs(elapsed) / self._per, 1.0) * (1 + _ROUNDING)
        return change > self._rise * periods or -change > self._fall * periods

    def _is_echo(self, earlier: int, time: int, number: float) -> bool:
        """Whether the sensor is at rest, and only differs from a spike that has had its alarm."""
        past = self._past
        spike, previous = past.times[earlier], past.place(time - 1)
        if self._was_broken or previous == earlier:
            return False
        base = self._earlier(spike)
        return (
            self._too_fast(base, spike, past.values[earlier])
            and self._too_fast(earlier, time, past.values[previous])
            and not self._too_fast(base, spike, number)
        )

    def remember(self, value: Value) -> None:
        if value.why & Why.OUT_OF_RANGE:
            return
        self._past.put(value.time, value.number)
        self._was_broken = value.why & Why.RATE != 0
        if not value.late:
            self._present = value.time
        self._taken += 1
        if self._taken == _TRIM_EVERY:
            self._taken = 0
            self._keep_around(min(value.time, self._present), max(value.time, self._present))

    def _keep_around(self, first: int, last: int) -> None:
        """The present and a backlog each need the two periods before them and the one after."""
        past, per = self._past, self._per
        past.delete(past.place(last + per) + 2, past.size)
        past.delete(past.place(first + per) + 2, past.place(last - 2 * per))
        past.delete(0, past.place(first - 2 * per))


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
