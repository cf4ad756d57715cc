"""One station's stored readings. They are numbered by arrival (`seq`), and never changed."""

import json
from collections.abc import Sequence
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.readings.block import AS_ITS_READING, NEVER, NORMAL, Codes, Times
from streamnb.station import at_times
from streamnb.store.amendments import Amendments, SpanLabel
from streamnb.store.database import Store
from streamnb.store.packing import DamagedError, unseal
from streamnb.store.records import HEAD, Column, Records, dated, inside

CHUNK = 1024
"""The most readings in one row of the table."""


class StoredValue(NamedTuple):
    seq: int
    value: float
    """As it now stands; NaN if it is withdrawn."""


class Stretch(NamedTuple):
    """Readings that arrived one after the other, and two times that all theirs lie between."""

    numbers: range
    first: int
    last: int


class Archive:
    def __init__(self, store: Store, station: int, columns: list[Column]) -> None:
        self._store, self._db, self._station = store, store.db, station
        self.columns = columns
        self.amendments = Amendments(store, station, [name for name, _, _ in columns])
        self._layout: int | None = None
        newest = store.value("SELECT max(last) FROM readings WHERE station = ?", station)
        self.newest: int = NEVER if newest is None else newest
        """No stored time is later."""

    def append(self, seq: int, records: Records) -> None:
        if self._layout is None:
            self._layout = self._find_layout()
        for start in range(0, len(records.head), CHUNK):
            part = records.take(slice(start, start + CHUNK))
            times = part.head["time"].tolist() + part.head["believed"].tolist()
            first, last = min(times), max(times)
            self.newest = max(self.newest, last)
            row = self._station, seq + start, len(times) // 2, first, last, self._layout
            query = "INSERT INTO readings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            self._db.execute(query, (*row, *part.encode()))

    def _find_layout(self) -> int | None:
        row = self._station, json.dumps(self.columns)
        found = self._store.value("SELECT id FROM layouts WHERE station = ? AND columns = ?", *row)
        return found or self._db.execute("INSERT INTO layouts VALUES (NULL, ?, ?)", row).lastrowid

    def with_former_columns(self) -> "Archive":
        """The same readings, with the columns that the config has since lost after its own."""
        stored = (column for id_ in self._layouts() for column in self._columns(id_))
        return Archive(self._store, self._station, list(dict.fromkeys([*self.columns, *stored])))

    def name_units(self) -> None:
        """Values stored with no unit take the first one that their sensor is given."""
        named: dict[Column, Column]
        named = {(name, kind, None): (name, kind, unit) for name, kind, unit in self.columns}
        for id_ in self._layouts():
            columns = json.dumps([named.get(column, column) for column in self._columns(id_)])
            self._db.execute("UPDATE layouts SET columns = ? WHERE id = ?", (columns, id_))

    def compact(self, start: int, stop: int) -> None:
        """Rewrite many short rows as few long ones."""
        records = self.read(start, stop)
        self._db.execute(
            "DELETE FROM readings WHERE station = ? AND seq >= ?", (self._station, start)
        )
        self.append(start, records)

    def heads_before(self, seq: int) -> NDArray[Any]:
        heads = [self._head(id_) for id_, _, _ in self._chunks("seq < ?", seq)]
        return np.concatenate([np.empty(0, HEAD), *heads])

    def drop_before(self, seq: int) -> Times:
        """Gives the times of the readings that are dropped."""
        times = dated(self.heads_before(seq))
        self._db.execute("DELETE FROM readings WHERE station = ? AND seq < ?", (self._station, seq))
        self.amendments.drop_before(seq)
        return times

    def end(self) -> int:
        """One past the last reading's number; 0 if none is stored."""
        query = "SELECT max(seq + count) FROM readings WHERE station = ?"
        return self._store.value(query, self._station) or 0

    def received(self, seq: int) -> int:
        """When a stored reading arrived."""
        [(id_, first, _)] = self._chunks("seq <= ? AND seq + count > ?", seq, seq)
        return int(self._head(id_)["received"][seq - first])

    def span(self) -> tuple[int, int] | None:
        """The earliest and latest stored times."""
        query = "SELECT min(first) FROM readings WHERE station = ?"
        first = self._store.value(query, self._station)
        return None if first is None else (first, self.newest)

    def read(self, start: int, stop: int) -> Records:
        """The readings numbered from `start` up to `stop`, at least one, as they were stored."""
        chunks = self._chunks("seq < ? AND seq + count > ?", stop, start)
        if sum(count for _, _, count in chunks) < stop - start:
            raise DamagedError(f"readings {start} to {stop} are not all there")
        first = chunks[0][1]
        return self._load([id_ for id_, _, _ in chunks]).take(slice(start - first, stop - first))

    def amended(self, records: Records, seq: int) -> tuple[Records, Codes | None]:
        """The readings from `seq` as now corrected and labelled, and sensors' own labels."""
        head = records.head.copy()
        head["label"], own = self.amendments.labels(head, seq)
        return self.amendments.corrected(records, seq)._replace(head=head), own

    def numbers(self, start: int, stop: int) -> range:
        """A stretch of `seq` that holds all the readings of a span of time."""
        chunks = self._chunks("last >= ? AND first < ?", start, stop)
        return range(chunks[0][1], chunks[-1][1] + chunks[-1][2]) if chunks else range(0)

    def at(self, times: Times) -> list[Records]:
        """The readings that a logger stamped with one of `times`: as sent, and as corrected."""
        if times.min() > self.newest:
            return []
        query = (
            "SELECT id, first, last FROM readings WHERE station = ? AND last >= ? AND first <= ?"
        )
        chunks = self._db.execute(query, (self._station, int(times.min()), int(times.max())))
        found = at_times(times, chunks.fetchall(), lambda id_: self._head(id_)["time"])
        parts = []
        for id_, rows in found:
            seq = self._store.value("SELECT seq FROM readings WHERE id = ?", id_)
            sent = self._load([id_])
            parts.append(sent.take(rows))
            if (corrected := self.amendments.corrected(sent, seq)) is not sent:
                parts.append(corrected.take(rows))
        return parts

    def values_at(self, sensor: str, time: int) -> list[StoredValue]:
        """What a sensor gave at a time, by the logger's clock or as labels know it."""
        column, found = self._column(sensor), []
        for id_, seq, _ in self._chunks("last >= ? AND first <= ?", time, time):
            sent = self._load([id_])
            values = sent.block.values[:, column]
            now = self.amendments.corrected(sent, seq).block.values[:, column]
            rows = ((sent.head["time"] == time) | (dated(sent.head) == time)) & ~np.isnan(values)
            found += [StoredValue(seq + row, float(now[row])) for row in rows.nonzero()[0].tolist()]
        return found

    def nearest_time(self, sensor: str, time: int) -> int | None:
        """That of the sensor's nearest value, among the few stretches of readings around `time`."""
        column = self._column(sensor)
        query = (
            "SELECT id FROM readings WHERE station = ?1 "
            "ORDER BY max(first - ?2, ?2 - last) LIMIT 50"
        )
        times = [np.empty(0, np.int64)]
        for (id_,) in self._db.execute(query, (self._station, time)).fetchall():
            block = self._load([id_]).block
            times.append(block.time[~np.isnan(block.values[:, column])])
        return min(np.concatenate(times).tolist(), key=lambda each: abs(each - time), default=None)

    def label(self, labels: Sequence[SpanLabel]) -> tuple[int, int, int]:
        """Gives how many readings their span holds, how many they change, and the first such."""
        start, stop = min(each.start for each in labels), max(each.stop for each in labels)
        held, changed, first = 0, 0, labels[0].below_seq
        for id_, seq, _ in self._chunks("last >= ? AND first < ?", start, stop):
            head = self._head(id_)
            old, new = self.amendments.labels(head, seq), self.amendments.labels(head, seq, *labels)
            differs = old.reading != new.reading
            if new.own is not None:
                differs |= (new.own != (AS_ITS_READING if old.own is None else old.own)).any(axis=1)
            held += int(inside(head, start, stop).sum())
            changed += int(differs.sum())
            first = min(first, seq + int(differs.argmax())) if differs.any() else first
        # An excerpt that changes nothing still keeps its readings out of an approval.
        if changed or (held and labels[0].kind == "excerpt"):
            for label in labels:
                self.amendments.add_label(label)
        return held, changed, first

    def reviewed_until(self) -> int | None:
        """The time of the latest reading that is labelled normal, other than by an excerpt."""
        labels, latest = self.amendments.given("sensor IS NULL AND kind IS NOT 'excerpt'"), NEVER
        query = "SELECT id, seq, first, last FROM readings WHERE station = ? ORDER BY last DESC"
        for id_, seq, first, last in self._db.execute(query, [self._station]):
            if last <= latest:
                break
            head, over = self._head(id_), [x for x in labels if x.start <= last and x.stop > first]
            normal = self.amendments.overlaid(head, seq, over).reading == NORMAL
            latest = int(dated(head)[normal].max(initial=latest))
        return None if latest == NEVER else latest

    def stretches(self, size: int) -> list[Stretch]:
        """All the readings, about `size` at a time. Only the first and the last ever change."""
        query = (
            "SELECT min(seq), max(seq + count), min(first), max(last) FROM readings "
            "WHERE station = ? GROUP BY seq / ? ORDER BY 1"
        )
        found = self._db.execute(query, (self._station, size))
        return [Stretch(range(start, stop), first, last) for start, stop, first, last in found]

    def _chunks(self, where: str, *parameters: int) -> list[tuple[int, int, int]]:
        query = f"SELECT id, seq, count FROM readings WHERE station = ? AND {where} ORDER BY seq"
        return self._db.execute(query, (self._station, *parameters)).fetchall()

    def _head(self, id_: int) -> NDArray[Any]:
        blob = self._store.value("SELECT head FROM readings WHERE id = ?", id_)
        return np.frombuffer(bytearray(unseal(blob)), HEAD)

    def _load(self, ids: list[int]) -> Records:
        query = "SELECT count, head, body, extras, layout FROM readings WHERE id = ?"
        rows = [self._db.execute(query, [id_]).fetchone() for id_ in ids]
        parts = [
            Records.decode([row[:-1] for row in alike], self._columns(layout), self.columns)
            for layout, alike in groupby(rows, lambda row: row[-1])
        ]
        return parts[0] if len(parts) == 1 else Records.join(parts)

    def _layouts(self) -> list[int]:
        query = "SELECT id FROM layouts WHERE station = ?"
        return [id_ for (id_,) in self._db.execute(query, [self._station])]

    def _columns(self, layout: int) -> list[Column]:
        text = self._store.value("SELECT columns FROM layouts WHERE id = ?", layout)
        return [(name, kind, unit) for name, kind, unit in json.loads(text)]

    def _column(self, sensor: str) -> int:
        return [name for name, _, _ in self.columns].index(sensor)
