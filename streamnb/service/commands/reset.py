"""Start a replaced instrument afresh."""

from streamnb.readings.times import SKEW, format_moment
from streamnb.service.commands.base import Command, Occasion, RefusedError, Sensor, Time
from streamnb.station import Replacement
from streamnb.store import Steps, replace_instrument


class Reset(Command):
    sensor: Sensor
    from_: Time | None = None
    offset_only: bool = False

    def steps(self, occasion: Occasion) -> Steps[str]:
        station, now = occasion.station, occasion.now
        after_last = station.latest + 1
        since = after_last if self.from_ is None else self.from_
        if since > max(after_last, now + SKEW):
            raise RefusedError("`from` is in the future; reset the sensor once it is replaced")
        if not station.seq:
            raise RefusedError("the station has no readings yet")
        moved = station.config.derived_from([self.sensor])
        if self.offset_only and moved.isdisjoint(station.config.responses):
            raise RefusedError(
                "nothing tells what a load should read, so its offset cannot be learned; "
                "have the logger send it on the old datum, or reset it afresh"
            )
        yield from replace_instrument(station, Replacement(self.sensor, since, self.offset_only))
        detail = {"sensor": self.sensor, "from": since, "offset_only": self.offset_only}
        self.audit(occasion, "reset", detail)
        config, start = station.config, format_moment(since)
        moved = moved if self.offset_only else config.dependents(moved)
        names = ", ".join(name for name in config.names if name in moved)
        return f"{names} will learn {'a new offset' if self.offset_only else 'afresh'} from {start}"
