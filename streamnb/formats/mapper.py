"""The one mapper behind `sources`: records in, each station's readings out."""

import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from itertools import islice
from math import nan
from typing import Any
from zoneinfo import ZoneInfo

from streamnb.config import Config, StationConfig
from streamnb.config.sources import Feed, Source
from streamnb.config.topics import CAPTURE, to_regex
from streamnb.formats.devices import ABSENT, FORMATS, Finder, Flaw, Record, bare_value, plain
from streamnb.formats.messages import (
    MAX_READINGS,
    NO_STATION,
    Decoded,
    PayloadError,
    Problems,
    Reading,
    check_count,
    columns_of,
    read_json,
    unknown_station,
)
from streamnb.formats.times import parse_time
from streamnb.formats.values import parse_label, parse_number, parse_value, quote
from streamnb.monitor.block import ALERT, NORMAL, UNLABELLED

TIME_KEYS = "time", "timestamp", "ts"
Lookup = Callable[[str], str | None]


class Rule:
    """A source, ready for use."""

    def __init__(self, source: Source, config: Config) -> None:
        self.source = source
        self.topic: re.Pattern[str] = to_regex(source.topic)
        self.station = source.station_template(config) or NO_STATION
        levels = source.topic.split("/")
        self.station_level = (
            levels.index(self.station) if "{" in self.station and self.station in levels else None
        )
        """The level of the topic that is the station's name, if one is."""
        self.zone = ZoneInfo(source.timezone or config.timezone)
        self.where = [
            (name, {choice.casefold() for choice in choices})
            for name, choices in source.where.items()
        ]


def _fill(template: str, lookup: Lookup) -> str | None:
    if "{" not in template:
        return template
    parts: list[Any] = CAPTURE.split(template)
    parts[1::2] = map(lookup, parts[1::2])
    return None if None in parts else "".join(parts)


def _as_name(value: object) -> str | None:
    if isinstance(value, str):
        return value[:201]  # Longer than any name, so it still matches none.
    return quote(value) if isinstance(value, int | float) else None


class Message:
    """One message on its way through the sources that match its topic."""

    def __init__(
        self,
        payload: bytes,
        received: int,
        target: Callable[[str], StationConfig | None],
        ignore: bool,
    ) -> None:
        self._payload, self._received = payload, received
        self._target, self._ignore = target, ignore
        self._find = Finder().find
        self._records: dict[tuple[str, str | None], list[Record | Flaw]] = {}
        self._readings: dict[str, list[Reading]] = {}
        self._problems = Problems()
        self._unfed: tuple[str, str] | None = None
        self._array = False
        self._cells = 0
        self._near = received

    def feed(self, rule: Rule, captures: Mapping[str, str]) -> None:
        """Add what one source makes of the message."""
        if any(
            name.lower() in captures and captures[name.lower()].casefold() not in choices
            for name, choices in rule.where
        ):
            return
        named = _fill(rule.station, lambda name: captures.get(name.lower()))
        if named is not None and self._station(named, "") is None:
            return
        self._near = self._received
        try:
            for record in self._cut(rule.source, captures):
                if isinstance(record, Flaw):
                    self._problems.add(named or NO_STATION, "bad_shape", *record)
                else:
                    self._map(rule, record, {**record.captures, **captures}, named)
        except PayloadError as error:
            self._problems.add(named or NO_STATION, error.reason, "", error)
            if error.reason == "too_large":
                self._readings.clear()

    def result(self) -> list[Decoded]:
        if self._unfed and not self._readings and not self._problems:
            self._problems.add(self._unfed[0], "no_sensors", "", self._unfed[1])
        problems, decoded = self._problems.by_station(), []
        for name in self._readings | problems:
            readings = _join(self._readings.get(name, []), self._received)
            known = bool(readings) or (name != NO_STATION and self._target(name) is not None)
            array = self._array or len(readings) > 1
            decoded.append(Decoded(name, known, readings, array, problems.get(name, [])))
        return decoded

    @cached_property
    def _body(self) -> object:
        return read_json(self._payload)

    def _cut(self, source: Source, captures: Mapping[str, str]) -> list[Record | Flaw]:
        if source.format == "value":
            return [Record("", {captures.get("sensor", ""): bare_value(self._payload)})]
        if (key := (source.format, source.records)) not in self._records:
            body = self._find(self._body, source.records) if source.records else self._body
            if body is ABSENT:
                raise PayloadError("bad_shape", f"the message has no {quote(source.records)}")
            if source.format == "json":
                records = plain(body, source.records or "")
            else:
                records = FORMATS[source.format](body, self._received)
            self._array |= source.format != "json" or isinstance(body, list)
            self._records[key] = list(islice(records, MAX_READINGS + 1))
        check_count(len(self._records[key]), 0)
        return self._records[key]

    def _station(self, name: str, place: str) -> StationConfig | None:
        if (target := self._target(name)) is None and not self._ignore:
            level, cause = unknown_station(name)
            self._problems.add(level, "unknown_station", place, cause)
        return target

    def _look(self, source: Source, record: Record, path: str) -> Any:
        """The value at `path` in the record, or else in the message around it."""
        found = self._find(record.body, path)
        return (
            self._find(self._body, path) if found is ABSENT and source.format != "value" else found
        )

    def _map(
        self, rule: Rule, record: Record, captures: Mapping[str, str], named: str | None
    ) -> None:
        source = rule.source

        def lookup(name: str) -> str | None:
            return _as_name(captures.get(name.lower()) or self._look(source, record, name))

        for name, choices in rule.where:
            if (given := lookup(name)) is None:
                absent = f"the message has no {quote(name)} for `where` to test"
                self._unfed = self._unfed or (named or NO_STATION, absent)
            if given is None or given.casefold() not in choices:
                return
        if (station := named or _fill(rule.station, lookup)) is None:
            cause = f"nothing here fills the station's name, {quote(rule.station)}"
            self._problems.add(NO_STATION, "unknown_station", record.place, cause)
            return
        if (target := self._station(station, record.place)) is None:
            return
        self._cells += max(len(target.names), len(source.sensors))
        check_count(0, self._cells)
        if not (found := list(self._values(source, record, target, lookup))):
            if source.format != "value":
                self._unfed = self._unfed or (
                    station,
                    self._why_unfed(source, record, target, lookup),
                )
            return

        def report(reason: str, key: str, cause: object) -> None:
            self._problems.add(station, reason, f"{record.place} {quote(key)}".strip(), cause)

        try:
            time = self._time(rule, record)
        except ValueError as error:
            report("bad_time", source.time or "time", error)
            return
        label, values, extras = UNLABELLED, [nan] * len(target.names), {}
        if source.label and (given := self._find(record.body, source.label)) is not ABSENT:
            try:
                label = parse_label(given)
            except ValueError as error:
                report("bad_label", source.label, error)
        for column, key, raw, feed in found:
            name = target.names[column]
            try:
                values[column], extra = _convert(raw, feed, target, name)
                if extra is not None:
                    extras[name] = extra
            except ValueError as error:
                report("bad_value", key, error)
        self._readings.setdefault(station, []).append((time, values, label, extras or None))

    def _values(
        self, source: Source, record: Record, target: StationConfig, lookup: Lookup
    ) -> Iterator[tuple[int, str, object, Feed | None]]:
        """Column, key, raw value and feed for each sensor that the record speaks of."""
        columns = columns_of(target.names)
        body = self._find(record.body, source.values) if source.values else record.body
        if not source.sensors and isinstance(body, dict):
            for key, raw in body.items():
                column = columns.get(key.casefold())
                # Of two spellings of a sensor's name, the exact one counts.
                if column is not None and (
                    (name := target.names[column]) == key or name not in body
                ):
                    yield column, key, raw, None
        for template, feed in source.sensors.items():
            name = _fill(template, lookup) or ""
            if (column := columns.get(name.casefold())) is not None:
                key = feed.path or name
                lone = source.format == "value" and "" in body
                if (raw := body[""] if lone else self._find(body, key)) is not ABSENT:
                    yield column, key, raw, feed

    def _why_unfed(
        self, source: Source, record: Record, target: StationConfig, lookup: Lookup
    ) -> str:
        body = self._find(record.body, source.values) if source.values else record.body
        if not isinstance(body, dict):
            return f"the message has no object at {quote(source.values)}"
        names = [_fill(template, lookup) or template for template in source.sensors]
        if names and not any(name.casefold() in columns_of(target.names) for name in names):
            return f"the station has no sensor {quote(names[0])}"
        keys = ", ".join(map(quote, islice(body, 6))) or "none"
        return f"no key is mapped to a sensor; the keys are: {keys}"

    def _time(self, rule: Rule, record: Record) -> int | None:
        source, given = rule.source, record.time
        if source.time == "none":
            return None
        if source.time:
            given = self._look(source, record, source.time)
        elif source.format == "json":
            found = (self._look(source, record, key) for key in TIME_KEYS)
            given = next((time for time in found if time is not ABSENT), None)
        if given is ABSENT:
            raise ValueError("is absent")
        if given is None:
            return None
        self._near = parse_time(given, rule.zone, self._near)
        return self._near


def _convert(
    raw: object, feed: Feed | None, station: StationConfig, name: str
) -> tuple[float, Any]:
    sensor = station.sensors[name]
    codes = feed.missing if feed and feed.missing is not None else sensor.missing
    if sensor.kind == "gauge":
        number = parse_number(raw)
        if number in codes:
            return nan, None
        return parse_number(number * feed.scale + feed.offset) if feed else number, None
    if sensor.kind != "text" and not isinstance(raw, bool):
        with suppress(ValueError):
            if parse_number(raw) in codes:
                return nan, None
    return parse_value(raw, sensor.kind)


def _join(readings: list[Reading], received: int) -> list[Reading]:
    """In order of time, with those of one time made one, so that a load meets its responses."""
    joined: list[Reading] = []
    for reading in sorted(readings, key=lambda each: received if each[0] is None else each[0]):
        time, values, label, extras = reading
        if joined and joined[-1][0] == time:
            _, earlier, other_label, other_extras = joined[-1]
            pairs = list(zip(earlier, values, strict=True))
            if {label, other_label} != {NORMAL, ALERT} and all(a != a or b != b for a, b in pairs):
                values = [b if a != a else a for a, b in pairs]
                extras = {**(other_extras or {}), **(extras or {})} or None
                joined[-1] = time, values, max(label, other_label), extras
                continue
        joined.append(reading)
    return joined
