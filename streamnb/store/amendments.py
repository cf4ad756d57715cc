"""Labels and corrections, which are kept apart from the readings and laid over them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.readings.block import AS_ITS_READING, UNLABELLED, Codes
from streamnb.store.database import Store
from streamnb.store.records import Records, dated


class SpanLabel(NamedTuple):
    """A label for the readings of a span of time that were stored when it was given."""

    start: int
    stop: int
    label: int
    below_seq: int
    sensor: str | None
    """One sensor's own label stands over those of its readings, until all are withdrawn."""
    kind: Literal["excerpt", "approval"] | None = None
    """An excerpt does not end a review. An approval labels only what nobody has decided on."""
    entry: int | None = None
    """Its entry in the audit trail, by which it is undone."""


class Labels(NamedTuple):
    reading: Codes
    """(n,)"""
    own: Codes | None
    """(n, sensors) AS_ITS_READING where a sensor has none of its own; None if none has."""


class Amendments:
    """Of one station."""

    def __init__(self, store: Store, station: int, names: list[str]) -> None:
        self._db, self._station, self._width = store.db, station, len(names)
        self._columns: defaultdict[str, list[int]] = defaultdict(list)
        """A sensor has several if it was stored under several units."""
        for column, name in enumerate(names):
            self._columns[name].append(column)

    def add_labels(self, labels: Iterable[SpanLabel]) -> None:
        rows = ((self._station, *label) for label in labels)
        self._db.executemany("INSERT INTO labels VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", rows)

    def remove_labels(self, entry: int) -> list[SpanLabel]:
        """Take away those of an entry of the audit trail, and give them."""
        removed, row = self.given("entry = ?", entry), (self._station, entry)
        self._db.execute("DELETE FROM labels WHERE station = ? AND entry = ?", row)
        return removed

    def given(self, where: str = "TRUE", *parameters: int) -> list[SpanLabel]:
        """Labels, in the order in which they are laid over the readings."""
        columns = ", ".join(SpanLabel._fields)
        query = f"SELECT {columns} FROM labels WHERE station = ? AND {where} ORDER BY id"
        return list(map(SpanLabel._make, self._db.execute(query, (self._station, *parameters))))

    def corrections(self, numbers: range = range(2**62)) -> list[tuple[int, str, float | None]]:
        query = (
            "SELECT seq, sensor, value FROM corrections "
            "WHERE station = ? AND seq >= ? AND seq < ? ORDER BY seq, sensor"
        )
        return self._db.execute(query, (self._station, numbers.start, numbers.stop)).fetchall()

    def add_correction(self, seq: int, sensor: str, value: float) -> None:
        """NaN withdraws the value."""
        row = self._station, seq, sensor, None if math.isnan(value) else value
        self._db.execute("REPLACE INTO corrections VALUES (?, ?, ?, ?)", row)

    def drop_before(self, seq: int) -> None:
        row = self._station, seq
        self._db.execute("DELETE FROM corrections WHERE station = ? AND seq < ?", row)
        self._db.execute("DELETE FROM labels WHERE station = ? AND below_seq <= ?", row)

    def over(self, head: NDArray[Any]) -> list[SpanLabel]:
        """The labels that may concern these readings."""
        times, where = dated(head), "stop > ? AND start <= ? AND below_seq > ?"
        return self.given(where, int(times.min()), int(times.max()), int(head["seq"][0]))

    def overlaid(self, head: NDArray[Any], labels: Iterable[SpanLabel]) -> Labels:
        times, reading, own = dated(head), head["label"].copy(), None
        decided, numbers = reading != UNLABELLED, head["seq"].copy()
        for start, stop, label, below_seq, sensor, kind, _ in labels:
            (rows,) = ((times >= start) & (times < stop) & (numbers < below_seq)).nonzero()
            if sensor is None:
                rows = rows[~decided[rows]] if kind == "approval" else rows
                reading[rows], decided[rows] = label, True
                if own is not None and label == UNLABELLED:
                    own[rows] = AS_ITS_READING
                continue
            if own is None:
                own = np.full((len(head), self._width), AS_ITS_READING, np.int8)
            for column in self._columns[sensor]:
                free = rows[own[rows, column] == AS_ITS_READING] if kind == "approval" else rows
                own[free, column] = label
        return Labels(reading, own)

    def corrected(self, records: Records) -> Records:
        """The same object, if none of them is corrected."""
        numbers = records.head["seq"]
        if not (found := self.corrections(range(numbers[0], records.end))):
            return records
        body, extras = records.body.copy(), records.extras.copy()
        for seq, sensor, value in found:
            row = numbers.searchsorted(seq)
            for column in self._columns[sensor]:
                if not np.isnan(body["value"][row, column]):
                    body["value"][row, column] = np.nan if value is None else value
            # Counts and notes can only be withdrawn.
            extras[row] = {n: x for n, x in (extras[row] or {}).items() if n != sensor} or None
        return records._replace(body=body, extras=extras)

    def amended(self, records: Records) -> tuple[Records, Codes | None]:
        """The readings as now corrected and labelled, and sensors' own labels."""
        head = records.head.copy()
        head["label"], own = self.overlaid(head, self.over(head))
        return self.corrected(records)._replace(head=head), own
