"""One message on its way through the sources that match its topic, to the mapper."""

from collections.abc import Callable, Mapping
from itertools import islice
from math import isnan

from streamnb.payloads.formats import Cutter
from streamnb.payloads.mapper import Mapper
from streamnb.payloads.messages import (
    MAX_DETAIL,
    MAX_READINGS,
    NO_STATION,
    Decoded,
    PayloadError,
    Problem,
    Problems,
    Reading,
    check_count,
    unknown_station,
)
from streamnb.payloads.records import ABSENT, Flaw, Payload, Record
from streamnb.payloads.rules import Rule, Scope
from streamnb.readings.block import ALERT, NORMAL
from streamnb.readings.values import quote

_SPARKPLUG_STARTS = b"\x08", b"\x12", b"\x18"
"""The protobuf tags of its payload's first fields: timestamp, metrics and seq."""


class _Records:
    """A message's records, indexed by each name that a `where` asks for."""

    def __init__(self, payload: Payload, records: list[Record], around: object) -> None:
        self._payload, self._records, self._around = payload, records, around
        self._indexes: dict[str, dict[str | None, list[int]]] = {}

    def index(self, name: str) -> dict[str | None, list[int]]:
        """The rows that have each value of `name`. Those that lack it are under None."""
        if name not in self._indexes:
            index = self._indexes[name] = {}
            for row, record in enumerate(self._records):
                given = Scope(self._payload, {}, record, self._around).text(name)
                index.setdefault(given and given.casefold(), []).append(row)
        return self._indexes[name]

    def select(
        self, where: Mapping[str, Mapping[str, None]], captures: Mapping[str, str]
    ) -> list[Scope]:
        passing = [
            {row for choice in choices for row in self.index(name).get(choice, ())}
            for name, choices in where.items()
        ]
        rows = sorted(set.intersection(*passing)) if passing else range(len(self._records))
        return [Scope(self._payload, captures, self._records[row], self._around) for row in rows]


class Dispatch:
    """Hands each record of one message to its station's mapper.

    Many sources may share a message, one for each device in it. So it is parsed, cut into records
    and indexed once, and each source visits only its own records.
    """

    def __init__(
        self, payload: Payload, mappers: Callable[[str], Mapper | None], ignore_unknown: bool
    ) -> None:
        self._payload, self._mappers, self._ignore_unknown = payload, mappers, ignore_unknown
        self._cuts: dict[tuple[Cutter, str | None], _Records | None] = {}
        self._readings: dict[str, list[Reading]] = {}
        self._problems = Problems()
        self._fed: dict[str, set[int]] = {}
        """The sources that gave each station a reading."""
        self._unfed: dict[int, tuple[str, str]] = {}
        """A station and a cause by source, to report if the message gives nothing at all."""
        self._array = False
        self._cells = 0
        self._near = payload.received

    def feed(self, rule: Rule, captures: Mapping[str, str]) -> None:
        """Add what one source makes of the message."""
        topic, where = Scope(self._payload, captures), {}
        for name, choices in rule.where.items():
            if (given := topic.text(name)) is None:
                where[name] = choices
            elif given.casefold() not in choices:
                return
        if (named := topic.fill(rule.station)) and self._mapper(named, "") is None:
            return
        blamed, self._near = named or NO_STATION, self._payload.received
        try:
            self._feed_records(rule, where, captures, blamed)
        except PayloadError as error:
            self._problems.add(blamed, error.reason, "", error)
            if error.reason == "too_large":
                self._readings.clear()
                self._fed.clear()

    def _feed_records(
        self,
        rule: Rule,
        where: Mapping[str, Mapping[str, None]],
        captures: Mapping[str, str],
        blamed: str,
    ) -> None:
        if (records := self._cut(rule, blamed)) is None:
            self._unfed[rule.index] = blamed, f"the message has no {quote(rule.records)}"
            return
        for name in where:
            if None in records.index(name):
                cause = f"the message has no {quote(name)} for `where` to test"
                self._unfed.setdefault(rule.index, (blamed, cause))
        for scope in records.select(where, captures):
            if empty := rule.why_empty(scope):
                self._unfed.setdefault(rule.index, (blamed, empty))
            else:
                self._map(rule, scope)

    def result(self) -> list[Decoded]:
        if self._unfed and not self._readings and not self._problems:
            station, cause = next(iter(self._unfed.values()))
            problem = Problem("no_sensors", cause[:MAX_DETAIL])
            return [Decoded(station, [], False, [problem], tuple(self._unfed))]
        problems, decoded = self._problems.by_station(), []
        for name in self._readings | problems:
            readings = _join(self._readings.get(name, []), self._payload.received)
            array = self._array or len(readings) > 1
            sources = tuple(self._fed.get(name, ()))
            decoded.append(Decoded(name, readings, array, problems.get(name, []), sources))
        return decoded

    def _cut(self, rule: Rule, blamed: str) -> _Records | None:
        """The message's records, or None if it has nothing at the source's `records`.

        Only the first source to meet a fault in them reports it.
        """
        if (key := (rule.cut, rule.records)) not in self._cuts:
            self._cuts[key] = _Records(self._payload, [], None)
            _refuse_sparkplug(self._payload)
            if (cut := rule.cut(self._payload, rule.records)) is None:
                self._cuts[key] = None
                return None
            self._array |= cut.batch
            parts = list(islice(cut.parts, MAX_READINGS + 1))
            check_count(len(parts), 0)
            for part in parts:
                if isinstance(part, Flaw):
                    self._problems.add(blamed, "bad_shape", *part)
            records = [part for part in parts if isinstance(part, Record)]
            self._cuts[key] = _Records(self._payload, records, cut.around)
        return self._cuts[key]

    def _mapper(self, station: str, place: str) -> Mapper | None:
        if (mapper := self._mappers(station)) is None and not self._ignore_unknown:
            level, cause = unknown_station(station)
            self._problems.add(level, "unknown_station", place, cause)
        return mapper

    def _map(self, rule: Rule, scope: Scope) -> None:
        place = scope.record.place
        if (station := scope.fill(rule.station)) is None:
            cause = f"nothing here fills the station's name, {quote(rule.station)}"
            self._problems.add(NO_STATION, "unknown_station", place, cause)
            return
        if (mapper := self._mapper(station, place)) is None:
            return
        self._cells += mapper.width
        check_count(0, self._cells)
        if not (values := rule.values(scope, mapper)):
            if not rule.bare and rule.index not in self._unfed:
                self._unfed[rule.index] = station, rule.why_no_values(scope, mapper)
            return
        if (time := rule.time(scope)).raw is ABSENT:
            self._problems.add(station, "bad_time", place, "is absent", time.path)
            return
        found = values | {"time": time, "label": rule.label(scope)}
        item = {}
        for name, (path, raw, _) in found.items():
            if isinstance(raw, Flaw):
                self._problems.add(station, "bad_value", place, raw.cause, path)
            else:
                item[name] = raw
        feeds = {key: each.feed for key, each in values.items() if each.feed}
        readings, faults = mapper.read([item], rule.zone, self._near, feeds)
        for _, reason, key, why in faults:
            self._problems.add(station, reason, place, why, key and found[key].path)
        for reading in readings:
            self._readings.setdefault(station, []).append(reading)
            self._fed.setdefault(station, set()).add(rule.index)
            self._near = reading[0] or self._near


def _refuse_sparkplug(payload: Payload) -> None:
    """Text under Sparkplug's topics passes: a host's state is JSON, as is a converted message."""
    if payload.data.startswith(_SPARKPLUG_STARTS) and "spBv1.0" in payload.topic.split("/"):
        cause = "the message is Sparkplug B, which streamnb does not read"
        raise PayloadError("bad_json", f"{cause}; have a gateway publish its metrics as JSON")


def _join(readings: list[Reading], received: int) -> list[Reading]:
    """In order of time, with those of one time made one, so that a load meets its responses."""
    joined: list[Reading] = []
    for reading in sorted(readings, key=lambda each: received if each[0] is None else each[0]):
        time, values, label, extras = reading
        if joined and joined[-1][0] == time:
            _, earlier, other_label, other_extras = joined[-1]
            pairs = list(zip(earlier, values, strict=True))
            apart = all(isnan(a) or isnan(b) for a, b in pairs)
            if apart and {label, other_label} != {NORMAL, ALERT}:
                values = [b if isnan(a) else a for a, b in pairs]
                extras = {**(other_extras or {}), **(extras or {})} or None
                joined[-1] = time, values, max(label, other_label), extras
                continue
        joined.append(reading)
    return joined
