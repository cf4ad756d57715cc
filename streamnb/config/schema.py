"""The whole config file."""

from fnmatch import fnmatchcase
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from streamnb.config.base import (
    MAX_NAME,
    Choice,
    ConfigPath,
    Name,
    Period,
    Section,
    Size,
    short_form,
    written,
)
from streamnb.config.sources import MAX_SOURCES, SourceConfig, Zone, check_feeds, check_topics
from streamnb.config.station import MAX_MODEL_SIZE, StationConfig
from streamnb.config.topics import CAPTURE, check_unshared
from streamnb.config.validation import MisplacedError
from streamnb.errors import suggest
from streamnb.readings.units import DAY, SECOND, parse_size


def _topic(topic: str) -> str:
    check_unshared(topic)
    if "+" in topic or "#" in topic or topic.endswith("/"):
        raise ValueError("cannot hold `+` or `#`, or end in `/`; remove it")
    return topic


def is_station_name(name: str) -> bool:
    """Whether `name` can be one level of a topic."""
    return 0 < len(name) <= MAX_NAME and name.isprintable() and not set(name) & set("/+#")


def _station_name(name: str) -> str:
    if not is_station_name(name):
        raise ValueError("a station's name is part of a topic; write it without `/`, `+` or `#`")
    return name


_StationName = Annotated[str, AfterValidator(_station_name)]
Topic = Annotated[Name, AfterValidator(_topic)]


class TlsConfig(Section):
    """The certificates for a connection over TLS."""

    ca_file: ConfigPath | None = None
    """The authority that signed the broker's certificate. By default, the system's authorities."""
    cert_file: ConfigPath | None = None
    """This client's certificate, if the broker asks for one."""
    key_file: ConfigPath | None = None
    """The private key of `cert_file`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.key_file and not self.cert_file:
            raise MisplacedError("needs its certificate; add `cert_file`", "key_file")
        return self


def _tls_switch(value: Any) -> Any:
    # A bare `tls:` asks for TLS; it must never mean plain text.
    return {"true": {}, "none": {}, "false": None}.get(str(value).lower(), value)


_Tls = Annotated[TlsConfig | None, BeforeValidator(_tls_switch), short_form("boolean")]


class MqttConfig(Section):
    """The broker, and streamnb's topics on it."""

    host: Name = "127.0.0.1"
    """The broker's name or address."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """The broker's port. By default 1883, or 8883 with TLS."""
    protocol: Choice[Literal["5", "3.1.1"]] = "5"
    """The version of MQTT. Use 5 if the broker has it."""
    client_id: Name | None = None
    """Names the session at the broker. By default, made once for each state."""
    username: str | None = None
    """The account at the broker."""
    password_file: ConfigPath | None = None
    """A file that holds the account's password."""
    password_env: Name | None = None
    """An environment variable that holds the account's password."""
    tls: _Tls = None
    """`true` to trust the system's authorities, or `ca_file`, `cert_file` and `key_file`."""
    prefix: Topic = "streamnb"
    """The first part of every topic."""
    status_topic: Topic | None = None
    """Where the service says that it is online. By default, `status` under the prefix."""
    other_stations: Choice[Literal["reject", "ignore"]] = "reject"
    """What to do with messages for stations that are not in this config."""
    keepalive: Period = written("30s")
    """How soon a dead connection is noticed."""
    session_expiry: Period = written("30d")
    """MQTT 5: how long the broker queues readings for an absent service."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not SECOND <= self.keepalive <= 65535 * SECOND:
            raise MisplacedError("must be from 1s to 18h; write it like 30s", "keepalive")
        if self.session_expiry < SECOND:
            raise MisplacedError("must be at least 1s; write it like 30d", "session_expiry")
        if self.password_file and self.password_env:
            raise MisplacedError("cannot go with `password_file`; keep one", "password_env")
        if (self.password_file or self.password_env) and not self.username:
            raise ValueError("a password needs its account; add `username`")
        return self

    @property
    def address(self) -> tuple[str, int]:
        return self.host, self.port or (8883 if self.tls else 1883)

    @property
    def status(self) -> str:
        """The retained topic that says whether the service is online."""
        return self.status_topic or f"{self.prefix}/status"


class MetricsConfig(Section):
    """Where /metrics, /-/healthy and /-/ready are served."""

    host: Name = "127.0.0.1"
    """The address to listen on."""
    port: Annotated[int, Field(ge=0, le=65535)] = 8377
    """The port to listen on."""


class StoreConfig(Section):
    """How much is kept."""

    retention: Period = written("30y")
    """How long readings are kept at least, after both their time and their arrival; 1d or more."""
    max_size: Size = written("1GB", parse_size)
    """The store's cap. At 80% of it, the largest station's oldest readings are thinned."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.retention < DAY:
            fault = "is under a day, and `m` means minutes; write it like 180d"
            raise MisplacedError(fault, "retention")
        return self


class Config(Section):
    """A streamnb config. Only `stations` is required."""

    stations: Annotated[dict[_StationName, StationConfig], Field(min_length=1, max_length=10_000)]
    """Each station by name. A name with a `*` is a pattern, which serves every name that fits."""
    sources: tuple[SourceConfig, ...] = ()
    """Your devices' own topics and payloads."""
    max_stations: Annotated[int, Field(ge=1, le=10_000)] = 1000
    """The most stations that patterns may bring into being."""
    mqtt: MqttConfig = MqttConfig()
    """The broker, and streamnb's topics on it."""
    metrics: MetricsConfig = MetricsConfig()
    """Where /metrics, /-/healthy and /-/ready are served."""
    store: StoreConfig = StoreConfig()
    """How much is kept."""
    state_dir: ConfigPath = Field(default="state", validate_default=True)
    """Where the state is kept. Paths start from the config's folder."""
    timezone: Zone = "UTC"
    """The IANA zone of times that carry no offset, like Europe/Zurich."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        # Not a rule of the station itself, as one that is stored must open whatever its size.
        for name, station in self.stations.items():
            if station.model_size > MAX_MODEL_SIZE:
                fault = (
                    f"makes too large a model: the squares of its sensors' numbers of loads add up "
                    f"to {station.model_size:,}, over {MAX_MODEL_SIZE:,}; name fewer loads in "
                    "`explained_by`, or split the station"
                )
                raise MisplacedError(fault, "stations", name)
        if len(self.sources) > MAX_SOURCES:
            fault = f"holds over {MAX_SOURCES}; join like ones with captures"
            raise MisplacedError(fault, "sources")
        for index, source in enumerate(self.sources):
            try:
                check_feeds(source, self._stations_fed(source))
            except MisplacedError as error:
                raise MisplacedError(str(error), "sources", index, *error.path) from None
        check_topics(self.sources, self.mqtt.prefix, self.mqtt.status)
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def named_stations(self) -> list[str]:
        """The stations that are not patterns."""
        return [name for name in self.stations if "*" not in name]

    @property
    def only_station(self) -> str | None:
        """The station that needs no naming, if there is just one."""
        named = self.named_stations
        return named[0] if len(self.stations) == len(named) == 1 else None

    def station(self, name: str) -> StationConfig | None:
        """The block that serves `name`: its own, or else the first pattern that fits it."""
        if "*" in name or not is_station_name(name):
            return None
        if name in self.stations:
            return self.stations[name]
        fitting = (key for key in self.stations if "*" in key and fnmatchcase(name, key))
        return self.stations.get(next(fitting, ""))

    def station_template(self, source: SourceConfig) -> str | None:
        """The source's `station`, or else its topic's `{station}`, or else the only station."""
        if source.station or "station" in source.captures:
            return source.station or "{station}"
        return self.only_station

    def _stations_fed(self, source: SourceConfig) -> list[StationConfig]:
        if (name := self.station_template(source)) is None:
            raise MisplacedError("needs its station; add `station`, or put {station} in the topic")
        if CAPTURE.search(name):
            return list(self.stations.values())
        if (station := self.station(name)) is None:
            hint = suggest(name, self.stations)
            raise MisplacedError(f"{name!r} is not a station; {hint}", "station")
        return [station]
