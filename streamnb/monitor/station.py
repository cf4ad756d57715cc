"""One station: its readings in, its verdicts and alarms out."""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

from streamnb.config import StationConfig
from streamnb.monitor.alarm import Panel
from streamnb.monitor.block import ALERT, UNKNOWN, Block, Judgement, Mask, State, Times, Timing, Why
from streamnb.monitor.detector import Detector
from streamnb.monitor.health import FIELDS, Health
from streamnb.monitor.limits import ACTION, Limits
from streamnb.monitor.screen import Screen
from streamnb.monitor.timeline import NEVER, Timeline
from streamnb.monitor.verdicts import Verdicts, finite

_CLEARED = 1.5
"""The model's deadband: only a value within this many sigmas counts towards ending an alarm."""
_UNKNOWN_BECAUSE = {
    Why.RECORD_LOAD: "record_load",
    Why.STALE_LOAD: "stale_load",
    Why.WARMING_UP: "warming_up",
}


class Station:
    """The same readings in the same order give the same verdicts, however they are cut up."""

    def __init__(self, config: StationConfig, detector: Detector | None = None) -> None:
        self.config = config
        self.timeline = Timeline(len(config.names))
        self.screen = Screen(config)
        self.detector = detector or Detector(config)
        self.limits = Limits(config)
        self.panel = Panel(config)
        self.health = Health(config)
        self.p_alert: float | None = None
        """Of the latest verdict that was about more than the loads."""
        self._unknown: str | None = "no_readings"
        """Why that verdict was `unknown`, if it was."""
        self._responses = np.array([name not in config.loads for name in config.names])
        self._responses |= not self._responses.any()

    def state(self) -> State:
        return {
            "sensors": {name: self.config.signature(name)[:2] for name in self.config.names},
            "timeline": self.timeline.state(),
            "newest": self.timeline.newest.copy(),
            "detector": self.detector.state(),
            "limits": self.limits.state(),
            "panel": self.panel.state(),
            "health": {name: column.copy() for name, column in self.health.latest.items()},
            "verdict": [self.p_alert, self._unknown],
        }

    @classmethod
    def restore(
        cls, config: StationConfig, state: State, forget: Collection[str] = ()
    ) -> "Station":
        """Carry on from `state`, which may come from another config of the same station.

        A sensor starts afresh if it is new, has another kind or unit, or is named in `forget`.
        """
        station = cls(config, Detector(config, state["detector"], forget=forget))
        station.timeline.restore(state["timeline"])
        station.p_alert, station._unknown = state["verdict"]
        station.panel.restore(state["panel"], station.timeline.mark)
        old_columns = {name: column for column, name in enumerate(state["sensors"])}
        kept = set()
        for column, name in enumerate(config.names):
            if name in forget:
                station.panel.end(name, station.timeline.mark)
            elif state["sensors"].get(name) == config.signature(name)[:2]:
                kept.add(name)
                station.timeline.newest[column] = state["newest"][old_columns[name]]
                for field in FIELDS:
                    station.health.latest[field][column] = state["health"][field][old_columns[name]]
        if not (station.health.latest["why"][station._responses] & Why.JUDGED).any():
            station.p_alert, station._unknown = None, station._unknown or "warming_up"
        station.limits.restore({name: s for name, s in state["limits"].items() if name in kept})
        return station

    def process(self, block: Block, received: int) -> Verdicts:
        """Judge each reading, then learn it if it is labelled. `received` is the wall clock."""
        return self._judge(block, np.full(len(block.time), received), self.timeline.place)

    def repeat(self, block: Block, received: Times) -> Verdicts:
        """`process` again, in one go, readings that came at several moments with no wrong time."""
        return self._judge(block, received, self.timeline.advance)

    def _judge(
        self, block: Block, received: Times, place: Callable[[Times, Mask, Times], Timing]
    ) -> Verdicts:
        block = block._replace(values=self.screen.measured(np.asfortranarray(block.values)))
        present = ~np.isnan(block.values)
        timing = place(block.time, present, received)
        impossible = self.screen.impossible(block.values)
        values = np.where(impossible, np.nan, block.values)
        status, p_alert, expected, sigma, why = self.detector.process(
            block._replace(values=values), timing
        )
        broken, near = self.limits.check(values, timing)
        near |= (np.abs(values - expected) > _CLEARED * sigma) * np.uint16(Why.DEVIATES)
        why = why | broken | impossible * np.uint16(Why.OUT_OF_RANGE)
        status = np.where((broken & ACTION).any(axis=1), np.int8(ALERT), status)
        judgement = Judgement(status, p_alert, expected, sigma, why)
        current = present & ~timing.late[:, None]
        latest = self.health.update(block.values, current, timing.time, judgement, received)
        self._note_verdict(judgement, (current & self._responses).any(axis=1))

        def inputs(row: int, column: int) -> dict[str, Any]:
            names = self.config.names
            loads = self.config.sensors[names[column]].explained_by
            return {
                "value": finite(values[row, column]),
                "expected": finite(expected[row, column]),
                "p_alert": finite(p_alert[row]),
                "loads": {load: finite(latest[row, names.index(load)]) for load in loads},
            }

        alarm, changes = self.panel.update(why, near, values, timing, inputs)
        return Verdicts(
            self.config, block, timing, status, p_alert, alarm, expected, sigma, why, changes
        )

    def _note_verdict(self, judgement: Judgement, counts: Mask) -> None:
        (rows,) = counts.nonzero()
        if len(rows):
            self.p_alert, self._unknown = finite(judgement.p_alert[rows[-1]]), None
            if judgement.status[rows[-1]] == UNKNOWN:
                bits = np.bitwise_or.reduce(judgement.why[rows[-1]])
                causes = (cause for bit, cause in _UNKNOWN_BECAUSE.items() if bits & bit)
                self._unknown = next(causes, "not_judged")

    def condition(self, now: int) -> dict[str, Any]:
        """The station's steady status, why it is unknown if it is, and its faulty sensors."""
        faults = self.health.faults(now)
        heard = self._responses & self.health.expected & (self.health.latest["heard"] != NEVER)
        watched = [fault for fault, counts in zip(faults, heard, strict=True) if counts]
        silent = bool(watched) and all(fault == "silent" for fault in watched)
        alert = self.panel.level(shelved_too=True) == "action"
        unknown = "silent" if silent else None if alert else self._unknown
        return {
            "status": "unknown" if unknown else "alert" if alert else "normal",
            "reason": unknown,
            "faults": {n: f for n, f in zip(self.config.names, faults, strict=True) if f},
        }
