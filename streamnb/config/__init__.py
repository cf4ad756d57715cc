"""The config's schema and its YAML loader."""

from streamnb.config.loader import ConfigError, load_config, parse_config
from streamnb.config.schema import Config, MqttConfig
from streamnb.config.station import SensorConfig, StationConfig

__all__ = [
    "Config",
    "ConfigError",
    "MqttConfig",
    "SensorConfig",
    "StationConfig",
    "load_config",
    "parse_config",
]
