"""A station that lives in the store.

A commit writes only the new readings. Now and then a snapshot of the whole station is written too;
after a power cut, the last snapshot and the readings since it, its *tail*, give the same station.
"""

import time
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from streamnb.config import StationConfig, StoreConfig
from streamnb.payloads import with_dates
from streamnb.readings.block import UNLABELLED, Block, Judgement, Mask, Times, confusion_of
from streamnb.station import AlarmKey, Alarms, Change, Repeats, Replacement, Station, Verdicts
from streamnb.store.amendments import SpanLabel
from streamnb.store.archive import CHUNK, Archive, StoredValue
from streamnb.store.database import Store
from streamnb.store.hindsight import Reread, reread
from streamnb.store.learning import Checkpoints, Relearning, counts_of, step_readings, to_relearn
from streamnb.store.records import Records, columns_of
from streamnb.store.retention import Retention
from streamnb.store.snapshots import (
    blank_snapshot,
    config_of,
    read_snapshot,
    resume,
    write_snapshot,
)
from streamnb.store.trail import AuditEntry, read_entry

_TAIL_WRITES = 256
_TAIL_REFITS = 3


class Taken(NamedTuple):
    verdicts: Verdicts | None
    """Of the new readings, if there are any."""
    new: Mask
    """Which rows those are."""
    too_old: int
    """How many are from a time whose readings the store has dropped, and so are not learned."""


class StoredStation:
    """Every method that writes is called within one of the store's transactions."""

    def __init__(self, store: Store, name: str, bounds: StoreConfig, model: bool = True) -> None:
        """Load a stored station, under the config that it was stored with. Writes nothing.

        Without its `model` it is resumed far sooner, but is only to be looked at.
        """
        self._store, self.name = store, name
        self.id: int = store.station_id(name)
        state = read_snapshot(store, name)
        self.config = config = config_of(state)
        if not model:
            state["station"]["model"] = None
        self.replacements = [Replacement(*each) for each in state["replacements"]]
        self._has_model = state["station"]["model"] is not None
        """Without one, limits alone judge until the stored readings are learned again."""
        self.archive = Archive(store, self.id, columns_of(config))
        self._repeats = Repeats(config)
        self._checkpoints = Checkpoints(store, self.id)
        self.seq: int = state["seq"]
        self.confusion = state["confusion"]
        self._amended = set(state["amended"])
        """The sensors whose alarms are to follow their new values, once those are learned."""
        self.retention = Retention(state, self._checkpoints, bounds)
        self.relearning: bool = state["relearning"]
        self._job: Relearning | None = None
        self._saved: int = self.seq
        self._writes = self._refits = 0
        """Since the snapshot."""
        tail = None
        if (end := self.archive.end()) > self.seq:
            tail = self.archive.read(self.seq, end)
            self._count(tail)
            self._writes = len(np.unique(tail.head["received"]))
        self._found_tail = tail is not None
        """Whether the tail is older than this process, which has to run it anyway."""
        self._resume = partial(resume, config, state["station"], self.replacements, tail)

    @classmethod
    def create(
        cls, store: Store, name: str, config: StationConfig, bounds: StoreConfig
    ) -> "StoredStation":
        id_ = store.db.execute("INSERT INTO stations VALUES (NULL, ?)", [name]).lastrowid or 0
        snapshot = blank_snapshot(Station(config))
        Checkpoints(store, id_).save(0, 0, None, snapshot["confusion"])
        write_snapshot(store, name, snapshot)
        return cls(store, name, bounds)

    @cached_property
    def station(self) -> Station:
        """Resumed when it is first needed, so that a start does not wait for every tail."""
        station = self._resume()
        del self._resume
        return station

    @property
    def alarms(self) -> Alarms:
        """After a change to them, `save`."""
        return self.station.alarms

    @property
    def latest(self) -> int:
        """The newest time that a reading has had, less those that are plainly wrong."""
        return self.station.latest

    def view(self, now: int) -> dict[str, Any]:
        return self.station.view(now)

    def summary(self, now: int) -> dict[str, Any]:
        """Where the station stands, as plain data: what `status` prints and the metrics export."""
        return self.station.summary(now) | counts_of(self.seq, self.confusion, self.relearned)

    def audit(self, now: int, event: str, who: str, detail: dict[str, Any]) -> None:
        self._store.audit(now, self.name, event, who, with_dates(detail))

    def entry(self, number: int) -> AuditEntry | None:
        return read_entry(self._store, self.name, number)

    def audit_alarms(self, now: int, changes: Iterable[Change]) -> None:
        for change in changes:
            event = "alarm_raised" if change.active else "alarm_cleared"
            self.audit(now, event, "streamnb", change.entry)

    def _audit_ended(self, were_active: list[AlarmKey]) -> None:
        """Those that ended with their instrument, and not by a value."""
        for sensor, cause in sorted({*were_active} - {*self.alarms.active()}):
            detail = {"sensor": sensor, "cause": cause, "ended": self.station.watermark}
            self.audit(time.time_ns(), "alarm_cleared", "streamnb", detail)

    @property
    def unsaved(self) -> bool:
        return self.seq > self._saved

    @property
    def wants_snapshot(self) -> bool:
        """Whether a snapshot is worth an idle moment."""
        long_tail = self.seq - self._saved >= CHUNK or self._writes >= _TAIL_WRITES
        return long_tail or self._found_tail or self._refits >= _TAIL_REFITS

    @property
    def snapshot_due(self) -> bool:
        """Whether a snapshot must join the open commit."""
        long_tail = self.seq - self._saved >= step_readings(self.config)
        return long_tail or self._writes >= 2 * _TAIL_WRITES or self._segment_ended()

    def save(self) -> None:
        tail = self.seq - self._saved
        # A long tail would take too much memory to rewrite.
        if self._writes > 1 and tail < min(
            self._writes * CHUNK // 8, 2 * step_readings(self.config)
        ):
            self.archive.compact(self._saved, self.seq)
        if self._segment_ended():
            self._checkpoint()
        snapshot = {
            "config": self.config.stored,
            "station": self.station.state() | ({} if self._has_model else {"model": None}),
            "seq": self.seq,
            "replacements": self.replacements,
            "amended": sorted(self._amended),
            "relearning": self.relearning,
            "confusion": self.confusion,
        }
        write_snapshot(self._store, self.name, snapshot | self.retention.state())
        self._saved, self._writes, self._refits, self._found_tail = self.seq, 0, 0, False

    def end_history(self) -> None:
        """The readings taken so far were from files, and tell nothing of the loggers now."""
        self.station.end_history()
        self.save()

    def forgotten(self, time: Times) -> Mask:
        """Which times lie where the store has dropped its readings, so that no repeat is known."""
        return self.retention.was_dropped(time) & (time <= self.station.watermark)

    def take(self, block: Block, received: int) -> Taken:
        """Judge, learn and store the readings that are new."""
        before = [self._repeats.seen(part.block) for part in self.archive.at(block.time)]
        block, new = self._repeats.sift(self.station.raw(block), before)
        if not new.all():
            if not new.any():
                return Taken(None, new, 0)
            block = block.take(new)
        if (too_old := self.forgotten(block.time)).any():  # they may have been learned before
            block = block._replace(label=np.where(too_old, UNLABELLED, block.label))
        known = None if self._has_model else Judgement.withheld(block)
        refits = self.station.refits
        verdicts = self.station.process(block, received, known)
        records = Records.of(block, verdicts, received)
        self.archive.append(self.seq, records)
        self._count(records)
        self._writes += 1
        self._refits += self.station.refits - refits
        return Taken(verdicts, new, int(too_old.sum()))

    def foresee(self, block: Block, received: int) -> Verdicts:
        """For a reader: the verdicts that readings would get. Only this copy takes them in."""
        return self.station.process(block, received)

    def _count(self, records: Records) -> None:
        head = records.head
        self.seq += len(head)
        self.confusion += confusion_of(head["label"], head["status"])[:2]
        self.retention.note_arrivals(head["received"])

    def label(self, labels: Iterable[SpanLabel]) -> tuple[int, int]:
        """Gives how many readings they span, and change. The next entry audited is to be theirs."""
        entry = self._store.last_entry + 1
        held, changed, first = self.archive.label([each._replace(entry=entry) for each in labels])
        if changed:
            self._invalidate(first)
            self.save()
        return held, changed

    def unlabel(self, entry: int) -> bool:
        """Take back the labels of an entry of the audit trail, if any are stored."""
        removed = self.archive.amendments.remove_labels(entry)
        for label in removed:
            self._invalidate(self.archive.numbers(label.start, label.stop).start or self._start)
        self.save()
        return bool(removed)

    def configure(self, config: StationConfig, bounds: StoreConfig) -> list[str]:
        """Move to another config. Gives the sensors whose learning that changes."""
        old, self.retention.bounds = self.config, bounds
        if config == old and config.names == old.names:
            return []
        changed = to_relearn(old, config)
        if self.unsaved:
            self.save()  # the tail is compacted under the columns that it came with
        active = self.alarms.active()
        self.station = Station(config, self.station.state(), replacements=self.replacements)
        self.config = config
        self._audit_ended(active)
        recalibrated = (
            n for n in config.names if old.calibrations.get(n) != config.calibrations.get(n)
        )
        self._amended |= config.dependents(recalibrated)
        self.archive = Archive(self._store, self.id, columns_of(config))
        self.archive.name_units()
        self._repeats = Repeats(config)
        self._job = None
        if changed:
            self._invalidate(self._start)
        self.save()
        return changed

    def correct(self, sensor: str, values: Iterable[StoredValue]) -> None:
        """Put other values in place of stored ones."""
        for seq, value in values:
            self.archive.amendments.add_correction(seq, sensor, value)
            self._invalidate(seq)
        self._amended |= self.config.dependents([sensor])
        self.save()

    def replace(self, replacement: Replacement) -> None:
        """Learn a new instrument from its stored readings: wholly, or only its offset."""
        sensor, since, offset_only = replacement
        config, forget = self.config, [] if offset_only else [sensor]
        self.replacements = [
            each
            for each in self.replacements
            if each.sensor != sensor or (offset_only and each.since < since)
        ] + [replacement]
        self.station = Station(
            config, self.station.state(), replacements=self.replacements, forget=forget
        )
        active = self.alarms.active()
        for name in config.derived_from([sensor]):
            self.alarms.end(name, self.station.watermark)
        self._audit_ended(active)
        first = self._checkpoints.station(self._start)
        self._checkpoints.start_over(first and Station(config, first, forget=forget).state())
        self._invalidate(self._start)
        self._job = None
        self.save()

    def history(self, parts: Iterable[range], archive: Archive | None = None) -> Iterator[Reread]:
        """The readings of each of some ascending ranges of `seq`, as given and as they stand."""
        return reread(self.config, archive or self.archive, self._checkpoints, parts)

    def history_of(self, config: StationConfig, parts: Iterable[range]) -> Iterator[Reread]:
        """Quicker than `history`: of only the sensors in `config`, which is a part of its own."""
        archive = Archive(self._store, self.id, columns_of(config))
        return reread(config, archive, self._checkpoints, parts)

    def _invalidate(self, seq: int) -> None:
        self._checkpoints.invalidate_after(seq)
        self.relearning = True
        if self._job and self._job.seq > seq:
            self._job = None

    def relearn(self) -> None:
        """Take one short step of learning again. The last puts the new model in place."""
        if self._job is None:
            self._job = Relearning(self.config, self.archive, self._checkpoints, self.replacements)
        if self._job.step(self.seq):
            changes = self.station.adopt(self._job.twin, self._amended & {*self.config.names})
            self.audit_alarms(time.time_ns(), changes)
            self.confusion, self._amended = self._job.confusion, set()
            self.relearning, self._job, self._has_model = False, None, True
            self.save()

    @property
    def relearned(self) -> float | None:
        """While learning again: the share of the stored readings that the new model has seen."""
        if not self.relearning:
            return None
        reached = self._job.seq if self._job else self._checkpoints.reached
        return (reached - self._start) / max(self.seq - self._start, 1)

    @property
    def _start(self) -> int:
        return self._checkpoints.first

    def _segment_ended(self) -> bool:
        return not self.relearning and self.retention.segment_ended(
            self.seq, len(self.config.names)
        )

    def _checkpoint(self) -> None:
        self._checkpoints.save(self.seq, self.retention.age, self.station.state(), self.confusion)

    @property
    def outlived(self) -> bool:
        return not self.relearning and self.retention.outlived(self.archive, self.seq)

    def drop_oldest(self) -> Times:
        """Drop the oldest segment's readings, and give their times. What they taught stays."""
        while self.relearning and self._checkpoints.reached == self._start:
            self.relearn()
        if len(self._checkpoints.ages) == 1:
            self._checkpoint()
        self._checkpoints.drop_first()
        if self._start > self._saved:
            self.save()  # the tail is compacted while it is still whole
        times = self.archive.drop_before(self._start)
        self.retention.note_dropped(times)
        self.save()
        return times
