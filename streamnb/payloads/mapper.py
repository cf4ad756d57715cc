"""The mapper: objects keyed by sensor in, readings out.

The readings payload has this shape as it arrives. A source puts its records into it.
"""

from collections.abc import Iterable, Mapping
from datetime import tzinfo
from functools import lru_cache
from math import isnan, nan
from typing import Any, NamedTuple

from streamnb.config import MAX_NAME, FeedConfig, SensorConfig, StationConfig
from streamnb.errors import suggest
from streamnb.payloads.messages import Reading
from streamnb.readings.block import NO_VALUE, UNLABELLED
from streamnb.readings.times import parse_time
from streamnb.readings.values import MAX_VALUE, Extra, parse_label, parse_number, parse_value, quote

_MIN_VALUE = -MAX_VALUE
_OWN_KEYS = "time", "label"


class Mistake(NamedTuple):
    row: int
    """Which of the objects holds it."""
    reason: str
    key: str | None
    cause: object


class Mapper:
    """Makes the readings of the stations that one block of the config serves."""

    def __init__(self, station: StationConfig) -> None:
        self.sensors = station.sensors
        self.width = len(station.names)
        self._names = station.names
        self._blank = [nan] * self.width
        self._spellings = {name.casefold(): name for name in station.names}
        self._columns = {name: column for column, name in enumerate(station.names)}
        self._gauges = {
            name: column
            for name, column in self._columns.items()
            if station.sensors[name].kind == "gauge"
        }

    def sensor(self, key: str) -> str | None:
        """The sensor that a key names, whatever its letter case."""
        return self._spellings.get(key.strip().casefold())

    def read(
        self,
        items: Iterable[Any],
        zone: tzinfo,
        near: int,
        feeds: Mapping[str, FeedConfig] | None = None,
    ) -> tuple[list[Reading], list[Mistake]]:
        """A reading for each object with a sound time or none, and all that was wrong.

        `zone` and `near` settle local times, as in `parse_time`. `feeds` has a source's scale,
        offset and missing codes, by sensor.
        """
        readings: list[Reading] = []
        faults: list[Mistake] = []
        as_sent = {} if feeds else self._gauges
        for row, item in enumerate(items):
            if type(item) is not dict:
                cause = f'{quote(item)} is not a reading; send an object like {{"level": 412.4}}'
                faults.append(Mistake(row, "bad_shape", None, cause))
                continue
            values, others = self._numbers(item, as_sent)
            time, label, extras = item.get("time"), item.get("label"), None
            if others:
                time, label, extras = self._other_keys(row, item, others, values, feeds, faults)
            try:
                time = None if time is None else parse_time(time, zone, near)
            except ValueError as error:
                faults.append(Mistake(row, "bad_time", "time", str(error)))
                continue
            try:
                label = UNLABELLED if label is None else parse_label(label)
            except ValueError as error:
                faults.append(Mistake(row, "bad_label", "label", str(error)))
                label = UNLABELLED
            readings.append((time, values, label, extras))
            near = time or near
        return readings, faults

    def _numbers(
        self, item: dict[str, Any], as_sent: dict[str, int]
    ) -> tuple[list[float], list[str]]:
        """The service's hot path: the values that need no conversion, and the keys that do."""
        values, others = self._blank.copy(), []
        for key, value in item.items():
            if type(value) is float and _MIN_VALUE <= value <= MAX_VALUE and key in as_sent:
                values[as_sent[key]] = value
            elif type(value) is int and _MIN_VALUE <= value <= MAX_VALUE and key in as_sent:
                values[as_sent[key]] = float(value)
            elif key not in _OWN_KEYS:
                others.append(key)
        return values, others

    def _other_keys(
        self,
        row: int,
        item: dict[str, Any],
        keys: list[str],
        values: list[float],
        feeds: Mapping[str, FeedConfig] | None,
        faults: list[Mistake],
    ) -> tuple[Any, Any, dict[str, Any] | None]:
        """Adds to `values` and `faults`. Gives the time and the label as sent, and any extras."""
        time, label, extras = item.get("time"), item.get("label"), {}
        for key in keys:
            value, folded = item[key], key.strip().casefold()
            name = self._spellings.get(folded)
            if folded == "time" and time is None:
                time = value
            elif folded == "label" and label is None:
                label = value
            elif name is None and folded not in _OWN_KEYS:
                faults.append(Mistake(row, "unknown_key", key, _Unknown(key, self._names)))
            elif name is None or not isnan(values[self._columns[name]]):
                faults.append(Mistake(row, "bad_value", key, "repeats another key; send it once"))
            else:
                feed = feeds.get(name) if feeds else None
                try:
                    values[self._columns[name]], extra = _convert(value, self.sensors[name], feed)
                except ValueError as error:
                    faults.append(Mistake(row, "bad_value", key, str(error)))
                    continue
                if extra is not None:
                    extras[name] = extra
        return time, label, extras or None


def _convert(raw: object, sensor: SensorConfig, feed: FeedConfig | None) -> tuple[float, Extra]:
    """`parse_value`, with a feed's missing codes tested before its scale and offset."""
    codes = feed.missing if feed and feed.missing is not None else sensor.missing
    number, extra = parse_value(raw, sensor.kind, codes)
    if feed is None or sensor.kind != "gauge":
        return number, extra
    if number in (*codes, NO_VALUE):
        return NO_VALUE, None
    return parse_number(number * feed.scale + feed.offset), None


class _Unknown:
    """An unknown key's cause. Finding the nearest name is slow, so it waits until it is shown."""

    def __init__(self, key: str, names: tuple[str, ...]) -> None:
        self._key, self._names = key[:MAX_NAME], names

    def __str__(self) -> str:
        return f"is not a sensor of this station; {_hint(self._key, self._names)}"


@lru_cache(256)
def _hint(key: str, names: tuple[str, ...]) -> str:
    return suggest(key, (*names, *_OWN_KEYS))
