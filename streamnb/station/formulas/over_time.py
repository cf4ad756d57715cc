"""The steps that follow one input through time: its increase, and its sum or mean in a window."""

from math import isnan
from typing import Final

from streamnb.config import Step
from streamnb.readings.block import NEVER
from streamnb.readings.series import MISSED
from streamnb.station.formulas.operation import (
    MOST_REVISED,
    Operation,
    places,
    spread,
    without_number,
)
from streamnb.station.formulas.signal import (
    ABSENT,
    GOOD,
    MISSING,
    NEIGHBOURS,
    NOTHING,
    PEGGED,
    STALE,
    Sample,
    Signal,
)

_REVISED_MEANWHILE: Final = 24
"""In place of MOST_REVISED, while a backlog has yet to close its gap and will change them again."""
_QUICK: Final = 100
"""An input with more values than this in a window. For a slower one the saving is not needed."""
_LONGEST_DIP: Final = NEIGHBOURS - 2
"""In values."""
_QUIET: Final = 1.5
"""In usual intervals: past this, an input's next value is not just a little late."""


class Increase(Operation):
    """The rise of a counter above the highest of its last few values, so that a dip is no rise.

    A fall to under half is a reset, after which the new value is the rise. It was a false one if
    the counter then goes straight back to where it was.
    """

    def affected(self) -> list[int]:
        counter = self.inputs[0]
        times = list(counter.changes)
        for time in counter.changes:
            place = counter.good.place(time)
            times += counter.good.times[max(place - 1, 0) : place + 1 + NEIGHBOURS]
        return times

    def work_out(self, time: int) -> Sample:
        counter = self.inputs[0]
        number, quality = counter.at(time)
        if quality != GOOD:
            return without_number(counter, quality)
        values, place = counter.good.values, counter.good.place(time)
        if place == 0:
            return NOTHING
        highest = values[place - 1]
        if 0 <= number < highest / 2:
            is_false = place + 1 < counter.good.size and values[place + 1] >= highest
            return 0.0 if is_false else number, GOOD
        for earlier in range(place - 2, max(place - 2 - _LONGEST_DIP, -1), -1):
            was_reset = values[earlier + 1] < values[earlier] / 2
            if was_reset and not highest == values[earlier + 1] < values[earlier] <= number:
                break
            highest = max(highest, values[earlier])
        return max(number - highest, 0.0), GOOD


class OverWindow(Operation):
    """The sum, or the mean by time, of the good values in (t - window, t].

    It has a result at each scan of its input and, while that is quiet, at each of the station's
    `readings`.
    """

    def __init__(self, step: Step, inputs: list[Signal], output: Signal, readings: Signal) -> None:
        super().__init__(inputs, output)
        self._length: int = step.window
        self._is_mean: bool = step.operation == "mean_over"
        self._readings = readings
        self._window = inputs[0].good.window(self._length)
        inputs[0].window = max(inputs[0].window, self._length)
        inputs[0].stands_in = True

    def scans(self, first: int, last: int) -> list[int]:
        return self._readings.scans(first, last)

    def affected(self) -> list[int]:
        source, readings = self.inputs[0], self._readings
        times = [*source.changes, *readings.changes]
        if not source.changes or (source.appended and times[0] == readings.newest):
            return times
        times += self._scans_near_changes(source)
        changed = [time for time, old in source.changes.items() if self._adds(time, old)]
        if changed:
            times += self._later_results(min(changed), max(changed))
        return times

    def _adds(self, time: int, old: Sample) -> bool:
        """Most of a rain gauge's values are zeros, which change no sum."""
        return self._is_mean or abs(self.inputs[0].at(time)[0]) > 0 or abs(old[0]) > 0

    def _later_results(self, first: int, last: int) -> list[int]:
        """Those whose windows hold the input's scans from `first` to `last`."""
        good, results, most = self.inputs[0].good, self.output.good, MOST_REVISED
        if not self.is_watched:
            most = 1
        elif self._is_filling(first, -1) or self._is_filling(last, 1):
            most = _REVISED_MEANWHILE
        following = good.place(last) + 1
        if self._is_mean and following < good.size:  # its weight has changed too
            last = min(good.times[following], last + self._length)
        last += self._length
        start, stop = results.place(first) + 1, results.place(last) + 1
        times = [results.times[start + place] for place in places(stop - start, most)]
        for quality, series in self.output.by_quality.items():
            if quality != GOOD:
                times += spread(series.between(first, last), most)
        return times

    def _is_filling(self, time: int, direction: int) -> bool:
        """Whether a quick input's values run up to `time` from one side, and then break off."""
        good = self.inputs[0].good
        place = good.place(time)
        behind, ahead = place - direction, place + direction
        if place < 0 or not 0 <= behind < good.size:
            return False
        step = abs(good.times[place] - good.times[behind])
        breaks_off = not 0 <= ahead < good.size or abs(good.times[ahead] - time) > MISSED * step
        return breaks_off and step * _QUICK < self._length

    def work_out(self, time: int) -> Sample:
        source = self.inputs[0]
        quality = source.at(time)[1]
        if quality in (PEGGED, STALE):
            return self._estimate(time), quality
        if quality != GOOD and not (quality == ABSENT and self._is_quiet(time)):
            return without_number(source, quality)
        if not self._is_mean:
            return self._window.sum(time), GOOD
        mean = self._window.mean(time)
        return mean, MISSING if isnan(mean) else GOOD

    def _is_quiet(self, time: int) -> bool:
        last, pace = self.inputs[0].last_scan(time)
        if last == NEVER or self._readings.at(time)[1] == ABSENT:
            return False
        return time - last > self._length or 0 < _QUIET * pace < time - last

    def _estimate(self, time: int) -> float:
        """With the numbers that are no evidence too: an overtopped weir must break its limit."""
        total, count = 0.0, 0
        for quality in (GOOD, PEGGED, STALE):
            window = self.inputs[0].series(quality).window(self._length)
            values = window.count(time)
            if values:
                total += values * window.mean(time) if self._is_mean else window.sum(time)
                count += values
        return total / count if self._is_mean else total
