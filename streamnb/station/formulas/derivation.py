"""All of a station's formulas, and the part of their inputs' past that is held in memory.

That memory is only a cache. Whoever has the stored readings asks what a block `lacks`, and hands
that over as a Past. The results are then the same as if nothing had ever been forgotten.
"""

from collections.abc import Collection
from math import inf
from typing import Final

import numpy as np

from streamnb.config import StationConfig, Step
from streamnb.readings.block import NEVER, Floats, State, Times, Why
from streamnb.readings.times import LATEST
from streamnb.readings.units import DAY
from streamnb.station.formulas.formula import Formula
from streamnb.station.formulas.joining import Arithmetic, First, Joining
from streamnb.station.formulas.operation import Operation
from streamnb.station.formulas.over_time import Increase, OverWindow
from streamnb.station.formulas.past import Past
from streamnb.station.formulas.signal import (
    ABSENT,
    GOOD,
    MISSING,
    PEGGED,
    UNKNOWN_HORIZON,
    Signal,
)
from streamnb.station.reading import Reading, Value
from streamnb.station.screen import Screen

_SLACK: Final = 8
"""Beyond a window, this part of it is kept for values that come late."""
_MOST_SLACK: Final = 7 * DAY
_FORGET_EVERY: Final = 256
"""Readings."""


class Derivation:
    def __init__(self, config: StationConfig) -> None:
        self._config, self._screen = config, Screen(config)
        self._columns: dict[str, int] = {name: at for at, name in enumerate(config.names)}
        self.signals: dict[str, Signal] = {}
        self._readings = self._signal("\nreadings")
        """The times of all readings, if some window moves on by them."""
        self._has_windows = False
        self._taken: dict[int, Signal] = {}
        """By column: where the values that come in readings go."""
        self._steps: list[Operation] = []
        self._inputs: set[str] = set()
        self.last_steps: dict[str, Operation] = {}
        self._joins: dict[str, list[Joining]] = {}
        self.formulas: dict[int, Formula] = {}
        self.reach = 0
        """How far in time the windows and `max_age`s of one formula look, all told."""
        reaches: dict[str, int] = {}
        for name, steps in config.formulas.items():
            for step in steps:
                self._add_step(step, reaches)
            self._add_formula(name)
        self._complete_from = NEVER
        self._since_forgetting = 0

    def _signal(self, name: str) -> Signal:
        if name not in self.signals:
            sensor = self._config.sensors.get(name)
            self.signals[name] = Signal(name, (sensor and sensor.max_age) or 0)
        return self.signals[name]

    def _add_step(self, step: Step, reaches: dict[str, int]) -> None:
        for name in step.inputs:
            if name not in self.signals:
                self._taken[self._columns[name]] = self._signal(name)
        inputs = [self.signals[name] for name in step.inputs]
        operation = self._operation(step, inputs, self._signal(step.output))
        self._steps.append(operation)
        self._inputs.update(step.inputs)
        joins = [join for name in step.inputs for join in self._joins.get(name, [])]
        if isinstance(operation, Joining) and len(inputs) > 1:
            joins.append(operation)
        self._joins[step.output] = list(dict.fromkeys(joins))

        behind = max(reaches.get(each.name, 0) + each.max_age for each in inputs)
        reach = reaches[step.output] = step.window + behind
        self.reach = max(self.reach, reach)
        for signal in [*inputs, operation.output, self._readings]:
            signal.slack = max(signal.slack, min(reach // _SLACK, _MOST_SLACK))

    def _operation(self, step: Step, inputs: list[Signal], output: Signal) -> Operation:
        if step.operation == "arithmetic":
            return Arithmetic(step, inputs, output)
        if step.operation == "first":
            return First(inputs, output)
        if step.operation == "increase":
            return Increase(inputs, output)
        self._has_windows = True
        return OverWindow(step, inputs, output, self._readings)

    def _add_formula(self, name: str) -> None:
        config, column, last = self._config, self._columns[name], self._steps[-1]
        sensor, self.last_steps[name] = config.sensors[name], last
        last.given = self._taken[column] = self._signal(f"{name}\ngiven")
        last.low = -inf if sensor.range.low is None else sensor.range.low
        last.high = inf if sensor.range.high is None else sensor.range.high
        last.is_watched = sensor.limits.is_set or name in config.formula_inputs
        source = self._columns[config.sources[name][0]]
        self.formulas[column] = Formula(column, source, last.output, self._joins[name])

    def state(self) -> State:
        names = self._config.names
        return {
            "signals": {name: signal.state() for name, signal in self.signals.items()},
            "formulas": {names[column]: each.state() for column, each in self.formulas.items()},
            "apart": {x.output.name: list(x.apart) for x in self._steps if isinstance(x, Joining)},
        }

    def restore(self, state: State, kept: Collection[str]) -> None:
        """What is not `kept`, or was not saved, is in the store."""
        for name, signal in self.signals.items():
            sensor = name.split("\n")[0]
            if name in state["signals"] and (sensor in kept or not sensor):
                signal.restore(state["signals"][name])
            else:
                signal.horizon = UNKNOWN_HORIZON
        if not self._has_windows:
            self._readings.horizon = NEVER
        for column, formula in self.formulas.items():
            name = self._config.names[column]
            if name in kept and name in state["formulas"]:
                formula.restore(state["formulas"][name])
        for step in self._steps:
            apart = state["apart"].get(step.output.name, [])
            if isinstance(step, Joining) and len(apart) == len(step.apart):
                step.apart = list(apart)
        self._note_horizons()

    def update(self, reading: Reading) -> None:
        """Add to a reading the derived values that it brings."""
        if not self._steps:
            return
        taken: dict[int, Value] = {}
        for value in reading.values:
            signal = self._taken.get(value.column)
            if signal is not None:
                signal.put(reading.scan, (value.number, _quality(value)))
                taken[value.column] = value
        if self._has_windows:
            self._readings.put(reading.scan, (0.0, GOOD))
        for step in self._steps:
            step.update()
        for column, formula in self.formulas.items():
            formula.update(reading, taken.get(formula.source), column in taken)
        for signal in self.signals.values():
            if signal.changes:
                signal.settle()
        self._since_forgetting += 1

    def lacks(self, times: Times, now: int) -> list[tuple[int, int]]:
        """The spans of time around which stored readings are needed, for readings of `times`."""
        if not self._steps:
            return []
        old = times[times < self._complete_from]
        spans = self.spans(old) if len(old) else []
        return [*spans, (now, LATEST)] if self._complete_from >= UNKNOWN_HORIZON else spans

    def spans(self, times: Times) -> list[tuple[int, int]]:
        """The first and last of each cluster of times."""
        times = np.unique(times)
        clusters = np.split(times, np.flatnonzero(np.diff(times) > self.reach + DAY) + 1)
        return [(int(each[0]), int(each[-1])) for each in clusters]

    def columns(self) -> dict[int, bool]:
        """Those that a Past must have; and for each, whether its values around a span too."""
        looked_at = {x.inputs[0].name for x in self._steps if isinstance(x, Increase)}
        return {at: x.stands_in or x.name in looked_at for at, x in self._taken.items()}

    def recall(self, past: Past, with_last: bool = True) -> None:
        """Hold stored readings until the next `forget`, with the results that they give.

        Without the `last`, results that no step takes are left for `last_steps` to work out.
        """
        if not past.spans:
            return
        for column, signal in self._taken.items():
            _recall_values(signal, column, past, self._screen)
        if self._has_windows:
            _merge(self._readings, GOOD, past.time, np.zeros(len(past.time)))
        for step in self._steps:
            if with_last or step.output.name in self._inputs:
                _recall_results(step)
        first, last = past.spans[-1]
        for signal in self.signals.values():
            if signal.horizon == UNKNOWN_HORIZON and last == LATEST:
                signal.horizon = first - signal.window
        self._since_forgetting = _FORGET_EVERY

    def forget(self, now: int) -> None:
        if self._since_forgetting >= _FORGET_EVERY:
            self._since_forgetting = 0
            for signal in self.signals.values():
                signal.forget(now)
            self._note_horizons()

    def _note_horizons(self) -> None:
        lacking = [x.horizon + x.window for x in self.signals.values() if x.horizon != NEVER]
        self._complete_from = max(lacking, default=NEVER)

    @classmethod
    def of(cls, config: StationConfig, past: Past) -> Derivation:
        """One that holds just these stored readings."""
        derivation = cls(config)
        for signal in derivation.signals.values():
            signal.horizon = UNKNOWN_HORIZON
        derivation.recall(past, with_last=False)
        return derivation


def stored_signal(config: StationConfig, column: int, past: Past) -> Signal:
    """The stored scans of a measured sensor."""
    signal = Signal(config.names[column], 0)
    signal.horizon = UNKNOWN_HORIZON
    _recall_values(signal, column, past, Screen(config))
    return signal


def _recall_values(signal: Signal, column: int, past: Past, screen: Screen) -> None:
    """Of two values of one time, the later stands."""
    (rows,) = (~np.isnan(past.values[column])).nonzero()
    times, last = np.unique(past.time[rows][::-1], return_index=True)
    numbers = screen.measured(past.values[column][rows[::-1][last]], column)
    pegged = screen.impossible(numbers, column)
    qualities = np.where(np.isnan(numbers), MISSING, np.where(pegged, PEGGED, GOOD))
    for quality in np.unique(qualities).tolist():
        _merge(signal, quality, times[qualities == quality], numbers[qualities == quality])


def _quality(value: Value) -> int:
    if value.why & Why.NO_VALUE:
        return MISSING
    return PEGGED if value.why & Why.OUT_OF_RANGE else GOOD


def _merge(signal: Signal, quality: int, times: Times, numbers: Floats) -> None:
    forgotten = times < signal.horizon
    if forgotten.any():
        signal.series(quality).merge(times[forgotten], numbers[forgotten])
        signal.recount()


def _recall_results(step: Operation) -> None:
    output = step.output
    found: dict[int, dict[int, float]] = {}
    for time in step.all_scans(output.horizon - 1):
        if output.at(time)[1] == ABSENT:
            number, quality = step.result(time)
            if quality != ABSENT:
                found.setdefault(quality, {})[time] = number
    for quality, numbers in found.items():
        _merge(output, quality, np.array(list(numbers)), np.array(list(numbers.values())))
