"""Take back what an entry of the audit trail tells of."""

import math
from collections.abc import Callable
from itertools import zip_longest
from typing import Annotated

from pydantic import Field

from streamnb.service.commands.base import Command, Occasion, RefusedError
from streamnb.store import (
    AuditEntry,
    Steps,
    StoredStation,
    StoredValue,
    correct_values,
    remove_labels,
)

type _Values = list[tuple[str, StoredValue]]


def _label(station: StoredStation, entry: AuditEntry) -> None:
    if not remove_labels(station, entry.number):
        raise RefusedError("that label is too old to be undone; label its span again")


def _correction(station: StoredStation, entry: AuditEntry) -> _Values:
    detail, (time, _) = entry.detail, entry.span or (0, 0)
    sensor, new = detail["sensor"], detail["new"]
    stored = station.archive.values_at(sensor, time) if sensor in station.config.names else []
    standing = [each.value for each in stored if not math.isnan(each.value)]
    if not stored or standing != ([] if new is None else [new]):
        raise RefusedError("that value has changed since, or is gone; correct it instead")
    old = [math.inf if value is None else value for value in detail["old"]]  # JSON has no INF
    numbers = [each.seq for each in stored]
    former = map(StoredValue._make, zip_longest(numbers, old, fillvalue=math.nan))
    return [(sensor, each) for each in former]


def _hand_reading(station: StoredStation, entry: AuditEntry) -> _Values:
    if (seq := entry.detail["seq"]) < station.archive.start():
        raise RefusedError("that reading is beyond retention")
    if not len((records := station.archive.read(seq, seq + 1)).head):
        raise RefusedError("that reading has been thinned out")
    values = zip(station.config.names, records.block.values[0].tolist(), strict=True)
    given = [sensor for sensor, value in values if not math.isnan(value)]
    return [(sensor, StoredValue(seq, math.nan)) for sensor in given]


def _shelf(station: StoredStation, entry: AuditEntry) -> None:
    shelves = station.alarms.view()["shelves"]
    if not (keys := [(s["sensor"], s["cause"]) for s in shelves if s["since"] == entry.time]):
        raise RefusedError("that shelf has ended already")
    station.alarms.unshelve(keys)
    station.save()


_UNDOERS: dict[str, Callable[[StoredStation, AuditEntry], _Values | None]] = {
    "label": _label,
    "approve": _label,
    "correct": _correction,
    "import": _hand_reading,
    "shelved": _shelf,
}
"""Each undoes its kind of entry, or gives the values to put back."""


def can_undo(entry: AuditEntry) -> bool:
    """Not the import of a whole file: withdrawn values come back only one at a time."""
    return entry.event in _UNDOERS and entry.detail.get("readings", 1) == 1


class Undo(Command):
    entry: Annotated[int, Field(ge=1, lt=2**63)]

    def steps(self, occasion: Occasion) -> Steps[str]:
        station = occasion.station
        if (entry := station.entry(self.entry)) is None:
            raise RefusedError(f"this station's audit trail has no entry {self.entry}")
        if entry.undone:
            raise RefusedError(f"entry {self.entry} is undone already")
        if not can_undo(entry):
            raise RefusedError(f"entry {self.entry} ({entry.event}) cannot be undone")
        values = _UNDOERS[entry.event](station, entry)
        effect = (yield from correct_values(station, values, occasion.announce)) if values else {}
        span = dict(zip(("from", "to"), entry.span or (), strict=False))
        self.audit(occasion, "undo", {"entry": self.entry, "event": entry.event} | span | effect)
        return f"entry {self.entry} ({entry.event}) is undone"
