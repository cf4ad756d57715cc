"""When each sensor gave values, and the streaks in which something held of them."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from streamnb.readings.block import ALERT, NORMAL, UNLABELLED, Mask, Times, Why
from streamnb.readings.units import MINUTE
from streamnb.reports.scores import runs_of
from streamnb.station import ACTION, WARNING
from streamnb.store import THINNED_NAMES, Reread

_SLOT = 15 * MINUTE
"""Every zone's days begin at the start of one."""
_FINDINGS = {"deviation": Why.DEVIATES, "limit": ACTION, "warning": WARNING, "trend": Why.TREND}
_OWN_LABELS = {"normal": NORMAL, "alert": ALERT, "none": UNLABELLED}


class Streak(NamedTuple):
    """Successive values of one sensor with one finding, or one label of their own."""

    sensor: str
    kind: str
    first: int
    last: int
    places: range
    """Among that sensor's values, in order of arrival."""


class Thinned(NamedTuple):
    """The first and the last time of the readings that are thinned to one level."""

    first: int
    last: int
    level: str

    @classmethod
    def of(cls, part: Reread) -> list[Thinned]:
        levels, time = part.records.head["thinned"], part.time
        times = {THINNED_NAMES[x]: time[levels == x] for x in np.unique(levels[levels > 0])}
        return [cls(int(each.min()), int(each.max()), level) for level, each in times.items()]

    @classmethod
    def join(cls, spans: Iterable[Thinned]) -> list[Thinned]:
        joined: dict[str, Thinned] = {}
        for span in sorted(spans):
            first, last, level = joined.get(span.level, span)
            joined[level] = cls(first, max(last, span.last), level)
        return list(joined.values())


class Attendance(NamedTuple):
    slots: Times
    """The start of each slot that has a reading."""
    present: Mask
    """(slots, sensors)"""
    streaks: list[Streak]
    counts: dict[str, int]
    """Of each sensor's values, in the order of the columns."""
    alarm_on: list[tuple[int, int]]
    """The first and last time of each run of readings with the station's alarm on."""
    thinned: list[Thinned]

    @classmethod
    def of(cls, part: Reread, sensors: Sequence[str]) -> Attendance:
        """`sensors` name the columns of `part`."""
        time, present = part.time, np.asfortranarray(~np.isnan(part.values))
        why = np.asfortranarray(part.records.body["why"])
        kinds = {kind: why & bits > 0 for kind, bits in _FINDINGS.items()}
        if part.own_labels is not None:
            kinds |= {kind: part.own_labels == label for kind, label in _OWN_LABELS.items()}
        streaks = [
            Streak(sensors[place], kind, *found)
            for kind, holds in kinds.items()
            for place in np.flatnonzero(holds.any(axis=0)).tolist()
            for found in _runs(time[present[:, place]], holds[present[:, place], place])
        ]
        order = time.argsort(kind="stable")
        slots, starts = np.unique(time[order] // _SLOT, return_index=True)
        in_slot = np.logical_or.reduceat(present[order], starts)
        alarm_on = [(first, last) for first, last, _ in _runs(time, part.records.head["alarm"])]
        counts = dict(zip(sensors, present.sum(axis=0).tolist(), strict=True))
        return cls(slots * _SLOT, in_slot, streaks, counts, alarm_on, Thinned.of(part))

    def of_sensors(self, columns: Sequence[int]) -> Attendance:
        every = list(self.counts.items())
        counts = dict(every[column] for column in columns)
        streaks = [streak for streak in self.streaks if streak.sensor in counts]
        return self._replace(present=self.present[:, columns], streaks=streaks, counts=counts)

    @classmethod
    def join(cls, parts: Iterable[Attendance]) -> Attendance:
        """In order of arrival. A streak that runs on into the next part becomes one."""
        slots, present, streaks, counts, alarm_on, thinned = zip(*parts, strict=True)
        totals = dict.fromkeys(counts[0], 0)
        joined: dict[tuple[str, str, int], Streak] = {}
        for own, sizes in zip(streaks, counts, strict=True):
            for sensor, kind, first, last, places in own:
                start, stop = places.start + totals[sensor], places.stop + totals[sensor]
                if before := joined.pop((sensor, kind, start), None):
                    first, last = min(first, before.first), max(last, before.last)
                    start = before.places.start
                joined[sensor, kind, stop] = Streak(sensor, kind, first, last, range(start, stop))
            totals = {sensor: totals[sensor] + size for sensor, size in sizes.items()}
        whole = np.concatenate(slots), np.concatenate(present)
        spans = [*chain(*alarm_on)], Thinned.join(chain(*thinned))
        return cls(*whole, list(joined.values()), totals, *spans)

    def own_labels(self) -> list[tuple[str, str, int, int]]:
        """Each sensor, label, first and last time where a sensor has a label of its own."""
        return [(x.sensor, x.kind, x.first, x.last) for x in self.streaks if x.kind in _OWN_LABELS]

    def days(self, place: int | None, midnights: Times) -> Times:
        """The numbers of the days on which a sensor, or any, gave a value."""
        present = self.present.any(axis=1) if place is None else self.present[:, place]
        return np.unique(midnights.searchsorted(self.slots[present], "right") - 1)


def _runs(time: Times, holds: Mask) -> Iterator[tuple[int, int, range]]:
    for start, stop in runs_of(holds):
        yield int(time[start:stop].min()), int(time[start:stop].max()), range(start, stop)
