"""One step of a formula, which defines its result at a time from its inputs' stored scans."""

from math import inf, nan
from typing import Final

from streamnb.readings.block import NEVER
from streamnb.station.formulas.signal import (
    ABSENT,
    GOOD,
    MISSING,
    NOTHING,
    PEGGED,
    UNDEFINED,
    Sample,
    Signal,
)

MOST_REVISED: Final = 300
"""Of the later results that one late value changes, at most so many are worked out again, evenly
spread. Otherwise the time that a backlog takes would grow with its square."""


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
            times += found if span.by_pace else spread(found, MOST_REVISED)
        return times


def without_number(signal: Signal, quality: int) -> Sample:
    """The result when the input that gives the scans has nothing to work on."""
    if quality == ABSENT:
        return NOTHING
    is_part_of_formula = "\n" in signal.name
    return nan, UNDEFINED if quality == UNDEFINED and is_part_of_formula else MISSING


def places(count: int, most: int) -> list[int]:
    """At `most` so many of `count` places, evenly spread, and the last among them."""
    return list(range(count - 1, -1, -max((count + most - 1) // most, 1)))


def spread(times: list[int], most: int) -> list[int]:
    return [times[place] for place in places(len(times), most)]
