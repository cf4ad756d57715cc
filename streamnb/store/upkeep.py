"""Keep the store within its cap.

Readings are the record, so they give way last: copies of models are dropped, then readings are
packed, and only then are the largest station's oldest thinned. Nothing here erases.
"""

import logging
import math
import time
from collections.abc import Callable

from streamnb.payloads import with_dates
from streamnb.readings.block import State, Times
from streamnb.store.checkpoints import copies_bytes, make_room
from streamnb.store.chunks import Chunk
from streamnb.store.database import Store
from streamnb.store.records import DAILY, HOURLY, THINNED_NAMES, WHOLE, dated
from streamnb.store.steps import Steps
from streamnb.store.stored_station import StoredStation
from streamnb.store.thinning import thin

log = logging.getLogger(__name__)

_FULL, _EASED = 0.8, 0.78
"""Shares of the cap. Thinning begins when the record fills the first, and goes on to the second."""
_SHARED = 0.6
"""A station whose readings fit an equal part of this share of the cap is never thinned."""
_LOOK_EVERY = 0.01
"""The share of the cap by which the store grows between two looks at it."""
_RECENT = 1 / 16
"""The share of a station's bytes that always stays whole, for its newest readings."""
_CHUNKS_THINNED = 8
"""At once. What stays of them makes about one chunk."""
_SHARE_THINNED = 1 / 32
"""And at most this share of the cap, so that a small store loses no more than it must."""
_MOST_JOINED = 512
_SIZES = """
SELECT name, sum(size), sum(size * (NOT thinned))
FROM readings JOIN stations ON station = stations.id GROUP BY station ORDER BY 2 DESC"""
_WITH_LOOSE = "SELECT name FROM stations WHERE id IN (SELECT station FROM readings WHERE NOT size)"


class Upkeep:
    def __init__(self, store: Store, station_of: Callable[[str], StoredStation]) -> None:
        self._store, self._station_of = store, station_of
        self._looked = 0
        """The least that the store has held since the last look."""
        self._stuck = False

    def due(self, used: int, cap: int) -> bool:
        self._looked = min(self._looked, used)
        return used - self._looked > _LOOK_EVERY * cap

    def keep_within(self, cap: int) -> Steps[None]:
        store = self._store
        yield from make_room(store, cap)
        if self._record_bytes() > _FULL * cap:
            for (name,) in store.db.execute(_WITH_LOOSE).fetchall():
                yield from pack(self._station_of(name))
        if self._record_bytes() > _FULL * cap:
            yield from self._thin(cap)
        self._looked = store.used_bytes()

    def _record_bytes(self) -> int:
        """All but copies, and messages that are about to leave."""
        store = self._store
        leaving: float = store.value("SELECT total(length(payload)) FROM outbox")
        return store.used_bytes() - copies_bytes(store) - int(leaving)

    def _thin(self, cap: int) -> Steps[None]:
        told = _Told(self._store)
        while self._record_bytes() > _EASED * cap and (found := self._next_to_thin(cap)):
            station, run, level = found
            if run[-1].end > station.checkpoints.all()[-1].seq:
                yield from station.checkpoint()  # else a restart would need these readings
                continue
            archive = station.archive.as_stored(run[0])
            records = archive.load(run)
            kept = thin(records, archive.columns, station.config, archive.amendments, level)
            archive.rewrite(run, kept, station.retention.age_of(run[-1], archive), level)
            if kept is not records:
                told.add(station, level, dated(records.head), len(kept.head))
            yield None
        told.log()
        stuck = self._record_bytes() > _FULL * cap
        if stuck and not self._stuck:
            log.error("nothing more can be thinned, so the store will pass `store.max_size`")
        self._stuck = stuck

    def _next_to_thin(self, cap: int) -> tuple[StoredStation, list[Chunk], int] | None:
        """The largest station's oldest readings. Gives them with the level to thin them to."""
        sizes = self._store.db.execute(_SIZES).fetchall()
        for name, size, whole in sizes:
            if size <= _SHARED * cap / len(sizes):
                break
            station = self._station_of(name)
            for level, spare in ((HOURLY, whole - _RECENT * size), (DAILY, math.inf)):
                where = "size AND thinned = ?"
                for oldest in station.archive.chunks(where, level - 1, order="last", most=1):
                    if oldest.size <= spare:
                        most_bytes = min(spare, _SHARE_THINNED * cap)
                        return station, _run(station, oldest, _CHUNKS_THINNED, most_bytes), level
        return None


def pack(station: StoredStation) -> Steps[None]:
    """Pack its loose chunks, and with them any short one that they follow."""
    while found := station.archive.chunks("NOT size", most=1):
        archive, (first,) = station.archive.as_stored(found[0]), found
        before = archive.chunks("seq + count = ? AND NOT thinned", first.seq)
        run = _run(station, before[0], 1) if before else []
        if first not in run:
            run = _run(station, first, 1)
        archive.rewrite(run, archive.load(run), station.retention.age_of(run[-1], archive), WHOLE)
        yield None


def _run(
    station: StoredStation, first: Chunk, most_chunks: int, most_bytes: float = math.inf
) -> list[Chunk]:
    """`first`, and the chunks after it that can be rewritten with it, up to so many full ones."""
    archive, retention = station.archive.as_stored(first), station.retention
    run, rows, size = [first], min(first.span, archive.chunk_rows), first.size
    arrivals = archive.head(first)["received"]
    lasted = max(int(arrivals[-1]) - int(arrivals[0]), 0)
    latest_age = retention.age_of(first, archive) - lasted + retention.grain
    for chunk in archive.chunks("seq > ?", first.seq, most=_MOST_JOINED):
        rows, size = rows + min(chunk.span, archive.chunk_rows), size + chunk.size
        alike = (chunk.layout, chunk.thinned) == (first.layout, first.thinned)
        fits = rows <= most_chunks * archive.chunk_rows and size <= most_bytes
        if not (alike and fits and retention.age_of(chunk, archive) <= latest_age):
            break
        run.append(chunk)
    return run


class _Told:
    """One entry in the audit trail for each station and level, however many steps it takes."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._entries: dict[tuple[str, int], tuple[int, State]] = {}

    def add(self, station: StoredStation, level: int, times: Times, kept: int) -> None:
        first, last = int(times.min()), int(times.max())
        if (station.name, level) not in self._entries:
            detail = {"from": first, "to": last, "level": THINNED_NAMES[level]}
            detail |= {"readings": 0, "kept": 0}
            station.audit(time.time_ns(), "thinned", "streamnb", detail)
            self._entries[station.name, level] = self._store.last_entry, detail
        number, so_far = self._entries[station.name, level]
        so_far["from"], so_far["to"] = min(so_far["from"], first), max(so_far["to"], last)
        so_far["readings"] += len(times)
        so_far["kept"] += kept
        self._store.amend_entry(number, with_dates(so_far))

    def log(self) -> None:
        for (name, _), (_, detail) in self._entries.items():
            text = "%s: thinned the readings of %s to %s to %s ones, to keep to `store.max_size`"
            shown = with_dates(detail)
            log.warning(text, name, shown["from"], shown["to"], shown["level"])
