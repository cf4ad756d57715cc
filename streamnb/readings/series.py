"""One sensor's past: its pace, its value at a time, and its sum or mean over a window."""

from array import array
from bisect import bisect_left, bisect_right
from collections.abc import MutableSequence
from math import nan
from typing import Any, Final

import numpy as np

from streamnb.readings.block import NEVER

MISSED: Final = 3
"""A sensor is overdue after this many of its usual intervals."""
PACE_INTERVALS: Final = 3
"""The pace is the median of so many intervals, so that one gap or wrong time does not set it."""
_FOLLOWED: Final = 24
"""The most values that `follow` keeps. Dropping them a few at a time is quicker than one by one."""
_MANY: Final = 16
"""More values than this are added to a sum by numpy, in the same order and so to the same bit."""


class Series:
    """Values in order of time, one for each time, whatever the order in which they came.

    >>> level = Series()
    >>> for time, value in (0, 1.0), (20, 3.0), (10, 2.0):
    ...     level.put(time, value)
    >>> level.values[level.nearest(12)], level.pace(level.place(12)), level.window(20).sum(20)
    (2.0, 10, 5.0)
    """

    def __init__(self, compact: bool = False) -> None:
        """A `compact` one takes a quarter of the memory, and twice the time to add to."""
        self.times: MutableSequence[int] = array("q") if compact else []
        self.values: MutableSequence[float] = array("d") if compact else []
        self.size = 0
        self.newest = NEVER
        self._windows: list[Window] = []

    def state(self) -> list[Any]:
        return [np.array(self.times, np.int64), np.array(self.values, np.float64)]

    def restore(self, state: list[Any]) -> None:
        del self.times[:], self.values[:]
        self.times.extend(np.asarray(state[0], np.int64).tolist())
        self.values.extend(np.asarray(state[1], np.float64).tolist())
        self._recount()
        for window in self._windows:
            window.forget_sums()

    def merge(self, times: Any, values: Any) -> None:
        """As `put` would for each in turn, but far quicker for many old values."""
        held = self.state()
        times, values = np.append(held[0], times)[::-1], np.append(held[1], values)[::-1]
        times, last = np.unique(times, return_index=True)
        self.restore([times, values[last]])

    def put(self, time: int, value: float) -> None:
        """It takes the place of any value of the same time."""
        if time > self.newest:
            self.times.append(time)
            self.values.append(value)
            self.size += 1
            self.newest = time
            for window in self._windows:
                if time < window.summed_back_from:
                    window.forget_sums_with(self.size - 1)
            return
        place = bisect_left(self.times, time)
        if self.times[place] == time:
            self.values[place] = value
        else:
            self.times.insert(place, time)
            self.values.insert(place, value)
            self.size += 1
        for window in self._windows:
            window.forget_sums_with(place)

    def follow(self, time: int, value: float) -> None:
        """In place of `put`, where only the present pace matters. Little more than that is kept."""
        if time < self.newest:
            self.delete(self.place(time) + 1, self.size)
        elif self.size > _FOLLOWED:
            self.delete(0, self.size - PACE_INTERVALS)
        self.put(time, value)

    def delete(self, start: int, stop: int) -> None:
        """Drop the values from the place `start` up to `stop`."""
        if start >= stop:
            return
        for window in self._windows:
            window.forget_sums_over(start, stop)
        del self.times[start:stop]
        del self.values[start:stop]
        self._recount()

    def _recount(self) -> None:
        self.size = len(self.times)
        self.newest = self.times[-1] if self.size else NEVER

    def place(self, time: int) -> int:
        """That of the last value at or before `time`, or -1."""
        if time >= self.newest:
            return self.size - 1
        return bisect_right(self.times, time) - 1

    def find(self, time: int) -> int:
        """The place of the value of just this time, or -1."""
        if time >= self.newest:
            return self.size - 1 if time == self.newest else -1
        place = self.place(time)
        return place if place >= 0 and self.times[place] == time else -1

    def nearest(self, time: int) -> int:
        """The place of the value nearest in time, or -1. Of two as near, it is the earlier."""
        before = self.place(time)
        if before == self.size - 1:
            return before
        if before < 0 or self.times[before + 1] - time < time - self.times[before]:
            return before + 1
        return before

    def between(self, first: int, last: int) -> list[int]:
        """The times from `first` to `last`, both included."""
        return list(self.times[self.place(first - 1) + 1 : self.place(last) + 1])

    def intervals(self, place: int, count: int) -> list[int]:
        """So many intervals that lead up to a value. Near the start they are the first ones."""
        start = max(place - count, 0)
        stop = min(start + count, self.size - 1)
        return [self.times[each + 1] - self.times[each] for each in range(start, stop)]

    def pace(self, place: int) -> int:
        """The usual interval at a value: the median of three, the shorter of two, or else 0."""
        intervals = self.intervals(place, PACE_INTERVALS)
        if len(intervals) < 2:
            return 0
        intervals.sort()
        return intervals[len(intervals) - 2]

    def window(self, length: int) -> Window:
        for window in self._windows:
            if window.length == length:
                return window
        self._windows.append(Window(self, length))
        return self._windows[-1]


class Window:
    """A series over (t - length, t].

    Time is cut into periods of the window's length, so a window is the end of one period and the
    start of the next (van Herk, 1992). Running sums from each period's two ends then give any
    window at once. They add the same values in the same order however those came, and rounding
    errors and wild values pass out with their period.
    """

    def __init__(self, series: Series, length: int) -> None:
        self.length = length
        self.summed_back_from = NEVER
        """The end of the last period that has been summed from its end."""
        self._series = series
        self._sums: dict[tuple[int, int, bool], array[float]] = {}
        """By period, by direction (1 from its start, -1 from its end), and by whether weighted."""

    def count(self, time: int) -> int:
        return self._series.place(time) - self._series.place(time - self.length)

    def sum(self, time: int) -> float:
        series = self._series
        return self._total(time, series.place(time - self.length) + 1, series.place(time), False)

    def mean(self, time: int) -> float:
        """Each value counts for the interval before it. NaN if the window holds none."""
        series, start = self._series, time - self.length
        first, last = series.place(start) + 1, series.place(time)
        if first >= last:
            return series.values[first] if first == last else nan
        began = series.times[first] - self._interval(first)
        outside = max(start - began, 0)
        area = self._total(time, first, last, True) - series.values[first] * outside
        return area / (series.times[last] - began - outside)

    def _interval(self, place: int) -> int:
        """The first value of all has no interval before it, and takes the one after."""
        times, later = self._series.times, max(place, 1)
        return min(times[later] - times[later - 1], self.length)

    def _total(self, time: int, first: int, last: int, weighted: bool) -> float:
        """Of the values from the place `first` to `last`, which are those of the window."""
        period = time // self.length
        edge = self._series.place(period * self.length - 1)
        self.summed_back_from = max(self.summed_back_from, period * self.length)
        earlier = self._running(period - 1, edge, -1, edge + 1 - first, weighted)
        return earlier + self._running(period, edge + 1, 1, last - edge, weighted)

    def _running(self, period: int, end: int, direction: int, count: int, weighted: bool) -> float:
        """The sum of so many values, from the place `end` into their period."""
        if not count:
            return 0.0
        key = period, direction, weighted
        if key not in self._sums:
            self._sums[key] = array("d", [0.0])
        sums = self._sums[key]
        if count - len(sums) > _MANY:
            ends = end + direction * (len(sums) - 1), end + direction * (count - 1)
            terms = self._terms(min(ends), max(ends) + 1, weighted)[::direction]
            sums.frombytes(np.append(sums[-1], terms).cumsum()[1:].tobytes())
        for done in range(len(sums) - 1, count):
            place = end + direction * done
            weight = self._interval(place) if weighted else 1
            sums.append(sums[done] + self._series.values[place] * weight)
        return sums[count]

    def _terms(self, start: int, stop: int, weighted: bool) -> Any:
        """What the values from the place `start` up to `stop` add to a sum."""
        values = np.asarray(self._series.values[start:stop])
        if not weighted:
            return values
        intervals = np.minimum(np.diff(np.asarray(self._series.times[start:stop])), self.length)
        return values * np.append(self._interval(start), intervals)

    def forget_sums(self) -> None:
        self._sums.clear()

    def forget_sums_with(self, place: int) -> None:
        """This value is new or has changed, and with it the weights of those beside it."""
        series = self._series
        for near in range(max(place - 1, 0), min(place + 2, series.size)):
            period = series.times[near] // self.length
            before = near - series.place(period * self.length - 1) - 1
            after = series.place((period + 1) * self.length - 1) - near
            for (of, direction, _), sums in self._sums.items():
                if of == period:
                    del sums[1 + (before if direction == 1 else after) :]

    def forget_sums_over(self, start: int, stop: int) -> None:
        """The values from the place `start` up to `stop` are about to be dropped."""
        self.forget_sums_with(start)
        self.forget_sums_with(stop - 1)
        first, last = (self._series.times[place] // self.length for place in (start, stop - 1))
        for key in list(self._sums):
            if first < key[0] < last or len(self._sums[key]) == 1:
                del self._sums[key]
