"""The `sources` section: the user's own topics and payloads."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from streamnb.config.base import Choice, Name, Section, one_or_many, short_form
from streamnb.config.station import MAX_SENSORS, StationConfig
from streamnb.config.topics import CAPTURE, Filter, check_pattern, cover, overlap, to_filter
from streamnb.config.validation import MisplacedError
from streamnb.errors import suggest

Format = Literal["json", "value", "campbell", "senml", "thingsboard", "influx"]

MAX_SOURCES = 1000
_OWN_TOPICS = "readings", "labels", "commands", "verdicts", "alarm", "rejected", "answers"


def _balanced(text: str) -> str:
    if set(CAPTURE.sub("", text)) & set("{}"):
        raise ValueError("has a stray brace; write a capture like {device}")
    return text


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        # A short name such as CEST has near misses that are hours off.
        places = sorted(zone for zone in available_timezones() if "/" in zone or zone == "UTC")
        hint = suggest(name, places) if "/" in name or len(name) > 4 else "write it like Asia/Tokyo"
        raise ValueError(f"{name!r} is not an IANA time zone; {hint}") from None
    return name


Zone = Annotated[Name, AfterValidator(known_zone)]
Template = Annotated[Name, AfterValidator(_balanced)]
"""Text in which each `{name}` stands for a capture, or for a path into the message."""


class FeedConfig(Section):
    """Where one sensor's value lies in a record, and how it becomes the sensor's unit."""

    from_: Name | None = None
    """The path of the value. By default, the sensor's name."""
    scale: float = 1.0
    """A gauge reads raw * `scale` + `offset`."""
    offset: float = 0.0
    """Added to a gauge's raw value, after `scale`."""
    missing: Annotated[tuple[float, ...], one_or_many(float)] | None = None
    """Raw codes for "no value", tested before `scale` and `offset`. By default, the sensor's."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.scale == 0:
            raise MisplacedError("would make every value the same; write another factor", "scale")
        return self

    @property
    def converts(self) -> bool:
        """Whether `scale` or `offset` changes the raw value."""
        return (self.scale, self.offset) != (1, 0)


_Choices = Annotated[tuple[Name, ...], Field(min_length=1), one_or_many(str)]
_Feed = Annotated[
    FeedConfig,
    BeforeValidator(lambda feed: {"from": feed} if isinstance(feed, str) else feed),
    short_form("string", "number"),
]


class SourceConfig(Section):
    """Maps your own topic and payload to a station's sensors."""

    topic: Annotated[Template, AfterValidator(check_pattern)]
    """An MQTT filter, in which `{name}` captures a level or part of one."""
    format: Choice[Format] = "json"
    """How a message is cut into records."""
    station: Template | None = None
    """Its name, which may hold `{name}`. By default, the topic's `{station}` or the only one."""
    where: dict[Name, _Choices] = Field(default_factory=dict)
    """Captures or paths, each with the value or list of values that a record must have."""
    records: Name | None = None
    """`json` only: the path of the array of records. By default, the whole message."""
    values: Name | None = None
    """`json` only: the path, in a record, of the object that holds the values."""
    time: Name | None = None
    """`json` only: the path of the time. For any format, `none` ignores the device's clock."""
    label: Name | None = None
    """`json` only: the path of the label in a record."""
    timezone: Zone | None = None
    """The IANA zone of times that carry no offset. By default, the config's."""
    sensors: dict[Template, _Feed] = Field(default_factory=dict, max_length=MAX_SENSORS)
    """For each sensor, the path of its value or a mapping. By default, keys that name a sensor."""

    @cached_property
    def captures(self) -> list[str]:
        """The names that the topic captures, in lower case."""
        return [name.lower() for name in CAPTURE.findall(self.topic)]

    @field_validator("format", mode="before")
    @classmethod
    def _not_sparkplug(cls, name: object) -> object:
        if str(name).lower().startswith(("sparkplug", "spb")):
            raise ValueError("Sparkplug B is not read; have a gateway publish its metrics as JSON")
        return name

    @model_validator(mode="after")
    def _check(self) -> Self:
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


def check_topics(sources: Sequence[SourceConfig], prefix: str, status_topic: str) -> None:
    """Raise MisplacedError, with a path from the top of the file, if streamnb would hear itself."""
    own = [(*prefix.split("/"), "+", name) for name in _OWN_TOPICS]
    own.append(tuple(status_topic.split("/")))
    filters = [to_filter(source.topic) for source in sources]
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


def check_feeds(source: SourceConfig, stations: list[StationConfig]) -> None:
    """Raise MisplacedError, with a path from the source, if a feed suits none of `stations`."""
    for name, feed in source.sensors.items():
        if CAPTURE.search(name):
            if feed.from_ is None and source.format != "value":
                raise MisplacedError("needs the value's place; add `from`", "sensors", name)
            continue
        sensor = next((each.sensors[name] for each in stations if name in each.sensors), None)
        if sensor is None:
            hint = suggest(name, (known for each in stations for known in each.names))
            raise MisplacedError(f"is not a sensor of the station; {hint}", "sensors", name)
        if sensor.kind != "gauge" and feed.converts:
            raise MisplacedError("only a gauge has `scale` or `offset`; remove it", "sensors", name)
