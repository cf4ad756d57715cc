"""Where a station stands: its steady status, and each sensor's latest value and fault."""

from typing import Any, Final

from streamnb.config import StationConfig
from streamnb.readings.block import NEVER, Why
from streamnb.readings.units import SECOND
from streamnb.station.coverage import Coverage
from streamnb.station.health import Health
from streamnb.station.reading import Value
from streamnb.station.verdicts import finite

_UNKNOWN_BECAUSE: Final[tuple[str, ...]] = (
    "record_load",
    "stale_load",
    "warming_up",
    "not_measured",
)
"""In order of weight."""
_DEAD: Final[tuple[str, ...]] = (
    "silent",
    "no_value",
    "out_of_range",
    "missing_input",
    "undefined",
)


class Condition:
    def __init__(self, config: StationConfig, health: list[Health], now: int) -> None:
        self._config, self._now = config, now
        self._names: list[str] = list(config.names)
        reports = [each.report(now) for each in health]
        self._latest = [value for value, _ in reports]
        self._faults = [fault for _, fault in reports]
        responses = set(config.responses)
        self._expected_to_report = [
            column
            for column, name in enumerate(self._names)
            if name in responses and health[column].is_due
            if self._latest[column].received != NEVER
        ]

    def status(self, coverage: Coverage, clock: int, alert: bool) -> dict[str, Any]:
        """The status, why it is unknown if it is, and the sensors behind that."""
        unjudged = self._unjudged()
        if not self._is_watched(coverage, clock):
            names = [instrument.name for instrument in coverage.instruments.values()]
            unjudged = dict.fromkeys(names, "not_measured") | unjudged
        reason = self._reason(unjudged, alert)
        return {
            "status": "unknown" if reason else "alert" if alert else "normal",
            "reason": reason,
            "unjudged": unjudged,
        }

    def _reason(self, unjudged: dict[str, str], alert: bool) -> str | None:
        faults = [self._faults[column] for column in self._expected_to_report]
        if faults and all(fault == "silent" for fault in faults):
            return "silent"
        if alert:
            return None
        if all(value.received == NEVER for value in self._latest):
            return "no_readings"
        return next((cause for cause in _UNKNOWN_BECAUSE if cause in unjudged.values()), None)

    def _is_watched(self, coverage: Coverage, clock: int) -> bool:
        for column, instrument in coverage.instruments.items():
            sound = self._faults[column] not in _DEAD and not self._latest[column].why & Why.STUCK
            if sound and instrument.speaks_for_dam(clock):
                return True
        return False

    def _unjudged(self) -> dict[str, str]:
        """The gauges that are reporting, but whose latest value the model could not judge."""
        latest = zip(self._names, self._latest, strict=True)
        records = {name for name, value in latest if value.why & Why.RECORD_LOAD}
        found = {}
        for column in self._expected_to_report:
            name, why = self._names[column], self._latest[column].why
            sensor = self._config.sensors[name]
            if self._faults[column] in _DEAD or sensor.kind != "gauge":
                continue
            if not why & Why.JUDGED:
                found[name] = "warming_up" if why & Why.WARMING_UP else "stale_load"
            elif not records.isdisjoint(sensor.explained_by):
                found[name] = "record_load"
        return found

    def faults(self) -> dict[str, str]:
        return {name: fault for name, fault in zip(self._names, self._faults, strict=True) if fault}

    def sensors(self, overdue: list[Value]) -> dict[str, dict[str, Any]]:
        """Times are nanoseconds. An `overdue` result is shown though its input may yet come."""
        found, latest = {}, self._latest.copy()
        for value in overdue:
            if value.stamped > latest[value.column].stamped:
                latest[value.column] = value
        for name, value, fault in zip(self._names, latest, self._faults, strict=True):
            sensor, number = self._config.sensors[name], value.shown()
            age = round((self._now - value.received) / SECOND, 3)
            found[name] = {
                "description": sensor.description,
                "kind": sensor.kind,
                "unit": sensor.unit,
                "value": finite(number),
                "expected": finite(value.expected),
                "sigma": finite(value.sigma),
                "sigmas": finite((number - value.expected) / value.sigma) if value.sigma else None,
                "time": None if value.stamped == NEVER else value.stamped,
                "age_seconds": None if value.received == NEVER else age,
                "fault": fault,
            }
        return found
