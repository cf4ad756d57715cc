"""What a report shows, gathered from a stream of verdicts in bounded memory."""

import heapq
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import Floats, Why
from streamnb.readings.columns import hold
from streamnb.reports.pages import steps_for
from streamnb.reports.scores import Piece, Run, Scores
from streamnb.reports.traces import ALERTING, Traces, step_for
from streamnb.station import CAUSES, Change, Verdicts, finite

MAX_ROWS = 300
MAX_CAUSES = 4
_ROWS_A_STEP = 5
"""Thinning leaves three, and is done again when there are this many."""
_ALARMING = {cause for bit, cause in CAUSES.items() if bit & ALERTING}


@dataclass(slots=True)
class Cause:
    """A cause of an alarm, with its sensor's reading when it began."""

    sensor: str
    cause: str
    value: object
    expected: float
    sigmas: float | None


@dataclass(slots=True)
class Entry:
    run: Run
    causes: dict[tuple[str, str], Cause] = field(default_factory=dict)
    more: bool = False


class Log:
    """The MAX_ROWS longest runs of one kind, and the one that is still open."""

    def __init__(self) -> None:
        self._entries: dict[int, Entry] = {}

    def note(self, piece: Piece) -> Entry:
        if piece.run.number not in self._entries:
            if len(self._entries) > 2 * MAX_ROWS:
                self._entries = {entry.run.number: entry for entry in self.entries()}
            self._entries[piece.run.number] = Entry(piece.run)
        return self._entries[piece.run.number]

    def entries(self) -> list[Entry]:
        longest = heapq.nlargest(MAX_ROWS, self._entries.values(), lambda entry: entry.run.readings)
        return sorted(longest, key=lambda entry: entry.run.number)


class Evidence:
    def __init__(self, config: StationConfig) -> None:
        self.config = config
        self.alarms, self.events = Log(), Log()
        self.alarmed: set[str] = set()
        """The sensors that were a cause of some alarm or trend."""
        self.trends: list[dict[str, Any]] = []
        """The first MAX_ROWS trend alarms."""
        self.trend_count = 0
        self._open_trends: dict[str, dict[str, Any]] = {}
        self._column = {name: column for column, name in enumerate(config.names)}
        self._latest = np.full(len(config.names), np.nan)
        self._parts: list[Traces] = []

    def add(self, verdicts: Verdicts, scores: Scores) -> None:
        """Take in the verdicts that `scores` has just scored."""
        self._trace(verdicts)
        for piece in scores.events.pieces:
            self.events.note(piece)
        self._note_alarms(verdicts, scores.alarms.pieces, verdicts.sigmas)
        for change in verdicts.changes:
            if change.cause == "trend":
                self._note_trend(change)

    def _trace(self, verdicts: Verdicts) -> None:
        values, count = verdicts.block.values, len(self._column)
        time = verdicts.timing.time
        step = self._step(int(time.min()), int(time.max()))
        self._parts.append(Traces.of(verdicts, time, values, step, self._latest))
        if sum(len(part.time) for part in self._parts) > _ROWS_A_STEP * steps_for(count):
            self._parts = [self.traces()]
        possible = np.where(verdicts.why & Why.OUT_OF_RANGE, np.nan, values)
        self._latest = hold(self._latest, possible)[-1].copy()

    def _step(self, *times: int) -> int:
        ends = [*times, *(end for part in self._parts for end in part.span)]
        return step_for(min(ends), max(ends), steps_for(len(self._column)))

    def traces(self) -> Traces:
        """Of all the verdicts so far, which are at least one."""
        return Traces.join(self._parts, self._step())

    def _note_trend(self, change: Change) -> None:
        if not change.active:
            self._open_trends.pop(change.sensor)["ended"] = change.entry["ended"]
            return
        self.alarmed.add(change.sensor)
        self.trend_count += 1
        self._open_trends[change.sensor] = trend = dict(change.entry)
        if len(self.trends) < MAX_ROWS:
            self.trends.append(trend)

    def _note_alarms(self, verdicts: Verdicts, pieces: list[Piece], sigmas: Floats) -> None:
        begun = [c for c in verdicts.changes if c.active and c.cause in _ALARMING]
        begun.sort(key=lambda change: -change.row)
        for piece in pieces:
            entry = self.alarms.note(piece)
            while begun and begun[-1].row < piece.rows.stop:
                row, sensor, cause = begun.pop()[:3]
                if row not in piece.rows or (sensor, cause) in entry.causes:
                    continue
                self.alarmed.add(sensor)
                if len(entry.causes) == MAX_CAUSES:
                    entry.more = True
                    continue
                at = row, self._column[sensor]
                value = (verdicts.block.extras[row] or {}).get(sensor, verdicts.block.values[at])
                entry.causes[sensor, cause] = Cause(
                    sensor, cause, value, verdicts.expected[at], finite(sigmas[at])
                )
