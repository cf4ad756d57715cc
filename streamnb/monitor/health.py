"""Each sensor's latest value, and whether the instrument is silent, stuck or out of range.

Health says nothing about the dam and never moves an alarm.
"""

from typing import Any

import numpy as np

from streamnb.config import StationConfig
from streamnb.config.base import DAY, MINUTE
from streamnb.monitor.block import Floats, Judgement, Mask, Times, Why
from streamnb.monitor.timeline import NEVER

_FOREVER = 2**62
_STUCK_RUN = 30
_STUCK_CHANGES = 50
# What is remembered of each sensor, as it starts.
FIELDS: dict[str, Any] = {
    "value": np.nan,
    "expected": np.nan,
    "sigma": np.nan,
    "why": np.uint16(0),
    "time": NEVER,
    "heard": NEVER,  # the gateway's clock at the latest value
    "pace": 0.0,  # the longest recent wait between values
    "count": 0,
    "changes": 0,
    "run_count": 0,  # `count` and time when the value last changed
    "run_time": NEVER,
}


class Health:
    def __init__(self, config: StationConfig) -> None:
        sensors = config.sensors.values()
        self.latest = {name: np.full(len(sensors), start) for name, start in FIELDS.items()}
        self._columns = np.arange(len(sensors))
        # Switches, counts and notes may rightly be quiet or unchanged for any time.
        self._gauges = np.array([sensor.kind == "gauge" for sensor in sensors])
        self._silent_after = np.array([sensor.silent_after or 0 for sensor in sensors])
        self.expected = self._gauges | (self._silent_after > 0)
        """Which sensors can fall silent."""
        self._stuck_after = np.array([sensor.stuck_after or _FOREVER for sensor in sensors])
        self._stuck_by_habit = self._gauges & (self._stuck_after == _FOREVER)
        self._any_stuck_after = any(sensor.stuck_after for sensor in sensors)

    def update(
        self, values: Floats, present: Mask, time: Times, judgement: Judgement, received: Times
    ) -> Floats:
        """Take in the `present` values, and mark the stuck ones in `judgement.why`.

        Gives each sensor's latest value as of each row.
        """
        latest = self.latest
        rows = np.maximum.accumulate(present * np.arange(1, len(time) + 1)[:, None])
        previous = np.concatenate((latest["value"][None], values))
        previous[1:] = previous[rows, self._columns]
        self._find_stuck(values, present, values != previous[:-1], time, judgement.why)

        seen, last = rows[-1] > 0, rows[-1] - 1
        self._follow_pace(present, last, time, received)
        latest["value"] = previous[-1].copy()
        np.copyto(latest["heard"], received[last], where=seen)
        np.copyto(latest["time"], time[last], where=seen)
        if not self._any_stuck_after:  # in case `stuck_after` is set later
            latest["run_time"] = latest["time"].copy()
        for name in ("expected", "sigma", "why"):
            np.copyto(latest[name], getattr(judgement, name)[last, self._columns], where=seen)
        return previous[1:]

    def _follow_pace(self, present: Mask, last: Times, time: Times, received: Times) -> None:
        """The pace is the slower of measuring and sending: a logger may send hours at a time."""
        latest, waits = self.latest, present.sum(axis=0)
        since, heard, pace = latest["time"], latest["heard"], latest["pace"]
        if (new := heard == NEVER).any():
            first = present.argmax(axis=0)
            since, heard = np.where(new, time[first], since), np.where(new, received[first], heard)
            waits = waits - new
        count = np.maximum(waits, 1)
        arrivals = np.minimum(count, 1 + np.count_nonzero(received[1:] != received[:-1]))
        wait = np.maximum((time[last] - since) / count, (received[last] - heard) / arrivals)
        # One outage must not pass for the pace, so the pace moves by steps.
        most = np.where(pace > 0, pace * 4.0 ** np.minimum(arrivals, 20), np.inf)
        np.copyto(pace, np.minimum(np.maximum(wait, pace * 0.9**arrivals), most), where=waits > 0)

    def _find_stuck(
        self, values: Floats, present: Mask, differs: Mask, time: Times, why: Any
    ) -> None:
        latest, changed = self.latest, present & differs
        count = latest["count"] + present.cumsum(axis=0)
        changes = latest["changes"] + changed.cumsum(axis=0)
        run_count = np.maximum.accumulate(np.where(changed, count, latest["run_count"]))
        run = count - run_count
        stuck = np.zeros_like(present)
        if run.max() >= _STUCK_RUN:
            # The more often a sensor has repeated itself, the longer the run that it is allowed.
            # Zero is exempt: it is what a dry weir or rain gauge reads.
            lively = (changes / np.maximum(run_count, 1)) ** 4
            stuck = (run * lively >= _STUCK_RUN) & (changes >= _STUCK_CHANGES) & (values != 0)
            stuck &= self._stuck_by_habit
        if self._any_stuck_after:
            rows = np.maximum.accumulate(changed * np.arange(1, len(time) + 1)[:, None])
            run_time = np.where(rows > 0, time[rows - 1], latest["run_time"])
            stuck |= (time[:, None] - run_time >= self._stuck_after) & (run_time != NEVER)
            latest["run_time"] = run_time[-1].copy()
        why[stuck & present] |= Why.STUCK
        for name, column in (("count", count), ("changes", changes), ("run_count", run_count)):
            latest[name] = column[-1].copy()

    def backdate(self) -> None:
        """Values from a history file are as old as they say, not as fresh as their arrival."""
        np.minimum(self.latest["heard"], self.latest["time"], out=self.latest["heard"])

    def silent(self, now: int) -> Mask:
        """Which sensors are overdue. One that never reported is silent if it is due at all."""
        heard, pace = self.latest["heard"], self.latest["pace"]
        heard[heard > now] = now  # the gateway's clock was set back
        usual = np.where(pace > 0, np.maximum(3 * pace, MINUTE), DAY)
        allowed = np.where(self._silent_after > 0, self._silent_after, usual)
        overdue: Mask = (now - heard > allowed) & self.expected
        return overdue

    def faults(self, now: int) -> list[str | None]:
        """For each sensor: `silent`, `out_of_range`, `stuck` or None."""
        return [
            "silent"
            if silent
            else "out_of_range"
            if why & Why.OUT_OF_RANGE
            else "stuck"
            if why & Why.STUCK
            else None
            for silent, why in zip(
                self.silent(now).tolist(), self.latest["why"].tolist(), strict=True
            )
        ]
