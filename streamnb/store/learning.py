"""Checkpoints of a station, and learning again from one of them.

The model is a function of the stored readings, as they are now labelled and corrected. So a late
label, a correction, a changed config, a replaced instrument and a new kind of model are all met in
one way: a twin of the station goes back to a checkpoint from before the change, runs through the
stored readings, and hands over what it has learned.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.readings.block import STATUS_NAMES, State, confusion_of
from streamnb.station import Replacement, Station, with_own_labels
from streamnb.store.archive import CHUNK, Archive
from streamnb.store.database import Store
from streamnb.store.packing import pack, unpack

_STEP_VALUES = 40_000

Confusion = NDArray[np.int64]
"""Labelled readings, by label and by the status that each was given."""


def step_readings(config: StationConfig) -> int:
    """How many stored readings a station can run through without holding up a verdict for long."""
    return max(CHUNK, _STEP_VALUES // len(config.names))


def to_relearn(old: StationConfig, new: StationConfig) -> list[str]:
    """The sensors whose learning a change of config alters."""
    before, after = _learning_inputs(old), _learning_inputs(new)
    return [name for name in before | after if before.get(name) != after.get(name)]


def _learning_inputs(config: StationConfig) -> dict[str, object]:
    return {
        name: (config.signature(name), config.calibrations.get(name), s.missing, s.range, s.max_age)
        for name, s in config.sensors.items()
    }


def counts_of(readings: int, confusion: Confusion, relearned: float | None) -> dict[str, Any]:
    """The store's part of a station's summary."""
    return {
        "readings": readings,
        "relearning": relearned is not None,
        "relearned": relearned,
        "confusion": {
            label: dict(zip(STATUS_NAMES, row, strict=True))
            for label, row in zip(STATUS_NAMES, confusion.tolist(), strict=False)
        },
    }


class Checkpoints:
    """The station as it was before some readings. The first is where the stored readings begin."""

    def __init__(self, store: Store, station: int) -> None:
        self._store, self._station = store, station
        query = "SELECT seq, age FROM checkpoints WHERE station = ? ORDER BY seq"
        self.ages: dict[int, int] = dict(store.db.execute(query, [station]))
        """For each checkpoint's `seq`, in order: how long the station had been measuring."""

    @property
    def first(self) -> int:
        return next(iter(self.ages))

    @property
    def reached(self) -> int:
        """The newest that is valid."""
        query = "SELECT max(seq) FROM checkpoints WHERE station = ? AND state NOT NULL"
        return int(self._store.value(query, self._station))

    def save(self, seq: int, age: int, station: State | None, confusion: Confusion) -> None:
        """`station` is its state, or None for one that has seen nothing."""
        row = self._station, seq, age, pack({"station": station, "confusion": confusion})
        self._store.db.execute("REPLACE INTO checkpoints VALUES (?, ?, ?, ?)", row)
        self.ages[seq] = age

    def station(self, seq: int) -> State | None:
        state: State | None = self._load(seq)["station"]
        return state

    def confusion(self, seq: int) -> Confusion:
        confusion: Confusion = self._load(seq)["confusion"]
        return confusion

    def _load(self, seq: int) -> State:
        query = "SELECT state FROM checkpoints WHERE station = ? AND seq = ?"
        return unpack(self._store.value(query, self._station, seq))

    def start_over(self, station: State | None) -> None:
        """Learning is to begin at the first stored reading, from this state."""
        self.save(self.first, self.ages[self.first], station, self.confusion(self.first))
        self.invalidate_after(self.first)

    def invalidate_after(self, seq: int) -> None:
        query = "UPDATE checkpoints SET state = NULL WHERE station = ? AND seq > ?"
        self._store.db.execute(query, (self._station, seq))

    def valid_before(self, seq: int) -> int:
        return max(
            (each for each in self.ages if each <= min(seq, self.reached)), default=self.first
        )

    def drop_first(self) -> None:
        del self.ages[first := self.first]
        query = "DELETE FROM checkpoints WHERE station = ? AND seq = ?"
        self._store.db.execute(query, (self._station, first))


class Relearning:
    """Catches up in short steps, between which the live model goes on judging."""

    def __init__(
        self,
        config: StationConfig,
        archive: Archive,
        checkpoints: Checkpoints,
        replacements: Sequence[Replacement],
    ) -> None:
        self._archive, self._checkpoints = archive, checkpoints
        self._step, self.seq = step_readings(config), checkpoints.reached
        state, self.confusion = checkpoints.station(self.seq), checkpoints.confusion(self.seq)
        self.twin = Station(config, state, replacements=replacements)

    def step(self, end: int) -> bool:
        """Learn some more readings. True once all those below `end` are learned."""
        ages = self._checkpoints.ages
        stop = min(end, self.seq + self._step, *(seq for seq in ages if seq > self.seq))
        if stop > self.seq:
            stored = self._archive.read(self.seq, stop)
            records, own_labels = self._archive.amended(stored, self.seq)
            head, block = records.head, records.block
            if own_labels is not None:
                block = with_own_labels(self.twin.config, block, own_labels)
            self.twin.process(block, head["received"])
            self.confusion += confusion_of(head["label"], head["status"])[:2]
            self.seq = stop
            if stop in ages:
                self._checkpoints.save(stop, ages[stop], self.twin.state(), self.confusion)
        return self.seq == end
