"""Learning again.

The model is a function of the stored readings, as they are now labelled and corrected. So a late
label, a correction, a changed config, a replaced instrument and a new kind of model are all met in
one way: a twin of the station goes back to a checkpoint from before the change, runs through the
stored readings, and hands over what it has learned.
"""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from streamnb.config import StationConfig
from streamnb.readings.block import STATUS_NAMES, Codes, State, confusion_of
from streamnb.station import Past, Station, with_own_labels
from streamnb.store.archive import VALUES_AT_ONCE, Archive
from streamnb.store.records import Records
from streamnb.store.steps import Steps, in_background
from streamnb.store.surroundings import past_for

_PIECE_SECONDS = 0.2
"""A piece that is under way cannot be given up, so this is how long a stop may have to wait."""
_FIRST_PIECE = 16

Confusion = NDArray[np.int64]
"""Labelled readings, by label and by the status that each was given."""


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


class Twin:
    """A station that runs through the stored readings, a piece at a time."""

    def __init__(self, station: Station, seq: int, confusion: Confusion) -> None:
        self.station, self.confusion = station, confusion
        self.seq = seq
        """It has read the readings below this, with the labels that they then had."""
        self.piece = _FIRST_PIECE

    def learn(self, archive: Archive, stop: int) -> Steps[None]:
        """The next piece below `stop`. Its size follows its time, as readings differ in cost."""
        seconds = yield from in_background(self._learn, *self._read(archive, stop))
        if seconds > _PIECE_SECONDS:
            self.piece = max(self.piece // 2, 1)
        elif 2 * seconds < _PIECE_SECONDS:
            self.piece = min(2 * self.piece, max(VALUES_AT_ONCE // len(archive.columns), 256))

    def learn_at_once(self, archive: Archive, stop: int) -> None:
        while self.seq < stop:
            self._learn(*self._read(archive, stop))

    def _read(self, archive: Archive, stop: int) -> tuple[Records, Codes | None, Past]:
        stored = archive.read_some(self.seq, stop, self.piece)
        past = past_for(self.station, stored.block, archive, self.seq)
        self.seq = stored.end
        return *archive.amendments.amended(stored), past

    def _learn(self, records: Records, own_labels: Codes | None, past: Past) -> float:
        start, head, block = time.thread_time(), records.head, records.block
        if own_labels is not None:
            block = with_own_labels(self.station.config, block, own_labels)
        self.station.process(block, head["received"], None, past)
        self.confusion += confusion_of(head["label"], head["status"])[:2]
        return time.thread_time() - start


class Relearning:
    """Whether a station has to learn again, and how far it has come."""

    def __init__(self, state: State) -> None:
        self.owed: bool = state["relearning"]
        self.amended: set[str] = set(state["amended"])
        """The sensors whose alarms are to follow their new values, once those are learned."""
        self.reached: int = state["reached"]
        self.revision = 0
        """How often the past has been changed since the station was loaded."""
        self.steps: Steps[None] | None = None
        self.twin: Twin | None = None

    def state(self) -> State:
        return {"relearning": self.owed, "amended": sorted(self.amended), "reached": self.reached}

    def owe(self, seq: int, amended: Iterable[str]) -> None:
        """The reading `seq` has changed. Work under way goes on if it has yet to read that."""
        self.owed, self.revision = True, self.revision + 1
        self.amended.update(amended)
        if self.twin is None or seq <= self.twin.seq:
            self.start_again()

    def start_again(self) -> None:
        self.steps, self.twin, self.reached = None, None, 0
