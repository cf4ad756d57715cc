"""Detection scores, kept in constant memory as readings stream past."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamnb.readings.block import (
    ALERT,
    NORMAL,
    UNKNOWN,
    UNLABELLED,
    Codes,
    Mask,
    Times,
    confusion_of,
)
from streamnb.readings.units import YEAR

MONTH = YEAR // 12


def ratio(part: float, whole: float) -> float:
    """`part / whole`, or NaN where there is no whole."""
    return part / whole if whole else math.nan


def runs_of(holds: Mask) -> list[list[int]]:
    """The start and the stop of each unbroken run of True."""
    edges = np.flatnonzero(np.diff(holds, prepend=False, append=False))
    pairs: list[list[int]] = edges.reshape(-1, 2).tolist()
    return pairs


@dataclass(slots=True, eq=False)
class Run:
    """An unbroken run of readings: an event or an alarm."""

    number: int
    start: int
    end: int
    """The time of its last reading."""
    readings: int = 0
    met: int | None = None
    """When it first coincided with a run of the other kind."""
    labelled: bool = False


class Piece(NamedTuple):
    """The rows that a run takes up in one block."""

    run: Run
    rows: range


class Runs:
    """Finds and counts the runs of one kind, across blocks."""

    def __init__(self) -> None:
        self.count = 0
        self.met = 0
        self.labelled = 0
        self.total_delay = 0
        self.longest_delay = 0
        self.open: Run | None = None
        self.pieces: list[Piece] = []
        """The runs in the latest block."""

    def add(self, time: Times, active: Mask, other: Mask, labelled: Mask) -> None:
        self.pieces = []
        for first, stop in runs_of(active):
            run = self.open
            if run is None or first:
                self.count += 1
                run = Run(self.count, int(time[first]), int(time[first]))
            run.end = max(run.end, int(time[stop - 1]))
            run.readings += stop - first
            if run.met is None and other[meeting := first + other[first:stop].argmax()]:
                run.met = max(run.start, int(time[meeting]))
                self.met += 1
                self.total_delay += run.met - run.start
                self.longest_delay = max(self.longest_delay, run.met - run.start)
            if not run.labelled and labelled[first:stop].any():
                run.labelled = True
                self.labelled += 1
            self.pieces.append(Piece(run, range(first, stop)))
        self.open = self.pieces[-1].run if active[-1] else None


class Scores:
    """How verdicts compare with labels. A score that has nothing to rest on is NaN.

    An event is an unbroken run of readings labelled alert; it is caught if the alarm is on at one
    of them. A false alarm is a run of the alarm that touches no event, and some reading labelled
    normal. Scores per reading are on `status`, where unknown counts as not alert.

    >>> scores = Scores()
    >>> label, status = np.array([0, 1, 1, 0]), np.array([0, 0, 1, 1])
    >>> scores.add(np.arange(4), label, status, alarm=status == 1)
    >>> scores.f1, scores.caught, scores.false_alarms
    (0.5, 1, 0)
    """

    def __init__(self) -> None:
        self.confusion = np.zeros((3, 3), np.int64)
        self.events = Runs()
        self.alarms = Runs()
        self._in_alarm = 0
        self._labelled_span: tuple[int, ...] = ()

    def add(self, time: Times, label: Codes, status: Codes, alarm: Mask) -> None:
        """Score the next readings, in order of arrival."""
        if not len(time):
            return
        self.confusion += confusion_of(label, status)
        self._in_alarm += int(alarm.sum())
        event, labelled = label == ALERT, label != UNLABELLED
        self.events.add(time, event, alarm, labelled)
        self.alarms.add(time, alarm, event, labelled)
        if len(known := time[labelled]):
            ends = (*self._labelled_span, int(known.min()), int(known.max()))
            self._labelled_span = min(ends), max(ends)

    @property
    def readings(self) -> int:
        return int(self.confusion.sum())

    def labelled(self, label: int) -> int:
        """How many readings have this label."""
        return int(self.confusion[label].sum())

    def called(self, status: int) -> int:
        """How many readings were given this status."""
        return int(self.confusion[:, status].sum())

    @property
    def precision(self) -> float:
        return ratio(int(self.confusion[ALERT, ALERT]), int(self.confusion[:2, ALERT].sum()))

    @property
    def recall(self) -> float:
        return ratio(int(self.confusion[ALERT, ALERT]), self.labelled(ALERT))

    @property
    def f1(self) -> float:
        if not self.labelled(ALERT):
            return math.nan
        called = int(self.confusion[:2, ALERT].sum())
        return 2 * int(self.confusion[ALERT, ALERT]) / (called + self.labelled(ALERT))

    @property
    def false_alert_rate(self) -> float:
        """The share of normal readings that were called alert."""
        return ratio(int(self.confusion[NORMAL, ALERT]), self.labelled(NORMAL))

    @property
    def unknown_rate(self) -> float:
        return ratio(self.called(UNKNOWN), self.readings)

    @property
    def time_in_alarm(self) -> float:
        """The share of readings with the alarm on."""
        return ratio(self._in_alarm, self.readings)

    @property
    def caught(self) -> int:
        return self.events.met

    @property
    def missed(self) -> int:
        return self.events.count - self.events.met

    @property
    def mean_delay(self) -> float:
        """Nanoseconds from a caught event's first reading to the alarm."""
        return ratio(self.events.total_delay, self.caught)

    @property
    def false_alarms(self) -> int:
        return self.alarms.labelled - self.alarms.met

    @property
    def unchecked_alarms(self) -> int:
        """Alarms that no label confirms or denies."""
        return self.alarms.count - self.alarms.labelled

    @property
    def false_alarms_a_month(self) -> float:
        """Over the time from the first labelled reading to the last."""
        first, last = self._labelled_span or (0, 0)
        return ratio(self.false_alarms * MONTH, last - first)
