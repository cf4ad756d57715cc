"""Label the stored readings of a span of time."""

from typing import Annotated

from pydantic import BeforeValidator

from streamnb.readings.block import LABEL_NAMES
from streamnb.readings.times import format_time
from streamnb.readings.values import parse_label
from streamnb.service.commands.base import Command, Occasion, RefusedError, Sensor, Time
from streamnb.store import SpanLabel, Steps, add_labels


def _label(value: object) -> int:
    if value == "":  # in a reading that means no label, but here it would withdraw some
        raise ValueError("is empty; write normal, alert or none")
    return parse_label(value)


class Label(Command):
    from_: Time
    to: Time
    label: Annotated[int, BeforeValidator(_label)]
    sensor: Sensor | None = None
    excerpt: bool = False
    """Whether the readings before it still await their review."""

    def steps(self, occasion: Occasion) -> Steps[str]:
        station = occasion.station
        if self.from_ >= self.to:
            raise RefusedError("`from` must be before `to`, which is not included")
        label = SpanLabel(self.from_, self.to, self.label, station.seq, self.sensor)
        label = label._replace(kind="excerpt") if self.excerpt else label
        held, changed, _ = yield from add_labels(station, [label])
        lost = "".join(
            f"; {format_time(first)} to {format_time(last)} is beyond retention"
            for first, last in station.retention.dropped
            if self.from_ <= last and first < self.to
        )
        if not held:
            span = station.archive.span()
            stored = " to ".join(map(format_time, span)) if span else "nothing"
            raise RefusedError(f"no stored reading is in that range{lost}; the store has {stored}")
        word = LABEL_NAMES[self.label] or "none"
        if changed or self.excerpt:
            detail = {"from": self.from_, "to": self.to, "label": word, "changed": changed}
            self.audit(occasion, "label", detail | ({"sensor": self.sensor} if self.sensor else {}))
        whose = f" for {self.sensor}" if self.sensor else ""
        return f"{held} readings labelled {word}{whose}, of which {changed} changed{lost}"
