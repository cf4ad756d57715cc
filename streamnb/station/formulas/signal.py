"""The past of one input or result of a formula, faulty scans included."""

from math import isnan, nan
from typing import Final

from streamnb.readings.block import NEVER, State
from streamnb.readings.series import MISSED, Series
from streamnb.readings.times import LATEST
from streamnb.readings.units import DAY, MINUTE

# The quality of a sample. A result is as bad as the worst that it rests on.
ABSENT: Final = -1
GOOD: Final = 0
PEGGED: Final = 1
"""Its number is outside a sensor's range, or rests on one that is."""
STALE: Final = 2
"""Its number rests on the last known value of an input that has none for this scan."""
MISSING: Final = 3
UNDEFINED: Final = 4

type Sample = tuple[float, int]
"""A number, or NaN; and its quality."""
NOTHING: Final[tuple[float, int]] = (nan, ABSENT)

NEIGHBOURS: Final = 8
"""No step looks further from a scan than so many values, apart from its window."""
UNKNOWN_HORIZON: Final = LATEST + DAY
_RECENT: Final = 300
"""So many values more are kept, so that a day's batch of five-minute readings needs no store."""


class Span:
    """A time in which scans may have had one value standing in for its sensor."""

    def __init__(self, first: int, last: int, by_pace: bool) -> None:
        self.first, self.last = first, last
        self.by_pace = by_pace
        """If not, it goes by `max_age`, and may hold any number of that sensor's intervals."""


class Signal:
    def __init__(self, name: str, max_age: int) -> None:
        self.name = name
        self.max_age = max_age
        """As the config gives it, or 0."""
        self.good = Series(compact=True)
        self.by_quality = {GOOD: self.good}
        self.newest = NEVER
        self.previous = NEVER
        """With `newest`: the time of its last scan. No other is later than this."""
        self._last = NOTHING

        self.changes: dict[int, Sample] = {}
        """The scans that the present reading has changed, each with what it was."""
        self.appended = False
        """Whether the first of those simply followed all others."""
        self.stands_in = False
        """Whether some step looks at it from other times than its own."""
        self._spans: list[Span] = []

        self.horizon = NEVER
        """From this time on it holds all scans. Earlier ones are in the store."""
        self.window = 0
        """The longest that is taken over it."""
        self.slack = 0
        """How late a value may be, at least, without the need for the store."""

    def state(self) -> State:
        series = [[quality, each.state()] for quality, each in self.by_quality.items()]
        return {"horizon": self.horizon, "series": series}

    def restore(self, state: State) -> None:
        self.horizon = state["horizon"]
        for quality, saved in state["series"]:
            self.series(quality).restore(saved)
        self.recount()

    def recount(self) -> None:
        """Call it once its series have been changed directly."""
        self.previous = self.newest = max([each.newest for each in self.by_quality.values()])
        self._last = self._find(self.newest)

    def series(self, quality: int) -> Series:
        if quality == GOOD:
            return self.good
        if quality not in self.by_quality:
            self.by_quality[quality] = Series(compact=True)
        return self.by_quality[quality]

    def at(self, time: int) -> Sample:
        """The scan of just this time."""
        if time >= self.newest:
            return self._last if time == self.newest else NOTHING
        return self._find(time)

    def _find(self, time: int) -> Sample:
        for quality, series in self.by_quality.items():
            place = series.find(time)
            if place >= 0:
                return series.values[place], quality
        return NOTHING

    def nearest(self, time: int) -> Sample:
        """The scan nearest in time, among those that are fresh enough. Of two, the earlier."""
        found = self.at(time)
        if found[1] != ABSENT:
            return found
        best = NEVER
        for quality, series in self.by_quality.items():
            before = series.place(time)
            for place in range(max(before, 0), min(before + 2, series.size)):
                moment: int = series.times[place]
                age = abs(time - moment)
                nearer = best == NEVER or (age, moment) < (abs(time - best), best)
                if nearer and age <= (self.max_age or _usual_age(series, place)):
                    found, best = (series.values[place], quality), moment
        return found

    def last_known(self, time: int) -> float:
        """The last good value up to `time`, however old; or NaN."""
        place = self.good.place(time)
        return self.good.values[place] if place >= 0 else nan

    def last_time(self, time: int) -> int:
        """That of the last scan up to `time`, or NEVER."""
        if time >= self.newest:
            return self.newest
        return self.last_scan(time)[0]

    def last_scan(self, time: int) -> tuple[int, int]:
        """The time of the last scan up to `time`, or NEVER; and the pace then, or 0."""
        last, pace = NEVER, 0
        for series in self.by_quality.values():
            place = series.place(time)
            if place >= 0 and series.times[place] > last:
                last, pace = series.times[place], series.pace(place)
        return last, pace or self.good.pace(self.good.place(time))

    def scans(self, first: int, last: int) -> list[int]:
        """Their times, in order, from `first` to `last`."""
        times = self.good.between(first, last)
        for quality, series in self.by_quality.items():
            if quality != GOOD:
                times += series.between(first, last)
        times.sort()
        return times

    def put(self, time: int, sample: Sample) -> None:
        number, quality = sample
        if time > self.newest and quality != ABSENT and not self.changes:
            series = self.series(quality)
            if series.size > NEIGHBOURS:
                series.put(time, number)
                self.changes[time], self.appended = NOTHING, True
                self.previous, self.newest, self._last = self.newest, time, sample
                return
        old = self.at(time)
        if quality != old[1] or not (number == old[0] or isnan(number)):
            self.changes.setdefault(time, old)
            self._replace(time, old[1], sample)

    def _replace(self, time: int, old_quality: int, sample: Sample) -> None:
        number, quality = sample
        # A scan that comes or goes changes the pace, and so the reach, of those around it.
        around = 0 if quality == old_quality else NEIGHBOURS
        touched = [self.series(each) for each in {old_quality, quality} if each != ABSENT]
        for series in touched if around else []:
            self._note_spans(series, time, around)
        if old_quality not in (ABSENT, quality):
            place = self.series(old_quality).find(time)
            self.series(old_quality).delete(place, place + 1)
        if quality != ABSENT:
            self.series(quality).put(time, number)
        for series in touched:
            self._note_spans(series, time, around)
        self.recount()

    def _note_spans(self, series: Series, time: int, around: int) -> None:
        if self.stands_in:
            centre = series.place(time)
            for place in range(max(centre - around, 0), min(centre + around + 1, series.size)):
                self._spans += self._spans_of(series, place)

    def _spans_of(self, series: Series, place: int) -> list[Span]:
        time: int = series.times[place]
        first = series.times[place - 1] + 1 if place > 0 else NEVER
        last = series.times[place + 1] - 1 if place + 1 < series.size else LATEST
        age = _usual_age(series, place)
        spans = [Span(max(first, time - age), min(last, time + age), True)]
        if self.max_age > age:
            age = self.max_age
            spans.append(Span(max(first, time - age), min(last, time + age), False))
        return spans

    def changed_spans(self) -> list[Span]:
        """Where the present reading may have changed what stands in for it."""
        if not self.appended:
            return self._spans
        time = next(iter(self.changes))
        series = self.series(self.at(time)[1])
        place = series.find(time)
        # It hides the value before it from later scans.
        hidden: int = series.times[place - 1] + _usual_age(series, place - 1)
        return [*self._spans, *self._spans_of(series, place), Span(time, hidden, True)]

    def settle(self) -> None:
        """The present reading is done with."""
        self.changes.clear()
        self.appended = False
        if self._spans:
            self._spans = []

    def forget(self, now: int) -> None:
        """Drop the scans that readings of about `now` will not need."""
        for series in self.by_quality.values():
            place = series.place(now - self.window - self.slack) - _RECENT
            if place > NEIGHBOURS:
                self.horizon = max(self.horizon, series.times[place])
        for series in self.by_quality.values():
            series.delete(0, series.place(self.horizon) - NEIGHBOURS)


def _usual_age(series: Series, place: int) -> int:
    """How far a value reaches by default: a few usual intervals, or a day until those are known."""
    pace = series.pace(place)
    return max(MISSED * pace, MINUTE) if pace else DAY
