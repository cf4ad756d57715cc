"""One station's stored readings. They are numbered by arrival (`seq`), and never changed."""

import json
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from streamnb.readings.block import NEVER, Block, Mask, Times
from streamnb.store.amendments import Amendments
from streamnb.store.chunks import Chunk, decode, decode_head, loose, packed
from streamnb.store.database import Store
from streamnb.store.packing import DamagedError
from streamnb.store.records import PERIODS, WHOLE, Column, Records, dated, stacked

CHUNK = 1024
"""The most readings in a chunk."""
VALUES_AT_ONCE = 40_000
"""The most values in a chunk, and as many as take some milliseconds to read or to judge."""
_CHUNKS_AT_ONCE = 512


class StoredValue(NamedTuple):
    seq: int
    value: float
    """As it now stands; NaN if it is withdrawn."""


class Stretch(NamedTuple):
    """Readings that arrived one after the other, and two times that all theirs lie between."""

    numbers: range
    first: int
    last: int
    thinning: int
    """It grows whenever some of them are thinned, and is 0 until then."""


class Archive:
    def __init__(self, store: Store, station: int, columns: list[Column]) -> None:
        self._store, self._db, self._station = store, store.db, station
        self.columns = columns
        self.chunk_rows = min(max(VALUES_AT_ONCE // max(len(columns), 1), 1), CHUNK)
        self.amendments = Amendments(store, station, [name for name, _, _ in columns])
        self._layout: int | None = None
        self._layouts: dict[int, list[Column]] = {}
        newest = store.value("SELECT max(last) FROM readings WHERE station = ?", station)
        self.newest: int = NEVER if newest is None else newest
        """No stored time is later."""

    def append(self, records: Records, age: int) -> None:
        """Readings that fill most of a chunk are packed at once, so as to be written only once."""
        for start in range(0, len(records.head), self.chunk_rows):
            part = records.take(slice(start, start + self.chunk_rows))
            pack = 2 * len(part.head) > self.chunk_rows
            self._insert(int(part.head["seq"][0]), part, age, WHOLE, pack)

    def rewrite(self, chunks: Sequence[Chunk], records: Records, age: int, thinned: int) -> None:
        """Pack `records` in place of successive chunks, whose last reading they must have."""
        self._db.executemany("DELETE FROM readings WHERE id = ?", [[each.id] for each in chunks])
        seq = chunks[0].seq
        for start in range(0, len(records.head), self.chunk_rows):
            part = records.take(slice(start, start + self.chunk_rows))
            self._insert(seq, part, age, thinned, pack=True)
            seq = part.end

    def _insert(self, seq: int, records: Records, age: int, thinned: int, pack: bool) -> None:
        if self._layout is None:
            self._layout = self._find_layout()
        times = records.head["time"].tolist() + records.head["believed"].tolist()
        first, last = min(times), max(times)
        self.newest = max(self.newest, last)
        blobs = packed(records) if pack else loose(records)
        size = sum(len(blob) for blob in blobs if blob) if pack else 0
        place = self._station, seq, records.end - seq, first, last, self._layout
        query = "INSERT INTO readings VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
        self._db.execute(query, (*place, *blobs, size, thinned, age))

    def erase_before(self, seq: int) -> None:
        self._db.execute("DELETE FROM readings WHERE station = ? AND seq < ?", (self._station, seq))
        self.amendments.drop_before(seq)

    def _find_layout(self) -> int | None:
        row = self._station, json.dumps(self.columns)
        found = self._store.value("SELECT id FROM layouts WHERE station = ? AND columns = ?", *row)
        return found or self._db.execute("INSERT INTO layouts VALUES (NULL, ?, ?)", row).lastrowid

    def with_columns(self, columns: list[Column]) -> Archive:
        return Archive(self._store, self._station, columns)

    def as_stored(self, chunk: Chunk) -> Archive:
        """The same readings, with the columns that this chunk came with."""
        return self.with_columns(self._columns(chunk.layout))

    def with_former_columns(self) -> Archive:
        """The same readings, with the columns that the config has since lost after its own."""
        stored = (column for id_ in self._layout_ids() for column in self._columns(id_))
        return self.with_columns(list(dict.fromkeys([*self.columns, *stored])))

    def name_units(self) -> None:
        """Values stored with no unit take the first one that their sensor is given."""
        named: dict[Column, Column]
        named = {(name, kind, None): (name, kind, unit) for name, kind, unit in self.columns}
        for id_ in self._layout_ids():
            columns = self._layouts[id_] = [named.get(each, each) for each in self._columns(id_)]
            row = json.dumps(columns), id_
            self._db.execute("UPDATE layouts SET columns = ? WHERE id = ?", row)

    def start(self) -> int:
        """The first reading's number; 0 if none is stored."""
        query = "SELECT min(seq) FROM readings WHERE station = ?"
        return self._store.value(query, self._station) or 0

    def end(self) -> int:
        """One past the last reading's number; 0 if none is stored."""
        query = "SELECT max(seq + count) FROM readings WHERE station = ?"
        return self._store.value(query, self._station) or 0

    def span(self) -> tuple[int, int] | None:
        """The earliest and latest stored times."""
        query = "SELECT min(first) FROM readings WHERE station = ?"
        first = self._store.value(query, self._station)
        return None if first is None else (first, self.newest)

    def numbers(self, start: int, stop: int) -> range:
        """A stretch of `seq` that holds all the readings of a span of time."""
        query = (
            "SELECT min(seq), max(seq + count) FROM readings "
            "WHERE station = ? AND last >= ? AND first < ?"
        )
        first, end = self._db.execute(query, (self._station, start, stop)).fetchone()
        return range(first or 0, end or 0)

    def stretches(self, size: int) -> list[Stretch]:
        """All the readings, about `size` numbers at a time."""
        query = (
            "SELECT min(seq), max(seq + count), min(first), max(last), sum(thinned * count) "
            "FROM readings WHERE station = ? GROUP BY seq / ? ORDER BY 1"
        )
        found = self._db.execute(query, (self._station, size))
        return [Stretch(range(start, stop), *rest) for start, stop, *rest in found]

    def chunks(
        self, where: str, *parameters: int, order: str = "seq", most: int = -1
    ) -> list[Chunk]:
        query = (
            "SELECT id, seq, count, first, last, layout, size, thinned, age FROM readings "
            f"WHERE station = ? AND {where} ORDER BY {order} LIMIT ?"
        )
        return list(map(Chunk._make, self._db.execute(query, (self._station, *parameters, most))))

    def heads(self, numbers: range) -> NDArray[Any]:
        """Quicker than `read`, where values do not matter."""
        heads = stacked([self.head(chunk) for chunk in self._holding(numbers)])
        return heads[_among(heads, numbers)]

    def read(self, start: int, stop: int) -> Records:
        """The readings numbered from `start` up to `stop`, as they were stored."""
        records = self.load(self._holding(range(start, stop)))
        return records.take(_among(records.head, range(start, stop)))

    def read_some(self, start: int, stop: int, most: int) -> Records:
        """The first readings from `start`: at least one, and at `most` so many.

        The one before `stop` must be stored, as that of a chunk or a stretch is.
        """
        rows, end = 0, start + 1
        for chunk in self.chunks("seq + count > ?", start, most=_CHUNKS_AT_ONCE):
            end = min(chunk.end, stop)
            rows += min(end - max(chunk.seq, start), CHUNK)
            if rows >= most or end == stop:
                break
        return self.read(start, end).take(slice(most))

    def _holding(self, numbers: range) -> list[Chunk]:
        chunks = self.chunks("seq < ? AND seq + count > ?", numbers.stop, numbers.start)
        if sum(chunk.span for chunk in chunks) < len(numbers):
            raise DamagedError(f"readings {numbers.start} to {numbers.stop} are not all there")
        return chunks

    def head(self, chunk: Chunk) -> NDArray[Any]:
        blob = self._store.value("SELECT head FROM readings WHERE id = ?", chunk.id)
        return decode_head(chunk, blob)

    def load(self, chunks: Sequence[Chunk]) -> Records:
        query, parts = "SELECT head, body, extras FROM readings WHERE id = ?", []
        for chunk in chunks:
            blobs = self._db.execute(query, [chunk.id]).fetchone()
            parts.append(decode(chunk, blobs, self._columns(chunk.layout), self.columns))
        return Records.join(parts)

    def at(self, times: Times) -> tuple[list[Block], list[Block]]:
        """The readings stamped with one of `times`; and as they were sent, if they differ now."""
        standing, superseded = [], []
        for chunk in self._around(times, 0):
            if (rows := np.isin(self.head(chunk)["time"], times)).any():
                corrected = self.amendments.corrected(sent := self.load([chunk]))
                standing.append(corrected.take(rows).block)
                if corrected is not sent:
                    superseded.append(sent.take(rows).block)
        return standing, superseded

    def thinned_out(self, block: Block) -> Mask:
        """The values from an hour or a day of which their sensor has kept only a sample.

        They may have been stored and learned before.
        """
        found = np.zeros(block.values.shape, bool)
        for chunk in self._around(block.time, max(PERIODS.values()), "thinned"):
            head, body, _ = self.load([chunk])
            if period := PERIODS.get(int(head["thinned"].max())):
                theirs, ours = head["time"] // period, block.time // period
                for slot in np.intersect1d(theirs, ours):
                    found[ours == slot] |= ~np.isnan(body["value"][theirs == slot]).all(axis=0)
        return found & ~np.isnan(block.values)

    def _around(self, times: Times, margin: int, where: str = "TRUE") -> Iterator[Chunk]:
        """The chunks that span one of `times`, give or take a margin."""
        first, last = int(times.min()) - margin, int(times.max()) + margin
        if first > self.newest:
            return
        times = np.sort(times)
        for chunk in self.chunks(f"last >= ? AND first <= ? AND {where}", first, last):
            start, stop = times.searchsorted([chunk.first - margin, chunk.last + margin + 1])
            if start < stop:
                yield chunk

    def values_at(self, sensor: str, time: int) -> list[StoredValue]:
        """What a sensor gave at a time, by the logger's clock or as labels know it."""
        column, found = self._column(sensor), list[StoredValue]()
        for chunk in self.chunks("last >= ? AND first <= ?", time, time):
            head = self.head(chunk)
            if (rows := (head["time"] == time) | (dated(head) == time)).any():
                sent = self.load([chunk])
                rows &= ~np.isnan(sent.block.values[:, column])
                now = self.amendments.corrected(sent).block.values[rows, column]
                found += map(StoredValue, head["seq"][rows].tolist(), now.tolist(), strict=True)
        return found

    def nearest_time(self, sensor: str, time: int) -> int | None:
        """That of the sensor's nearest value, among the few chunks around `time`."""
        alone = self.with_columns([self.columns[self._column(sensor)]])
        times = []
        for chunk in self.chunks("TRUE", time, time, order="max(first - ?, ? - last)", most=50):
            block = alone.load([chunk]).block
            times += block.time[~np.isnan(block.values[:, 0])].tolist()
        return min(times, key=lambda each: abs(each - time), default=None)

    def _layout_ids(self) -> list[int]:
        query = "SELECT id FROM layouts WHERE station = ?"
        return [id_ for (id_,) in self._db.execute(query, [self._station])]

    def _columns(self, layout: int) -> list[Column]:
        if layout not in self._layouts:
            text = self._store.value("SELECT columns FROM layouts WHERE id = ?", layout)
            self._layouts[layout] = [(name, kind, unit) for name, kind, unit in json.loads(text)]
        return self._layouts[layout]

    def _column(self, sensor: str) -> int:
        return [name for name, _, _ in self.columns].index(sensor)


def _among(head: NDArray[Any], numbers: range) -> slice:
    return slice(*head["seq"].searchsorted([numbers.start, numbers.stop]))
