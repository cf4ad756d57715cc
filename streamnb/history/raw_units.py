"""Refuse files in the raw unit of a sensor whose messages a source scales.

The service would see metres, and the model would have learned digits.
"""

from collections.abc import Iterator, Mapping

import numpy as np

from streamnb.config import CAPTURE, Config, FeedConfig, SensorConfig, StationConfig
from streamnb.errors import StreamnbError
from streamnb.readings.block import Floats
from streamnb.station import Screen

_PLAINLY = 10
"""How many times nearer to what is known of the sensor the scaled values must lie."""
_ENOUGH = 10
"""Different values, for it to be no chance that all are whole numbers."""


def scaled_sensors(config: Config, station: StationConfig) -> Iterator[tuple[str, FeedConfig]]:
    for source in config.sources:
        fed = config.station_template(source) or ""
        if CAPTURE.search(fed) or config.station(fed) is station:
            for name, feed in source.sensors.items():
                if name in station.sensors and feed.converts:
                    yield name, feed


def check_units(
    config: Config, station: StationConfig, values: Floats, stored: Mapping[str, float | None]
) -> None:
    """`stored` has the sensors' latest values in the store, if there is one."""
    for name, feed in scaled_sensors(config, station):
        given = Screen(station).measured(values)[:, station.names.index(name)]
        given = given[~np.isnan(given)]
        if len(given) and _is_raw(given, feed, station.sensors[name], stored.get(name)):
            usual = float(np.median(given))
            raise StreamnbError(
                f"{name!r} is about {usual:.6g} in the files, which looks like the raw unit: a "
                f"source makes that {usual * feed.scale + feed.offset:.6g}, but its `scale` and "
                "`offset` apply to messages only. Give the raw value a sensor of its own, and "
                f"{name!r} a `formula`, which applies to both. If the files are right, give "
                f"{name!r} a `range` that holds their values and not the scaled ones"
            )


def _is_raw(given: Floats, feed: FeedConfig, sensor: SensorConfig, stored: float | None) -> bool:
    usual = float(np.median(given))
    scaled, span, limits = usual * feed.scale + feed.offset, sensor.range, sensor.limits
    if _holds(span.low, span.high, usual) != _holds(span.low, span.high, scaled):
        return _holds(span.low, span.high, scaled)
    if stored is not None:
        return _PLAINLY * abs(scaled - stored) < abs(usual - stored)
    # A real breach lies near its limit, and must never be refused.
    if not _holds(limits.low, limits.high, usual) and _holds(limits.low, limits.high, scaled):
        off = [min(abs(x - level) for level in limits.levels.values()) for x in (scaled, usual)]
        return _PLAINLY * off[0] < off[1]
    counted = (given == given.round()).all() and len(np.unique(given)) >= _ENOUGH
    return bool(counted and abs(feed.scale) < 1)


def _holds(low: float | None, high: float | None, value: float) -> bool:
    return (low is None or low <= value) and (high is None or value <= high)
