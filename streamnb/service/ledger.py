"""A station that lives in the store.

A commit writes only the new readings. Now and then a snapshot of the whole station is written too;
after a power cut, the last snapshot and the readings since it give the same station again.
"""

import json
from functools import lru_cache

import numpy as np

from streamnb.config import StationConfig
from streamnb.config.schema import StoreConfig
from streamnb.monitor.block import Block, Mask, State, confusion_of
from streamnb.monitor.station import Station
from streamnb.monitor.verdicts import Verdicts
from streamnb.service import dropped
from streamnb.service.archive import CHUNK, Archive
from streamnb.service.learning import Checkpoints, Relearning, step_readings
from streamnb.service.packing import DamagedError, pack, unpack
from streamnb.service.records import CELL, HEAD, Records, columns_of
from streamnb.service.repeats import without_repeats
from streamnb.service.store import Store

_TAIL_WRITES = 256
_TAIL_REFITS = 3
_SEGMENT_READINGS = 8 * CHUNK
_SEGMENTS = 32
"""Readings are dropped a segment at a time: at most this part of the retention or the size cap."""


class Ledger:
    """Every method that writes is called within one of the store's transactions."""

    def __init__(self, store: Store, name: str, limits: StoreConfig) -> None:
        """Load a stored station, under the config that it was stored with. Writes nothing."""
        self._store, self.name, self.limits = store, name, limits
        self.id: int = store.value("SELECT id FROM stations WHERE name = ?", name)
        blob = store.value("SELECT state FROM snapshots WHERE station = ?", self.id)
        if blob is None:
            raise DamagedError(f"the station {name!r} has no snapshot")
        state = unpack(blob)
        self.station = Station.restore(_stored_config(state["config"]), state["station"])
        self.archive = Archive(store, self.id, columns_of(self.station.config))
        self._checkpoints = Checkpoints(store, self.id)
        self.seq: int = state["seq"]
        self.confusion = state["confusion"]
        self.resets: dict[str, int] = state["resets"]
        self.dropped: dropped.Spans = state["dropped"]
        self.relearning: bool = state["relearning"]
        self._age: int = state["age"]
        self._job: Relearning | None = None
        self._saved: int = self.seq
        self._writes = self._saved_refits = 0
        if (end := self.archive.end()) > self.seq:
            tail = self.archive.read(self.seq, end, labelled=False)
            clock = self.station.timeline.clock
            self._count(self.station.repeat(tail.block, tail.head["received"]), clock)
            self._writes = len(set(tail.head["received"].tolist()))

    @classmethod
    def create(
        cls, store: Store, name: str, config: StationConfig, limits: StoreConfig
    ) -> "Ledger":
        id_ = store.db.execute("INSERT INTO stations VALUES (NULL, ?)", [name]).lastrowid or 0
        station, confusion = Station(config), np.zeros((2, 3), np.int64)
        Checkpoints(store, id_).save(0, 0, station.detector, confusion)
        blank = {"seq": 0, "age": 0, "resets": {}, "dropped": [], "relearning": False}
        _write_snapshot(store, id_, station, blank | {"confusion": confusion})
        return cls(store, name, limits)

    @property
    def unsaved(self) -> bool:
        return self.seq > self._saved

    @property
    def ripe(self) -> bool:
        """Whether a snapshot is worth an idle moment."""
        refits = self.station.detector.refits - self._saved_refits
        long_tail = self.seq - self._saved >= CHUNK or self._writes >= _TAIL_WRITES
        return long_tail or refits >= _TAIL_REFITS

    @property
    def due(self) -> bool:
        """Whether a snapshot can wait no longer."""
        long_tail = self.seq - self._saved >= step_readings(self.station.config)
        return long_tail or self._writes >= 2 * _TAIL_WRITES or self._segment_ended()

    def save(self) -> None:
        if self._writes > 1 and self.seq - self._saved < self._writes * CHUNK // 8:
            self.archive.compact(self._saved, self.seq)
        if self._segment_ended():
            self._checkpoint()
        state = {"seq": self.seq, "age": self._age, "resets": self.resets, "dropped": self.dropped}
        state |= {"relearning": self.relearning, "confusion": self.confusion}
        _write_snapshot(self._store, self.id, self.station, state)
        self._saved, self._writes, self._saved_refits = self.seq, 0, self.station.detector.refits

    def _expired(self, block: Block, received: int) -> Mask:
        """Which readings are older than the store's memory, so cannot be told from repeats."""
        timeline = self.station.timeline
        old = dropped.within(self.dropped, block.time)
        if np.count_nonzero(old):
            old &= block.time <= timeline.mark
            old &= ~timeline.restarted(block.time) & ~timeline.corrected(block.time, received)
        return old

    def take(self, block: Block, received: int) -> tuple[Verdicts | None, Mask, int]:
        """Judge, learn and store the readings that are new.

        Gives their verdicts and their rows, and how many of the others are beyond retention.
        """
        timeline = self.station.timeline
        block, new = without_repeats(block, self.archive, self.station, received)
        expired = self._expired(block, received)
        new, too_old = new & ~expired, int(np.count_nonzero(expired))
        if not new.all():
            if not new.any():
                return None, new, too_old
            block = block.take(new)
        clock, faults = timeline.clock, timeline.faults
        verdicts = self.station.process(block, received)
        self.archive.append(self.seq, Records.of(block, verdicts, received))
        self._count(verdicts, clock)
        self._writes += 1
        if self.resets and verdicts.timing.time.min() < max(self.resets.values()):
            self._spoil(self.seq - len(block.time))  # they may be from a replaced instrument
            self.save()
        elif timeline.faults != faults:
            self.save()  # `repeat` takes times as they stand, so no tail may hold a wrong one
        return verdicts, new, too_old

    def _count(self, verdicts: Verdicts, clock_before: int) -> None:
        self.seq += len(verdicts.status)
        self.confusion += confusion_of(verdicts.block.label, verdicts.status)[:2]
        # No leap of a clock counts for more than a segment, so none can expire the history.
        clock, most = verdicts.timing.clock, self.limits.retention // _SEGMENTS
        elapsed = int(clock[-1]) - clock_before
        if elapsed > most:
            elapsed = int(np.minimum(np.diff(clock, prepend=clock_before), most).sum())
        self._age += elapsed

    def label(self, start: int, stop: int, label: int) -> tuple[int, int]:
        """Label a span of stored readings. Gives how many it holds, and how many that changes."""
        held, changed, first = self.archive.label(start, stop, label, self.seq)
        if changed:
            self._spoil(first)
            self.save()
        return held, changed

    def configure(self, config: StationConfig) -> list[str]:
        """Move to another config. Gives the sensors whose learning that changes."""
        old = self.station.config
        if config == old and config.names == old.names:
            return []
        before, after = _learning_inputs(old), _learning_inputs(config)
        changed = [name for name in before | after if before.get(name) != after.get(name)]
        if self.unsaved:
            self.save()  # the tail is compacted under the columns that it came with
        self.station = Station.restore(config, self.station.state())
        self.archive = Archive(self._store, self.id, columns_of(config))
        self.archive.name_units()
        self._job = None
        if changed:
            self._spoil(self._start)
        self.save()
        return changed

    def reset(self, sensor: str, since: int) -> None:
        """Forget a sensor, and learn it again from the stored readings from `since` on."""
        config = self.station.config
        self.resets[sensor] = since
        self.station = Station.restore(config, self.station.state(), forget=[sensor])
        self._spoil(self._start)
        seq, detector, confusion = self._checkpoints.latest(config, forget=[sensor])
        self._checkpoints.save(seq, self._checkpoints.ages[seq], detector, confusion)
        self._job = None
        self.save()

    def _spoil(self, seq: int) -> None:
        self._checkpoints.spoil_after(seq)
        self.relearning = True
        if self._job and self._job.seq > seq:
            self._job = None

    def relearn(self) -> None:
        """Take one short step of learning again. The last puts the new model in place."""
        if self._job is None:
            config = self.station.config
            self._job = Relearning(config, self.archive, self._checkpoints, self.resets)
        if self._job.step(self.seq):
            self.station.detector, self.confusion = self._job.detector, self._job.confusion
            self.relearning, self._job = False, None
            self.save()

    @property
    def _start(self) -> int:
        return next(iter(self._checkpoints.ages))

    @property
    def _row_bytes(self) -> int:
        return HEAD.itemsize + CELL.itemsize * len(self.archive.columns)

    def _segment_ended(self) -> bool:
        seq, age = next(reversed(self._checkpoints.ages.items()))
        most = min(_SEGMENT_READINGS, self.limits.max_size // _SEGMENTS // self._row_bytes)
        old = self._age - age >= self.limits.retention // _SEGMENTS
        return not self.relearning and (self.seq - seq >= max(most, CHUNK // 4) or old)

    def _checkpoint(self) -> None:
        self._checkpoints.save(self.seq, self._age, self.station.detector, self.confusion)

    @property
    def outlived(self) -> bool:
        """Whether the whole oldest segment is past the retention."""
        ages = iter(self._checkpoints.ages.values())
        _, end = next(ages), next(ages, self._age)
        return not self.relearning and self._age - end > self.limits.retention

    def drop_oldest(self) -> None:
        """Drop the oldest segment's readings. What was learned from them stays."""
        if len(self._checkpoints.ages) == 1:
            self._checkpoint()
        self._checkpoints.drop_first()
        if self._start > self._saved:
            self.save()  # the tail is compacted while it is still whole
        self.dropped = dropped.with_times(self.dropped, self.archive.drop_before(self._start))
        self.save()


def is_relearning(store: Store, name: str) -> bool:
    query = "SELECT state FROM snapshots JOIN stations ON station = id WHERE name = ?"
    return bool((blob := store.value(query, name)) and unpack(blob)["relearning"])


@lru_cache(64)
def _stored_config(text: str) -> StationConfig:
    return StationConfig.of(json.loads(text))


def _learning_inputs(config: StationConfig) -> dict[str, object]:
    return {n: (config.signature(n), s.missing, s.range) for n, s in config.sensors.items()}


def _write_snapshot(store: Store, id_: int, station: Station, state: State) -> None:
    blob = pack(state | {"config": station.config.stored, "station": station.state()})
    store.db.execute("REPLACE INTO snapshots VALUES (?, ?)", (id_, blob))
