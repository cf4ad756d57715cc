"""The steps of a formula. Each takes its inputs' values in order of arrival.

In and out, NaN is no reading and NO_VALUE a reading that has no value. Results depend on the rows
alone, to the last bit, and never on how they are cut into blocks.
"""

from abc import ABC, abstractmethod
from itertools import pairwise

import numpy as np
from simpleeval import SimpleEval

from streamnb.config import FUNCTIONS, OPERATORS, Step
from streamnb.readings.block import BACKLOG, LIVE, NEVER, NO_VALUE, Floats, State, Times, Timing
from streamnb.readings.values import MAX_VALUE
from streamnb.station.stand_ins import NOTHING, ONE_SCAN, stand_in

UNDEFINED = -np.inf
"""A result that arithmetic cannot give, as of a division by zero."""
MAX_IN_WINDOW = 600_000
"""Values, which are held in memory: over a year of minutes."""


class Operation(ABC):
    """`memory` is all that it remembers, and is replaced rather than changed."""

    memory: State

    @abstractmethod
    def advance(self, inputs: list[Floats], timing: Timing) -> Floats: ...


class Arithmetic(Operation):
    """Gives a value with each value of its first input, taking the others' nearest in time.

    Another input brings a value too if it follows within one scan, or the first's own `max_age`.
    So a barometer cannot make hourly readings of a standpipe that is dipped once a month.
    """

    def __init__(self, step: Step, max_ages: list[int | None]) -> None:
        self._step, self._max_ages = step, [max_ages[0] or ONE_SCAN, *max_ages[1:]]
        self.memory = dict.fromkeys(step.inputs if len(step.inputs) > 1 else (), NOTHING)
        self._evaluator = SimpleEval(OPERATORS, FUNCTIONS)

    def advance(self, inputs: list[Floats], timing: Timing) -> Floats:
        return self.evaluate(self.align(inputs, timing))

    def align(self, inputs: list[Floats], timing: Timing) -> list[Floats]:
        """The inputs, with stand-ins in the rows that have some but not all."""
        if len(inputs) == 1:
            return inputs
        absent, aligned, memory = np.isnan(np.array(inputs)), [], {}
        incomplete = np.asarray(absent.any(axis=0) & ~absent.all(axis=0))
        for name, values, age in zip(self._step.inputs, inputs, self._max_ages, strict=True):
            filled, memory[name] = stand_in(self.memory[name], values, timing.time, incomplete, age)
            aligned.append(filled)
        self.memory = memory
        return aligned

    def evaluate(self, inputs: list[Floats]) -> Floats:
        self._evaluator.names = dict(zip(self._step.inputs, inputs, strict=True))
        result = self._evaluator.eval("", self._step.tree)
        result = np.where(np.abs(result) <= MAX_VALUE, result, UNDEFINED)
        lacking = np.where(np.isnan(inputs[0]), np.nan, NO_VALUE)
        return np.where(np.isfinite(np.array(inputs)).all(axis=0), result, lacking)


class Increase(Operation):
    """The rise of a counter since its previous value. After a reset, it is the new value.

    A rise is counted once. So a backlog gives none where the live values have spanned it, and
    only one from before their start is followed, by itself.
    """

    def __init__(self) -> None:
        self.memory: State = {"live": (NEVER, np.nan), "backlog": (NEVER, np.nan), "start": None}

    def advance(self, inputs: list[Floats], timing: Timing) -> Floats:
        (counter,), memory = inputs, self.memory.copy()
        result = np.where(np.isinf(counter), NO_VALUE, np.nan)
        late, valid = timing.lane == BACKLOG, np.isfinite(counter)
        live, early = valid & ~late, valid & late
        if memory["start"] is not None:
            early &= timing.time < memory["start"]
        elif live.any():
            start = memory["start"] = int(timing.time[first := live.argmax()])
            early[first:] &= timing.time[first:] < start
        for lane, rows in (("live", live), ("backlog", early)):
            if rows.any():
                times = np.append(memory[lane][0], timing.time[rows])
                values = np.append(memory[lane][1], counter[rows])
                rise = np.diff(values)
                # A lower value from an earlier time is no reset.
                reset = np.where(np.diff(times) > 0, values[1:], np.nan)
                result[rows] = np.where(rise < 0, reset, rise)
                memory[lane] = int(times[-1]), float(values[-1])
        self.memory = memory
        return result


class Window(Operation):
    """The sum or the mean over (t - window, t] of the values that have arrived.

    Running sums start afresh in each period of the window's length, so that rounding, and the
    shadow of one wild value, pass with the window. A window is the end of one period and the
    start of the next (van Herk, 1992).
    """

    def __init__(self, step: Step) -> None:
        self._length, self._mean = step.window, step.operation == "mean_over"
        self.memory = {"times": np.empty(0, np.int64), "values": np.empty(0)}

    def advance(self, inputs: list[Floats], timing: Timing) -> Floats:
        (values,) = inputs
        result, (rows,) = (
            np.where(np.isinf(values), NO_VALUE, np.nan),
            np.isfinite(values).nonzero(),
        )
        time, lane = timing.time[rows], timing.lane[rows]
        breaks = ((time[1:] < time[:-1]) | (lane[1:] != lane[:-1])).nonzero()[0] + 1
        for start, stop in pairwise([0, *breaks.tolist(), len(rows)] if len(rows) else []):
            run = rows[start:stop]
            result[run] = self._run(time[start:stop], values[run], lane[start] == LIVE)
        return result

    def _run(self, time: Times, new: Floats, live: bool) -> Floats:
        """Take in values that are in order of time."""
        places = self.memory["times"].searchsorted(time, "right")
        times = np.insert(self.memory["times"], places, time)
        values = np.insert(self.memory["values"], places, new)
        last, first = (
            places + np.arange(len(time)),
            times.searchsorted(time - self._length, "right"),
        )
        periods = np.split(values, np.diff(times // self._length).nonzero()[0] + 1)
        since_start = np.concatenate([period.cumsum() for period in periods])
        until_end = np.concatenate([period[::-1].cumsum()[::-1] for period in periods])
        straddles = times[first] // self._length < time // self._length
        total, count = (
            since_start[last] + np.where(straddles, until_end[first], 0.0),
            last - first + 1,
        )
        # Only a time that is believed may push values out.
        kept = max(first[-1] if live else 0, len(times) - 2 * MAX_IN_WINDOW)
        self.memory = {"times": times[kept:], "values": values[kept:]}
        result: Floats = np.where(
            count > MAX_IN_WINDOW, UNDEFINED, total / count if self._mean else total
        )
        return result
