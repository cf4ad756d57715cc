"""One station: its readings in, its verdicts and alarms out."""

from collections.abc import Collection, Sequence
from math import isnan, nan
from typing import Any

from streamnb.config import StationConfig
from streamnb.detector import Detector
from streamnb.readings.block import (
    ALERT,
    NORMAL,
    STATUS_NAMES,
    UNKNOWN,
    Block,
    Judgement,
    Mask,
    Performance,
    State,
    Times,
    Why,
)
from streamnb.station.alarm import Entry
from streamnb.station.alarms import ALARMING, Alarms
from streamnb.station.clock import Timeline
from streamnb.station.condition import Condition
from streamnb.station.coverage import Coverage
from streamnb.station.formulas.derivation import Derivation
from streamnb.station.formulas.past import Past
from streamnb.station.health import Health
from streamnb.station.limits import Limits
from streamnb.station.modelling import Modelling, Replacement
from streamnb.station.reading import ACTION, Reading, Value
from streamnb.station.screen import Screen
from streamnb.station.table import Table, show_breach
from streamnb.station.verdicts import Change, Verdicts, finite


class Station:
    """The same readings in the same order give the same verdicts, however they are cut up."""

    def __init__(
        self,
        config: StationConfig,
        state: State | None = None,
        *,
        replacements: Sequence[Replacement] = (),
        forget: Collection[str] = (),
        label_delay: int = 0,
    ) -> None:
        """Carry on from `state`, which may come from another config of the same station.

        A sensor starts afresh if it is new or has another kind or unit. Its model also does if its
        formula has changed, or if it is named in `forget`.
        """
        saved, calibrations = state or {"sensors": {}, "calibrations": {}}, config.calibrations
        same = {n for n in config.names if saved["sensors"].get(n) == config.signature(n)[:2]}
        changed = {n for n in same if saved["calibrations"].get(n) != calibrations.get(n)}
        afresh = config.derived_from({*forget, *changed})
        self.config = config
        self._columns: dict[str, int] = {name: at for at, name in enumerate(config.names)}
        responses = set(config.responses)
        self._is_response: list[bool] = [name in responses for name in config.names]
        self._screen = Screen(config)
        self._timeline = Timeline(config.names, config.loads)
        self.derivation = Derivation(config)
        self._modelling = Modelling(config, saved.get("model"), afresh, replacements, label_delay)
        self._limits = [Limits(sensor.limits) for sensor in config.sensors.values()]
        self._health = [Health(sensor) for sensor in config.sensors.values()]
        self._coverage = Coverage(config)
        self.alarms = Alarms(config)
        self._p_alert = nan
        """Of the latest verdict that was about more than the loads."""
        if state:
            self._restore(state, same, afresh)

    def _restore(self, state: State, same: set[str], afresh: set[str]) -> None:
        kept, withheld = same - afresh, self.config.dependents(afresh)
        self._timeline.restore(state["timeline"], same)
        self.derivation.restore(state["derivation"], kept)
        self._coverage.restore(state["coverage"], kept)
        self.alarms.restore(state["alarms"], self.watermark)
        for name, column in self._columns.items():
            health = self._health[column]
            if name in same:
                health.restore(state["health"][name])
            if name in withheld:
                health.withhold()
            if name in kept:
                self._limits[column].restore(state["limits"].get(name, {}))
            if self._is_response[column] and health.newest.why & Why.JUDGED:
                self._p_alert = nan if state["p_alert"] is None else state["p_alert"]

    def state(self) -> State:
        columns = self._columns.items()
        return {
            "sensors": {name: self.config.signature(name)[:2] for name in self._columns},
            "calibrations": self.config.calibrations,
            "timeline": self._timeline.state(),
            "derivation": self.derivation.state(),
            "model": self._modelling.state(),
            "limits": {name: self._limits[column].state() for name, column in columns},
            "health": {name: self._health[column].state() for name, column in columns},
            "coverage": self._coverage.state(),
            "alarms": self.alarms.state(),
            "p_alert": finite(self._p_alert),
        }

    def process(
        self,
        block: Block,
        received: int | Times,
        known: Judgement | None = None,
        past: Past | None = None,
    ) -> Verdicts:
        """Judge each reading, then learn it if it is labelled. `received` is the wall clock.

        A `known` judgement stands in for the detector, which then learns nothing. `past` has the
        stored readings that the block `lacks`. With no store behind it, a station forgets none.
        """
        table = Table(block, received, self._screen)
        if past is not None:
            self.derivation.recall(past)
        for reading in table.readings:
            self._timeline.update(reading)
            self.derivation.update(reading)
        if past is not None:
            self.derivation.forget(self.watermark)

        timing = table.timing()
        table.note_judgement(known or self._modelling.process(table.evidence(), timing, block))

        for reading in table.readings:
            self._check_coverage(reading)
            self._check_limits(reading)
            self._follow_health(reading)
            self._move_alarms(reading, table)
        return table.verdicts(self.config, timing, self.alarms)

    def _check_coverage(self, reading: Reading) -> None:
        if not self._coverage.update(reading) and reading.status == NORMAL:
            reading.status, reading.p_alert = UNKNOWN, nan

    def _check_limits(self, reading: Reading) -> None:
        for value in reading.values:
            self._limits[value.column].update(value)
            if value.why & ACTION and (value.in_verdict or self.alarms.lacks(value, ACTION)):
                reading.status = ALERT
                if not value.in_verdict:
                    show_breach(reading, value)

    def _follow_health(self, reading: Reading) -> None:
        for value in reading.values:
            self._health[value.column].update(value, reading)
            if value.current and value.in_verdict and self._is_response[value.column]:
                self._p_alert = reading.p_alert

    def _move_alarms(self, reading: Reading, table: Table) -> None:
        changes: list[Change] = []
        for value in reading.values:
            if self.alarms.concerns(value):
                changes += self._alarm_by(value, reading, table)
        if changes:
            table.note_changes(changes, self.alarms)
        reading.alarm = self.alarms.is_on

    def _alarm_by(self, value: Value, reading: Reading, table: Table) -> list[Change]:
        def describe(cause: str) -> Entry:
            about = self._describe(value, reading)
            if cause == "trend":
                change, rate = table.trend(reading.row, value.column)
                about |= {"change": finite(change), "rate": finite(rate)}
            return about

        slow = value.why & Why.DEVIATES != 0 and self._health[value.column].is_slow()
        return self.alarms.update(value, slow, describe, reading.row)

    def _describe(self, value: Value, reading: Reading | None = None) -> Entry:
        """What to record with an alarm that this value raises."""
        explained_by = self.config.sensors[self.config.names[value.column]].explained_by
        loads = {name: self._health[self._columns[name]].stuck.number for name in explained_by}
        for other in reading.values if reading else []:
            name = self.config.names[other.column]
            if name in loads and other.in_verdict and not isnan(other.shown()):
                loads[name] = other.number
        formula = self.derivation.formulas.get(value.column)
        stale = formula.stale_inputs(value.time) if formula else []
        return {
            "value": finite(value.shown()),
            "expected": finite(value.expected),
            "p_alert": finite(reading.p_alert) if reading else None,
            "loads": {name: finite(number) for name, number in loads.items()},
        } | ({"stale_inputs": stale} if stale else {})

    def check_overdue(self, now: int) -> list[Change]:
        """Hold to their limits the scans that have waited too long for an input of their formula.

        Only the alarms change, so a store need keep no more than those.
        """
        return self.raise_alarms(self._overdue(now))

    def has_overdue(self, now: int) -> bool:
        """Whether `check_overdue` would find something new."""
        return any(self.alarms.lacks(value, ALARMING) for value in self._overdue(now))

    def _overdue(self, now: int) -> list[Value]:
        found = []
        for formula in self.derivation.formulas.values():
            value = formula.overdue(now)
            if value is not None:
                self._limits[value.column].check(value)
                found.append(value)
        return found

    def raise_alarms(self, breaches: list[Value]) -> list[Change]:
        """For values that no reading brings, and that are marked with the limits they break."""
        return [change for value in breaches for change in self._alarm_alone(value)]

    def _alarm_alone(self, value: Value) -> list[Change]:
        return self.alarms.update(value, False, lambda _: self._describe(value))

    def adopt(self, twin: Station, amended: Collection[str]) -> list[Change]:
        """Take over from a twin that has run through the same readings, as they now stand.

        The alarms stay as they were given, but for those of the `amended` sensors.
        """
        self._timeline, self.derivation = twin._timeline, twin.derivation
        self._modelling, self._p_alert = twin._modelling, twin._p_alert
        self._limits, self._coverage = twin._limits, twin._coverage
        for ours, theirs in zip(self._health, twin._health, strict=True):
            ours.adopt(theirs)
        return self.alarms.adopt(twin.alarms, amended)

    @property
    def detector(self) -> Detector:
        return self._modelling.detector

    @property
    def watermark(self) -> int:
        """The newest time that is believed."""
        return self._timeline.watermark

    @property
    def latest(self) -> int:
        """The watermark, or a newer time that has yet to be confirmed."""
        return self._timeline.latest

    def lacks(self, block: Block) -> list[tuple[int, int]]:
        """The spans of time around which its formulas need stored readings for this block."""
        return self.derivation.lacks(self._timeline.less_unset(block.time), self.watermark)

    def raw(self, block: Block) -> Block:
        """The block less the values that formulas are to give."""
        return block._replace(values=self._screen.raw(block.values))

    def repeats_a_lesson(self, block: Block) -> Mask:
        return self._modelling.repeats_a_lesson(block)

    def end_history(self) -> None:
        for health in self._health:
            health.backdate()

    def view(self, now: int) -> dict[str, Any]:
        """The station's steady status and its alarms, as they are announced."""
        condition = Condition(self.config, self._health, now)
        return self._status(condition) | {"faults": condition.faults()} | self.alarms.view()

    def summary(self, now: int) -> dict[str, Any]:
        """The view, with each sensor's latest value and fault. Times are nanoseconds."""
        condition = Condition(self.config, self._health, now)
        watched, sensors = self.detector.performance(), condition.sensors(self._overdue(now))
        for name, sensor in sensors.items():
            figures = watched.get(name, [nan] * len(Performance._fields))
            sensor.update(zip(Performance._fields, map(finite, figures), strict=True))
        learned = dict(zip(STATUS_NAMES, self.detector.learned, strict=False))
        rest = {"p_alert": finite(self._p_alert), "learned": learned, "sensors": sensors}
        return self._status(condition) | self.alarms.view() | rest

    def _status(self, condition: Condition) -> dict[str, Any]:
        about = {"description": self.config.description} if self.config.description else {}
        alert = self.alarms.level(shelved_too=True) == "action"
        return about | condition.status(self._coverage, self._timeline.clock, alert)
