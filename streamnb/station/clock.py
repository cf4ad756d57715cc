"""All that the station knows of wrong clocks.

Nothing here keeps a value from its limits or its alarms. It decides what the model takes to have
elapsed, and that moves by three rules:

1. A time within reach of the last one is believed.
2. A leap is believed once the same sensor repeats it. The first reading after it is judged on the
   side, so that a lone wrong time leaves no trace and a real gap loses nothing.
3. A clock that is plainly wrong is read with an offset, which makes its first reading the next one.

The gateway's clock may be wrong too, and history arrives years after it was measured. So it never
supplies a time: it only bears witness to which times are still in the future.
"""

from collections.abc import Collection, Sequence
from typing import Any, Final

import numpy as np

from streamnb.readings.block import BACKLOG, LEAP, LIVE, NEVER, State, Times, Why
from streamnb.readings.times import SKEW
from streamnb.readings.units import DAY, MINUTE, YEAR
from streamnb.station.reading import Reading, Value

_ANY_ZONE: Final = DAY
"""More than any mistake of time zone, which does the model no harm."""
_YEAR_2000: Final = 30 * YEAR
_GAP: Final = 4
"""In usual intervals: a longer step is a gap, or else a wrong time."""
_FORGETTING: Final = 0.95
"""The share of the usual interval that is left after each sensor has reported once more."""
_LONGEST_OUTAGE: Final = 25 * DAY
"""After a longer leap that no other clock bears out, older values are not called late."""
_FROZEN_RUN: Final = 2
"""Successive readings at times already used: one may be a correction, but more are a clock."""


class _SensorClock:
    def __init__(self) -> None:
        self.newest = NEVER
        # If its last value leapt or had a wrong time: that time, what was taken off it, and the
        # watermark that it leapt from.
        self.previous = NEVER
        self.offset = 0
        self.leapt_from = NEVER

    def settle(self) -> None:
        self.previous, self.offset, self.leapt_from = NEVER, 0, NEVER


class Timeline:
    """The order of each sensor's values, and the station's own time."""

    def __init__(self, names: Sequence[str], loads: Collection[str] = ()) -> None:
        self.watermark = NEVER
        """The station's time: the newest that is believed."""
        self.latest = NEVER
        """The watermark, or a newer time that has yet to be confirmed."""
        self.clock = 0
        """How much time has elapsed. It never steps back."""
        self._interval = 0.0
        """The usual step of the watermark; 0 until there has been one."""
        self._backfill = NEVER
        """The last time that came in a backlog."""
        self._names = list(names)
        self._sensors = [_SensorClock() for _ in names]
        self._is_load = [name in loads for name in names]

    def state(self) -> State:
        sensors = [[s.newest, s.previous, s.offset, s.leapt_from] for s in self._sensors]
        return {
            "watermark": self.watermark,
            "clock": self.clock,
            "interval": self._interval,
            "backfill": self._backfill,
            "sensors": dict(zip(self._names, sensors, strict=True)),
        }

    def restore(self, state: State, kept: Collection[str]) -> None:
        self.watermark, self.clock = state["watermark"], state["clock"]
        self._interval, self._backfill = float(state["interval"]), state["backfill"]
        for name, sensor in zip(self._names, self._sensors, strict=True):
            if name in kept:
                saved = state["sensors"][name]
                sensor.newest, sensor.previous, sensor.offset, sensor.leapt_from = saved
        self._find_latest()

    def update(self, reading: Reading) -> None:
        """Give a reading, and each of its values, a place in time."""
        stamped, reach = reading.stamped, self._reach()
        if stamped >= self.latest and stamped - self.watermark <= reach:
            self._follow(reading)
        else:
            self._weigh(reading, reach)
        step = reading.time - self.watermark
        if reading.lane == LIVE and step > 0:
            kept: float = _FORGETTING ** (len(reading.values) / len(self._sensors))
            self._interval = max(self._interval * kept, min(float(step), reach))
            self.watermark = reading.time
            self.latest = max(self.latest, reading.time)
            self.clock += min(step, YEAR)
        reading.clock, reading.latest = self.clock, self.latest
        reading.reuses_time = self._reuses_time(reading)
        if reading.received > _YEAR_2000 and stamped > reading.received + SKEW:
            for value in reading.values:
                value.wrong_clock = True

    def less_unset(self, times: Times) -> Times:
        """Without those of a clock that was never set. Its values will be placed in the present."""
        if self.watermark <= _YEAR_2000:
            return times
        return np.asarray(times[(times < -DAY) | (times >= YEAR)])

    def _reach(self) -> float:
        return max(_GAP * self._interval, float(MINUTE)) if self._interval else float(YEAR)

    def _find_latest(self) -> None:
        self.latest = max([self.watermark, *[sensor.newest for sensor in self._sensors]])

    def _follow(self, reading: Reading) -> None:
        for value in reading.values:
            sensor = self._sensors[value.column]
            sensor.newest = reading.stamped
            sensor.settle()

    def _weigh(self, reading: Reading, reach: float) -> None:
        """Place a reading that does not simply follow the last."""
        sensors = [self._sensors[value.column] for value in reading.values]
        offset = self._offset(reading, sensors, reach)
        if offset:
            reading.time -= offset
            reading.scan = int(scan_times(reading.stamped, reading.time, reading.received))
            for value, sensor in zip(reading.values, sensors, strict=True):
                value.time, value.wrong_clock = reading.time, True
                sensor.previous, sensor.offset = reading.stamped, offset
            return
        if self.watermark == NEVER:
            self.watermark = reading.stamped
        refuted, behind = self._mark_late(reading)
        has_leapt = any(sensor.leapt_from != NEVER for sensor in sensors)
        if reading.stamped - self.watermark > reach and not has_leapt:
            self._leap(reading)
        else:
            self._believe(reading, refuted, behind)
        self._find_latest()

    def _mark_late(self, reading: Reading) -> tuple[bool, int]:
        """Gives whether it refutes a time that came before, and how far behind it is at most."""
        time, now = reading.stamped, reading.received
        refuted, furthest = False, 0
        for value in reading.values:
            newest = self._sensors[value.column].newest
            # A time that agrees with the gateway overrules any that is still in the future.
            if _agrees_with_gateway(reading) and newest > now + max(SKEW, now - time):
                refuted = True
            elif newest > time:
                value.late, value.wrong_clock = True, newest - time > YEAR
                furthest = max(furthest, newest - time)
        return refuted, furthest

    def _leap(self, reading: Reading) -> None:
        step = reading.stamped - self.watermark
        reading.lane = LEAP
        if not any(sensor.leapt_from == self.watermark for sensor in self._sensors):
            reading.gap = step
        is_credible = step <= _LONGEST_OUTAGE or _agrees_with_gateway(reading)
        for value in reading.values:
            sensor = self._sensors[value.column]
            if is_credible and not value.late:
                sensor.newest = reading.stamped
            sensor.previous, sensor.leapt_from = reading.stamped, self.watermark

    def _believe(self, reading: Reading, refuted: bool, behind: int) -> None:
        time, reading.late = reading.stamped, behind > 0
        in_doubt = refuted or any(sensor.offset for sensor in self._sensors)
        for value in reading.values:
            sensor = self._sensors[value.column]
            sensor.settle()
            if not value.late:
                sensor.newest = time
        all_late = all(value.late for value in reading.values)
        if time < self.watermark and (all_late or behind > _ANY_ZONE):
            self._backfill, reading.lane, reading.late = time, BACKLOG, True
            for value in reading.values:
                value.current = not value.late
        elif in_doubt:
            self._step_back(time)

    def _step_back(self, time: int) -> None:
        """If a wrong clock has carried the watermark past every right one, both step back."""
        ahead = self.watermark - max([time, *[sensor.newest for sensor in self._sensors]])
        if ahead > 0:
            self.watermark -= ahead
            for sensor in self._sensors:
                if sensor.offset:
                    sensor.offset += ahead

    def _offset(self, reading: Reading, sensors: list[_SensorClock], reach: float) -> int:
        """What to take off a time from a clock that is plainly wrong; else 0."""
        time, watermark = reading.stamped, self.watermark
        if watermark <= _YEAR_2000:
            return 0
        offsets = [each.offset for each in sensors if each.offset and time >= each.previous]
        known = offsets[0] if offsets else 0
        fits = known != 0 and time - known - watermark <= reach
        stays_ahead = fits and time - known - watermark >= -reach
        alone_ahead = time - watermark > max(reach, float(SKEW)) and (
            stays_ahead or self._is_contradicted(reading, sensors, reach)
        )
        if alone_ahead or self._is_impossible(time, reading.received):
            return known if fits else time - watermark
        return 0

    def _is_impossible(self, time: int, now: int) -> bool:
        # A clock that was never set counts from 1970, but history may pass through that year.
        if -DAY <= time < YEAR:
            return not self._backfill <= time < self._backfill + YEAR
        # If the station is ahead of the gateway already, it may be the gateway that is wrong.
        if self.watermark > now + SKEW:
            return time > self.watermark + YEAR
        return time > now + _ANY_ZONE

    def _is_contradicted(self, reading: Reading, sensors: list[_SensorClock], reach: float) -> bool:
        """Whether other loggers have gone on from where these sensors leapt.

        If they went much faster than these have since, they are only catching up on an outage.
        """
        if not sensors or abs(reading.stamped - reading.received) <= SKEW:
            return False
        for sensor in sensors:
            step, others = reading.stamped - sensor.previous, self.watermark - sensor.leapt_from
            if step > reach or not 0 < others <= 2 * step:
                return False
        return True

    def _reuses_time(self, reading: Reading) -> bool:
        """Two loggers may both send `battery`. A frozen clock leaves nothing new in its reading."""
        conflicts = False
        for value in reading.values:
            if value.why & Why.CONFLICT:
                conflicts = True
            elif not self._is_load[value.column]:
                return False
        return conflicts


def _agrees_with_gateway(reading: Reading) -> bool:
    return reading.received - _ANY_ZONE <= reading.stamped <= reading.received + SKEW


def scan_times(stamped: Any, believed: Any, received: Any) -> Any:
    """The times by which formulas join values: their own, unless those cannot be right.

    A logger that only seems ahead of the others may just have been quicker to send its backlog.
    """
    possible = (stamped <= received + SKEW) & (abs(stamped - believed) <= YEAR)
    return np.where(possible, stamped, believed)


class ClockFault:
    """Whether the times on one sensor's values can be trusted."""

    def __init__(self) -> None:
        self.wrong = False
        self.reused = 0
        """How many readings in a row have come at times already used."""

    def update(self, value: Value, reading: Reading) -> None:
        self.wrong = value.wrong_clock
        self.reused = self.reused + 1 if reading.reuses_time else 0

    def shows(self) -> bool:
        return self.wrong or self.reused >= _FROZEN_RUN


class Holder:
    """The time of the newest value beyond a threshold. No older value may clear its alarm."""

    def __init__(self, stamped: int = NEVER, not_after: int = NEVER) -> None:
        self.stamped = stamped
        self.not_after = not_after
        """The latest that it can really have been measured."""

    def take(self, value: Value) -> None:
        self.stamped, self.not_after = value.stamped, min(value.time, value.received)

    def gives_way_to(self, value: Value) -> bool:
        """A time that is still in the future cannot hold an alarm against the present."""
        if value.stamped >= self.stamped:
            return True
        return self.not_after <= value.stamped <= value.received + SKEW < self.stamped
