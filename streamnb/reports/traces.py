"""Judged readings of any number, thinned to what a chart can show without losing a spike.

Time is cut into steps of a power of two nanoseconds. In each, a sensor keeps three real values: its
lowest, its highest and its gravest. Thinning what is thinned already gives the same as thinning the
whole, so parts can be thinned apart, kept, and joined later.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.readings.block import ALERT, NORMAL, UNKNOWN, Bits, Floats, Times, Why, confusion_of
from streamnb.readings.columns import hold
from streamnb.station import ACTION, Screen, Verdicts

ALERTING = Why.DEVIATES | ACTION
MARKS = ("alarm", "alert", "unknown", "labelled_normal", "labelled_alert")
"""What may be true of a reading. Each has a bit, in this order."""
_FAULTY = Why.OUT_OF_RANGE | Why.NO_VALUE | Why.STUCK
_MOST_SIGMAS = 1e6
"""Any value behind an alert is graver than one that is this far off and is not."""
_SAME = 1e-9
"""The share by which two runs of one formula may differ."""

Counts = NDArray[np.int64]


class Points(NamedTuple):
    """Values with their verdicts. Each is (rows, sensors), or (rows,) for one sensor."""

    time: Times
    value: Floats
    """As it now stands; NaN if it is absent or impossible."""
    expected: Floats
    sigma: Floats
    sigmas: Floats
    change: Floats
    load: Floats
    """The latest value of the sensor's main load, which is the first that it names."""
    why: Bits

    def take(self, index: Any) -> Points:
        return Points._make(field[index] for field in self)


class Tally(NamedTuple):
    """For each sensor, how many values it had of each kind."""

    measured: Counts
    judged: Counts
    alerts: Counts
    faults: Counts
    restated: Counts
    """Derived again since their verdict, as by a new calibration. They have no band."""


def step_for(first: int, last: int, most: int) -> int:
    """The shortest step of which a period touches at most `most`, which is two or more."""
    shift = ((last - first) // most).bit_length()
    return 1 << shift + ((last >> shift) - (first >> shift) >= most)


class Traces(NamedTuple):
    step: int
    time: Times
    """(rows,) a time in each row's step. The first and the last are those of all the readings."""
    marks: NDArray[np.uint8]
    """(rows,) the bits of MARKS that hold for any reading in that step."""
    points: Points
    tally: Tally
    confusion: Counts
    """The readings, by label and status."""

    @classmethod
    def of(
        cls,
        verdicts: Verdicts,
        time: Times,
        values: Floats,
        step: int,
        loads_before: Floats | None = None,
    ) -> Traces:
        """`values` are as they now stand. `loads_before` are all sensors' latest earlier ones."""
        config, label, status = verdicts.config, verdicts.block.label, verdicts.status
        # numpy is quick only along a long axis, so what is searched is laid out by columns.
        value, why = np.array(values, order="F"), np.asfortranarray(verdicts.why)
        value[Screen(config).impossible(value)] = np.nan
        places = {name: place for place, name in enumerate(config.names)}
        mains = [places[(*s.explained_by, name)[0]] for name, s in config.sensors.items()]
        before = np.full(len(places), np.nan) if loads_before is None else loads_before
        loads, each = np.unique(mains, return_inverse=True)
        load = hold(before[loads], value[:, loads])[1:, each]
        expected, change, restated = verdicts.expected, verdicts.change, why & Why.DERIVED > 0
        with np.errstate(all="ignore"):
            if restated.any():
                restated &= np.abs(verdicts.block.values - value) > _SAME * np.abs(value)
                expected, change = (np.where(restated, np.nan, x) for x in (expected, change))
        sigmas = np.asfortranarray(verdicts.sigmas)
        times, present = np.broadcast_to(time[:, None], value.shape), ~np.isnan(value)
        points = Points(times, value, expected, verdicts.sigma, sigmas, change, load, why)
        kinds = present, why & Why.JUDGED, why & ALERTING, why & _FAULTY, restated
        tally = Tally._make(np.count_nonzero(kind, axis=0) for kind in kinds)
        truths = verdicts.alarm, status == ALERT, status == UNKNOWN, label == NORMAL, label == ALERT
        marks = np.packbits(truths, axis=0, bitorder="little")[0]
        return cls(1, time, marks, points, tally, confusion_of(label, status)).thinned(step)

    @classmethod
    def join(cls, parts: Sequence[Traces], step: int) -> Traces:
        """No part is coarser than `step`."""
        _, time, marks, points, tally, confusion = zip(*parts, strict=True)
        return cls(
            step,
            np.concatenate(time),
            np.concatenate(marks),
            Points._make(map(np.concatenate, zip(*points, strict=True))),
            Tally._make(np.sum(tally, axis=0)),
            np.sum(confusion, axis=0),
        ).thinned(step)

    @property
    def span(self) -> tuple[int, int]:
        return int(self.time.min()), int(self.time.max())

    def of_sensors(self, columns: Sequence[int]) -> Traces:
        tally = Tally._make(counts[columns] for counts in self.tally)
        return self._replace(points=self.points.take((slice(None), columns)), tally=tally)

    def sensor(self, place: int) -> Points:
        """One sensor's values, each once, oldest first."""
        points = self.points.take((slice(None), place))
        points = points.take(~np.isnan(points.value))
        points = points.take(points.time.argsort(kind="stable"))
        again = (points.time[1:] == points.time[:-1]) & (points.value[1:] == points.value[:-1])
        return points.take(~np.r_[False, again][: len(points.time)])

    def thinned(self, step: int) -> Traces:
        time, marks, points = self.time, self.marks, self.points
        if (time[1:] < time[:-1]).any():
            order = time.argsort(kind="stable")
            time, marks, points = time[order], marks[order], points.take(order)
        steps = time // step
        starts = np.flatnonzero(np.r_[True, steps[1:] != steps[:-1]])
        gravity = np.nan_to_num(np.minimum(np.abs(points.sigmas), _MOST_SIGMAS))
        gravity += (points.why & ALERTING > 0) * (2 * _MOST_SIGMAS)
        gravity[np.isnan(points.value)] = np.nan
        extremes = (np.fmin, points.value), (np.fmax, points.value), (np.fmax, gravity)
        rows = np.sort([_first_extreme(how, keys, starts) for how, keys in extremes], axis=0)
        rows = rows.swapaxes(0, 1).reshape(len(extremes) * len(starts), -1)
        ends = time[starts], time[starts], time[np.r_[starts[1:], len(time)] - 1]
        return self._replace(
            step=step,
            time=np.column_stack(ends).ravel(),
            marks=np.bitwise_or.reduceat(marks, starts).repeat(len(extremes)),
            points=points.take((rows, np.arange(rows.shape[1]))),
        )


def _first_extreme(extreme: np.ufunc, keys: Floats, starts: Counts) -> Counts:
    """For each run of rows and each column, the row of the first extreme, passing over NaN."""
    lengths, none = np.diff(starts, append=len(keys)), len(keys)
    found = keys == extreme.reduceat(keys, starts).repeat(lengths, axis=0)
    rows = np.minimum.reduceat(np.where(found, np.arange(none)[:, None], none), starts)
    return np.where(rows == none, starts[:, None], rows)
