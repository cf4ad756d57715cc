"""Whether the dam itself is being watched: a thermometer alone must not make a station normal."""

from collections import Counter
from collections.abc import Collection

from streamnb.config import SensorConfig, StationConfig
from streamnb.readings.block import State, Why
from streamnb.readings.series import MISSED, Series
from streamnb.readings.units import MINUTE
from streamnb.station.reading import Reading

_DEGREES = {"degc", "degf", "°c", "°f", "c", "f", "k", "celsius", "fahrenheit"}


def dam_instruments(config: StationConfig) -> list[str]:
    """The sensors that tell of the dam, as far as the config shows.

    They are the gauges that the station's main load explains, which is the one that most sensors
    name first, and those with a `high` action limit. Failing these, all gauges are; thermometers
    count only where there is nothing else.
    """
    sensors = {name: config.sensors[name] for name in config.responses}
    sensors = {n: s for n, s in sensors.items() if s.kind == "gauge"} or sensors
    sensors = {n: s for n, s in sensors.items() if not _in_degrees(s.unit)} or sensors
    firsts = Counter(sensor.explained_by[0] for sensor in sensors.values() if sensor.explained_by)
    main = max(config.names, key=firsts.__getitem__) if firsts else None
    chosen = [n for n, s in sensors.items() if main in s.explained_by or s.limits.high is not None]
    return chosen or list(sensors)


def _in_degrees(unit: str | None) -> bool:
    return (unit or "").replace(" ", "").casefold() in _DEGREES


class Instrument:
    """It is timed by the station's own clock, so that a replay finds what the service did."""

    def __init__(self, name: str, config: SensorConfig) -> None:
        self.name = name
        self.reports = Series()
        """Values that come while that clock stands still, as a backlog's do, are one report."""
        self.judged = False
        """Whether its latest value was."""
        self._silent_after = config.silent_after or 0
        self._is_gauge = config.kind == "gauge"

    def speaks_for_dam(self, clock: int) -> bool:
        if not self.judged:
            return False
        age = clock - self.reports.newest
        if self._silent_after:
            return age <= self._silent_after
        pace = self.reports.pace(self.reports.size - 1)
        return not self._is_gauge or age <= max(MISSED * pace, MINUTE)


class Coverage:
    def __init__(self, config: StationConfig) -> None:
        names = set(dam_instruments(config))
        self.instruments = {
            column: Instrument(name, config.sensors[name])
            for column, name in enumerate(config.names)
            if name in names
        }

    def state(self) -> State:
        return {
            each.name: [each.reports.state(), each.judged] for each in self.instruments.values()
        }

    def restore(self, state: State, kept: Collection[str]) -> None:
        for instrument in self.instruments.values():
            if instrument.name in kept and instrument.name in state:
                reports, instrument.judged = state[instrument.name]
                instrument.reports.restore(reports)

    def update(self, reading: Reading) -> bool:
        """Gives whether some dam instrument is being judged."""
        covered = False
        for value in reading.values:
            instrument = self.instruments.get(value.column)
            if instrument is not None and value.in_verdict:
                judged = value.why & Why.JUDGED != 0
                covered = covered or judged
                if value.current:
                    instrument.reports.follow(reading.clock, value.number)
                    instrument.judged = judged
        return covered or any(x.speaks_for_dam(reading.clock) for x in self.instruments.values())
