"""One source, applied to one record: where its station, time, label and values lie."""

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

from streamnb.config import CAPTURE, MAX_NAME, Config, FeedConfig, to_regex
from streamnb.payloads.formats import cutter
from streamnb.payloads.mapper import Mapper
from streamnb.payloads.messages import NO_STATION
from streamnb.payloads.records import ABSENT, ByUnit, Payload, Record
from streamnb.readings.values import quote

_KEYS_SHOWN = 6


class Scope(NamedTuple):
    """Where a name is looked up: in the captures, the record, and the message around it."""

    payload: Payload
    captures: Mapping[str, str]
    record: Record = Record("", None)
    around: object = None

    def within(self, node: object, path: str) -> Any:
        return self.payload.find(node, path)

    def at(self, path: str) -> Any:
        return self.payload.find_near(self.record.body, self.around, path)

    def text(self, name: str) -> str | None:
        key = name.lower()
        value = self.captures.get(key) or self.record.captures.get(key) or self.at(name)
        if isinstance(value, ByUnit):
            value = value.in_unit(None)
        if isinstance(value, str):
            return value[: MAX_NAME + 1]  # Longer than any name, so it still matches none.
        return quote(value) if isinstance(value, int | float) else None

    def fill(self, template: str) -> str | None:
        """The template with each `{name}` looked up, or None if one is not found."""
        if "{" not in template:
            return template
        parts: list[Any] = CAPTURE.split(template)
        parts[1::2] = map(self.text, parts[1::2])
        return None if None in parts else "".join(parts)


class Found(NamedTuple):
    """A part of a reading, as the device sent it."""

    path: str
    raw: object
    feed: FeedConfig | None = None


def _head(path: str) -> str:
    return path.partition(".")[0].casefold()


def _named(holder: dict[str, object], mapper: Mapper) -> Iterator[tuple[str, Found]]:
    """Each key that is a sensor's name. Of two spellings, the exact one counts."""
    for key, raw in holder.items():
        if (name := mapper.sensor(key)) and (name == key or name not in holder):
            yield name, Found(key, raw)


class Rule:
    """A source, ready for use."""

    def __init__(self, index: int, config: Config) -> None:
        self.index = index
        self._source = source = config.sources[index]
        self._pattern = to_regex(source.topic)
        self.topic = source.topic
        self.cut, self.records = cutter(source.format), source.records
        self.bare = source.format == "value"
        self.zone = ZoneInfo(source.timezone or config.timezone)
        self.station = config.station_template(source) or NO_STATION
        levels = source.topic.split("/")
        whole = "{" in self.station and self.station in levels
        self.station_level = levels.index(self.station) if whole else None
        """The level of the topic that is the station's name, if one is."""
        self.where = {
            name: dict.fromkeys(choice.casefold() for choice in choices)
            for name, choices in source.where.items()
        }
        self._feeds = [
            (_head(feed.from_ or name), name, feed) for name, feed in source.sensors.items()
        ]

    def captures(self, topic: str) -> dict[str, str] | None:
        """What the source captures of a topic, or None if the topic is not its own."""
        match = self._pattern.fullmatch(topic)
        return match.groupdict() if match else None

    def time(self, scope: Scope) -> Found:
        """Its raw value is None for the time of receipt, and ABSENT if the record lacks it."""
        path = self._source.time
        if path is None:
            return Found("time", scope.record.time)
        return Found(path, None if path == "none" else scope.at(path))

    def label(self, scope: Scope) -> Found:
        path = self._source.label
        given = scope.within(scope.record.body, path) if path else None
        return Found(path or "label", None if given is ABSENT else given)

    def values(self, scope: Scope, mapper: Mapper) -> dict[str, Found]:
        """What the record has for each sensor that it speaks of."""
        holder, found = self._holder(scope), {}
        matches = self._fed(holder, scope, mapper) if self._feeds else _named(holder, mapper)
        for name, each in matches:
            if isinstance(each.raw, ByUnit):
                # A value that is to be scaled is not in its sensor's unit yet.
                unit = None if each.feed and each.feed.converts else mapper.sensors[name].unit
                each = Found(each.path, each.raw.in_unit(unit), each.feed)
            if each.raw is not ABSENT:
                found[name] = each
        return found

    def why_empty(self, scope: Scope) -> str | None:
        """Why the record has no values for any station, if that is so."""
        if isinstance(self._holder(scope), dict):
            return None
        return f"the message has no object at {quote(self._source.values)}"

    def why_no_values(self, scope: Scope, mapper: Mapper) -> str:
        names = [scope.fill(template) or template for _, template, _ in self._feeds]
        if names and not any(map(mapper.sensor, names)):
            return f"the station has no sensor {quote(names[0])}"
        keys = ", ".join(map(quote, islice(self._holder(scope), _KEYS_SHOWN))) or "none"
        return f"no key is mapped to a sensor; the keys are: {keys}"

    def _holder(self, scope: Scope) -> Any:
        """The object that holds the record's values."""
        body, path = scope.record.body, self._source.values
        if not self.bare:
            return scope.within(body, path) if path else body
        # A bare value's key is the topic's {sensor}, or else that of the source's only sensor.
        if "sensor" in scope.captures:
            return {scope.captures["sensor"]: body}
        [(_, template, feed)] = self._feeds
        return {feed.from_ or scope.fill(template) or template: body}

    def _fed(self, holder: Any, scope: Scope, mapper: Mapper) -> Iterator[tuple[str, Found]]:
        feeds = self._feeds
        if not self.bare and len(holder) < len(feeds):
            # A sparse record must not pay for a search on behalf of every sensor.
            heads = set(map(_head, holder))
            feeds = [each for each in feeds if each[0] in heads]
        for _, template, feed in feeds:
            spelled = scope.fill(template) or ""
            if name := mapper.sensor(spelled):
                path = feed.from_ or spelled
                if (raw := scope.within(holder, path)) is not ABSENT:
                    yield name, Found(path, raw, feed)
