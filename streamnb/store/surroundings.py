"""The stored values around some spans of time, for formulas and limits that look beyond them."""

from collections.abc import Callable
from functools import cache

import numpy as np

from streamnb.config import StationConfig
from streamnb.readings.block import Block, Floats, Mask, Times
from streamnb.station import NEIGHBOURS, NO_PAST, Derivation, Past, Screen, Station
from streamnb.store.archive import CHUNK, Archive
from streamnb.store.chunks import Chunk
from streamnb.store.records import scanned

_FURTHEST = 150_000
"""Readings to search for a sensor's neighbouring values: 100 days of minutes."""
_MOST_CHUNKS = 2000

type Spans = list[tuple[int, int]]
type _Load = Callable[[Chunk], tuple[Times, Times, Floats]]


class Surroundings:
    def __init__(
        self, archive: Archive, config: StationConfig, columns: dict[int, bool], reach: int
    ) -> None:
        """It reads `reach` beyond a span, and the neighbours of those `columns` that say so."""
        self._archive = archive.with_columns([archive.columns[column] for column in columns])
        self._screen, self._columns, self._reach = Screen(config), columns, reach
        self._present: dict[tuple[int, int], Mask] = {}
        """For each chunk that was read, the columns that have a value in it."""

    @classmethod
    def of(cls, archive: Archive, config: StationConfig, derivation: Derivation) -> Surroundings:
        return cls(archive, config, derivation.columns(), derivation.reach)

    def around(self, spans: Spans, below: int) -> Past:
        """From the readings numbered `below` this, as they are now corrected."""
        load, chunks, ranges = cache(self._load), set[Chunk](), []
        for start, stop in spans:
            first = self._widen(start - self._reach, -1, below, load)
            last = self._widen(stop + self._reach, 1, below, load)
            where = "last >= ? AND first <= ? AND seq < ?"
            chunks.update(self._archive.chunks(where, first, last, below))
            ranges.append((first, last))
        nothing = np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, len(self._columns)))
        parts = [load(chunk) for chunk in sorted(chunks, key=lambda chunk: chunk.seq)]
        seq, time, values = map(np.concatenate, zip(nothing, *parts, strict=True))
        rows = np.zeros(len(seq), bool)
        for first, last in ranges:
            rows |= (time >= first) & (time <= last) & (seq < below)
        columns = dict(zip(self._columns, values[rows].T, strict=True))
        return Past(spans, seq[rows], time[rows], columns)

    def _load(self, chunk: Chunk) -> tuple[Times, Times, Floats]:
        records = self._archive.amendments.corrected(self._archive.load([chunk]))
        values = records.block.values
        self._present[chunk.seq, chunk.span] = np.asarray(~np.isnan(values).all(axis=0))
        return records.head["seq"].copy(), scanned(records.head), values

    def _widen(self, edge: int, direction: int, below: int, load: _Load) -> int:
        """How far beyond `edge` the neighbouring good values lie."""
        wanted = NEIGHBOURS * np.array([*self._columns.values()], int)
        where, order = ("first < ?", "last DESC") if direction < 0 else ("last > ?", "first")
        chunks = self._archive.chunks(
            f"{where} AND seq < ?", edge, below, order=order, most=_MOST_CHUNKS
        )
        furthest, searched = 0, 0
        for chunk in chunks:
            if not wanted.any() or searched > _FURTHEST:
                break
            searched += min(chunk.span, CHUNK)
            if not (wanted * self._present.get((chunk.seq, chunk.span), True)).any():
                continue
            seq, time, values = load(chunk)
            beyond = np.where(seq < below, (time - edge) * direction, 0)
            for place, column in enumerate(self._columns):
                numbers = self._screen.measured(values[:, place], column)
                good = ~np.isnan(numbers) & ~self._screen.impossible(numbers, column)
                nearest = np.sort(beyond[good & (beyond > 0)])[: wanted[place]]
                wanted[place] -= len(nearest)
                furthest = max(furthest, int(nearest.max(initial=0)))
        return edge + direction * furthest


def past_for(station: Station, block: Block, archive: Archive, below: int) -> Past:
    """What a station's formulas lack for a block, whose first reading has the number `below`."""
    if not (spans := station.lacks(block)):
        return NO_PAST
    return Surroundings.of(archive, station.config, station.derivation).around(spans, below)
