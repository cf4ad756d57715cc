"""The `sources` section: the user's own topics and payloads."""

from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamnb.config.base import MisplacedError, Name, Section, suggest
from streamnb.config.station import MAX_SENSORS, StationConfig
from streamnb.config.topics import CAPTURE, Filter, check_pattern, cover, overlap, to_filter

if TYPE_CHECKING:
    from streamnb.config.schema import Config

MAX_SOURCES = 1000
_OWN_TOPICS = "readings", "labels", "commands", "verdicts", "alarm", "state", "rejected", "answers"
_Many = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)


def _balanced(text: str) -> str:
    if set(CAPTURE.sub("", text)) & set("{}"):
        raise ValueError("has a stray brace; write a capture like {device}")
    return text


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        # A short name such as CEST has near misses that are hours off.
        places = sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")
        hint = suggest(name, places) if "/" in name or len(name) > 4 else "write it like Asia/Tokyo"
        raise ValueError(f"{name!r} is not an IANA time zone; {hint}") from None
    return name


Zone = Annotated[Name, AfterValidator(known_zone)]
Template = Annotated[Name, AfterValidator(_balanced)]
"""Text in which each `{name}` stands for a capture, or for a path into the message."""


class Feed(Section):
    """Where one sensor's value lies in a record, and how it becomes the sensor's unit."""

    path: Name | None = Field(None, alias="from")
    scale: float = 1.0
    offset: float = 0.0
    missing: Annotated[tuple[float, ...] | None, _Many] = None
    """Raw codes for "no value". None takes the sensor's."""

    @model_validator(mode="after")
    def _keeps_the_signal(self) -> Self:
        if self.scale == 0:
            raise MisplacedError("would make every value the same; write another factor", "scale")
        return self


class Source(Section):
    topic: Annotated[Template, AfterValidator(check_pattern)]
    format: Literal["json", "value", "campbell", "senml", "thingsboard"] = "json"
    station: Template | None = None
    where: dict[Name, Annotated[tuple[Name, ...], _Many, Field(min_length=1)]] = Field({})
    records: Name | None = None
    values: Name | None = None
    time: Name | None = None
    label: Name | None = None
    timezone: Zone | None = None
    sensors: dict[
        Template,
        Annotated[Feed, BeforeValidator(lambda to: {"from": to} if isinstance(to, str) else to)],
    ] = Field({}, max_length=MAX_SENSORS)

    @cached_property
    def captures(self) -> list[str]:
        """The names that the topic captures, in lower case."""
        return [name.lower() for name in CAPTURE.findall(self.topic)]

    def station_template(self, config: "Config") -> str | None:
        """`station`, or else the topic's `{station}`, or else the only station."""
        if self.station or "station" in self.captures:
            return self.station or "{station}"
        return (
            config.named_stations[0]
            if len(config.stations) == len(config.named_stations) == 1
            else None
        )

    @model_validator(mode="after")
    def _fits_its_format(self) -> Self:
        for key in ("records", "values", "label", "time"):
            given: Any = getattr(self, key)
            if self.format != "json" and given and (key, given) != ("time", "none"):
                raise MisplacedError(f"has no meaning for format {self.format}; remove it", key)
        if self.format == "value":
            if "sensor" not in self.captures and len(self.sensors) != 1:
                hint = "put {sensor} in the topic, or name exactly one under `sensors`"
                raise MisplacedError(f"a bare value needs its sensor; {hint}", "format")
            for key, text in (
                ("station", self.station),
                *(("where", f"{{{k}}}") for k in self.where),
            ):
                for name in CAPTURE.findall(text or ""):
                    if name.lower() not in self.captures:
                        raise MisplacedError(f"the topic has no {{{name}}}; add it there", key)
        return self


def check_sources(config: "Config") -> None:
    """Raise MisplacedError, with a path from the top of the file, if a source cannot work."""
    if len(config.sources) > MAX_SOURCES:
        raise MisplacedError(f"holds over {MAX_SOURCES}; join like ones with captures", "sources")
    for index, source in enumerate(config.sources):
        try:
            _check_sensors(source, _stations_fed(source, config))
        except MisplacedError as error:
            raise MisplacedError(str(error), "sources", index, *error.path) from None
    own = [to_filter(f"+/{name}") for name in _OWN_TOPICS]
    own = [(*config.mqtt.prefix.split("/"), *levels) for levels in own]
    own.append(tuple(config.mqtt.status.split("/")))
    filters = [to_filter(source.topic) for source in config.sources]
    for index, levels in enumerate(filters):
        _check_apart(levels, own, index, "")
    for levels, members in cover(filters).items():
        joint = f"overlaps sources.{members[0]}, and their joint filter {'/'.join(levels)!r} "
        _check_apart(levels, own, members[-1], joint)


def _check_apart(levels: Filter, own: list[Filter], index: int, subject: str) -> None:
    for topic in own:
        if overlap(levels, topic):
            fault = f"{subject}also matches streamnb's own {'/'.join(topic)!r}; narrow it"
            raise MisplacedError(fault, "sources", index, "topic")


def _stations_fed(source: Source, config: "Config") -> list[StationConfig]:
    if (name := source.station_template(config)) is None:
        raise MisplacedError("needs its station; add `station`, or put {station} in the topic")
    if CAPTURE.search(name):
        return list(config.stations.values())
    if (station := config.station(name)) is None:
        hint = suggest(name, config.stations)
        raise MisplacedError(f"{name!r} is not a station; {hint}", "station")
    return [station]


def _check_sensors(source: Source, stations: list[StationConfig]) -> None:
    for name, feed in source.sensors.items():
        if CAPTURE.search(name):
            if feed.path is None and source.format != "value":
                raise MisplacedError("needs the value's place; add `from`", "sensors", name)
            continue
        sensor = next((each.sensors[name] for each in stations if name in each.sensors), None)
        if sensor is None:
            hint = suggest(name, (known for each in stations for known in each.names))
            raise MisplacedError(f"is not a sensor of the station; {hint}", "sensors", name)
        if sensor.kind != "gauge" and (feed.scale, feed.offset) != (1, 0):
            raise MisplacedError("only a gauge has `scale` or `offset`; remove it", "sensors", name)
