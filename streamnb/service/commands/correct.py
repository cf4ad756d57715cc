"""Replace or withdraw one stored value."""

import math

from streamnb.readings.times import format_time
from streamnb.readings.values import parse_value
from streamnb.service.commands.base import Command, Occasion, RefusedError, Sensor, Time
from streamnb.station import finite
from streamnb.store import Steps, StoredStation, StoredValue, correct_values


class Correct(Command):
    sensor: Sensor
    time: Time
    value: object = None
    withdraw: bool = False

    def steps(self, occasion: Occasion) -> Steps[str]:
        station = occasion.station
        new, at = self._number(station), format_time(self.time)
        stored = station.archive.values_at(self.sensor, self.time)
        if not stored:
            raise RefusedError(self._not_found(station))
        # Of conflicting values of one time, the first is put right and the others are withdrawn.
        right = [
            StoredValue(each.seq, math.nan if index else new) for index, each in enumerate(stored)
        ]
        old = [each.value for each in stored if not math.isnan(each.value)]
        if old == ([] if self.withdraw else [new]):
            return f"{self.sensor} at {at} is " + (
                "withdrawn already" if self.withdraw else f"{new:.15g} already"
            )
        effect = yield from correct_values(
            station, [(self.sensor, each) for each in right], occasion.announce
        )
        detail = {
            "sensor": self.sensor,
            "time": self.time,
            "old": list(map(finite, old)),
            "new": finite(new),
        }
        self.audit(occasion, "correct", detail | effect)
        was = ", ".join(f"{value:.15g}" for value in old) or "withdrawn"
        return f"{self.sensor} at {at} was {was}, and is " + (
            "withdrawn" if self.withdraw else f"now {new:.15g}"
        )

    def _number(self, station: StoredStation) -> float:
        sensor = station.config.sensors[self.sensor]
        if self.withdraw == (self.value is not None):
            raise RefusedError("give either `value` or `withdraw`")
        if self.withdraw:
            return math.nan
        if sensor.kind in ("counts", "text"):
            raise RefusedError(f"withdraw it, then import the right {sensor.kind} at the same time")
        try:
            number, _ = parse_value(self.value, sensor.kind)
        except ValueError as error:
            raise RefusedError(f"`value`: {error}") from None
        if not math.isfinite(number):
            raise RefusedError("`value` must be a number; use `withdraw` for none")
        return number

    def _not_found(self, station: StoredStation) -> str:
        fault = f"no value of {self.sensor} is stored at {format_time(self.time)}"
        if inputs := station.config.inputs.get(self.sensor):
            return f"{fault}: its formula gives it, so correct {' or '.join(inputs)}"
        near = station.archive.nearest_time(self.sensor, self.time)
        return fault if near is None else f"{fault}; the nearest is at {format_time(near)}"
