"""Any period of a stored station, thinned, reading only the sensors and stretches asked for.

Nothing is written to the store, so the service pays nothing for it.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from streamnb.config import StationConfig
from streamnb.readings.units import DAY
from streamnb.reports.attendance import Attendance
from streamnb.reports.traces import Traces, step_for
from streamnb.store import Reread, StoredStation, Stretch

_STRETCH_VALUES = 250_000
"""A stretch of this many takes some 20 ms and 40 MB to read."""
_VALUES_A_HEAD = 16
"""A reading costs as much to handle as this many of its values."""
_REQUESTS_KEPT = 8
"""Enough for a few people's pages, each of which renews itself."""

_Key = tuple[Stretch, int]
"""A stretch and its basis."""


class Digest(NamedTuple):
    traces: Traces
    attendance: Attendance

    @classmethod
    def of(cls, config: StationConfig, part: Reread, step: int) -> Digest:
        part = part.with_verdicts_at_values()
        traces = Traces.of(part.records.verdicts(config), part.time, part.values, step)
        return cls(traces, Attendance.of(part, config.names))

    @property
    def sensors(self) -> list[str]:
        return list(self.attendance.counts)

    def of_sensors(self, sensors: Sequence[str]) -> Digest:
        places = {name: place for place, name in enumerate(self.sensors)}
        columns = [places[name] for name in sensors]
        return Digest(self.traces.of_sensors(columns), self.attendance.of_sensors(columns))


class _Kept(NamedTuple):
    """The stretches that lay wholly within one request's period."""

    sensors: frozenset[str]
    step: int
    digests: dict[_Key, Digest]
    received: dict[_Key, int]
    """When each stretch's last reading arrived."""

    def among(self, keys: set[_Key], station: StoredStation) -> set[_Key]:
        """Those held here; none if the store was restored or made anew, and has other readings."""
        if not (held := keys & self.digests.keys()):
            return held
        last = max(held, key=lambda key: key[0].numbers.stop)
        same = self.received[last] == station.archive.heads(last[0].numbers[-1:])["received"][0]
        return held if same else set()


class Journal:
    """Of one station. It remembers its latest answers, from one moment of the store to the next."""

    def __init__(self) -> None:
        self._kept: list[_Kept] = []

    def read(
        self, station: StoredStation, start: int, stop: int, sensors: Sequence[str], steps: int
    ) -> Digest | None:
        """Some sensors' readings of a period, in at most about `steps`; None if there are none."""
        size = _STRETCH_VALUES // (len(station.config.names) + _VALUES_A_HEAD)
        touched = [x for x in station.archive.stretches(size) if x.last >= start and x.first < stop]
        if not touched:
            return None
        first, last = min(x.first for x in touched), max(x.last for x in touched)
        step = step_for(max(start, first), min(stop - 1, last), steps)
        digest = self._gather(station, touched, range(start, stop), sensors, step)
        # A stretch's own bounds may hold a wrong clock's time.
        if digest and (finer := step_for(*digest.traces.span, steps)) < step:
            return self._gather(station, touched, range(start, stop), sensors, finer)
        return digest

    def _gather(
        self,
        station: StoredStation,
        stretches: list[Stretch],
        period: range,
        sensors: Sequence[str],
        step: int,
    ) -> Digest | None:
        keys = list(zip(stretches, _bases(station, stretches), strict=True))
        whole = {(x, basis) for x, basis in keys if x.first in period and x.last in period}
        holders = {
            key: kept
            for kept in self._kept
            if kept.step <= step and kept.sensors.issuperset(sensors)
            for key in kept.among(whole, station)
        }
        found = {key: kept.digests[key].of_sensors(sensors) for key, kept in holders.items()}
        received = {key: kept.received[key] for key, kept in holders.items()}
        unread, config = [x for x in keys if x not in found], _narrowed(station.config, sensors)
        parts = station.history_of(config, (stretch.numbers for stretch, _ in unread))
        for key, part in zip(unread, parts, strict=True):
            received[key] = int(part.records.head["received"][-1])
            if len((part := part.within(period.start, period.stop)).values):
                found[key] = Digest.of(config, part, step).of_sensors(sensors)
        self._keep(_Kept(frozenset(sensors), step, {key: found[key] for key in whole}, received))
        if not found:
            return None
        traces, attendance = zip(*(found[key] for key in keys if key in found), strict=True)
        return Digest(Traces.join(traces, step), Attendance.join(attendance))

    def _keep(self, new: _Kept) -> None:
        """It takes the place of an earlier request like it."""
        others = [x for x in self._kept if (x.sensors, x.step) != (new.sensors, new.step)]
        self._kept = [*others, new][-_REQUESTS_KEPT:]


def _narrowed(config: StationConfig, sensors: Iterable[str]) -> StationConfig:
    """A station of only these sensors, with their loads and the inputs of their formulas."""
    needed, more = set[str](), set(sensors)
    while more:
        needed |= more
        behind = ((*config.sensors[n].explained_by, *config.inputs.get(n, ())) for n in more)
        more = set[str]().union(*behind) - needed
    return StationConfig(sensors={n: s for n, s in config.sensors.items() if n in needed})


def _bases(station: StoredStation, stretches: list[Stretch]) -> Iterator[int]:
    """For each, a hash of all that can change what it shows."""
    config, amendments = station.config.stored, station.archive.amendments
    labels, corrections = amendments.given(), amendments.corrections()
    formulas, reach = station.config.formulas, station.station.derivation.reach + DAY
    corrected = [seq for seq, _, _ in corrections]
    for numbers, first, last, _ in stretches:
        over = [x for x in labels if x.start <= last and x.stop > first]
        own = slice(bisect_left(corrected, numbers.start), bisect_left(corrected, numbers.stop))
        # A formula may use a value of any stretch, even one that came later.
        within = corrections if formulas else corrections[own]
        near = station.archive.numbers(first - reach, last + reach) if formulas else None
        yield hash(repr((config, over, within, near)))
