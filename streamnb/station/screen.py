"""Keep missing-value codes and impossible values from becoming evidence."""

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import NO_VALUE, Floats, Mask


class Screen:
    """Each method takes a table with a column for each sensor; some also take one `column`."""

    def __init__(self, config: StationConfig) -> None:
        sensors = config.sensors.values()
        depth = max(len(sensor.missing) for sensor in sensors)
        self._codes = np.full((depth + 1, len(sensors)), NO_VALUE)
        for column, sensor in enumerate(sensors):
            if sensor.kind in ("gauge", "switch"):
                self._codes[: len(sensor.missing), column] = sensor.missing
        # None becomes NaN, which no value is below or above.
        self._low = np.array([sensor.range.low for sensor in sensors], float)
        self._high = np.array([sensor.range.high for sensor in sensors], float)
        places = {name: column for column, name in enumerate(config.names)}
        self.sources = np.array([places[config.sources.get(n, [n])[0]] for n in config.names])
        """For each column, the measured one whose scans it follows: its own, if it is measured."""
        self._derived = self.sources != np.arange(len(sensors))

    def raw(self, values: Floats) -> Floats:
        """The values, less any given for a derived sensor beside the one that it comes from."""
        if not self._derived.any():
            return values
        return np.where(self._derived & ~np.isnan(values[:, self.sources]), np.nan, values)

    def measured(self, values: Floats, column: int | slice = slice(None)) -> Floats:
        """The values, with NaN for each missing-value code."""
        return np.where((values == self._codes[:, None, column]).any(axis=0), np.nan, values)

    def impossible(self, values: Floats, column: int | slice = slice(None)) -> Mask:
        return (values < self._low[column]) | (values > self._high[column])
