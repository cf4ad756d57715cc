"""A station that lives in the store.

A commit writes only the new readings. A command also writes the station's *state*, which is small:
its setup and its alarms. Now and then a checkpoint is written too; after a power cut, the newest
and the readings since it, its *tail*, give the same station.
"""

import logging
import time
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from streamnb.config import StationConfig, StoreConfig
from streamnb.payloads import with_dates
from streamnb.readings.block import NEVER, UNLABELLED, Block, Judgement, Mask, State, confusion_of
from streamnb.station import Alarms, Change, Repeats, Station, Verdicts
from streamnb.store.archive import CHUNK, VALUES_AT_ONCE, Archive
from streamnb.store.checkpoints import Checkpoints, Encoded
from streamnb.store.database import Store
from streamnb.store.hindsight import Reread, reread
from streamnb.store.learning import Relearning, Twin, counts_of
from streamnb.store.records import Records, columns_of
from streamnb.store.retention import Retention
from streamnb.store.setups import Setup
from streamnb.store.steps import Steps, in_background
from streamnb.store.surroundings import past_for
from streamnb.store.trail import AuditEntry, read_entry

log = logging.getLogger(__name__)

_TAIL_WRITES = 256
_TAIL_REFITS = 3
_BLANK: State = {
    "seq": 0,
    "alarms": None,
    "relearning": False,
    "amended": [],
    "reached": 0,
    "dropped": [],
    "age": 0,
    "heard": NEVER,
}
"""The state of a new station, but for its setup."""


class Taken(NamedTuple):
    verdicts: Verdicts | None
    """Of the new readings, if there are any."""
    new: Mask
    """Which rows those are."""
    too_old: int
    """How many are from a time that is thinned or erased, and so are not learned."""


class _Successor(NamedTuple):
    """A station under a coming setup, as it stood before the reading `seq`."""

    setup: State
    station: Station
    seq: int


class StoredStation:
    """Every method that writes is called within one of the store's transactions."""

    def __init__(self, store: Store, name: str, bounds: StoreConfig, model: bool = True) -> None:
        """Load a stored station, under the config that it was stored with. Writes nothing.

        Without its `model` it is resumed far sooner, but is only to be looked at.
        """
        self._store, self.name = store, name
        self.id: int = store.station_id(name)
        state = store.station_state(self.id)
        self.setup, self.retention = Setup.of(state), Retention(state, bounds)
        self.archive = Archive(store, self.id, columns_of(self.config))
        self._repeats = Repeats(self.config)
        self.checkpoints = Checkpoints(store, self.id)
        newest = self.checkpoints.all()[-1]
        self.has_model = model and newest.model_size is not None
        """Without one, limits alone judge until the stored readings are learned again."""
        self.relearning = Relearning(state)
        self.relearning.owed |= newest.model_size is None
        saved = self.checkpoints.load(newest, model)
        self.seq, self.confusion = newest.seq, saved["confusion"]
        self._checkpointed, self._writes, self._refits = newest.seq, 0, 0
        tail = None
        if (end := self.archive.end()) > self.seq:
            tail, self.seq = self.archive.read(self.seq, end), end
            self.confusion += confusion_of(tail.head["label"], tail.head["status"])[:2]
            if end > state["seq"]:
                self.retention.note_arrivals(tail.head["received"][state["seq"] - newest.seq :])
            self._writes = _TAIL_WRITES  # this process has to run it, so the next need not
        self._successor: _Successor | None = None
        self._resume = partial(
            _resume, self.setup, saved, tail, state, self.archive, self.has_model
        )

    @classmethod
    def create(
        cls, store: Store, name: str, config: StationConfig, bounds: StoreConfig
    ) -> StoredStation:
        query, setup = "INSERT INTO stations VALUES (NULL, ?, TRUE, NULL)", Setup(config, [], {})
        id_ = store.db.execute(query, [name]).lastrowid or 0
        store.set_station_state(id_, setup.state() | _BLANK)
        saved = setup.saved(None, np.zeros((2, 3), np.int64))
        Checkpoints(store, id_).add(0, Encoded.of(saved, with_model=True), base=True)
        return cls(store, name, bounds)

    @cached_property
    def station(self) -> Station:
        """Resumed when it is first needed, so that a start does not wait for every tail."""
        station = self._resume()
        del self._resume
        return station

    @property
    def config(self) -> StationConfig:
        return self.setup.config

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

    @property
    def relearned(self) -> float | None:
        """While learning again: the share of the readings that the new model has seen."""
        return self.relearning.reached / max(self.seq, 1) if self.relearning.owed else None

    @property
    def next_entry(self) -> int:
        return self._store.last_entry + 1

    def audit(self, now: int, event: str, who: str, detail: dict[str, Any]) -> None:
        self._store.audit(now, self.name, event, who, with_dates(detail))

    def entry(self, number: int) -> AuditEntry | None:
        return read_entry(self._store, self.name, number)

    def audit_alarms(self, now: int, changes: Iterable[Change]) -> None:
        for change in changes:
            event = "alarm_raised" if change.active else "alarm_cleared"
            self.audit(now, event, "streamnb", change.entry)

    def save(self) -> None:
        """Write its state."""
        parts = self.setup.state() | self.relearning.state() | self.retention.state()
        state = {"seq": self.seq, "alarms": self.alarms.state()} | parts
        self._store.set_station_state(self.id, state)

    def saved(self) -> State:
        """What a checkpoint would now hold."""
        return self.setup.saved(self.station, self.confusion)

    @property
    def has_tail(self) -> bool:
        return self.seq > self._checkpointed

    @property
    def wants_checkpoint(self) -> bool:
        """Whether one is worth an idle moment."""
        long_tail = self.seq - self._checkpointed >= CHUNK or self._writes >= _TAIL_WRITES
        return long_tail or self._refits >= _TAIL_REFITS

    @property
    def needs_checkpoint(self) -> bool:
        """Whether one cannot wait for an idle moment."""
        most = max(CHUNK, VALUES_AT_ONCE // len(self.config.names))
        return self.seq - self._checkpointed >= most or self._writes >= 2 * _TAIL_WRITES

    def checkpoint(self) -> Steps[None]:
        yield from self._checkpoint(stale=self.relearning.owed)

    def _checkpoint(self, stale: bool) -> Steps[None]:
        self.save()
        saved, cap, model = self.saved(), self.retention.bounds.max_size, self.has_model
        self._checkpointed, self._writes, self._refits = self.seq, 0, 0
        if model != (yield from self.checkpoints.save(self.seq, saved, cap, model, stale)):
            text = "%s: `store.max_size` has no room for its model, which a start will learn again"
            log.warning(text, self.name)
        yield from self.checkpoints.prune()

    def forgotten(self, block: Block) -> Mask:
        """The readings that may have been stored once, though no repeat can be known."""
        erased = self.retention.was_dropped(block.time) & (block.time <= self.station.watermark)
        if not (thinned := self.archive.thinned_out(block)).any():
            return erased
        return erased | (thinned.any(axis=1) & (thinned | np.isnan(block.values)).all(axis=1))

    def take(self, block: Block, received: int) -> Taken:
        """Judge, learn and store the readings that are new."""
        before = [[*map(self._repeats.seen, blocks)] for blocks in self.archive.at(block.time)]
        block, new = self._repeats.sift(self.station.raw(block), *before)
        if not new.all():
            if not new.any():
                return Taken(None, new, 0)
            block = block.take(new)
        if (too_old := self.forgotten(block)).any():  # they may have been learned before
            block = block._replace(label=np.where(too_old, UNLABELLED, block.label))
        known = None if self.has_model else Judgement.withheld(block)
        refits = self.station.detector.refits
        past = past_for(self.station, block, self.archive, self.seq)
        verdicts = self.station.process(block, received, known, past)
        records = Records.of(block, verdicts, received, self.seq)
        self.retention.note_arrivals(records.head["received"])
        self.archive.append(records, self.retention.age)
        self.seq = records.end
        self.confusion += confusion_of(block.label, verdicts.status)[:2]
        self._writes += 1
        self._refits += self.station.detector.refits - refits
        if self.relearning.owed:  # a restart might judge these by another model
            self.save()
        return Taken(verdicts, new, int(too_old.sum()))

    def foresee(self, block: Block, received: int) -> Verdicts:
        """For a reader: the verdicts that readings would get. Only this copy takes them in."""
        past = past_for(self.station, block, self.archive, self.seq)
        return self.station.process(block, received, None, past)

    def check_overdue(self, now: int) -> list[Change]:
        """Hold to their limits the scans that have waited too long for an input of a formula."""
        if not self.station.has_overdue(now):
            return []
        changes = self.station.check_overdue(now)
        self.save()
        return changes

    def history(self, parts: Iterable[range], archive: Archive | None = None) -> Iterator[Reread]:
        """The readings of each of some ascending ranges of `seq`, as given and as they stand."""
        return reread(self.config, archive or self.archive, parts)

    def history_of(self, config: StationConfig, parts: Iterable[range]) -> Iterator[Reread]:
        """Quicker than `history`: of only the sensors in `config`, which is a part of its own."""
        return reread(config, self.archive.with_columns(columns_of(config)), parts)

    def invalidate(self, seq: int, amended: Iterable[str] = ()) -> None:
        """What was learned from the reading `seq` onwards is to be learned again."""
        self.checkpoints.invalidate_after(seq)
        self.relearning.owe(seq, amended)
        self.save()

    def prepare(self, setup: Setup) -> Steps[None]:
        """Do the slow part of a coming `set_up` on another thread. Writes nothing."""
        self._successor = None
        while not self._successor:
            detector, seq = self.station.detector, self.seq
            station = yield from in_background(setup.restore, self.saved())
            if self.station.detector is detector:
                self._successor = _Successor(setup.state(), station, seq)

    def _succeed(self, setup: Setup) -> Station:
        """The station as it now stands, under `setup`."""
        successor, self._successor = self._successor, None
        if not successor or successor.setup != setup.state():
            return setup.restore(self.saved())
        if self.seq > successor.seq:
            tail = self.archive.read(successor.seq, self.seq)
            _rerun(successor.station, tail, self.archive, self.has_model)
        return successor.station

    def set_up(self, setup: Setup, replaced: Iterable[str] = ()) -> None:
        """Carry on under `setup`, with the alarms as they are."""
        self.archive = self.archive.with_columns(columns_of(setup.config))
        self.archive.name_units()
        were_active, station = self.alarms.active(), self._succeed(setup)
        station.alarms.restore(self.alarms.state(), station.watermark)
        for sensor in replaced:
            station.alarms.dismiss(sensor, station.watermark, station.latest)
        self.setup, self.station = setup, station
        self.relearning.start_again()  # a twin would hand over the old limits
        self._repeats = Repeats(self.config)
        for sensor, cause in sorted({*were_active} - {*self.alarms.active()}):
            detail = {"sensor": sensor, "cause": cause, "ended": station.watermark}
            self.audit(time.time_ns(), "alarm_cleared", "streamnb", detail)
        self.save()

    def adopt(self, twin: Twin) -> Steps[None]:
        """Take over the model of a twin that has caught up."""
        amended, self.relearning.amended = self.relearning.amended & {*self.config.names}, set()
        self.audit_alarms(time.time_ns(), self.station.adopt(twin.station, amended))
        self.confusion, self.has_model, self._successor = twin.confusion, True, None
        yield from self._checkpoint(stale=False)
        self.relearning.owed = False
        self.save()


def _resume(
    setup: Setup,
    saved: State,
    tail: Records | None,
    state: State,
    archive: Archive,
    has_model: bool,
) -> Station:
    """A checkpoint's station after the readings since, and what commands did to its alarms."""
    station = setup.restore(saved)
    if tail is not None:
        _rerun(station, tail.take(tail.head["seq"] < state["seq"]), archive, has_model)
    if state["alarms"]:
        station.alarms.restore(state["alarms"], station.watermark)
    if tail is not None:
        _rerun(station, tail.take(tail.head["seq"] >= state["seq"]), archive, has_model)
    return station


def _rerun(station: Station, records: Records, archive: Archive, has_model: bool) -> None:
    """With no model, the stored verdicts stand."""
    if len(records.head):
        known = None if has_model else records.judgement
        block, head = records.block, records.head
        past = past_for(station, block, archive, int(head["seq"][0]))
        station.process(block, head["received"], known, past)
