"""Why a value that was typed by hand should be looked at again before it is sent."""

import math

import numpy as np

from streamnb.config import SensorConfig
from streamnb.readings.block import Floats
from streamnb.station import BAND

_LEAST_PAST = 3
_USUAL = 2, 98
"""Percentiles, so that one earlier slip does not excuse the next."""


def doubt(
    sensor: SensorConfig, value: float, expected: float, sigma: float, past: Floats
) -> str | None:
    """With nothing expected of it, the sensor's `past` values stand in."""
    unit = f" {sensor.unit}" if sensor.unit else ""
    if value in sensor.missing:
        return "is the code for a missing value"
    low, high = sensor.range.low, sensor.range.high
    if (low is not None and value < low) or (high is not None and value > high):
        return "is outside what the instrument can read"
    if abs(value - expected) > BAND * sigma:
        return f"is far from the expected {expected:.6g} ± {BAND * sigma:.2g}{unit}"
    for side, level in sensor.limits.levels.items():
        if value < level if side.endswith("low") else value > level:
            return (
                f"is past its {'warning' if 'warn' in side else 'action'} limit of {level:g}{unit}"
            )
    if math.isnan(expected) and sensor.kind == "gauge" and len(past) >= _LEAST_PAST:
        least, most = np.percentile(past, _USUAL)
        if not least - (most - least) <= value <= most + (most - least):
            return f"is far from its earlier values, mostly {least:.6g} to {most:.6g}{unit}"
    return None
