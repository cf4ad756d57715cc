"""The whole config file."""

from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, Field, field_validator, model_validator

from streamnb.config.base import (
    DAY,
    SECOND,
    YEAR,
    ConfigPath,
    MisplacedError,
    Name,
    Period,
    Section,
    Size,
)
from streamnb.config.sources import Source, Zone, check_sources
from streamnb.config.station import StationConfig


def _topic(topic: str) -> str:
    if topic.startswith("$"):
        raise ValueError("a `$` topic such as $share/ would split a station's readings; remove it")
    if "+" in topic or "#" in topic or topic.endswith("/"):
        raise ValueError("cannot hold `+` or `#`, or end in `/`; remove it")
    return topic


def is_station_name(name: str) -> bool:
    """Whether `name` can be one level of a topic."""
    return 0 < len(name) <= 200 and name.isprintable() and not set(name) & set("/+#")


def _station_name(name: str) -> str:
    if not is_station_name(name):
        raise ValueError("a station's name is part of a topic; write it without `/`, `+` or `#`")
    return name


Topic = Annotated[Name, AfterValidator(_topic)]


class TlsConfig(Section):
    ca_file: ConfigPath | None = None
    cert_file: ConfigPath | None = None
    key_file: ConfigPath | None = None

    @model_validator(mode="after")
    def _key_has_certificate(self) -> Self:
        if self.key_file and not self.cert_file:
            raise MisplacedError("needs its certificate; add `cert_file`", "key_file")
        return self


class MqttConfig(Section):
    host: Name = "127.0.0.1"
    port: int | None = Field(None, ge=1, le=65535)
    protocol: Literal["5", "3.1.1"] = "5"
    client_id: Name | None = None
    username: str | None = None
    password_file: ConfigPath | None = None
    password_env: Name | None = None
    tls: TlsConfig | None = None
    prefix: Topic = "streamnb"
    status_topic: Topic | None = None
    other_stations: Literal["reject", "ignore"] = "reject"
    keepalive: Period = Field(30 * SECOND, ge=SECOND, le=65535 * SECOND)
    session_expiry: Period = Field(30 * DAY, ge=SECOND)

    @field_validator("tls", mode="before")
    @classmethod
    def _tls_switch(cls, value: Any) -> Any:
        # A bare `tls:` asks for TLS; it must never mean plain text.
        return {"true": {}, "none": {}, "false": None}.get(str(value).lower(), value)

    @model_validator(mode="after")
    def _one_password(self) -> Self:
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
    host: Name = "127.0.0.1"
    port: int = Field(8377, ge=0, le=65535)


class StoreConfig(Section):
    retention: Period = 30 * YEAR
    max_size: Size = Field(10**9, ge=10**6)

    @field_validator("retention")
    @classmethod
    def _not_minutes(cls, retention: int) -> int:
        if retention < DAY:
            raise ValueError("is under a day, and `m` means minutes; write it like 180d")
        return retention


class Config(Section):
    stations: dict[Annotated[str, AfterValidator(_station_name)], StationConfig] = Field(
        min_length=1, max_length=10_000
    )
    sources: tuple[Source, ...] = ()
    max_stations: int = Field(1000, ge=1, le=10_000)
    """The most stations that patterns may bring into being."""
    mqtt: MqttConfig = Field(default_factory=MqttConfig)
    metrics: MetricsConfig = Field(default_factory=MetricsConfig)
    store: StoreConfig = Field(default_factory=StoreConfig)
    state_dir: ConfigPath = Field(Path("state"), validate_default=True)
    timezone: Zone = "UTC"

    @model_validator(mode="after")
    def _sources_fit_stations(self) -> Self:
        check_sources(self)
        return self

    @property
    def zone(self) -> ZoneInfo:
        return ZoneInfo(self.timezone)

    @property
    def named_stations(self) -> list[str]:
        """The stations that are not patterns."""
        return [name for name in self.stations if "*" not in name]

    def station(self, name: str) -> StationConfig | None:
        """The block that serves `name`: its own, or else the first pattern that fits it."""
        if "*" in name or not is_station_name(name):
            return None
        if name in self.stations:
            return self.stations[name]
        fitting = (key for key in self.stations if "*" in key and fnmatchcase(name, key))
        return self.stations.get(next(fitting, ""))
