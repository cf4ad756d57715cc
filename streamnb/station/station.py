"""One station: its readings in, its verdicts and alarms out."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.detector import Detector
from streamnb.readings.block import (
    ALERT,
    BACKLOG,
    LEAP,
    NEVER,
    NORMAL,
    STATUS_NAMES,
    UNKNOWN,
    UNLABELLED,
    Block,
    Judgement,
    Mask,
    Performance,
    State,
    Times,
    Why,
)
from streamnb.readings.units import SECOND
from streamnb.station.alarms import Alarms
from streamnb.station.coverage import Coverage
from streamnb.station.debounce import Findings
from streamnb.station.derivation import Derivation
from streamnb.station.health import Health
from streamnb.station.limits import ACTION, LimitCheck
from streamnb.station.modelling import Modelling, Replacement
from streamnb.station.screen import Screen
from streamnb.station.timeline import Timeline
from streamnb.station.verdicts import Change, Verdicts, finite

_CLEARED = 1.5
"""The model's deadband: only a value within this many sigmas counts towards ending an alarm."""
_UNKNOWN_BECAUSE = ("record_load", "stale_load", "warming_up", "not_measured")
"""In order of weight."""
_DEAD = ("silent", "no_value", "out_of_range", "missing_input", "undefined")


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
        self.timeline = Timeline(config.names)
        self.screen = Screen(config)
        self.derivation = Derivation(config)
        self.modelling = Modelling(config, saved.get("model"), afresh, replacements, label_delay)
        self.limits = LimitCheck(config)
        self.alarms = Alarms(config)
        self.health = Health(config)
        self.coverage = Coverage(config)
        self.p_alert: float | None = None
        """Of the latest verdict that was about more than the loads."""
        self._columns = {name: column for column, name in enumerate(config.names)}
        self._responses = np.array([name in config.responses for name in config.names])
        if state:
            self.timeline.restore(state["timeline"], same)
            self.health.restore(state["health"], same)
            self.health.withhold(config.dependents(afresh))
            self.derivation.restore(state["derivation"], same - afresh)
            self.limits.restore(state["limits"], same - afresh)
            self.coverage.restore(state["coverage"], same - afresh)
            self.alarms.restore(state["alarms"], self.watermark)
            if self.health.judged[self._responses].any():
                self.p_alert = state["p_alert"]

    def state(self) -> State:
        parts = ("timeline", "health", "derivation", "limits", "coverage", "alarms")
        return {part: getattr(self, part).state() for part in parts} | {
            "sensors": {name: self.config.signature(name)[:2] for name in self.config.names},
            "calibrations": self.config.calibrations,
            "model": self.modelling.state(),
            "p_alert": self.p_alert,
        }

    def adopt(self, twin: Station, amended: Collection[str]) -> list[Change]:
        """Take over from a twin that has run through the same readings, as they now stand.

        The alarms stay as they were given, but for those of the `amended` sensors.
        """
        self.timeline, self.derivation, self.modelling = (
            twin.timeline,
            twin.derivation,
            twin.modelling,
        )
        self.limits, self.coverage, self.p_alert = twin.limits, twin.coverage, twin.p_alert
        self.health.adopt(twin.health)
        return self.alarms.adopt(twin.alarms, amended, self.watermark)

    @property
    def detector(self) -> Detector:
        return self.modelling.detector

    @property
    def watermark(self) -> int:
        """The newest time that is believed."""
        return self.timeline.watermark

    @property
    def latest(self) -> int:
        """The watermark, or a newer time that has yet to be confirmed."""
        return self.timeline.latest

    @property
    def refits(self) -> int:
        """How often the model has learned since it was loaded."""
        return self.detector.refits

    def raw(self, block: Block) -> Block:
        """The block less the values that formulas are to give."""
        return block._replace(values=self.derivation.raw(block.values))

    def end_history(self) -> None:
        self.health.backdate()

    def process(
        self,
        block: Block,
        received: int | Times,
        known: Judgement | None = None,
    ) -> Verdicts:
        """Judge each reading, then learn it if it is labelled. `received` is the wall clock.

        A `known` judgement stands in for the detector, which then learns nothing.
        """
        arrivals = np.full(len(block.time), received)
        given = np.asfortranarray(self.derivation.raw(block.values))
        present = ~np.isnan(given)
        timing, order = self.timeline.place(block.time, present, arrivals)
        measured, origin = self.derivation.advance(given, timing)
        block, coded = block._replace(values=measured), present & np.isnan(measured)
        if self.config.formulas:
            present = present | (origin > 0)
            late, wrong_clock = (self.derivation.inherit(marks) & present for marks in order[:2])
            order = order._replace(late=late, wrong_clock=wrong_clock)
        current = present & ~(order.late & (timing.lane == BACKLOG)[:, None])
        impossible = self.screen.impossible(block.values) | (origin & Why.OUT_OF_RANGE > 0)
        values = np.where(impossible, np.nan, block.values)
        status, p_alert, expected, sigma, why, change, rate = known or self.modelling.process(
            self._without_second_lessons(block._replace(values=values)), timing
        )

        broken, near = self.limits.check(block, impossible, order.late)
        near |= (np.abs(values - expected) > _CLEARED * sigma) * np.uint16(Why.DEVIATES)
        why = why | origin | broken | impossible * np.uint16(Why.OUT_OF_RANGE)
        why |= coded * np.uint16(Why.NO_VALUE)
        why |= block.conflict * np.uint16(Why.CONFLICT)
        held, stuck = self.health.follow(block, current)
        why |= stuck * np.uint16(Why.STUCK)
        judged = why & Why.JUDGED > 0
        covered = self.coverage.advance(timing.clock, current, judged)
        blind = (status == NORMAL) & ~covered & ~judged[:, self.coverage.columns].any(axis=1)
        status, p_alert = np.where(blind, UNKNOWN, status), np.where(blind, np.nan, p_alert)
        status = np.where((broken & ACTION).any(axis=1), ALERT, status)
        judgement = Judgement(status, p_alert, expected, sigma, why, change, rate)

        slow = self.health.slow(block, current, why & Why.DEVIATES > 0)
        self.health.update(block, present, current, judgement, arrivals)
        self.health.note_clocks(present, order.wrong_clock, block.conflict)
        if len(rows := (current & self._responses).any(axis=1).nonzero()[0]):
            self.p_alert = finite(p_alert[rows[-1]])

        def inputs(row: int, column: int, cause: str) -> dict[str, Any]:
            loads = self.config.sensors[self.config.names[column]].explained_by
            latest = np.where(np.isnan(block.values[row]), held[row], block.values[row])
            trend = {"change": finite(change[row, column]), "rate": finite(rate[row, column])}
            return {
                "value": finite(block.values[row, column]),
                "expected": finite(expected[row, column]),
                "p_alert": finite(p_alert[row]),
                "loads": {load: finite(latest[self._columns[load]]) for load in loads},
            } | (trend if cause == "trend" else {})

        valid = ~np.isnan(values)
        findings = Findings(why, near, valid, order.late, slow, block.time, timing.time, arrivals)
        alarm, changes = self.alarms.update(findings, inputs)
        late = (order.late.any(axis=1) & (timing.lane != LEAP)) | (timing.lane == BACKLOG)
        overall, each = (late, status, p_alert, alarm), (expected, sigma, why, change)
        return Verdicts(self.config, block, timing, *overall, *each, changes, order.gaps)

    def repeats_a_lesson(self, block: Block) -> Mask:
        """The readings that tell nothing of a response but another value for a time it has had."""
        again = self.derivation.inherit(block.conflict)
        news = self._responses & ~again & ~np.isnan(block.values)
        return np.asarray(again.any(axis=1) & ~news.any(axis=1))

    def _without_second_lessons(self, block: Block) -> Block:
        """A sensor's time teaches once, so a value that conflicts is judged but not learned."""
        if not block.conflict.any():
            return block
        label = np.where(self.repeats_a_lesson(block), np.int8(UNLABELLED), block.label)
        # A load still explains the new values beside it.
        loads = np.array([name in self.config.loads for name in self.config.names])
        again = self.derivation.inherit(block.conflict) & ~loads
        return block._replace(label=label, untaught=block.untaught | again)

    def view(self, now: int) -> dict[str, Any]:
        """The station's steady status and its alarms, as they are announced."""
        return self._view(*self.health.report(now))

    def summary(self, now: int) -> dict[str, Any]:
        """The view, with each sensor's latest value and fault. Times are nanoseconds."""
        latest, faults = self.health.report(now)
        view = self._view(latest, faults)
        del view["faults"]
        watched, unknown = self.detector.performance(), [np.nan] * len(Performance._fields)
        columns = (latest[key].tolist() for key in ("value", "expected", "sigma", "time", "heard"))
        sensors = {
            name: {
                "description": sensor.description,
                "kind": sensor.kind,
                "unit": sensor.unit,
                "value": finite(value),
                "expected": finite(expected),
                "sigma": finite(sigma),
                "sigmas": finite((value - expected) / sigma) if sigma else None,
                "time": None if time == NEVER else time,
                "age_seconds": None if heard == NEVER else round((now - heard) / SECOND, 3),
                "fault": fault,
            }
            | dict(zip(Performance._fields, map(finite, watched.get(name, unknown)), strict=True))
            for (name, sensor), fault, value, expected, sigma, time, heard in zip(
                self.config.sensors.items(), faults, *columns, strict=True
            )
        }
        learned = dict(zip(STATUS_NAMES, self.detector.learned, strict=False))
        return view | {"p_alert": self.p_alert, "learned": learned, "sensors": sensors}

    def _view(self, latest: dict[str, NDArray[Any]], faults: list[str | None]) -> dict[str, Any]:
        about = {"description": text} if (text := self.config.description) else {}
        return about | self._condition(latest, faults) | self.alarms.view()

    def _condition(
        self, latest: dict[str, NDArray[Any]], faults: list[str | None]
    ) -> dict[str, Any]:
        """The status, why it is unknown if it is, and the sensors behind that."""
        heard = self._responses & self.health.due & (latest["heard"] != NEVER)
        watched = [fault for fault, counts in zip(faults, heard, strict=True) if counts]
        alive = np.array([fault not in _DEAD for fault in faults])
        unjudged = self._unjudged(latest["why"].tolist(), heard & alive)
        vouches = alive & (latest["why"] & Why.STUCK == 0)
        instruments = self.coverage.watched(self.timeline.clock) & vouches[self.coverage.columns]
        if not instruments.any():
            unjudged = dict.fromkeys(self.coverage.names, "not_measured") | unjudged
        alert = self.alarms.level(shelved_too=True) == "action"
        reason = next((cause for cause in _UNKNOWN_BECAUSE if cause in unjudged.values()), None)
        if watched and all(fault == "silent" for fault in watched):
            reason = "silent"
        elif alert:
            reason = None
        elif (latest["heard"] == NEVER).all():
            reason = "no_readings"
        return {
            "status": "unknown" if reason else "alert" if alert else "normal",
            "reason": reason,
            "unjudged": unjudged,
            "faults": {n: f for n, f in zip(self.config.names, faults, strict=True) if f},
        }

    def _unjudged(self, why: list[int], reporting: Mask) -> dict[str, str]:
        """The `reporting` gauges whose latest value the model could not vouch for, and why."""
        found = {}
        records = {name for name in self.config.loads if why[self._columns[name]] & Why.RECORD_LOAD}
        for (name, sensor), bits, counts in zip(
            self.config.sensors.items(), why, reporting.tolist(), strict=True
        ):
            if not counts or sensor.kind != "gauge":
                continue
            if not bits & Why.JUDGED:
                found[name] = "warming_up" if bits & Why.WARMING_UP else "stale_load"
            elif not records.isdisjoint(sensor.explained_by):
                found[name] = "record_load"
        return found
