"""A sensor's latest value, and whether the instrument or its clock is at fault.

Health says nothing about the dam and never moves an alarm.
"""

from math import isnan, nan
from typing import Any, Final

from streamnb.config import SensorConfig
from streamnb.readings.block import NEVER, State, Why
from streamnb.readings.series import MISSED, Series
from streamnb.readings.units import DAY, HOUR, MINUTE
from streamnb.station.clock import ClockFault
from streamnb.station.reading import Reading, Value

_STUCK_RUN: Final = 30
"""So many equal values are stuck, from a gauge that has otherwise always changed."""
_STUCK_CHANGES: Final = 50
"""A gauge's habits are known once it has changed this often."""
_SLOW: Final = 36 * HOUR
"""A sensor that is read less often than daily."""
_FADING: Final = 0.9
"""The share of a long wait between messages that is still allowed for after one more message."""
_LARGEST_STEP: Final = 4.0
"""The pace grows by at most this factor a message, so that one outage does not pass for it."""
_FAULTS: Final[tuple[tuple[int, str], ...]] = (
    (Why.NO_VALUE, "no_value"),
    (Why.MISSING_INPUT, "missing_input"),
    (Why.UNDEFINED, "undefined"),
    (Why.OUT_OF_RANGE, "out_of_range"),
    (Why.STUCK, "stuck"),
)
"""The gravest comes first."""


class Stuck:
    """Finds a sensor that has kept to one value for too long."""

    def __init__(self, config: SensorConfig) -> None:
        self._after = config.stuck_after or 0
        self._is_gauge = config.kind == "gauge"
        self.number = nan
        """The last that it read."""
        self._count = 0
        self._changes = 0
        self._changed_at_count = 0
        self._changed_at_time = NEVER

    def state(self) -> list[Any]:
        changed_at = [self._changed_at_count, self._changed_at_time]
        return [self.number, self._count, self._changes, *changed_at]

    def restore(self, state: list[Any]) -> None:
        self.number, self._count, self._changes = state[:3]
        self._changed_at_count, self._changed_at_time = state[3:]

    def update(self, value: Value) -> None:
        self._count += 1
        if value.number != self.number:
            self.number = value.number
            self._changes += 1
            self._changed_at_count, self._changed_at_time = self._count, value.stamped
        elif self._is_too_long(value):
            value.why |= Why.STUCK

    def _is_too_long(self, value: Value) -> bool:
        if self._after:
            return value.stamped - self._changed_at_time >= self._after
        # Zero is what a dry weir or rain gauge reads.
        if not self._is_gauge or self._changes < _STUCK_CHANGES or value.number == 0:
            return False
        # The more often a sensor has repeated itself, the longer the run that it is allowed.
        liveliness: float = (self._changes / self._changed_at_count) ** 4
        return (self._count - self._changed_at_count) * liveliness >= _STUCK_RUN


class Health:
    def __init__(self, config: SensorConfig) -> None:
        self.newest = _sample([nan, nan, nan, 0, NEVER, NEVER])
        """Its last value from outside a backlog."""
        self.arrived = self.newest
        """Its last value of any kind."""
        self.stuck = Stuck(config)
        self._clock = ClockFault()
        self._past = Series()
        self._sending = 0.0
        """The longest recent wait between its messages."""
        self._silent_after = config.silent_after or 0
        self.is_due = config.kind == "gauge" or self._silent_after > 0
        """Switches, counts and notes may rightly be quiet for any time."""

    def state(self) -> State:
        return {
            "newest": _fields(self.newest),
            "arrived": _fields(self.arrived),
            "stuck": self.stuck.state(),
            "clock": [self._clock.wrong, self._clock.reused],
            "past": self._past.state(),
            "sending": self._sending,
        }

    def restore(self, state: State) -> None:
        self.newest, self.arrived = _sample(state["newest"]), _sample(state["arrived"])
        self.stuck.restore(state["stuck"])
        self._clock.wrong, self._clock.reused = state["clock"]
        self._past.restore(state["past"])
        self._sending = state["sending"]

    def update(self, value: Value, reading: Reading) -> None:
        if not value.counts:
            self._revise(value)
            return
        if value.received != self.arrived.received and self.arrived.received != NEVER:
            self._note_wait(value.received - self.arrived.received)
        self._clock.update(value, reading)
        self.arrived = value
        if value.current:
            self.newest = value
            self._past.follow(value.stamped, value.number)
            if not isnan(value.number) and not value.why & Why.MISSING_INPUT:
                self.stuck.update(value)

    def _revise(self, value: Value) -> None:
        """The latest result of its formula has changed. The model's word on that scan stands."""
        if value.current:
            value.expected, value.sigma = self.newest.expected, self.newest.sigma
            value.why |= self.newest.why & (Why.OF_MODEL | Why.STUCK)
            value.received = self.newest.received
            self.newest = value

    def _note_wait(self, wait: int) -> None:
        pace = self._pace()
        self._sending = max(float(wait), self._sending * _FADING)
        if pace:
            self._sending = min(self._sending, pace * _LARGEST_STEP)

    def _pace(self) -> float:
        """The slower of measuring and sending, as a logger may send hours at a time; or 0."""
        return max(float(self._past.pace(self._past.size - 1)), self._sending)

    def is_slow(self) -> bool:
        """Whether it is read so seldom that an alarm would be days in coming."""
        intervals = self._past.intervals(self._past.size - 1, 2)
        return len(intervals) == 2 and min(intervals) > _SLOW

    def report(self, now: int) -> tuple[Value, str | None]:
        """Its latest value, and its fault."""
        for value in (self.newest, self.arrived):
            value.received = min(value.received, now)  # the gateway's clock may have been set back
        only_old = self._is_overdue(self.arrived.received - self.newest.received)
        wrong_clock = only_old or self._clock.shows()
        latest = self.arrived if wrong_clock else self.newest
        if self._is_overdue(now - self.arrived.received):
            return latest, "silent"
        for bit, fault in _FAULTS:
            if latest.why & bit:
                return latest, fault
        return latest, "wrong_clock" if wrong_clock else None

    def _is_overdue(self, wait: int) -> bool:
        if self._silent_after:
            return wait > self._silent_after
        if not self.is_due or wait <= MINUTE:
            return False
        return wait > (MISSED * self._pace() or DAY)

    def withhold(self) -> None:
        """The model has yet to say what it expects of this sensor."""
        for value in (self.newest, self.arrived):
            value.expected = value.sigma = nan
            if value.why & Why.JUDGED:
                value.why = Why.WARMING_UP

    def adopt(self, twin: Health) -> None:
        """Take its latest values and what was found of them, but not when they were heard."""
        self.newest = _as_heard(twin.newest, self.newest)
        self.arrived = _as_heard(twin.arrived, self.arrived)
        self.stuck.number = twin.stuck.number
        self._clock.wrong = self._clock.wrong and twin._clock.wrong

    def backdate(self) -> None:
        """Values from a history file are as old as they say, and tell nothing of a logger now."""
        self.newest.received = min(self.newest.received, self.newest.stamped)
        self.arrived, self._clock = self.newest, ClockFault()


def _fields(value: Value) -> list[Any]:
    return [value.number, value.expected, value.sigma, value.why, value.stamped, value.received]


def _sample(fields: list[Any]) -> Value:
    number, expected, sigma, why, stamped, received = fields
    value = Value(0, number, why, stamped, received)
    value.expected, value.sigma = expected, sigma
    return value


def _as_heard(theirs: Value, ours: Value) -> Value:
    value = _sample(_fields(theirs))
    if ours.received != NEVER:
        value.received = ours.received
    return value
