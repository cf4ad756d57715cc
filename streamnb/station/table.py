"""From a block to single readings, and from those back to a block's verdicts."""

from collections import deque
from typing import Any, Final

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import Block, Judgement, Times, Timing, Why
from streamnb.station.alarm import Entry
from streamnb.station.alarms import ALARMING, Alarms
from streamnb.station.reading import ACTION, Reading, Value
from streamnb.station.screen import Screen
from streamnb.station.verdicts import Change, Verdicts

_CLEARED: Final = 1.5
"""The model's deadband: only a value within this many sigmas counts towards ending an alarm."""
_MOST_VIEWS: Final = 100
"""States of all the alarms to keep from one block, as a flood of changes would fill the memory."""


class Table:
    """One block on its way through a station."""

    def __init__(self, block: Block, received: int | Times, screen: Screen) -> None:
        given = screen.raw(block.values)
        self._block, self._values = block, screen.measured(given)
        self._width: int = given.shape[1]
        present = ~np.isnan(given)
        self._why = block.conflict * np.uint32(Why.CONFLICT)
        self._why[present & np.isnan(self._values)] |= Why.NO_VALUE
        self._why[screen.impossible(self._values)] |= Why.OUT_OF_RANGE
        arrivals = np.full(len(given), received)
        self.readings = _readings(block.time.tolist(), arrivals.tolist(), block.label.tolist())
        rows, columns = present.nonzero()
        cells = rows, columns, self._values[present], self._why[present]
        _add_values(self.readings, *(each.tolist() for each in cells))
        self._changes: list[Change] = []
        self._listings: deque[tuple[int, list[Entry]]] = deque(maxlen=_MOST_VIEWS)

    def timing(self) -> Timing:
        return Timing(
            np.array([reading.time for reading in self.readings], np.int64),
            np.array([reading.clock for reading in self.readings], np.int64),
            np.array([reading.lane for reading in self.readings], np.int8),
        )

    def evidence(self) -> Block:
        """The block with its derived values, less the values that are no evidence."""
        values = np.where(self._why & Why.OUT_OF_RANGE, np.nan, self._values)
        values = np.asfortranarray(values)
        places: list[int] = []
        numbers: list[float] = []
        for reading in self.readings:
            for value in reading.values:
                if value.why & Why.DERIVED and value.in_verdict and value.is_evidence():
                    places.append(value.column * len(self.readings) + reading.row)
                    numbers.append(value.number)
        values.T.put(places, numbers)
        label = np.array([reading.label for reading in self.readings], np.int8)
        return self._block._replace(values=values, label=label)

    def note_judgement(self, judgement: Judgement) -> None:
        """Write the model's findings on the readings and their values."""
        self._judgement = judgement
        self._why |= judgement.why & Why.OF_MODEL
        statuses: list[int] = judgement.status.tolist()
        p_alerts: list[float] = judgement.p_alert.tolist()
        found: list[int] = (judgement.why & Why.OF_MODEL).ravel().tolist()
        expected: list[float] = judgement.expected.ravel().tolist()
        sigma: list[float] = judgement.sigma.ravel().tolist()
        for reading in self.readings:
            reading.status, reading.p_alert = statuses[reading.row], p_alerts[reading.row]
            for value in reading.values:
                if value.in_verdict:
                    cell = reading.row * self._width + value.column
                    value.why |= found[cell]
                    value.expected, value.sigma = expected[cell], sigma[cell]
                    if abs(value.number - value.expected) > _CLEARED * value.sigma:
                        value.near |= Why.DEVIATES

    def trend(self, row: int, column: int) -> tuple[float, float]:
        """A sensor's irreversible change, and its rate."""
        return float(self._judgement.change[row, column]), float(self._judgement.rate[row, column])

    def note_changes(self, changes: list[Change], alarms: Alarms) -> None:
        """Those of one reading."""
        self._changes += changes
        self._listings.append((len(self._changes) - 1, alarms.listed()))

    def verdicts(self, config: StationConfig, timing: Timing, alarms: Alarms) -> Verdicts:
        self._write_values()
        for place, listed in self._listings:
            self._changes[place] = self._changes[place]._replace(view=alarms.view(listed))
        readings = self.readings
        return Verdicts(
            config,
            self._block._replace(values=self._values),
            timing,
            np.array([reading.late for reading in readings], bool),
            np.array([reading.status for reading in readings], np.int8),
            np.array([reading.p_alert for reading in readings], np.float64),
            np.array([reading.alarm for reading in readings], bool),
            self._judgement.expected,
            self._judgement.sigma,
            self._why,
            self._judgement.change,
            self._changes,
            [reading.gap for reading in readings if reading.gap],
        )

    def _write_values(self) -> None:
        places: list[int] = []
        numbers: list[float] = []
        findings: list[int] = []
        for reading in self.readings:
            for value in reading.values:
                if value.in_verdict and value.why & (ALARMING | Why.STUCK | Why.DERIVED):
                    places.append(reading.row * self._width + value.column)
                    numbers.append(value.shown())
                    findings.append(value.why & ~Why.UNCHECKED)
        if places:
            self._values.put(places, numbers)
            self._why.put(places, self._why.take(places) | np.array(findings, np.uint32))


def show_breach(reading: Reading, breach: Value) -> None:
    """A derived value that newly breaks an action limit takes its sensor's place in the verdict,
    unless that is taken by a value that was given, or has a finding of its own.
    """
    for value in reading.values:
        if value.in_verdict and value.column == breach.column:
            if value.why & (ACTION | Why.DEVIATES) or not value.why & Why.DERIVED:
                return
            value.in_verdict = False
    breach.in_verdict = True


def _readings(times: list[int], arrivals: list[int], labels: list[int]) -> list[Reading]:
    return [Reading(row, times[row], arrivals[row], labels[row]) for row in range(len(times))]


def _add_values(readings: list[Reading], *cells: list[Any]) -> None:
    rows, columns, numbers, findings = cells
    for cell in range(len(rows)):
        reading: Reading = readings[rows[cell]]
        value = Value(
            columns[cell], numbers[cell], findings[cell], reading.stamped, reading.received
        )
        reading.values.append(value)
