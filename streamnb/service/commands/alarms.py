"""Acknowledge, shelve and unshelve alarms."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StrictInt

from streamnb.readings.times import format_time
from streamnb.readings.units import DAY, HOUR, SECOND, format_duration, parse_duration
from streamnb.service.commands.base import Command, Occasion, RefusedError, Sensor
from streamnb.station import AlarmKey

MAX_SHELF = 90 * DAY
MAX_IDS = 10_000
"""More than the largest station can have listed."""


class _AlarmCommand(Command):
    changes_the_past = False

    sensor: Sensor | None = None
    alarms: Annotated[frozenset[StrictInt], Field(min_length=1, max_length=MAX_IDS)] | None = None
    """Their ids."""

    def refusal(self, of_ids: str, otherwise: str) -> RefusedError:
        if self.alarms is None:
            return RefusedError(otherwise)
        return RefusedError(f"alarm {', '.join(map(str, sorted(self.alarms)[:20]))}: {of_ids}")

    def record(self, occasion: Occasion, event: str, keys: list[AlarmKey], **detail: int) -> str:
        occasion.station.save()
        self.audit(occasion, event, {"alarms": keys, **detail})
        return f"{event} " + ", ".join(f"{sensor} ({cause})" for sensor, cause in keys[:20])


class Acknowledge(_AlarmCommand):
    def run(self, occasion: Occasion) -> str:
        station = occasion.station
        if not (keys := station.alarms.acknowledge(self.who, self.sensor, self.alarms)):
            raise self.refusal(
                "not waiting to be acknowledged; it may have been raised again, under a new id",
                "no alarm is waiting to be acknowledged",
            )
        return self.record(occasion, "acknowledged", keys)


class Shelve(_AlarmCommand):
    for_: Annotated[int, BeforeValidator(parse_duration)] = 8 * HOUR

    def run(self, occasion: Occasion) -> str:
        station, now = occasion.station, occasion.now
        if not 0 < self.for_ <= MAX_SHELF:
            raise RefusedError(f"`for` must be over 0s and at most {format_duration(MAX_SHELF)}")
        if not (keys := station.alarms.shelve(self.who, now, self.for_, self.sensor, self.alarms)):
            raise self.refusal(
                "not active; it may have been raised again, under a new id",
                "there is no active alarm to shelve; name a sensor to shelve it in advance",
            )
        until = now + self.for_
        message = self.record(occasion, "shelved", keys, until=until)
        return f"{message} until {format_time(until - until % SECOND)}"


class Unshelve(_AlarmCommand):
    def run(self, occasion: Occasion) -> str:
        station = occasion.station
        if not (keys := station.alarms.shelves_of(self.sensor, self.alarms)):
            raise self.refusal("no shelf was set on it", "nothing is shelved")
        station.alarms.unshelve(keys)
        return self.record(occasion, "unshelved", keys)
