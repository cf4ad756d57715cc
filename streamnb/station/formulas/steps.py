"""The steps of a formula. Each defines its result at a time from its inputs' stored scans."""

from math import inf, isnan, nan
from typing import Final

from streamnb.config import Step
from streamnb.readings.block import NEVER
from streamnb.readings.series import MISSED
from streamnb.readings.units import HOUR, MINUTE
from streamnb.readings.values import MAX_VALUE
from streamnb.station.formulas.expression import OF_NUMBERS, function_of
from streamnb.station.formulas.signal import (
    ABSENT,
    GOOD,
    MISSING,
    NEIGHBOURS,
    NOTHING,
    PEGGED,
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

_MOST_REVISED: Final = 300
"""Of the later results that one late value changes, at most so many are worked out again, evenly
spread. Otherwise the time that a backlog takes would grow with its square."""
_REVISED_MEANWHILE: Final = 24
"""The same for a window, while a backlog has yet to close its gap and will change them again."""
_QUICK: Final = 100
"""An input with more values than this in a window. For a slower one the saving is not needed."""
_LONGEST_DIP: Final = NEIGHBOURS - 2
"""In values."""
_QUIET: Final = 1.5
"""In usual intervals: past this, an input's next value is not just a little late."""


class Operation:
    def __init__(self, inputs: list[Signal], output: Signal) -> None:
        self.inputs, self.output = inputs, output
        self.given: Signal | None = None
        """Values that came in the result's own unit, as from an old record."""
        self.low, self.high = -inf, inf
        """The result's range."""
        self.is_watched = True
        """Whether a limit or another step looks at the result."""

    def work_out(self, time: int) -> Sample:
        """The result at a time: NOTHING, if it has no scan then."""
        raise NotImplementedError

    def scans(self, first: int, last: int) -> list[int]:
        """The times, in order, at which it may have a scan."""
        return self.inputs[0].scans(first, last)

    def all_scans(self, last: int) -> list[int]:
        """Up to `last`, and with those of the values that were given."""
        given = [] if self.given is None else self.given.scans(NEVER, last)
        return sorted({*self.scans(NEVER, last), *given})

    def affected(self) -> list[int]:
        """The times whose result the present reading may have changed."""
        raise NotImplementedError

    def awaits(self, time: int) -> int:
        """What should wait, at one of its scans, for an input that has yet to come."""
        return NOTHING_WAITS

    def update(self) -> None:
        times = self.affected()
        if self.given is not None and self.given.changes:
            times += self.given.changes
        for time in times if len(times) < 2 else sorted(set(times)):
            self.output.put(time, self.result(time))

    def result(self, time: int) -> Sample:
        given = NOTHING if self.given is None else self.given.at(time)
        if given[1] != ABSENT and self.inputs[0].at(time)[1] == ABSENT:
            return given
        number, quality = self.work_out(time)
        if quality == GOOD and not self.low <= number <= self.high:
            return number, PEGGED
        return number, quality

    def _scans_near_changes(self, signal: Signal) -> list[int]:
        times: list[int] = []
        for span in signal.changed_spans():
            found = self.scans(span.first, span.last)
            times += found if span.by_pace else _spread(found, _MOST_REVISED)
        return times


class Joining(Operation):
    """Of several inputs, which may come from several loggers."""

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
            return _without_number(main, quality)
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
            return _without_number(counter, quality)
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
        good, results, most = self.inputs[0].good, self.output.good, _MOST_REVISED
        if not self.is_watched:
            most = 1
        elif self._is_filling(first, -1) or self._is_filling(last, 1):
            most = _REVISED_MEANWHILE
        following = good.place(last) + 1
        if self._is_mean and following < good.size:  # its weight has changed too
            last = min(good.times[following], last + self._length)
        last += self._length
        start, stop = results.place(first) + 1, results.place(last) + 1
        times = [results.times[start + place] for place in _places(stop - start, most)]
        for quality, series in self.output.by_quality.items():
            if quality != GOOD:
                times += _spread(series.between(first, last), most)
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
            return _without_number(source, quality)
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


def _without_number(signal: Signal, quality: int) -> Sample:
    """The result when the input that gives the scans has nothing to work on."""
    if quality == ABSENT:
        return NOTHING
    is_part_of_formula = "\n" in signal.name
    return nan, UNDEFINED if quality == UNDEFINED and is_part_of_formula else MISSING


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


def _places(count: int, most: int) -> list[int]:
    """At `most` so many of `count` places, evenly spread, and the last among them."""
    return list(range(count - 1, -1, -max((count + most - 1) // most, 1)))


def _spread(times: list[int], most: int) -> list[int]:
    return [times[place] for place in _places(len(times), most)]
