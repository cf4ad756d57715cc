"""End a review: label normal all that nobody has decided on."""

from collections.abc import Iterator
from typing import Annotated

import numpy as np
from pydantic import Field

from streamnb.config import ClosedModel
from streamnb.readings.block import NORMAL, UNLABELLED
from streamnb.readings.times import format_times
from streamnb.service.commands.base import Command, Occasion, RefusedError, Sensor, Time
from streamnb.store import SpanLabel, Steps, add_labels

MAX_LEFT_OUT = 5000


class LeftOut(ClosedModel):
    from_: Time
    to: Time
    sensor: Sensor | None = None


class Approve(Command):
    from_: Time
    to: Time
    except_: Annotated[list[LeftOut], Field(max_length=MAX_LEFT_OUT)] = []  # noqa: RUF012
    seen: Annotated[int, Field(ge=0)] | None = None
    """How many readings the station had when they were looked at. Later ones stay unlabelled."""

    def steps(self, occasion: Occasion) -> Steps[str]:
        station = occasion.station
        if self.from_ >= self.to or any(span.from_ >= span.to for span in self.except_):
            raise RefusedError("`from` must be before `to`, which is not included")
        seen = station.seq if self.seen is None else min(self.seen, station.seq)
        labels = [SpanLabel(*span, NORMAL, seen, None, "approval") for span in self._approved()]
        own = [
            SpanLabel(each.from_, each.to, UNLABELLED, seen, each.sensor, "approval")
            for each in self.except_
            if each.sensor
        ]
        changed = (yield from add_labels(station, labels, own)).changed if labels else 0
        if not changed:
            raise RefusedError("no reading in that range is left to approve")
        detail = {"from": self.from_, "to": self.to, "changed": changed}
        self.audit(occasion, "approve", detail | {"except": self._left_out()})
        return f"{changed} readings approved as normal; spans left out: {len(self.except_)}"

    def _approved(self) -> Iterator[tuple[int, int]]:
        """What lies between the spans that are left out for all sensors."""
        start, holes = self.from_, sorted((x.from_, x.to) for x in self.except_ if not x.sensor)
        for first, end in [*holes, (self.to, self.to)]:
            if start < (stop := min(first, self.to)):
                yield start, stop
            start = max(start, end)

    def _left_out(self) -> list[dict[str, object]]:
        starts = format_times(np.array([each.from_ for each in self.except_], np.int64))
        stops = format_times(np.array([each.to for each in self.except_], np.int64))
        return [
            {"from": start, "to": stop, "sensor": each.sensor}
            for start, stop, each in zip(starts, stops, self.except_, strict=True)
        ]
