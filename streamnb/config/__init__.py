"""The config's pydantic models, its YAML loader and its JSON Schema."""

from streamnb.config.base import MAX_NAME
from streamnb.config.editors import json_schema
from streamnb.config.formula import Step
from streamnb.config.loader import ConfigError, load_config, parse_config
from streamnb.config.model import ModelConfig
from streamnb.config.schema import Config, MetricsConfig, MqttConfig, StoreConfig, is_station_name
from streamnb.config.sensor import AlarmConfig, LimitsConfig, SensorConfig
from streamnb.config.sources import FeedConfig, known_zone
from streamnb.config.station import MAX_SENSORS, StationConfig
from streamnb.config.topics import CAPTURE, Filter, cover, to_filter, to_regex
from streamnb.config.validation import ClosedModel, explain

__all__ = [
    "CAPTURE",
    "MAX_NAME",
    "MAX_SENSORS",
    "AlarmConfig",
    "ClosedModel",
    "Config",
    "ConfigError",
    "FeedConfig",
    "Filter",
    "LimitsConfig",
    "MetricsConfig",
    "ModelConfig",
    "MqttConfig",
    "SensorConfig",
    "StationConfig",
    "Step",
    "StoreConfig",
    "cover",
    "explain",
    "is_station_name",
    "json_schema",
    "known_zone",
    "load_config",
    "parse_config",
    "to_filter",
    "to_regex",
]
