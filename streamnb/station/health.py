"""Each sensor's latest value, and whether the instrument or its clock is at fault.

Health says nothing about the dam and never moves an alarm.
"""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.readings.block import NEVER, Block, Floats, Judgement, Mask, State, Times, Why
from streamnb.readings.columns import PerSensor, earlier, latest
from streamnb.readings.units import DAY, HOUR, MINUTE
from streamnb.station.coverage import MISSED

_FOREVER = 2**62
_STUCK_RUN = 30
_STUCK_CHANGES = 50
_FROZEN_RUN = 2
"""Successive readings at times already used: one may be a correction, but more are a clock."""
_SLOW = 36 * HOUR
"""A sensor that is read less often than daily."""
_FAULTS = {
    Why.NO_VALUE: "no_value",
    Why.MISSING_INPUT: "missing_input",
    Why.UNDEFINED: "undefined",
    Why.OUT_OF_RANGE: "out_of_range",
    Why.STUCK: "stuck",
}


class Samples(PerSensor):
    """One value of each sensor, with what was found about it."""

    SAVED = ("value", "expected", "sigma", "why", "time", "heard")

    def __init__(self, config: StationConfig) -> None:
        super().__init__(config.names)
        self.value, self.expected, self.sigma = np.full((3, len(self.names)), np.nan)
        self.why = np.zeros(len(self.names), np.uint32)
        self.time, self.heard = np.full((2, len(self.names)), NEVER)
        """Its own time, and the gateway's clock when it arrived."""

    def update(self, chosen: Mask, block: Block, judgement: Judgement, received: Times) -> None:
        """Keep each sensor's last `chosen` value."""
        seen, last = chosen.any(axis=0), _last_row(chosen)
        at = last, np.arange(len(self.names))
        cells = block.values[at], judgement.expected[at], judgement.sigma[at], judgement.why[at]
        fields: tuple[Any, ...] = *cells, block.time[last], received[last]
        for key, new in zip(self.SAVED, fields, strict=True):
            np.copyto(getattr(self, key), new, where=seen)


class Health(PerSensor):
    SAVED = (
        *("times", "sending", "wrong_clock", "reused"),
        *("value", "count", "changes", "run_count", "run_time"),
    )

    def __init__(self, config: StationConfig) -> None:
        super().__init__(config.names)
        sensors = config.sensors.values()
        self.newest, self.arrived = Samples(config), Samples(config)
        """Each sensor's last value from outside a backlog, and its last of any kind."""
        self.times = np.full((len(sensors), 4), np.nan)
        """The times of its last values."""
        self.sending = np.zeros(len(sensors))
        """The longest recent wait between their arrivals."""
        self.wrong_clock = np.zeros(len(sensors), bool)
        self.reused = np.zeros(len(sensors), np.int64)
        """How many readings in a row have come at times already used."""
        self.value = np.full(len(sensors), np.nan)
        self.count, self.changes, self.run_count = np.zeros((3, len(sensors)), np.int64)
        self.run_time = np.full(len(sensors), NEVER)
        """With `run_count`: the time and the `count` at which the value last changed."""
        # Switches, counts and notes may rightly be quiet or unchanged for any time.
        gauges = np.array([sensor.kind == "gauge" for sensor in sensors])
        self._silent_after = np.array([sensor.silent_after or 0 for sensor in sensors])
        self.due = gauges | (self._silent_after > 0)
        """Which sensors can fall silent."""
        self._stuck_after = np.array([sensor.stuck_after or _FOREVER for sensor in sensors])
        self._stuck_by_habit = gauges & (self._stuck_after == _FOREVER)
        self._any_stuck_after = any(sensor.stuck_after for sensor in sensors)
        self._loads = np.array([name in config.loads for name in config.names])

    def state(self) -> State:
        return super().state() | {"newest": self.newest.state(), "arrived": self.arrived.state()}

    def restore(self, state: State, kept: Collection[str]) -> None:
        super().restore(state, kept)
        self.newest.restore(state["newest"], kept)
        self.arrived.restore(state["arrived"], kept)

    def follow(self, block: Block, current: Mask) -> tuple[Floats, Mask]:
        """Gives each sensor's value as of each row, and which values are stuck.

        Values that are not `current` are from a backlog.
        """
        measured = current & ~np.isnan(block.values)
        rows = np.maximum.accumulate(measured * np.arange(1, len(current) + 1)[:, None])
        held = np.concatenate((self.value[None], block.values))
        held[1:] = held[rows, np.arange(len(self.names))]
        self.value = held[-1].copy()
        return held[1:], self._find_stuck(block, measured, block.values != held[:-1])

    def update(
        self, block: Block, present: Mask, current: Mask, judgement: Judgement, received: Times
    ) -> None:
        """Keep the latest of the `present` values, and the pace at which they come."""
        self._follow_sending(present, received)
        self.times = latest(self.times, np.where(current, block.time[:, None], np.nan))
        self.newest.update(current, block, judgement, received)
        self.arrived.update(present, block, judgement, received)

    def slow(self, block: Block, current: Mask, chosen: Mask) -> Mask:
        """The `chosen` values that ended two long intervals in a row. Call it before `update`."""
        if not chosen.any():
            return chosen
        times = np.where(current, block.time[:, None], np.nan)
        (second, last), _ = earlier(np.fmax(self.times[:, -2:], NEVER), times)
        # A value from a backlog, such as a hand reading entered later, goes by the usual pace.
        slow: Mask = chosen & (np.fmin(times - last, last - second) > _SLOW) & (second > NEVER)
        return slow

    def note_clocks(self, present: Mask, wrong: Mask, conflict: Mask) -> None:
        seen = present.any(axis=0)
        np.copyto(
            self.wrong_clock, wrong[_last_row(present), np.arange(len(self.names))], where=seen
        )
        if not conflict.any():
            self.reused[seen] = 0
            return
        # Two loggers may both send `battery`. A frozen clock leaves nothing new in its row.
        reused = conflict.any(axis=1) & (conflict | ~present | self._loads).all(axis=1)
        since = np.logical_or.accumulate((present & ~reused[:, None])[::-1])
        self.reused = self.reused * ~since[-1] + (present[::-1] & ~since).sum(axis=0)

    def _follow_sending(self, present: Mask, received: Times) -> None:
        heard, waits = self.arrived.heard, present.sum(axis=0)
        new = heard == NEVER
        heard, waits = np.where(new, received[present.argmax(axis=0)], heard), waits - new
        arrivals = np.clip(waits, 1, 1 + np.count_nonzero(received[1:] != received[:-1]))
        wait = (received[_last_row(present)] - heard) / arrivals
        # One outage must not pass for the pace, so the pace moves by steps.
        pace = self._pace()
        most = np.where(pace > 0, pace * 4.0 ** np.minimum(arrivals, 20), np.inf)
        faded = self.sending * 0.9**arrivals
        np.copyto(self.sending, np.minimum(np.maximum(wait, faded), most), where=waits > 0)

    def _pace(self) -> Floats:
        """The slower of measuring and sending, as a logger may send hours at a time; or 0."""
        # The median of three intervals, or the shorter of two: one wrong time sets neither.
        short, middle, long = np.sort(np.abs(np.diff(self.times))).T
        measuring = np.where(np.isnan(long), short + 0 * middle, middle)
        pace: Floats = np.fmax(measuring, self.sending)
        return pace

    def _find_stuck(self, block: Block, present: Mask, differs: Mask) -> Mask:
        time, changed = block.time, present & differs
        count = self.count + present.cumsum(axis=0)
        changes = self.changes + changed.cumsum(axis=0)
        run_count = np.maximum.accumulate(np.where(changed, count, self.run_count))
        run = count - run_count
        stuck = np.zeros_like(present)
        if run.max() >= _STUCK_RUN:
            # The more often a sensor has repeated itself, the longer the run that it is allowed.
            # Zero is exempt: it is what a dry weir or rain gauge reads.
            lively = (changes / np.maximum(run_count, 1)) ** 4
            stuck = (run * lively >= _STUCK_RUN) & (changes >= _STUCK_CHANGES) & (block.values != 0)
            stuck &= self._stuck_by_habit
        if self._any_stuck_after:
            rows = np.maximum.accumulate(changed * np.arange(1, len(time) + 1)[:, None])
            run_time = np.where(rows > 0, time[rows - 1], self.run_time)
            stuck |= (time[:, None] - run_time >= self._stuck_after) & (run_time != NEVER)
        np.copyto(self.run_time, time[_last_row(changed)], where=changed.any(axis=0))
        self.count, self.changes = count[-1].copy(), changes[-1].copy()
        self.run_count = run_count[-1].copy()
        return stuck & present

    def withhold(self, names: Collection[str]) -> None:
        """The model has yet to say what it expects of these sensors."""
        for column, name in enumerate(self.names):
            for samples in (self.newest, self.arrived) if name in names else ():
                samples.expected[column] = samples.sigma[column] = np.nan
                if samples.why[column] & Why.JUDGED:
                    samples.why[column] = Why.WARMING_UP

    def adopt(self, twin: Health) -> None:
        """Take its latest values and what was found of them, but not when they were heard."""
        for ours, theirs in ((self.newest, twin.newest), (self.arrived, twin.arrived)):
            heard = np.where(ours.heard == NEVER, theirs.heard, ours.heard)
            ours.restore(theirs.state() | {"heard": heard}, self.names)
        self.value, self.wrong_clock = twin.value, self.wrong_clock & twin.wrong_clock

    @property
    def judged(self) -> Mask:
        """The sensors whose newest value the model weighed."""
        return self.newest.why & Why.JUDGED > 0

    def backdate(self) -> None:
        """Values from a history file are as old as they say, and tell nothing of a logger now."""
        np.minimum(self.newest.heard, self.newest.time, out=self.newest.heard)
        self.arrived.restore(self.newest.state(), self.names)
        self.wrong_clock[:], self.reused[:] = False, 0

    def report(self, now: int) -> tuple[dict[str, NDArray[Any]], list[str | None]]:
        """Each sensor's latest value, field by field, and its fault or None."""
        newest, arrived, pace = self.newest, self.arrived, self._pace()
        for heard in (newest.heard, arrived.heard):
            heard[heard > now] = now  # the gateway's clock was set back
        usual = np.where(pace > 0, np.maximum(MISSED * pace, MINUTE), DAY)
        allowed = np.where(self._silent_after > 0, self._silent_after, usual)
        # One that never reported is silent if it is due at all.
        silent = (now - arrived.heard > allowed) & self.due
        only_old = (arrived.heard - newest.heard > allowed) & self.due
        wrong_clock = self.wrong_clock | only_old | (self.reused >= _FROZEN_RUN)
        fields = {
            key: np.where(wrong_clock, getattr(arrived, key), getattr(newest, key))
            for key in Samples.SAVED
        }
        faults: list[str | None] = [None] * len(self.names)
        found = [(wrong_clock, "wrong_clock")]
        found += [(fields["why"] & bit, fault) for bit, fault in reversed(_FAULTS.items())]
        for sensors, fault in [*found, (silent, "silent")]:  # the gravest comes last
            for column in sensors.nonzero()[0].tolist():
                faults[column] = fault
        return fields, faults


def _last_row(chosen: Mask) -> NDArray[np.intp]:
    """For each column, its last chosen row, if it has one."""
    rows: NDArray[np.intp] = len(chosen) - 1 - chosen[::-1].argmax(axis=0)
    return rows
