"""The spans that an approval leaves out unless they are chosen: those under an alarm or a trend."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from itertools import pairwise

from streamnb.config import StationConfig
from streamnb.reports import Attendance
from streamnb.store import Episode

_KINDS = {"deviation": "alarm", "limit": "alarm", "warning": "warning", "trend": "trend"}
"""By the kind of streak."""


@dataclass(order=True)
class Holdback:
    kind: str
    sensor: str
    """Empty for the station's alarm, where no sensor's own is on record."""
    start: int
    stop: int
    alarmed: bool = True
    """False for a deviation that was too brief to raise an alarm."""

    @property
    def key(self) -> str:
        """Names its choice in a form."""
        return (
            "span-" + sha256(repr((self.kind, self.sensor, self.start)).encode()).hexdigest()[:16]
        )

    @property
    def default(self) -> str:
        """What raised an alarm may have touched all sensors. A warning may last for months."""
        return "all" if self.kind == "alarm" else "sensor"


def find_holdbacks(
    config: StationConfig, attendance: Attendance, episodes: Iterable[Episode], period: range
) -> list[Holdback]:
    """`attendance` is of all the sensors over the period. Oldest first."""
    found: list[Holdback] = []
    for each in sorted([*_streaks(config, attendance), *_episodes(config, episodes, period)]):
        last = found[-1] if found else None
        if (
            last
            and (last.kind, last.sensor) == (each.kind, each.sensor)
            and each.start <= last.stop
        ):
            last.stop, last.alarmed = max(last.stop, each.stop), last.alarmed or each.alarmed
        else:
            found.append(each)
    found = sorted((each for each in found if each.alarmed), key=lambda each: each.start)
    for first, final in attendance.alarm_on:
        found += _cover([each for each in found if each.kind == "alarm"], first, final + 1)
    return sorted(found, key=lambda each: each.start)


def _streaks(config: StationConfig, attendance: Attendance) -> Iterator[Holdback]:
    """These hold the values that led up to an alarm, and the alarms of history files."""
    for name, kind, first, last, places in attendance.streaks:
        if kind in _KINDS:
            unfinished = places.stop == attendance.counts[name]
            brief = kind == "deviation" and len(places) < config.alarms[name].on_readings
            yield Holdback(_KINDS[kind], name, first, last + 1, unfinished or not brief)


def _episodes(
    config: StationConfig, episodes: Iterable[Episode], period: range
) -> Iterator[Holdback]:
    for each in episodes:
        start = max(each.since, period.start)
        stop = period.stop if each.ended is None else max(each.ended, each.since + 1)
        if each.sensor in config.sensors and start < (stop := min(stop, period.stop)):
            yield Holdback(each.kind, each.sensor, start, stop)


def _cover(alarms: list[Holdback], start: int, stop: int) -> list[Holdback]:
    """Stretch `alarms` over a time when the station's alarm was on, or else give one more."""
    if not (within := [each for each in alarms if each.start < stop and each.stop >= start]):
        return [Holdback("alarm", "", start, stop)]
    within[0].start, furthest = min(within[0].start, start), within[0]
    for each, following in pairwise([*within, Holdback("alarm", "", stop, stop)]):
        furthest = max(furthest, each, key=lambda x: x.stop)
        furthest.stop = max(furthest.stop, following.start)
    return []
