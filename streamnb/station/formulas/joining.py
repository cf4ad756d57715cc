"""The steps that join inputs, which may come from several loggers: arithmetic and `first`."""

from math import isnan, nan
from typing import Final

from streamnb.config import Step
from streamnb.readings.series import MISSED
from streamnb.readings.units import HOUR, MINUTE
from streamnb.readings.values import MAX_VALUE
from streamnb.station.formulas.expression import OF_NUMBERS, function_of
from streamnb.station.formulas.operation import Operation, without_number
from streamnb.station.formulas.signal import (
    ABSENT,
    GOOD,
    MISSING,
    NEIGHBOURS,
    NOTHING,
    STALE,
    UNDEFINED,
    Sample,
    Signal,
)

ONE_ROUND: Final = HOUR
"""Values this close together may be of one round of hand readings."""
# What waits for an input that is due.
NOTHING_WAITS: Final = 0
MODEL_WAITS: Final = 1
ALL_WAIT: Final = 2


class Joining(Operation):
    def __init__(self, inputs: list[Signal], output: Signal) -> None:
        super().__init__(inputs, output)
        self.apart = [True] * len(inputs)
        """For each input, whether it last came in a message without the others."""
        self._leading = inputs
        """Those whose scans may be the result's."""
        for signal in inputs if len(inputs) > 1 else []:
            signal.stands_in = True

    def scans(self, first: int, last: int) -> list[int]:
        return sorted({time for signal in self._leading for time in signal.scans(first, last)})

    def affected(self) -> list[int]:
        main = self.inputs[0]
        if self._came_together():
            for index in range(len(self.inputs)):
                self.apart[index] = False
            return [main.newest]
        times: list[int] = []
        for index, signal in enumerate(self.inputs):
            if signal.changes:
                others = self.inputs[:1] if index else self.inputs[1:]
                self.apart[index] = not any(other.changes for other in others)
                times += signal.changes if signal in self._leading else []
                if index or len(self._leading) > 1:
                    times += self._scans_near_changes(signal)
        return times

    def _came_together(self) -> bool:
        """The usual case: each input has one more value, for this scan as it had for the last."""
        main = self.inputs[0]
        for signal in self.inputs:
            follows = signal.appended and len(signal.changes) == 1
            if not follows or signal.newest != main.newest or signal.previous != main.previous:
                return False
        return True

    def awaits(self, time: int) -> int:
        """What should wait, at one of its scans, for an input that has yet to come."""
        raise NotImplementedError

    def _due(self, time: int) -> list[int]:
        """The places of the inputs whose value for this scan has yet to come."""
        lacking = [at for at, each in enumerate(self.inputs) if each.at(time)[1] == ABSENT]
        for leader in self._leading if lacking else ():
            if leader.at(time)[1] != ABSENT:
                return [at for at in lacking if _is_due(self.inputs[at], time, leader)]
        return []


class Arithmetic(Joining):
    """A result for each scan of its first input, with the others' values nearest in time.

    So a barometer makes no hourly readings of a standpipe that is dipped once a month, unless the
    standpipe has a `max_age`.
    """

    def __init__(self, step: Step, inputs: list[Signal], output: Signal) -> None:
        super().__init__(inputs, output)
        self._function = function_of(step.tree, step.inputs, OF_NUMBERS)
        self._leading = inputs if inputs[0].max_age else inputs[:1]

    def work_out(self, time: int) -> Sample:
        main = self.inputs[0]
        number, quality = main.at(time)
        if quality == ABSENT and main.max_age and self._is_between_scans(time):
            number, quality = main.nearest(time)
        if quality == ABSENT or quality >= MISSING:
            return without_number(main, quality)
        numbers = [number]
        for index in range(1, len(self.inputs)):
            number, theirs = self.inputs[index].nearest(time)
            if isnan(number):
                number, theirs = self.inputs[index].last_known(time), STALE
            if isnan(number):
                return nan, MISSING
            numbers.append(number)
            quality = max(quality, theirs)
        return self._evaluate(numbers, quality)

    def _evaluate(self, numbers: list[float], quality: int) -> Sample:
        try:
            result: float = self._function(numbers)
        except ArithmeticError, ValueError:
            result = nan
        if abs(result) <= MAX_VALUE:
            return result, quality
        return nan, UNDEFINED if quality == GOOD else MISSING

    def _is_between_scans(self, time: int) -> bool:
        """Whether a later input has a scan at this time, of which no earlier one has a value."""
        for index, signal in enumerate(self.inputs):
            if signal.at(time)[1] != ABSENT:
                for earlier in self.inputs[:index]:
                    half = _half_scan(earlier, signal, time)
                    if earlier.scans(time - half, time + half):
                        return False
                return True
        return False

    def awaits(self, time: int) -> int:
        """If an input always comes with the others, it will hardly follow: limits do not wait."""
        waits = NOTHING_WAITS
        for index in self._due(time):
            if self.apart[index]:
                return ALL_WAIT
            if time - self.inputs[index].last_time(time) > ONE_ROUND:
                waits = MODEL_WAITS
        return waits


class First(Joining):
    """The first of its inputs that has a good value. A quicker backup adds no scans of its own."""

    def work_out(self, time: int) -> Sample:
        samples = [signal.at(time) for signal in self.inputs]
        present = [index for index, sample in enumerate(samples) if sample[1] != ABSENT]
        if not present:
            return NOTHING
        for signal, sample in zip(self.inputs, samples, strict=True):
            if sample[1] == GOOD:
                return sample
            if sample[1] == ABSENT and _serves(signal, time, self.inputs[present[0]]):
                return NOTHING
        best = present[0]
        for index in present:
            if samples[index][1] < samples[best][1]:
                best = index
        number, quality = samples[best]
        return (number, quality) if quality < MISSING else (nan, MISSING)

    def awaits(self, time: int) -> int:
        for index in self._due(time):
            outranked = any(signal.at(time)[1] == GOOD for signal in self.inputs[:index])
            if self.apart[index] and not outranked:
                return ALL_WAIT
        return NOTHING_WAITS


def _half_scan(one: Signal, other: Signal, time: int) -> int:
    """Two inputs' values are of one scan if they are within half the quicker one's interval."""
    paces = [pace for pace in (one.last_scan(time)[1], other.last_scan(time)[1]) if pace]
    return min(paces) // 2 if paces else MINUTE


def _is_due(signal: Signal, time: int, leader: Signal) -> bool:
    """Whether its next value should be of the leader's scan at `time`, and not of an earlier."""
    last, pace = signal.last_scan(time)
    if signal.newest > time and (not pace or signal.scans(time, time + MISSED * pace)):
        return False
    due_from = last + max(pace - _half_scan(signal, leader, time), 0)
    return leader.last_time(time - 1) <= due_from < time


def _serves(signal: Signal, time: int, leader: Signal) -> bool:
    """Whether it has a good value for the leader's scan at `time`, or is not yet due for one."""
    good, half = signal.good, _half_scan(signal, leader, time)
    if good.between(time - half, time + half):
        return True
    place = good.place(time)
    if place < 0 or signal.last_time(time) != good.times[place]:
        return False
    # By its shortest interval, as a gauge that drops out now and then has not become slower.
    intervals = good.intervals(place, NEIGHBOURS - 2)
    age: int = time - good.times[place]
    return age <= signal.max_age or (len(intervals) > 0 and age < min(intervals) - half)
